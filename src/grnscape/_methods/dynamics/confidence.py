"""Which edges can be told from noise."""

import numpy as np
from scipy.special import ndtr
from scipy.stats import false_discovery_control

from grnscape._math.cells import Cells
from grnscape._math.clusters import assign, divide
from grnscape._math.embedding import States
from grnscape._math.pooled.residuals import residuals
from grnscape._math.scores import depth_covariates, gene_scores
from grnscape._methods.dynamics.direction import Edges


def edge_qvalues(edges: Edges, cells: Cells, states: States, n_jobs: int | None) -> np.ndarray:
    """Test that an edge has an effect, and that its genes vary together, with that sign, within cell states.

    The effect alone would not do: of any two genes that drift along a trajectory, one seems to drive the other.
    """
    scores, depth = gene_scores(cells, n_jobs), depth_covariates(cells)
    within = residuals(cells, scores, depth, states, assign(divide(states, scores, depth), states), n_jobs)
    together = np.sign(edges.weights) * (within.correlation / within.error)[edges.source, edges.target]
    z = np.minimum(np.abs(edges.weights) / edges.errors, np.maximum(together, 0))
    return false_discovery_control(2 * ndtr(-z))
