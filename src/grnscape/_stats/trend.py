"""Whether an edge changes along pseudotime, or across space."""

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import chdtrc

from grnscape._runtime import blocks
from grnscape._stats.evidence import MIN_REGION, MODEL_ERROR, Evidence, Observations
from grnscape._stats.multiple import Outcome, cauchy_combination
from grnscape._stats.regions import partition

MIN_CELLS = 2 * MIN_REGION
CELLS_PER_REGION = 150
CELLS_PER_BATCH = 5  # each batch has its own means, which cost cells
MAX_REGIONS = (24, 48)  # on a line, and in space
PATTERNS = ((1, 2, 4, 10), (2, 5, 9, 20))  # how many of the smoothest patterns each test takes, likewise
TEST_WEIGHTS = (0.55, 0.27, 0.12, 0.06)
LEAK = 0.7  # how much of the covariance between local means may hide within them, as at a sharp border
PAIRS_PER_BLOCK = 2000


def trend_test(observations: Observations, rows: np.ndarray, coordinates: np.ndarray, pairs: np.ndarray) -> Outcome:
    """Test `pairs` for any change over `coordinates` among the cells in `rows`."""
    spatial = coordinates.shape[1] > 1
    size = CELLS_PER_REGION + CELLS_PER_BATCH * (len(np.unique(observations.batches[rows])) - 1)
    count = np.clip(len(rows) // size, min(len(rows) // MIN_REGION, 4), MAX_REGIONS[spatial])
    members = [rows[part] for part in partition(coordinates[rows], count)]
    evidence = observations.evidence(members, coordinates, pairs)

    centres = np.array([coordinates[part].mean(axis=0) for part in members]) if spatial else np.arange(count)[:, None]
    sizes = np.minimum(PATTERNS[spatial], count - 1)
    patterns = smooth_patterns(centres)[:, : sizes[-1]]
    curves, pvalues = np.zeros((len(pairs), count)), np.ones(len(pairs))
    for block in blocks(len(pairs), PAIRS_PER_BLOCK):
        curves[block], pvalues[block] = _fit_patterns(evidence, block, patterns, sizes)
    rises = spatial | (curves.argmax(axis=1) >= curves.argmin(axis=1))
    return Outcome(np.ptp(curves, axis=1) * np.where(rises, 1, -1), pvalues, evidence.support)


def smooth_patterns(centres: np.ndarray) -> np.ndarray:
    """Return regions × patterns, smoothest first: the principal coordinates of their distances. Cosines on a line."""
    distances = cdist(centres, centres)
    distances -= distances.mean(axis=0)
    return np.linalg.eigh(distances - distances.mean(axis=1, keepdims=True)).eigenvectors


def _fit_patterns(
    evidence: Evidence, block: slice, patterns: np.ndarray, sizes: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Regress the deviations on ever more patterns. Return the best fit, shrunk by its noise, and a joint p-value."""
    error = np.sqrt(evidence.variance[:, block] + (LEAK * evidence.patterning[:, block]) ** 2, dtype=np.float64).T
    doubts = np.stack([MODEL_ERROR * evidence.detection[:, block].T, evidence.dropout[:, block].T], axis=2)
    shapes = evidence.visibility[:, block].T[..., None] * np.column_stack([np.ones(len(patterns)), patterns])
    design, deviation = np.concatenate([doubts, shapes], axis=2) / error[..., None], evidence.deviation[:, block].T
    gram = design.mT @ design + np.diag([1, 1] + [1e-6] * shapes.shape[2])  # each doubt has a standard normal prior
    root = np.linalg.cholesky(gram)
    scores = np.linalg.solve(root, design.mT @ (deviation / error)[..., None])
    last = sizes + 2  # the patterns follow the two doubts and the constant
    scores[:, :3] = 0

    statistics = np.cumsum(scores[..., 0] ** 2, axis=1)[:, last]
    pvalues = chdtrc(sizes, statistics)
    best = np.argmax((statistics - sizes) / np.sqrt(sizes), axis=1)
    shrinkage = 1 - sizes[best] / np.maximum(statistics[np.arange(len(best)), best], sizes[best])
    scores[np.arange(scores.shape[1]) > last[best, None]] = 0
    curves = (design @ np.linalg.solve(root.mT, scores))[..., 0] * error * shrinkage[:, None]
    return curves, cauchy_combination(pvalues, np.array(TEST_WEIGHTS))
