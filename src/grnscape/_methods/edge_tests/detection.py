"""One region's expression without its local means, and how much of it is signal.

Counting noise weakens a correlation more where a gene is rare. A gene with mean count μ and log-variance σ² passes on
about the share σ²μ / (1 + σ²μ) of its variance, which is its reliability.
"""

import numpy as np
from scipy.linalg import orth

from grnscape._math.scores import condition_out
from grnscape._math.tuning import CELLS_PER_COVARIATE, DISPERSION
from grnscape._methods.edge_tests.regions import patches
from grnscape._methods.edge_tests.tuning import LOG_VARIANCE_RANGE, MAX_SLOPES


class Region:
    """Cells that give one estimate of every correlation: a stretch of time, a piece of tissue or a sample.

    `scores` and `values` are cells × genes, the latter as counts if there is a `depth`, else with 0 for undetected.
    """

    def __init__(
        self,
        scores: np.ndarray,
        values: np.ndarray,
        depth: np.ndarray | None,
        covariates: np.ndarray,
        coordinates: np.ndarray,
        batches: np.ndarray,
    ) -> None:
        parts = patches(coordinates, batches)
        order, self._sizes = np.concatenate(parts), np.array([len(part) for part in parts])
        scores, values, n_cells = scores[order], values[order], len(order)

        scores = self._centre(scores)
        directions = orth(self._centre(coordinates[order]), 1e-6).astype(np.float32)[:, :MAX_SLOPES]
        scores -= directions @ (directions.T @ scores)  # a border can cut every patch alike, and leave their means
        covariates = self._centre(covariates[order])[:, : (n_cells - len(parts)) // CELLS_PER_COVARIATE]
        condition_out(scores, covariates)
        spread = scores.std(axis=0)
        self.varies = (spread > 1e-4) & (np.ptp(values, axis=0) > 0)
        scale = np.divide(1, spread, out=np.zeros_like(spread), where=self.varies)
        self.scores = scores * scale
        """Cells × genes: normal scores of unit variance, or 0 for a gene that does not vary."""
        self.freedom = n_cells - len(parts) - directions.shape[1] - covariates.shape[1]

        self.overdispersion = np.zeros((2, values.shape[1]))
        """The numerator and denominator of each gene's variance beyond Poisson, to be summed over regions."""
        self.intact = np.ones(values.shape[1], np.float32)
        """The factor by which a gene's correlations would shrink if its surplus of zeros were dropouts."""
        if depth is None:
            self._means = -np.log(np.maximum(self._mean((values == 0).astype(np.float32)), 1e-30))
        else:
            self._means, self.intact = self._mean(values), (1 - surplus_zeros(values)) ** 2
            self._measure_overdispersion(values, depth[order, None].astype(np.float32))

    def attenuation(self, log_variance: np.ndarray) -> np.ndarray:
        """Return genes × genes: the factor by which counting noise shrinks each correlation here."""
        reliability = 1 - 1 / (1 + log_variance * self._means)
        signal = np.sqrt(reliability * self._mean(self.scores**2) * self._sizes[:, None] / len(self.scores))
        return (signal.T @ signal).astype(np.float32)

    def _measure_overdispersion(self, counts: np.ndarray, depth: np.ndarray) -> None:
        """Compare counts with their multinomial split of each patch's total, which is exact for Poisson counts."""
        share = depth / np.maximum(self._repeat(self._mean(depth) * np.float32(self._sizes[:, None])), 1e-12)
        totals = self._repeat(self._means * np.float32(self._sizes[:, None]))
        expected = totals * share
        weight = (1 - share) / (1 + DISPERSION * expected) ** 2
        excess = (counts - expected) ** 2 - expected * (1 - share)
        square = expected * (expected - share) * (1 - share)
        self.overdispersion = np.array([(weight * term).sum(axis=0, dtype=np.float64) for term in (excess, square)])

    def _mean(self, values: np.ndarray) -> np.ndarray:
        starts = np.cumsum(self._sizes) - self._sizes
        return np.add.reduceat(values, starts) / np.float32(self._sizes[:, None])

    def _repeat(self, by_patch: np.ndarray) -> np.ndarray:
        return np.repeat(by_patch, self._sizes, axis=0)

    def _centre(self, values: np.ndarray) -> np.ndarray:
        return values - self._repeat(self._mean(values))


def surplus_zeros(counts: np.ndarray) -> np.ndarray:
    """Return each gene's share of cells with a zero that even a geometric law cannot explain.

    That law has ``1 + 1 / mean`` zeros for each one, and its mean is read from moments that added zeros leave alone.
    """
    zeros, ones = (counts == 0).sum(axis=0), (counts == 1).sum(axis=0)
    mean = (counts * (counts - 1)).sum(axis=0) / np.maximum(2 * counts.sum(axis=0), 1)
    explained = (ones + np.sqrt(ones + 1)) * (1 + 1 / np.maximum(mean, 1e-6))  # with a margin for chance
    return (np.maximum(zeros - explained, 0) / len(counts)).astype(np.float32)


def log_variances(regions: list[Region]) -> np.ndarray:
    """Return each gene's σ², pooled over regions and drawn to a usual value where counts are few or unknown."""
    excess, square = np.sum([region.overdispersion for region in regions], axis=0)
    pseudo_cells = 10
    dispersion = (excess + pseudo_cells * np.expm1(DISPERSION)) / (np.maximum(square, 0) + pseudo_cells)
    return np.log1p(np.clip(dispersion, *np.expm1(LOG_VARIANCE_RANGE))).astype(np.float32)
