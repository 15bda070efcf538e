"""GGeraPHF's constants. Facts of the hardware and of floating point stay beside their code."""

# The model
SHAPE = 0.3  # of W and H: a and c
BUDGET_SHAPE = 1.0  # a′ and c′
EFFECT_SHAPE = 2.0  # a batch multiplies a gene by Gamma(2, 2)
SHARPNESS = 6.0  # a gene joins block k in proportion to its normalised loading on factor k, to this power
RHO_PRIOR = (1.0, 5.0)
RHO_GRID = 128

# The input graph
EDGES_PER_GENE = 10
DENSEST = 0.1
CORRELATION_CELLS = 5_000
FALSE_EDGES_PER_GENE = 0.05  # expected among the correlations, were the genes independent
OWN_GRAPH_WEIGHT = 0.1  # a graph made from the counts repeats them, and at full weight it spoils the modules
CHANCE = 1e-4  # how often a random graph is taken to follow the blocks

# The refined network
RECALL = 0.75  # share of true edges that an input graph is taken to hold
TRUE_BACKGROUND = 0.1  # share of its background edges, those between typical blocks, taken to be true
MISSING_PER_GENE = 50

# The search for an optimum
START_GENES = 1_500
START_NONZEROS = 1_500_000  # starts see about this much of the data,
CELLS_PER_FACTOR = 200  # but at least this many cells for each factor
RACE_STEPS = 15
MOMENTUM = 0.9
TOLERANCE = 5e-6  # a fit ends when the bound moves by less than this for each count and step,
WINDOW = 5  # over this many steps
MOST_STEPS = 1_000
PROJECTION_STEPS = 100  # a fixed number, so that a cell's weights do not depend on the cells beside it

# The factors' scale
BALANCE = 0.75  # orthomax's γ: at 1 (varimax) large types are split, and at 0 (quartimax) they swallow others
RESTRAINT = 0.06  # the cost of the mean squared log stretch, which keeps W near counts

# The number of factors
CANDIDATES = (1, 2, 3, 4, 6, 8, 11, 15, 20, 25, 30)
N_FOLDS = 7
CANDIDATE_STARTS = 3
CANDIDATE_GENES = 3_000  # those with the most counts; the rest say little about K, and take most of the time
NEGLIGIBLE = 0.01  # of the gain over one factor; a nearly empty factor gains less, though surely

# The samplers
SCATTER = 0.5  # chains start from the variational fit, with this much noise on log W and log H
DEEP = 2  # above this mean of the non-zero counts, transfers gain more than they cost
LONGEST_STEP = 12.0  # transfers have a scale of 1 to this many binomial standard deviations
MOST_DOUBLINGS = 8  # of a path of NUTS
KEPT_DRAWS = 200  # of W and H whole; and as many of their entries are kept from every draw, for R-hat and ESS
GOOD_RHAT = 1.05
