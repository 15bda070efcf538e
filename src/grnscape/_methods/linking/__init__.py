"""Links from peaks to genes, and from TFs to peaks."""
