"""One package for each method. They never import one another."""
