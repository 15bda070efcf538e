"""The constants of ``tl.dynamics``. ``benchmarks/dynamics.py --ablate`` shows what each earns."""

# A cell's past
N_STEPS = 50  # a pseudotime is cut into this many steps of equally many cells
N_EARLIER = 30  # up to this many cells stand for a cell one step earlier,
CHOICE = 5  # chosen from at least this many times as many

# Effects
LAGS = (1, 2, 4)  # in steps
OWN_SHARE = 0.2  # of a TF's level, the part that is read in the cell itself rather than in its past
RIDGE = 10  # times the number of TFs for each cell,
RIDGE_CELLS = 2000  # of up to this many, as more cells do not make TFs less alike
SPLICED_SHARE = 0.25  # added to the unspliced RNA, which few genes of a real cell have enough of

# Direction
LEAD_ERRORS = 2  # an arrow between TFs needs a lead of this many standard errors
