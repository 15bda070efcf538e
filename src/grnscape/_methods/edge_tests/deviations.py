"""Unsmoothed evidence that a partial correlation differs between regions of cells.

The null hypothesis is one network behind all regions, seen in each through its own counting noise. A region's products
of regression residuals are compared with what the null predicts there. No cell serves two regions, so their
estimates are independent.
"""

import operator
from dataclasses import dataclass
from functools import reduce

import numpy as np
from scipy import sparse

from grnscape._core.blas import one_blas_thread
from grnscape._core.compile import compiled
from grnscape._core.tasks import run_tasks
from grnscape._math.cells import Cells
from grnscape._math.clusters import assign, divide
from grnscape._math.embedding import denoised_states
from grnscape._math.pooled.network import fit_pooled
from grnscape._math.pooled.prior import Prior
from grnscape._math.pooled.probes import basis
from grnscape._math.pooled.residuals import remove_states, residuals
from grnscape._math.scores import depth_covariates, gene_scores, normal_scores
from grnscape._math.solvers.engine import Engine
from grnscape._math.tuning import FALSE_DISCOVERY_RATE
from grnscape._methods.edge_tests.detection import Region, log_variances
from grnscape._methods.edge_tests.tuning import NEGLECTED, TAIL_SCATTER


@dataclass(frozen=True)
class Evidence:
    """Regions × tested edges, on Fisher's z scale."""

    deviation: np.ndarray
    """The partial correlation, less what the null predicts."""
    variance: np.ndarray
    """The sampling variance of `deviation`."""
    dropout: np.ndarray
    """How the prediction would move if surplus zeros were technical. They may as well be cells that are off."""
    visibility: np.ndarray
    """The share of a true correlation that shows through the counting noise."""


class Observations:
    """Cells in an order that ignores the one they came in, without their states, and the edges worth testing.

    An edge is a position in the prior's pairs. Those of the pooled network are tested, and those that are `asked` for.
    """

    def __init__(
        self, cells: Cells, prior: Prior, asked: np.ndarray, rng: np.random.Generator, n_jobs: int | None
    ) -> None:
        self.order = cells.canonical_order()[rng.permutation(len(cells))]
        """The input's row for each cell. It is shuffled, so that ties in position are not broken by expression."""
        self.cells, self._n_jobs = (cells := cells.take(self.order)), n_jobs
        with one_blas_thread():
            self.states = denoised_states(cells, rng, n_jobs)
            scores, depth = gene_scores(cells, n_jobs), depth_covariates(cells)
            self.tree = divide(self.states, scores, depth)
            self._clusters = assign(self.tree, self.states)
            data = residuals(cells, scores, depth, self.states, self._clusters, n_jobs)
            pooled = fit_pooled(data, prior, Engine(), n_jobs=n_jobs)
            excess = np.abs(pooled.model.weights / data.error)[prior.pairs]
            support = np.maximum(np.clip(excess / 2 - 1 / 4, 0, 1), (pooled.qvalues < FALSE_DISCOVERY_RATE) / 2)
            own, others = np.flatnonzero(support), asked[support[asked] == 0]
            self.probes = pooled.probes(own, others)
            self.weights = _main_terms(sparse.vstack([self.probes.left, self.probes.right]) @ basis(pooled.model))
            """The two sums of each edge: (2 · edges) × genes."""
        self.edges = np.r_[own, others]
        self.support = support[self.edges]
        """How clearly the pooled network, which says nothing about change, has each edge: from 0 to 1."""
        self._values, self._scores, self._depth = cells.fitted_values(), scores, depth
        self._covariates = np.column_stack([depth, self.states.outside]).astype(np.float32)
        self._undetected = np.float32(0) if cells.depth is not None else self._values.min(axis=0).toarray().ravel()

    def evidence(self, members: list[np.ndarray], coordinates: np.ndarray, *, within_states: bool) -> Evidence:
        """Compare the regions whose rows are `members`. Means are taken among cells near in `coordinates`.

        With `within_states`, each cluster's mean and depth slopes are taken out as well.
        """
        left = self._scores.copy()
        if within_states:
            remove_states(left, self._depth, self._clusters, self.cells.batches, self._n_jobs)

        def read(rows: np.ndarray) -> Region:
            depth = None if self.cells.depth is None else self.cells.depth[rows]
            values, batches = self._values[rows].toarray() - self._undetected, self.cells.batches[rows]
            own, overall = normal_scores(values.T).T, self._scores[rows] - self._scores[rows].mean(axis=0)
            scale = np.vecdot(own.T, overall.T) / np.maximum(np.square(overall).sum(axis=0), 1e-6)
            own -= scale * (self._scores[rows] - left[rows])
            return Region(own, values, depth, self._covariates[rows], coordinates[rows], batches)

        regions = list(run_tasks(read, members, n_jobs=self._n_jobs, label="Reading regions"))
        null = _Null(regions, self.weights, self.probes.genes.T, self._n_jobs)
        rows = list(run_tasks(null.compare, regions, n_jobs=self._n_jobs, label="Comparing regions"))
        deviation, tails, dropout, visibility = np.stack(rows, axis=1)
        freedom = np.maximum([[region.freedom - 2] for region in regions], 1e-6)
        # One region shows too few outliers to rule them out, so none is trusted more than the average or a Gaussian.
        usual = np.maximum(np.average(tails, axis=0, weights=freedom.ravel()), 1)
        variance = (np.maximum(tails / (1 + TAIL_SCATTER / np.sqrt(freedom)), usual) / freedom).astype(np.float32)
        return Evidence(deviation, variance, dropout, visibility)


class _Null:
    """One network for all regions."""

    def __init__(self, regions: list[Region], weights: sparse.csr_array, genes: np.ndarray, n_jobs: int | None) -> None:
        self.weights, self.genes = weights, tuple(genes)
        self.log_variance, total = log_variances(regions), max(sum(region.freedom for region in regions), 1)

        def measure(region: Region) -> np.ndarray:
            observed, seen = region.scores.T @ region.scores / len(region.scores), region.attenuation(self.log_variance)
            left = seen * np.outer(region.intact, region.intact)
            return np.float32(region.freedom / total) * np.array(
                [seen, seen * observed, left * observed, seen**2, left**2]
            )

        sums = reduce(operator.iadd, run_tasks(measure, regions, n_jobs=n_jobs, label="Pooling regions"))
        self.latent = (sums[1:3] / np.maximum(sums[3:], 1e-12)).astype(np.float32)
        """The correlation behind the noise by least squares, with surplus zeros as real and as dropouts."""
        self.reliability = np.maximum(sums[0].diagonal(), 1e-6, dtype=np.float32)

    def compare(self, region: Region) -> np.ndarray:
        """Return a region's row of each array of the evidence, with the weight of the tails for the variance."""
        attenuation, weights = region.attenuation(self.log_variance), self.weights.copy()
        fading = np.sqrt(np.minimum(attenuation.diagonal() / self.reliability, 1))
        centres = np.repeat(np.concatenate(self.genes), np.diff(weights.indptr))
        # A gene that is silent here explains nothing.
        weights.data *= np.where(weights.indices == centres, 1, fading[weights.indices] * fading[centres])
        sums = weights @ np.ascontiguousarray(region.scores.T)
        sums /= np.maximum(np.sqrt(np.vecdot(sums, sums)), 1e-6)[:, None]
        observed = _products(sums, sums)

        expected = self.latent * attenuation
        expected[1] *= np.outer(region.intact, region.intact)
        expected[:, *np.diag_indices(len(attenuation))] = 1
        predicted, lowered = (
            _fisher(_correlations(weights.indptr, weights.indices.astype(np.uint32), weights.data, each))
            for each in expected
        )

        # A few extreme cells can drive a correlation near 1. So they are judged against the tails that the null has,
        # and Fisher's z may not stretch what they did.
        centre = np.tanh(predicted)
        tails = _products(squares := sums**2, squares) * len(region.scores) / (1 + 2 * centre**2)
        limit = np.abs(observed - centre) / (1 - centre**2)
        shifts = np.clip(_fisher(observed) - predicted, -limit, limit), lowered - predicted
        deviation, dropout = region.varies[self.genes[0]] * region.varies[self.genes[1]] * np.array(shifts)
        return np.stack([deviation, tails, dropout, attenuation[self.genes]])


def _main_terms(weights: np.ndarray) -> sparse.csr_array:
    """Drop the many tiny weights of each row. The null predicts whatever sums are taken, so the test stays valid."""
    squares = np.sort(np.square(weights), axis=1)
    totals = squares.cumsum(axis=1)
    least = squares.min(axis=1, where=totals >= NEGLECTED * totals[:, -1:], initial=np.inf, keepdims=True)
    return sparse.csr_array(weights * (np.square(weights) >= least), dtype=np.float32)


@compiled(fastmath={"reassoc", "contract"})
def _correlations(starts: np.ndarray, genes: np.ndarray, weights: np.ndarray, correlation: np.ndarray) -> np.ndarray:
    """Return the correlation of each edge's two sums, which come as CSR, if the genes had this `correlation`."""

    def covariance(one: int, other: int) -> float:
        total, columns, terms = (
            0.0,
            genes[starts[other] : starts[other + 1]],
            weights[starts[other] : starts[other + 1]],
        )
        for place in range(starts[one], starts[one + 1]):
            row, inner = correlation[genes[place]], np.float32(0)
            for k in range(len(columns)):
                inner += row[columns[k]] * terms[k]
            total += weights[place] * inner
        return total

    n_edges, variances = len(starts) // 2, np.full(len(starts) - 1, 1e-30)
    for row in range(2 * n_edges):
        floor = 0.0
        for weight in weights[starts[row] : starts[row + 1]]:
            floor += 0.1 * weight**2
        variances[row] += max(covariance(row, row), floor)
    result = np.empty(n_edges, np.float32)
    for edge in range(n_edges):
        result[edge] = covariance(edge, n_edges + edge) / np.sqrt(variances[edge] * variances[n_edges + edge])
    return result


def _products(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Return the dot product of each edge's first row in `left` with its second in `right`."""
    return np.vecdot(left[: len(left) // 2], right[len(left) // 2 :])


def _fisher(correlation: np.ndarray) -> np.ndarray:
    return np.arctanh(np.clip(correlation, -0.99, 0.99))
