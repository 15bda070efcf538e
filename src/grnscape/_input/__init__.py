"""Reading AnnData and MuData."""
