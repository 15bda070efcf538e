"""The default estimator's own constants. Those that other methods share with it are in `_math.tuning`."""

# Anchors
MOST_ANCHORS = 4_000  # however narrow a kernel is asked for

# The broad network
BROAD_WEIGHT = 0.05
RIDGE_PER_GENE = 0.05

# Chromatin
OPEN_QUANTILE = 0.9
HARD_CUT = 0.1
