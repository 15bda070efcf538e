"""One direct network for all cells, behind their states and their counting noise."""
