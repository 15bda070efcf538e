"""Unsmoothed evidence that a partial correlation differs between regions of cells.

The null hypothesis is one network behind all regions, seen in each through its own counting noise. A region's products
of regression residuals are compared with what the null predicts there. No cell serves two regions, so their
estimates are independent.
"""

from dataclasses import dataclass

import numpy as np
from threadpoolctl import threadpool_limits

from grnscape._cespgrn.cells import Cells
from grnscape._cespgrn.embedding import denoised_states
from grnscape._cespgrn.scores import depth_covariates
from grnscape._runtime import run_tasks
from grnscape._stats.probes import design_probes
from grnscape._stats.residuals import Region, log_variances

MIN_REGION = 20
TAIL_SCATTER = 3.0  # the mean squared product of n Gaussian cells is off by about this over √n
MODEL_ERROR = 0.25  # how far the predicted effect of detection may be off, as a share of itself


@dataclass(frozen=True)
class Evidence:
    """Regions × pairs, on Fisher's z scale."""

    pairs: np.ndarray
    """The columns, as positions in ``np.triu_indices(n_genes, 1)``."""
    deviation: np.ndarray
    """The partial correlation, less what the null predicts."""
    variance: np.ndarray
    """The sampling variance of `deviation`."""
    detection: np.ndarray
    """The part of the prediction that comes from the region's own counting noise."""
    dropout: np.ndarray
    """How the prediction would move if surplus zeros were technical. They may as well be cells that are off."""
    visibility: np.ndarray
    """The share of a true correlation that shows through the counting noise."""
    patterning: np.ndarray
    """The covariance of the local means, which warns of patterns finer than those means can follow."""
    support: np.ndarray
    """For all pairs of genes, asked for or not: how clearly the pooled network has the edge, from 0 to 1."""


class Observations:
    """Cells in an order that ignores the one they came in, with what must be conditioned out of them."""

    def __init__(self, cells: Cells, possible: np.ndarray, rng: np.random.Generator, n_jobs: int | None) -> None:
        self.order = cells.canonical_order()[rng.permutation(len(cells))]
        """The input's row for each cell. It is shuffled, so that ties in position are not broken by expression."""
        self._cells, self._possible, self._n_jobs = cells.take(self.order), possible, n_jobs
        with threadpool_limits(1):
            self.states = denoised_states(self._cells, rng, n_jobs).outside
            """Cells × components, from the genes that are not tested."""
        self._covariates = np.column_stack([depth_covariates(self._cells), self.states]).astype(np.float32)
        self._values = self._cells.values[:, cells.fitted]
        self._undetected = np.float32(0) if cells.depth is not None else self._values.min(axis=0).toarray().ravel()
        self.batches = self._cells.batches

    def evidence(self, members: list[np.ndarray], coordinates: np.ndarray, pairs: np.ndarray) -> Evidence:
        """Compare the regions whose rows are `members`. Means are taken among cells near in `coordinates`."""

        def read(rows: np.ndarray) -> Region:
            depth = None if self._cells.depth is None else self._cells.depth[rows]
            values = self._values[rows].toarray() - self._undetected
            return Region(values, depth, self._covariates[rows], coordinates[rows], self.batches[rows])

        regions = list(run_tasks(read, members, n_jobs=self._n_jobs, label="Ranking genes"))
        with threadpool_limits(1):
            null = _Null(regions, pairs, self._possible)
        rows = list(run_tasks(null.compare, regions, n_jobs=self._n_jobs, label="Comparing regions"))
        deviation, tails, detection, dropout, visibility, patterning = np.stack(rows, axis=1)
        freedom = np.maximum([[region.freedom - 2] for region in regions], 1e-6)
        # One region shows too few outliers to rule them out, so none is trusted more than the average or a Gaussian.
        usual = np.maximum(np.average(tails, axis=0, weights=freedom.ravel()), 1)
        variance = (np.maximum(tails / (1 + TAIL_SCATTER / np.sqrt(freedom)), usual) / freedom).astype(np.float32)
        return Evidence(pairs, deviation, variance, detection, dropout, visibility, patterning, null.probes.support)


class _Null:
    """One network for all regions."""

    def __init__(self, regions: list[Region], pairs: np.ndarray, possible: np.ndarray) -> None:
        self.log_variance = log_variances(regions)
        sums, total = np.zeros((6, *(len(self.log_variance),) * 2)), max(sum(r.freedom for r in regions), 1)
        for region in regions:
            observed, seen = region.scores.T @ region.scores / len(region.scores), region.attenuation(self.log_variance)
            left = seen * np.outer(region.intact, region.intact)
            terms = observed, seen, seen * observed, left * observed, seen**2, left**2
            for running, term in zip(sums, terms, strict=True):
                running += np.float32(region.freedom / total) * term
        self.pooled, attenuation = sums[:2].astype(np.float32)
        self.latent = (sums[2:4] / np.maximum(sums[4:], 1e-12)).astype(np.float32)
        """The correlation behind the noise by least squares, with surplus zeros as real and as dropouts."""
        self.reliability = np.maximum(attenuation.diagonal(), 1e-6)
        np.fill_diagonal(self.pooled, 1)
        self.probes = design_probes(self.pooled, self.reliability, total, possible)
        self.genes = tuple(ends[pairs] for ends in np.triu_indices(len(self.pooled), 1))
        self.left, self.right = self.probes.left[pairs], self.probes.right[pairs]
        self.edges = self.probes.support[pairs] > 0

    def compare(self, region: Region) -> np.ndarray:
        """Return a region's row of each array of the evidence, with the weight of the tails for the variance."""
        attenuation, centres = region.attenuation(self.log_variance), self.probes.centres
        fading = np.sqrt(np.minimum(attenuation.diagonal() / self.reliability, 1))
        weights = self.probes.weights * fading * fading[centres, None]  # a gene that is silent here explains nothing
        own = np.arange(len(centres)), centres
        weights[own] = self.probes.weights[own]
        sums = weights @ region.scores.T
        weights /= (norms := np.maximum(np.linalg.norm(sums, axis=1, keepdims=True), 1e-6))
        sums /= norms
        observed = self._products(sums, sums)
        patterning = self._products(means := weights @ region.patterns.T, means)

        expected = self.latent * attenuation
        expected[1] *= np.outer(region.intact, region.intact)
        expected[:, *np.diag_indices(len(attenuation))] = 1
        predicted, lowered, unadjusted = (_fisher(self._correlations(weights, m)) for m in (*expected, self.pooled))

        # A few extreme cells can drive a correlation near 1. So they are judged against the tails that the null has,
        # and Fisher's z may not stretch what they did.
        centre = np.tanh(predicted)
        tails = self._products(squares := sums**2, squares) * len(region.scores) / (1 + 2 * centre**2)
        limit = np.abs(observed - centre) / (1 - centre**2)
        shifts = np.clip(_fisher(observed) - predicted, -limit, limit), predicted - unadjusted, lowered - predicted
        deviation, detection, dropout = region.varies[self.genes[0]] * region.varies[self.genes[1]] * np.array(shifts)
        return np.stack([deviation, tails, detection, dropout, attenuation[self.genes], patterning])

    def _correlations(self, weights: np.ndarray, correlation: np.ndarray) -> np.ndarray:
        """Return the correlation of each pair's two sums, if the genes had this `correlation`."""
        mapped = weights @ correlation
        scale = np.maximum(np.vecdot(mapped, weights), 0.1 * np.vecdot(weights, weights) + 1e-30) ** -0.5
        return self._products(mapped, weights) * scale[self.left] * scale[self.right]

    def _products(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        """Return the dot product of each pair's two rows. The first rows serve many pairs, so BLAS takes those."""
        n_genes, edges = len(self.pooled), self.edges
        products = (left[:n_genes] @ right[:n_genes].T)[self.genes]
        products[edges] = np.vecdot(left[self.left[edges]], right[self.right[edges]])
        return products


def _fisher(correlation: np.ndarray) -> np.ndarray:
    return np.arctanh(np.clip(correlation, -0.99, 0.99))
