"""Directed networks, from what the TFs did before each cell."""
