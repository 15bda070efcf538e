"""Which edges can be told from noise."""

import numpy as np
from scipy.special import ndtr
from scipy.stats import false_discovery_control

from grnscape._math.cells import Cells, groups
from grnscape._math.clusters import assign, divide
from grnscape._math.embedding import States
from grnscape._math.pooled.residuals import residuals
from grnscape._math.scores import depth_covariates, gene_scores, normal_scores
from grnscape._math.tuning import OFF
from grnscape._methods.dynamics.direction import Edges


def edge_qvalues(edges: Edges, cells: Cells, states: States, n_jobs: int | None) -> np.ndarray:
    """Test that an edge has an effect, and that its genes vary together, with that sign, in cells of one state.

    The effect alone would not do: of any two genes that drift along a trajectory, one seems to drive the other.
    """
    scores, depth = gene_scores(cells, n_jobs), depth_covariates(cells)
    clusters = assign(divide(states, scores, depth), states)
    covariates = np.column_stack([depth, _progress(states.overall, clusters)])
    within = residuals(cells, scores, covariates, states, clusters, n_jobs)
    together = np.sign(edges.weights) * (within.correlation / within.error)[edges.source, edges.target]
    z = np.minimum(np.abs(edges.weights) / edges.errors, np.maximum(together, 0))
    return false_discovery_control(2 * ndtr(-z))


def is_minor(edges: Edges, n_genes: int) -> np.ndarray:
    """Whether each edge is far weaker than its target's strongest. A ridge gives such edges to TFs that are alike."""
    size, strongest, both_ways = np.abs(edges.weights), np.zeros(n_genes), ~edges.directed
    np.maximum.at(strongest, np.r_[edges.target, edges.source[both_ways]], np.r_[size, size[both_ways]])
    rival = np.minimum(strongest[edges.target], np.where(both_ways, strongest[edges.source], np.inf))
    return size < OFF * rival


def _progress(states: np.ndarray, clusters: np.ndarray) -> np.ndarray:
    """Return how far along the main axis of its cluster each cell is.

    A pseudotime would not do here: its errors leave a part of every gene's trend, which then passes for edges.
    """
    progress = np.empty(len(states), np.float32)
    for rows in groups(clusters):
        centred = states[rows] - states[rows].mean(axis=0)
        progress[rows] = normal_scores(centred @ np.linalg.eigh(centred.T @ centred).eigenvectors[:, -1])
    return progress
