"""What is stored, and reading it back."""
