"""The constants of regulons. ``benchmarks/regulons.py`` shows what each step earns."""

# Depth and batches
MIN_CELLS = 20
PSEUDO_DEPTH = 1  # added to each depth, as a multiple of the median
MOST_STRATA = 8  # of depth, in each batch
CELLS_PER_STRATUM = 500

# Weights
N_PROGRAMMES = 20
POWER_STEPS = 2
RIDGE = 45  # a programme with this many genes' worth of variance counts half
CELLS_PER_PAIR = 400  # what is particular to a pair counts half if this many cells would have both genes by chance,
CELLS_PER_GENE = 100  # and all edges of a gene fade if it is seen in about this few
REPRESSION = 0.7  # negative correlation is often no more than two lineages that exclude each other

# Priors
OWN_WEIGHT = 0.3  # of a TF's own expression in its signal, where a known target has its correlation with the TF
SIGN_WEIGHT = 0.04  # added to that correlation, in the direction that the prior gives
MOST_KNOWN = 200  # targets in a signal

# What is kept
MOST_EDGES = 2_000_000
REGULON_SIZE = 50
SMALLEST_REGULON = 5

# Drivers
SPATIAL_NEIGHBOURS = 6
LIKE_GENES = 101  # that show what depth alone does to a gene
