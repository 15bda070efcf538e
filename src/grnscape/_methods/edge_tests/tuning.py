"""The constants of the tests of edges. ``benchmarks/findings_calibration.py ablation`` shows what corrections earn."""

import numpy as np

# Regions
MIN_REGION = 20
MIN_CELLS = 2 * MIN_REGION
CELLS_PER_PATCH = 25
CELLS_PER_REGION = 150
CELLS_PER_BATCH = 5  # each batch has its own means, which cost cells
MAX_REGIONS = (24, 48)  # on a line, and in space
MAX_SLOPES = 3

# Probes
NEGLECTED = 0.001  # the share of their squared weights that is dropped, and with it most of their genes

# Detection
LOG_VARIANCE_RANGE = (0.05, 2.0)
TAIL_SCATTER = 3.0  # the mean squared product of n Gaussian cells is off by about this over √n

# Rewiring
PATTERNS = ((1, 2, 4, 10), (2, 5, 9, 20))  # how many of the smoothest patterns each test takes, on a line and in space
TEST_WEIGHTS = (0.55, 0.27, 0.12, 0.06)

# Samples
SCALES = np.geomspace(0.1, 1000, 41)  # an edge's variance between samples, relative to the usual one
PSEUDO_EDGES = 5
EM_STEPS = 100
MIN_LIKENESS = 0.25  # the correlation over genes between the two halves of a pair

# Many tests
MAX_EDGES_PER_GENE = 10  # taken from a fit that cannot tell its edges from noise
SUPPORTED_SHARE = 0.9  # of the error budget, for the edges of the pooled network
MIN_NULL_SHARE = 0.5  # tests depend on one another, so a lower estimate is not trusted
POWER = 0.8
