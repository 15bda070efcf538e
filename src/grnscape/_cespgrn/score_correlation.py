"""The default correlation: kernel-weighted products of normal scores, free of depth, batch and drift."""

import numpy as np
from scipy.linalg.lapack import spotrf

from grnscape._cespgrn.backend import Backend
from grnscape._cespgrn.cells import Cells, groups
from grnscape._cespgrn.geometry import Population
from grnscape._cespgrn.kernel import neighbourhoods
from grnscape._cespgrn.moments import Moments
from grnscape._cespgrn.scores import condition_out, depth_covariates, gene_scores, own_share_of_depth

BETWEEN_STATES = 0.3  # how much of the covariation between cell states counts
SILENT = 0.2  # below this share of its usual variance, a gene's edges fade
NOISE_REMOVED = 0.9
STEADY_DEPTH = 0.02  # keeps slopes near zero where depth hardly varies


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

        self._remove_confounders(scores, cells, outside, population)
        total = scores.T @ scores
        means = self._local_mean(scores)
        self.moments = Moments(len(self.sizes), scores.shape[1], backend.engine)
        for anchor, rows in enumerate(groups(population.bins)):
            residuals = scores[rows] - population.mixing[rows] @ means
            self.moments[anchor] = residuals.T @ residuals
        within = backend.engine.fetch(self.moments.smooth(np.ones((1, len(self.sizes)), np.float32)))[0]
        share = 0 if cells.spatial else BETWEEN_STATES  # position is no gene's doing
        self._between = share * _positive_part(total - within) / len(cells)
        self._floor = np.maximum(SILENT * (within.diagonal() / len(cells) + self._between.diagonal()), 1e-6)

    def at(self, weights: np.ndarray, denoise_for: np.ndarray | None) -> np.ndarray:
        """Return rows × genes × genes: the correlation under each row of kernel weights.

        Given the rows' sample sizes as `denoise_for`, counting noise is taken off the diagonal.
        """
        correlations = self.moments.engine.fetch(self.moments.smooth(weights))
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

    def _remove_confounders(
        self, scores: np.ndarray, cells: Cells, outside: np.ndarray, population: Population
    ) -> None:
        """Condition on depth and on the unfitted genes, in place.

        How a score rises with depth depends on the gene's level, so each batch and neighbourhood has its own slopes.
        """
        covariates = depth_covariates(cells)
        depth = covariates[:, :1]
        overall_slopes = depth.T @ scores / max(np.square(depth).sum(), 1e-6)
        interactions = depth * outside if depth.size else depth
        condition_out(scores, np.column_stack([covariates, outside, interactions]))
        if not depth.any():
            return
        if len(batches := groups(cells.batches)) > 1:
            for rows in batches:
                condition_out(batch := scores[rows], covariates[rows])
                scores[rows] = batch
        local = depth - population.mixing @ self._local_mean(depth)
        covariance = self._local_mean(local * scores) - self._local_mean(local) * self._local_mean(scores)
        scores -= local * (population.mixing @ (covariance / (self._local_variance(local) + STEADY_DEPTH)))
        # Conditioning on a total that the fitted genes themselves drive would set the abundant ones against the rest.
        scores += (depth * own_share_of_depth(cells) ** 0.5) @ overall_slopes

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


def _positive_part(matrix: np.ndarray) -> np.ndarray:
    eigenvalues, vectors = np.linalg.eigh(matrix)
    return (vectors * np.maximum(eigenvalues, 0)) @ vectors.T
