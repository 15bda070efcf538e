"""The constants of ``tl.dynamics``. ``benchmarks/dynamics.py --ablate`` shows what each earns."""

# A cell's past
N_STEPS = 50  # a pseudotime is cut into this many steps of equally many cells
N_EARLIER = 10  # the cells that stand for a cell one step earlier,
CHOICE = 5  # chosen from at least this many times as many

# Effects
LAGS = (1, 2, 4)  # in steps
LAG_EVIDENCE = 30  # a target's lags are weighed as if by this many independent cells
OWN_SHARE = 0.2  # of a TF's level, what is read in the cell itself rather than in its past
RIDGE = 0.1
RIDGE_PER_TF = 1.0
SPLICED_SHARE = 0.25

# Direction
LEAD_ERRORS = 2.0  # an arrow between TFs needs a lead of this many standard errors

# Anchors
CELLS_PER_ANCHOR = 8
MAX_ANCHORS = 600
