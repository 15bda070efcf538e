"""Reading and checking what users bring, and storing results."""
