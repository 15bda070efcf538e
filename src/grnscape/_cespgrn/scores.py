"""The default correlation: kernel-weighted products of normal scores, free of depth, batch and drift.

Normal scores estimate the same Gaussian copula as Kendall's τ. They need one product for each cell instead of one for
each pair of cells, and their matrices are positive semi-definite as they come.
"""

import numpy as np
from scipy import sparse
from scipy.linalg.lapack import spotrf
from scipy.special import ndtri

from grnscape._cespgrn.backend import Backend
from grnscape._cespgrn.cells import Cells, groups
from grnscape._cespgrn.geometry import Population
from grnscape._cespgrn.kernel import neighbourhoods
from grnscape._cespgrn.moments import Moments
from grnscape._runtime import blocks, run_tasks

BETWEEN_STATES = 0.3  # how much of the covariation between cell states counts
SILENT = 0.2  # below this share of its usual variance, a gene's edges fade
NOISE_REMOVED = 0.9
CELLS_PER_COVARIATE = 10
GENES_PER_TASK = 16


class ScoreCorrelation:
    """Correlations of one population under any kernel.

    Scores split into a local mean and a residual. The residuals' products are smoothed by the kernel, and the
    covariance of the means is the same everywhere. So a kernel built from the genes themselves cannot create
    rewiring merely by selecting cells that are alike.
    """

    def __init__(self, cells: Cells, outside: np.ndarray, population: Population, backend: Backend) -> None:
        self.sizes, self._binning, self._nearby = population.sizes, population.binning, neighbourhoods(population)

        scores, self.noise = gene_scores(cells, backend.n_jobs)
        variance = self._local_variance(scores)
        usual = SILENT * np.average(variance, axis=0, weights=self.sizes)
        self.activity = np.minimum(variance / np.maximum(usual, 1e-6), 1).astype(np.float32)
        """Anchors × genes: 1, falling to 0 where a gene does not vary."""

        depth = depth_covariates(cells)
        slopes = depth[:, :1].T @ scores / max(np.square(depth[:, :1]).sum(), 1e-6)
        condition_out(scores, np.column_stack([depth, outside]))
        # Conditioning on a total that the fitted genes themselves drive would set the abundant ones against the rest.
        scores += (depth[:, :1] * _own_share_of_depth(cells) ** 0.5) @ slopes
        total = scores.T @ scores
        means = self._local_mean(scores)
        self.moments = Moments(len(self.sizes), scores.shape[1], backend.engine)
        for anchor, rows in enumerate(groups(population.bins)):
            residuals = scores[rows] - population.mixing[rows] @ means
            self.moments[anchor] = residuals.T @ residuals
        within = self.moments.smooth(np.ones(len(self.sizes), np.float32)[None])[0]
        share = 0 if cells.spatial else BETWEEN_STATES  # position is no gene's doing
        self._between = share * _positive_part(total - within) / len(cells)
        self._floor = np.maximum(SILENT * (within.diagonal() / len(cells) + self._between.diagonal()), 1e-6)

    def at(self, weights: np.ndarray, denoise_for: np.ndarray | None) -> np.ndarray:
        """Return rows × genes × genes: the correlation under each row of kernel weights.

        Given the rows' sample sizes as `denoise_for`, counting noise is taken off the diagonal.
        """
        correlations = self.moments.smooth(weights)
        for row, matrix in enumerate(correlations):
            matrix += self._between
            scale = np.maximum(matrix.diagonal(), self._floor) ** -0.5
            matrix *= scale * scale[:, None]
            if denoise_for is None or not self._remove_counting_noise(matrix, denoise_for[row]):
                np.fill_diagonal(matrix, 1)
        return correlations

    def of_bin(self, anchor: int) -> np.ndarray:
        """Return the standardised products of one bin's cells, summed: what a held-out fit should predict."""
        variance = self._nearby[anchor] @ self.moments.diagonals + self._between.diagonal()
        scale = np.maximum(variance, self._floor) ** -0.5
        return (self.moments[anchor] + np.float32(self.sizes[anchor]) * self._between) * scale * scale[:, None]

    def _remove_counting_noise(self, correlation: np.ndarray, sample_size: float) -> bool:
        """Take Poisson noise off the diagonal, so that conditioning on a noisy TF separates its targets.

        Sampling spreads the noise's eigenvalues down to the Marchenko–Pastur edge, and only that much can go.
        Return whether any did.
        """
        removed = NOISE_REMOVED * max(1 - np.sqrt(len(correlation) / sample_size), 0) ** 2 * self.noise
        while removed.max() > 0.01:
            np.fill_diagonal(correlation, 1 - removed)
            if spotrf(correlation.T, clean=False)[1] == 0:  # still positive definite
                return True
            removed = removed / 2
        return False

    def _local_mean(self, scores: np.ndarray) -> np.ndarray:
        return self._nearby @ (self._binning @ scores)

    def _local_variance(self, scores: np.ndarray) -> np.ndarray:
        return np.maximum(self._local_mean(scores**2) - self._local_mean(scores) ** 2, 0)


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


def _own_share_of_depth(cells: Cells) -> float:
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


def _positive_part(matrix: np.ndarray) -> np.ndarray:
    eigenvalues, vectors = np.linalg.eigh(matrix)
    return (vectors * np.maximum(eigenvalues, 0)) @ vectors.T
