"""The default correlation: kernel-weighted products of normal scores, free of depth, batch and drift.

Normal scores estimate the same Gaussian copula as Kendall's τ. They need one product for each cell instead of one for
each pair of cells, and their matrices are positive semi-definite as they come.
"""

import numpy as np
from scipy import sparse
from scipy.linalg.lapack import spotrf
from scipy.special import ndtri

from grnscape._cespgrn.cells import Cells, groups
from grnscape._cespgrn.geometry import Population
from grnscape._cespgrn.kernel import FINEST_SAMPLE_SIZE, Kernel
from grnscape._cespgrn.moments import Moments
from grnscape._runtime import blocks, run_tasks

NEIGHBOURHOOD = 200  # cells over which a gene's local mean and variance are taken
BETWEEN_STATES = 0.5  # how much of the covariation between cell states counts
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

    def __init__(self, cells: Cells, outside: np.ndarray, population: Population, n_jobs: int | None) -> None:
        self.sizes = population.sizes
        neighbourhood = np.clip(len(cells) / 10, FINEST_SAMPLE_SIZE, NEIGHBOURHOOD)
        self._nearby = Kernel.from_sample_size(population, neighbourhood).weights()
        self._binning = sparse.csr_array((np.ones(len(cells), np.float32), (population.bins, np.arange(len(cells)))))

        scores, self.noise = gene_scores(cells, n_jobs)
        variance = self._local_variance(scores)
        usual = SILENT * np.average(variance, axis=0, weights=self.sizes)
        self.activity = np.minimum(variance / np.maximum(usual, 1e-6), 1).astype(np.float32)
        """Anchors × genes: 1, falling to 0 where a gene does not vary."""

        condition_out(scores, np.column_stack([depth_covariates(cells), outside]))
        total = scores.T @ scores
        means = self._local_mean(scores)
        self.moments = Moments(len(self.sizes), scores.shape[1])
        for anchor, rows in enumerate(groups(population.bins)):
            residuals = scores[rows] - population.mixing[rows] @ means
            self.moments[anchor] = residuals.T @ residuals
        within = self.moments.smooth(np.ones(len(self.sizes), np.float32)[None])[0]
        share = 0 if cells.spatial else BETWEEN_STATES  # position is no gene's doing
        self._between = share * _positive_part(total - within) / len(cells)
        self._floor = np.maximum(SILENT * (within.diagonal() / len(cells) + self._between.diagonal()), 1e-6)

    def at(self, weights: np.ndarray, sample_sizes: np.ndarray) -> np.ndarray:
        """Return rows × genes × genes: the correlation under each row of kernel weights."""
        correlations = self.moments.smooth(weights)
        for matrix, sample_size in zip(correlations, sample_sizes, strict=True):
            matrix += self._between
            scale = np.maximum(matrix.diagonal(), self._floor) ** -0.5
            matrix *= scale * scale[:, None]
            self._remove_counting_noise(matrix, sample_size)
        return correlations

    def of_bin(self, anchor: int) -> np.ndarray:
        """Return the standardised products of one bin's cells, summed: what a held-out fit should predict."""
        variance = self._nearby[anchor] @ self.moments.diagonals + self._between.diagonal()
        scale = np.maximum(variance, self._floor) ** -0.5
        return (self.moments[anchor] + np.float32(self.sizes[anchor]) * self._between) * scale * scale[:, None]

    def _remove_counting_noise(self, correlation: np.ndarray, sample_size: float) -> None:
        """Take Poisson noise off the diagonal, so that conditioning on a noisy TF separates its targets.

        Sampling spreads the noise's eigenvalues down to the Marchenko–Pastur edge, and only that much can go.
        """
        removed = NOISE_REMOVED * max(1 - np.sqrt(len(correlation) / sample_size), 0) ** 2 * self.noise
        while removed.max() > 0.01:
            np.fill_diagonal(correlation, 1 - removed)
            if spotrf(correlation.T, clean=False)[1] == 0:  # still positive definite
                return
            removed = removed / 2
        np.fill_diagonal(correlation, 1)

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


def _positive_part(matrix: np.ndarray) -> np.ndarray:
    eigenvalues, vectors = np.linalg.eigh(matrix)
    return (vectors * np.maximum(eigenvalues, 0)) @ vectors.T
