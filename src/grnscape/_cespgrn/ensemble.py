"""Solving Eq. 5 at the anchors, for each member of the ensemble: a kernel and a penalty."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from grnscape._cespgrn.backend import Backend
from grnscape._cespgrn.engine import Array
from grnscape._cespgrn.kernel import Kernel, effective_cells
from grnscape._cespgrn.moments import upper_triangle
from grnscape._cespgrn.neighbourhood import NeighbourhoodCorrelation
from grnscape._cespgrn.penalty import Penalty
from grnscape._cespgrn.score_correlation import ScoreCorrelation
from grnscape._cespgrn.solver import partial_correlation


class Solutions(NamedTuple):
    """One member's answers at some anchors."""

    precisions: Array
    converged: np.ndarray
    sample_sizes: np.ndarray


@dataclass(frozen=True)
class Scale:
    """The members that share a kernel, and so a correlation matrix at each anchor."""

    kernel: Kernel
    correlation: NeighbourhoodCorrelation | ScoreCorrelation
    penalty: Penalty

    def solve(self, anchors: np.ndarray, levels: Sequence[float], *, hold_out: bool = False) -> Iterator[Solutions]:
        """Yield the answers at `anchors` for each penalty level.

        With `hold_out`, a fit leaves out the anchor's own bin, and keeps counting noise in: it is to predict that bin.
        """
        weights = self.kernel.weights(anchors, hold_out=hold_out)
        sizes = effective_cells(weights, self.kernel.population.sizes)
        engine = self.correlation.moments.engine
        correlations = engine.put(self.correlation.at(weights, None if hold_out else sizes))
        distinct = anchors[:1] if self.penalty.is_uniform else anchors
        lasso, ridge = (engine.put(np.array(part)) for part in zip(*map(self.penalty.at, distinct), strict=True))
        ridge = ridge[np.arange(len(anchors)) % len(distinct)]
        for level in levels:
            factors = engine.put((level * self.penalty.unit(sizes)).astype(np.float32)[:, None, None])
            yield Solutions(*engine.solve(correlations, factors * lasso, ridge), sizes)


class Ensemble:
    """The weighted mean of the members' partial correlations, at each of some anchors."""

    def __init__(self, n_anchors: int, n_genes: int) -> None:
        self._n_genes = n_genes
        self.networks = np.zeros((n_anchors, n_genes * (n_genes - 1) // 2), np.float32)
        self.converged = np.ones(n_anchors, bool)
        self.log_sample_size = np.zeros(n_anchors)

    def add(self, scale: Scale, weights: np.ndarray, backend: Backend, label: str) -> None:
        """Solve a scale's members at every anchor and add them in, given a weight for each penalty level."""
        levels, shares = list(itertools.compress(scale.penalty.levels, weights)), weights[weights > 0].tolist()
        n_genes, pairs = self._n_genes, upper_triangle(self._n_genes, 1)
        engine = backend.engine

        def solve_run(anchors: np.ndarray) -> Ensemble:
            run, mean = Ensemble(len(anchors), n_genes), 0
            for share, (precisions, converged, sizes) in zip(shares, scale.solve(anchors, levels), strict=True):
                mean += share * engine.take(partial_correlation(precisions), pairs)
                run.converged &= converged
                run.log_sample_size += share * np.log(sizes)
            run.networks = engine.fetch(mean)
            return run

        tour, same_everywhere = scale.kernel.population.tour, scale.kernel.is_flat and scale.penalty.is_uniform
        tasks = engine.split(tour[:1] if same_everywhere else tour, n_genes**2)
        for anchors, run in zip(tasks, backend.run(solve_run, tasks, label), strict=True):
            rows = slice(None) if same_everywhere else anchors
            self.networks[rows] += run.networks
            self.converged[rows] &= run.converged
            self.log_sample_size[rows] += run.log_sample_size
