"""The constants that methods share. ``benchmarks/ablation.py`` shows what the steps behind them earn."""

# Cell states
N_COMPONENTS = 20
TRAINING_CELLS = 12_000  # components and anchors are learnt from a sample
NOISE_MARGIN = 1.1  # the largest eigenvalue of noise scatters around the Marchenko–Pastur edge

# Anchors and kernels
CELLS_PER_ANCHOR = 8
MAX_ANCHORS = 600
MIXED_ANCHORS = 4
LLOYD_STEPS = 5
SMALLEST_GROUP = 20  # up to this many cells are too few to stand alone, and join their nearest
NEAR = 40  # cells behind a gene's local level, and in the narrowest kernel
NEIGHBOURHOOD = 200  # cells behind a local mean or a peak's openness
MAX_CLUSTERS = 64
AXES_TRIED = 4
GAP = 0.8  # the share of variance that a split explains: 0.64 for a Gaussian, 0.75 for an even spread, more at a gap
BELL = 0.06  # within this much of a Gaussian's share, an axis is bell-shaped

# Correlations
CELLS_PER_COVARIATE = 10
DISPERSION = 0.4  # a typical gene's variance of log expression within a state
PROGRAMME_CREDIT = 6  # a programme counts between states for up to this many times its variance within them
MIN_ERROR = 0.005  # more cells do not shrink the model's own bias, so standard errors stop falling

# The direct network
RELIABILITY_RANGE = (0.1, 0.97)
EM_STEPS = 20
HUB_RELIEF = 1 / 3  # the least share of its penalty that a pair with a hub keeps
HUB_BASELINE = 5  # every gene starts with this many penalties' worth of edges, so that noise makes no hubs

# Where an edge lies
FULL_LEVEL = 0.7  # a gene's edges fade below this share of its usual level,
FULL_DETECTION = 0.1  # and where it is seen in less than this share of cells

# What is listed
OFF = 0.3  # what is below this share of its usual size is off
FALSE_DISCOVERY_RATE = 0.05
DIRECT_ERRORS = 4.5  # a direct weight that with its penalty makes this many standard errors speaks for itself,
DOUBT = 3.5  # and any other edge must exceed what other regulators explain by this many times that amount

# Priors
FULL_TRUST = 5  # links are trusted fully if their pairs are this many times stronger,
FULL_COVER = 0.7  # and hold this share of the strong pairs
FULL_REACH = 0.9  # or touch this share of the genes (0.49 against 0.42 in precision on 300 cells × 610 genes),
FULL_RELIEF = 0.001  # and then have this share of the others' penalty
