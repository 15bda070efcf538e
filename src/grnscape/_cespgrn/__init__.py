"""CeSpGRN on arrays: kernels, rank correlations, the solver and the ensemble."""
