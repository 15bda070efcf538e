"""Expression without cell state and depth, and the correlations that are left."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from grnscape._core.memory import blocks
from grnscape._core.tasks import run_tasks
from grnscape._math import tuning
from grnscape._math.cells import Cells, groups
from grnscape._math.embedding import CELLS_PER_TASK, States
from grnscape._math.geometry import nearest
from grnscape._math.scores import condition_out


@dataclass(frozen=True)
class Residuals:
    """What one population says about each pair of genes."""

    scores: np.ndarray
    """Cells × genes, of unit variance within states, or 0 for a gene that does not vary."""
    correlation: np.ndarray
    """Genes × genes: within states, and along the programmes that run through them."""
    error: np.ndarray
    """Genes × genes: the standard error of `correlation`."""
    overall: np.ndarray
    """Genes × genes: the correlation across all states, free of depth and drift."""
    noise: np.ndarray
    """Each gene's share of variance that comes from counting."""


def residuals(
    cells: Cells, scores: np.ndarray, depth: np.ndarray, states: States, clusters: np.ndarray, n_jobs: int | None
) -> Residuals:
    """Take each cluster's own means and `depth` slopes out of cells × genes `scores`, and then the unfitted genes."""
    n_cells, both, parts = len(scores), np.hstack([scores, states.outside]), groups(clusters)
    both -= both.mean(axis=0)
    condition_out(both, depth)
    scores = _without_drift(both, states)
    overall, means = gram(scores, n_jobs), np.array([scores[rows].sum(axis=0) / len(rows) ** 0.5 for rows in parts])

    remove_states(both, depth, clusters, cells.batches, n_jobs)
    scores = _without_drift(both, states)
    noise, absorbed = _counting_noise(cells, scores, parts, n_jobs)
    within = gram(scores, n_jobs) + absorbed.T @ absorbed
    spread = np.sqrt(within.diagonal() / n_cells)
    scale = np.divide(1, spread, out=np.zeros_like(spread), where=spread > 1e-3)
    scores *= scale
    within = unit_diagonal(within * scale * scale[:, None])

    # If k cells carry a pair, its products are so heavy-tailed that it stays within √k standard errors.
    tails = np.maximum(gram(np.square(scores), n_jobs) / n_cells, 1)
    freedom = max(n_cells - len(np.unique(clusters * (cells.batches.max() + 1) + cells.batches)), 1)
    error = np.sqrt(tails) * np.float32(max(freedom**-0.5, tuning.MIN_ERROR))
    if cells.spatial and cells.coordinates is not None:  # Bartlett's formula, for cells that repeat their neighbours
        alike = np.outer(*[autocorrelation(scores, cells.coordinates).clip(0, 0.99)] * 2)
        error *= (1 + alike) / (1 - alike)
    programmes = _programmes(means * scale / n_cells**0.5, within, n_cells)
    within += programmes.T @ programmes
    return Residuals(scores, unit_diagonal(within), error, unit_diagonal(overall), noise / within.diagonal())


def remove_states(
    scores: np.ndarray, depth: np.ndarray, clusters: np.ndarray, batches: np.ndarray, n_jobs: int | None
) -> None:
    """Take out each cluster's mean and depth slopes, in place, and then those of each batch in it."""

    def remove(rows: np.ndarray) -> None:
        nested = [rows[part] for part in groups(batches[rows])]
        for part in [rows, *nested] if len(nested) > 1 else nested:
            values = scores[part] - scores[part].mean(axis=0)
            condition_out(values, depth[part])
            scores[part] = values

    list(run_tasks(remove, groups(clusters), n_jobs=n_jobs, label="Removing cell states"))


def autocorrelation(scores: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """Return each gene's correlation between a cell and its nearest neighbour, from centred `scores`."""
    cells = np.arange(0, len(scores), max(len(scores) // tuning.TRAINING_CELLS, 1))
    found = nearest(positions, positions[cells], 2)[1]
    others = np.where(found[:, -1] == cells, found[:, 0], found[:, -1])  # among copies, a cell may not come first
    return (scores[cells] * scores[others]).sum(axis=0) / np.maximum(np.square(scores[cells]).sum(axis=0), 1e-6)


def gram(values: np.ndarray, n_jobs: int | None) -> np.ndarray:
    """Return the sum over cells of each product of two columns."""
    tasks = blocks(len(values), CELLS_PER_TASK // 10)
    products = run_tasks(lambda rows: values[rows].T @ values[rows], tasks, n_jobs=n_jobs, label="Multiplying genes")
    return np.asarray(sum(products))


def unit_diagonal(products: np.ndarray) -> np.ndarray:
    """Return the correlation matrix of a matrix of `products`. A gene that does not vary correlates with none."""
    variances = products.diagonal()
    scale = np.where(variances > 1e-6, np.maximum(variances, 1e-6) ** -0.5, 0).astype(np.float32)
    correlation = products.astype(np.float32, copy=False) * (scale * scale[:, None])
    np.fill_diagonal(correlation, 1)
    return correlation


def _without_drift(both: np.ndarray, states: States) -> np.ndarray:
    """Return the genes of `both`, regressed on the outside components that follow them in its columns.

    Drift moves all genes alike, and goes whole. What moves the fitted genes far more is their own programme.
    """
    scores, drift = np.hsplit(both, [both.shape[1] - len(states.unfitted_share)])
    drift = drift[:, : len(both) // tuning.CELLS_PER_COVARIATE]
    slopes = np.linalg.lstsq(drift.T @ drift, drift.T @ scores, rcond=1e-5)[0]
    return scores - drift @ (states.unfitted_share[: drift.shape[1], None] * slopes)


def _programmes(means: np.ndarray, within: np.ndarray, n_cells: int) -> np.ndarray:
    """Return programmes × genes: the axes of the clusters' `means`, as far as cells also vary along them `within`.

    Along a differentiation they do. Between two types that merely differ in their markers they do not.
    """
    _, singular, axes = np.linalg.svd(means, full_matrices=False)
    excess = np.vecdot(axes @ within, axes) - (1 + 3 * np.sqrt(2 / n_cells))  # three standard errors above noise
    return axes * np.sqrt(np.clip(tuning.PROGRAMME_CREDIT * excess, 0, singular**2))[:, None]


def _counting_noise(
    cells: Cells, scores: np.ndarray, clusters: list[np.ndarray], n_jobs: int | None
) -> tuple[np.ndarray, np.ndarray]:
    """Return each gene's Poisson variance over its observed variance, and the noise that went out with depth.

    Depth is the sum of the genes' counts, so conditioning on it sets the abundant ones against one another. The
    products of the second array, clusters × genes, give that back.
    """
    if (depths := cells.depth) is None:
        return np.zeros(scores.shape[1], np.float32), scores[:0]
    values = cells.fitted_values()

    def measure(rows: np.ndarray) -> np.ndarray:
        terms = np.zeros((3, scores.shape[1]))
        for batch in groups(cells.batches[rows]):
            terms[:2] += _variances(values[rows[batch]], depths[rows[batch]])
        shares = values[rows].sum(axis=0)
        terms[2] = shares / max(depths[rows].sum(), shares.sum(), 1) * np.square(scores[rows]).sum(axis=0)
        return terms

    poisson, observed, absorbed = np.stack(
        list(run_tasks(measure, clusters, n_jobs=n_jobs, label="Measuring noise")), 1
    )
    noise = np.minimum(poisson.sum(axis=0) / np.maximum(observed.sum(axis=0), 1e-12), 1).astype(np.float32)
    return noise, np.sqrt(absorbed * noise, dtype=np.float32)


def _variances(counts: sparse.csr_array, depth: np.ndarray) -> np.ndarray:
    """Return the Poisson and the observed variance of each gene, weighted as for a typical negative binomial."""
    expected = np.outer(depth, counts.sum(axis=0) / max(depth.sum(), 1e-12)).astype(np.float32)
    weights = (expected > 0) / (1 + np.float32(tuning.DISPERSION) * expected)
    squares = np.square(counts.toarray() - expected) / np.maximum(expected, np.float32(1e-30))
    return np.array([weights.sum(axis=0) * (1 - 1 / len(depth)), (weights * squares).sum(axis=0)])
