"""Whether an edge changes along pseudotime, or across space."""

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import chdtrc

from grnscape._core.memory import blocks_of
from grnscape._math.clusters import intermixed_types
from grnscape._methods.edge_tests.deviations import Evidence, Observations
from grnscape._methods.edge_tests.multiple import Outcome, cauchy_combination
from grnscape._methods.edge_tests.regions import partition
from grnscape._methods.edge_tests.tuning import (
    CELLS_PER_BATCH,
    CELLS_PER_REGION,
    MAX_REGIONS,
    MIN_CELLS,
    MIN_REGION,
    PATTERNS,
    TEST_WEIGHTS,
)


def trend_test(observations: Observations, rows: np.ndarray, coordinates: np.ndarray) -> Outcome:
    """Test for any change over `coordinates` among the cells in `rows`.

    Types that are intermixed get regions and a constant of their own, so that a new mix of types is no change.
    """
    spatial = coordinates.shape[1] > 1
    size = CELLS_PER_REGION + CELLS_PER_BATCH * (len(np.unique(observations.cells.batches[rows])) - 1)
    size = max(min(size, max(len(rows) // 4, MIN_REGION)), len(rows) // MAX_REGIONS[spatial])
    types = [own for own in intermixed_types(observations.tree.among(rows), coordinates) if len(own) >= MIN_CELLS] or [
        rows
    ]
    parts = [[own[part] for part in partition(coordinates[own], max(int(len(own) / size), 2))] for own in types]
    members = [region for regions in parts for region in regions]
    evidence = observations.evidence(members, coordinates, within_states=True)

    places = coordinates if spatial else np.searchsorted(np.sort(coordinates[rows, 0]), coordinates)
    centres = np.array([places[region].mean(axis=0) for region in members])
    constants = np.repeat(np.eye(len(types)), list(map(len, parts)), axis=0)
    sizes = np.minimum(PATTERNS[spatial], len(members) - len(types))
    patterns, n_edges = smooth_patterns(centres)[:, : sizes[-1]], len(observations.edges)
    curves, pvalues, errors = np.zeros((n_edges, len(members))), np.ones(n_edges), np.zeros(n_edges)
    for block in blocks_of(n_edges, 2 * patterns.size):
        curves[block], pvalues[block], errors[block] = _fit_patterns(evidence, block, constants, patterns, sizes)
    rises = spatial | (centres[curves.argmax(axis=1), 0] >= centres[curves.argmin(axis=1), 0])
    return Outcome(np.ptp(curves, axis=1) * np.where(rises, 1, -1), pvalues, errors)


def smooth_patterns(centres: np.ndarray) -> np.ndarray:
    """Return regions × patterns, smoothest first: the principal coordinates of their distances. Cosines on a line."""
    distances = cdist(centres, centres)
    distances -= distances.mean(axis=0)
    return np.linalg.eigh(distances - distances.mean(axis=1, keepdims=True)).eigenvectors


def _fit_patterns(
    evidence: Evidence, block: slice, constants: np.ndarray, patterns: np.ndarray, sizes: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Regress the deviations on ever more patterns.

    Return the best fit, shrunk by its noise, a joint p-value, and the standard error of a step between two halves.
    """
    error = np.sqrt(evidence.variance[:, block], dtype=np.float64).T
    doubt = evidence.dropout[:, block].T[..., None]
    shapes = evidence.visibility[:, block].T[..., None] * np.column_stack([constants, patterns])
    design, deviation = np.concatenate([doubt, shapes], axis=2) / error[..., None], evidence.deviation[:, block].T
    gram = design.mT @ design + np.diag([1] + [1e-6] * shapes.shape[2])  # the doubt has a standard normal prior
    root = np.linalg.cholesky(gram)
    scores = np.linalg.solve(root, design.mT @ (deviation / error)[..., None])
    first = 1 + constants.shape[1]  # the patterns follow the doubt and the constants
    last, scores[:, :first] = first + sizes - 1, 0

    statistics = np.cumsum(scores[..., 0] ** 2, axis=1)[:, last]
    pvalues = chdtrc(sizes, statistics)
    best = np.argmax((statistics - sizes) / np.sqrt(sizes), axis=1)
    shrinkage = 1 - sizes[best] / np.maximum(statistics[np.arange(len(best)), best], sizes[best])
    scores[np.arange(scores.shape[1]) > last[best, None]] = 0
    slopes = np.linalg.solve(root.mT, scores)
    curves = (design[..., first:] @ slopes[:, first:])[..., 0] * error * shrinkage[:, None]
    step = np.sign(patterns[:, 0]) / 2 / error
    seen = np.linalg.solve(root, design.mT @ step[..., None])[:, first : last[1] + 1, 0]
    return (
        curves,
        cauchy_combination(pvalues, np.array(TEST_WEIGHTS)),
        1 / np.maximum(np.linalg.norm(seen, axis=1), 1e-6),
    )
