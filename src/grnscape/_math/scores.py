"""Each cell's normal scores, and the covariates that are conditioned out of them.

Normal scores estimate the same Gaussian copula as Kendall's τ. They need one product for each cell instead of one for
each pair of cells, and their matrices are positive semi-definite as they come.
"""

import numpy as np
from scipy import sparse
from scipy.special import ndtri

from grnscape._core.compile import compiled
from grnscape._core.memory import blocks
from grnscape._core.tasks import run_tasks
from grnscape._math.cells import Cells, groups
from grnscape._math.tuning import CELLS_PER_COVARIATE

GENES_PER_TASK = 16


def normal_scores(values: np.ndarray) -> np.ndarray:
    """Return the centred normal quantiles of the ranks along the last axis. Ties share their mid-rank."""
    rows, n_cells = np.ascontiguousarray(np.atleast_2d(values), np.float32), values.shape[-1]
    quantiles = ndtri(np.arange(2 * n_cells + 1) / 2 / (n_cells + 1)).astype(np.float32)
    scores = np.empty_like(rows)
    _look_up_ranks(rows, np.sort(rows), quantiles, scores)
    return (scores - scores.mean(axis=1, keepdims=True, dtype=np.float64).astype(np.float32)).reshape(values.shape)


@compiled()
def _look_up_ranks(rows: np.ndarray, ordered: np.ndarray, table: np.ndarray, out: np.ndarray) -> None:
    """Fill `out` with the `table` at twice each value's mid-rank. Counts have few levels, so those are searched."""
    n_cells = rows.shape[1]
    levels, entries = np.empty(n_cells, np.float32), np.empty(n_cells, np.float32)
    for row in range(len(rows)):
        count = first = 0
        for stop in range(1, n_cells + 1):
            if stop == n_cells or ordered[row, stop] != ordered[row, first]:
                levels[count], entries[count] = ordered[row, first], table[first + stop + 1]
                count, first = count + 1, stop
        for cell in range(n_cells):
            level, width = 0, count
            while width > 1:
                level += width // 2 * (levels[level + width // 2] <= rows[row, cell])
                width -= width // 2
            out[row, cell] = entries[level]


def gene_scores(cells: Cells, n_jobs: int | None) -> np.ndarray:
    """Return cells × fitted genes: normal scores of unit variance, ranked within batches."""
    columns, batches = cells.fitted_values().tocsc(), groups(cells.batches)
    scores = np.empty(columns.shape, np.float32)

    def fill(genes: slice) -> None:
        values = np.ascontiguousarray(columns[:, genes].toarray().T)
        for rows in batches if len(batches) > 1 else [slice(None)]:  # which copies nothing
            values[:, rows] = normal_scores(values[:, rows])
        scores[:, genes] = values.T / np.maximum(values.std(axis=1), 1e-6)

    list(run_tasks(fill, blocks(scores.shape[1], GENES_PER_TASK), n_jobs=n_jobs, label="Ranking genes"))
    return scores


def depth_covariates(cells: Cells) -> np.ndarray:
    """Return cells × 3: the normal score of depth, its square, and the root of depth, which rare genes follow far up.

    Without counts, the number of genes detected stands in for depth, unless nearly all are detected.
    """
    depth = cells.depth
    if depth is None:
        values = cells.values
        detected = values.data > values.min(axis=0).toarray().ravel()[values.indices]
        if detected.sum() > 0.8 * np.prod(values.shape):
            return np.zeros((len(cells), 0), np.float32)
        depth = sparse.csr_array((detected, values.indices, values.indptr), shape=values.shape).sum(axis=1)
    covariates = np.empty((len(cells), 3), np.float32)
    for rows in groups(cells.batches):
        score, root = normal_scores(depth[rows]), np.sqrt(depth[rows] / max(depth[rows].mean(), 1e-12))
        covariates[rows] = np.column_stack([score, score**2 - np.mean(score**2), root - root.mean()])
    return covariates


def condition_out(scores: np.ndarray, covariates: np.ndarray) -> None:
    """Replace centred `scores` by their residuals on as many leading `covariates` as the cells can afford."""
    covariates = covariates[:, : len(scores) // CELLS_PER_COVARIATE].astype(np.float64)
    if covariates.size:
        basis, singular, _ = np.linalg.svd(covariates - covariates.mean(axis=0), full_matrices=False)
        basis = basis[:, singular > 1e-4 * singular[0]].astype(np.float32)
        scores -= basis @ (basis.T @ scores)
