"""Each cell's normal scores, and the covariates that are conditioned out of them.

Normal scores estimate the same Gaussian copula as Kendall's τ. They need one product for each cell instead of one for
each pair of cells, and their matrices are positive semi-definite as they come.
"""

import numpy as np
from scipy import sparse
from scipy.special import ndtri

from grnscape._cespgrn.cells import Cells, groups
from grnscape._runtime import blocks, run_tasks

CELLS_PER_COVARIATE = 10
GENES_PER_TASK = 16


def normal_scores(values: np.ndarray) -> np.ndarray:
    """Return the centred normal quantiles of the ranks of `values`. Ties, zeros among them, share their mid-rank."""
    levels, counts = np.unique(values, return_counts=True)
    scores = ndtri((np.cumsum(counts) - (counts - 1) / 2) / (len(values) + 1))
    return (scores - np.average(scores, weights=counts)).astype(np.float32)[np.searchsorted(levels, values)]


def gene_scores(cells: Cells, n_jobs: int | None) -> tuple[np.ndarray, np.ndarray]:
    """Return cells × genes normal scores, ranked within batches, and each gene's share of variance from counting."""
    columns, batches = cells.values[:, cells.fitted].tocsc(), groups(cells.batches)
    scores, noise = np.empty(columns.shape, np.float32), np.zeros(columns.shape[1])

    def fill(genes: slice) -> None:
        values = np.ascontiguousarray(columns[:, genes].toarray().T)
        for gene, row in enumerate(values, genes.start):
            if cells.depth is not None:
                noise[gene] = _counting_noise(row, cells.depth, cells.batches)
            for rows in batches:
                row[rows] = normal_scores(row[rows])
        scores[:, genes] = values.T / np.maximum(values.std(axis=1), 1e-6)

    list(run_tasks(fill, blocks(len(noise), GENES_PER_TASK), n_jobs=n_jobs, label="Ranking genes"))
    return scores, noise


def depth_covariates(cells: Cells) -> np.ndarray:
    """Return cells × 2: the normal score of depth, and its square.

    Without counts, the number of genes detected stands in for depth, unless nearly all are detected.
    """
    depth = cells.depth
    if depth is None:
        values = cells.values
        detected = values.data > values.min(axis=0).toarray().ravel()[values.indices]
        if detected.sum() > 0.8 * np.prod(values.shape):
            return np.zeros((len(cells), 0), np.float32)
        depth = sparse.csr_array((detected, values.indices, values.indptr), shape=values.shape).sum(axis=1)
    covariates = np.empty((len(cells), 2), np.float32)
    for rows in groups(cells.batches):
        score = normal_scores(depth[rows])
        covariates[rows] = np.column_stack([score, score**2 - np.mean(score**2)])
    return covariates


def condition_out(scores: np.ndarray, covariates: np.ndarray) -> None:
    """Replace centred `scores` by their residuals on as many leading `covariates` as the cells can afford."""
    covariates = covariates[:, : len(scores) // CELLS_PER_COVARIATE].astype(np.float64)
    if covariates.size:
        basis, singular, _ = np.linalg.svd(covariates - covariates.mean(axis=0), full_matrices=False)
        basis = basis[:, singular > 1e-4 * singular[0]].astype(np.float32)
        scores -= basis @ (basis.T @ scores)


def _counting_noise(counts: np.ndarray, depth: np.ndarray, batches: np.ndarray) -> float:
    """Return Poisson variance over observed variance, with cells weighted as for a typical negative binomial."""
    expected = depth * (np.bincount(batches, counts) / np.maximum(np.bincount(batches, depth), 1e-12))[batches]
    poisson = 1 / (1 + 0.4 * expected)
    observed = np.divide(poisson * (counts - expected) ** 2, expected, out=np.zeros_like(expected), where=expected > 0)
    return min(poisson[expected > 0].sum() / observed.sum(), 1.0) if observed.any() else 0.0


def own_share_of_depth(cells: Cells) -> float:
    """Return the share of the variance of log depth that is the fitted genes' own variation, not the library's size."""
    if cells.depth is None or not cells.depth.any():
        return 0.0
    counted = np.flatnonzero(cells.depth)
    shares = cells.values[:, cells.fitted][counted]
    shares.data /= np.repeat(cells.depth[counted].astype(np.float32), np.diff(shares.indptr))
    if shares.sum(axis=1).max() > 1.01:  # size factors from genes that are no longer there
        return 0.0
    own = (shares.power(2).mean(axis=0, dtype=float) - shares.mean(axis=0, dtype=float) ** 2).sum()
    return float(np.clip(own / max(np.log(cells.depth[counted]).var(), 1e-12), 0, 1))
