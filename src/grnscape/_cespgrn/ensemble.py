"""Solving Eq. 5 at the anchors, for each member of the ensemble: a kernel and a penalty."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from grnscape._cespgrn.backend import Backend
from grnscape._cespgrn.kernel import Kernel, effective_cells
from grnscape._cespgrn.neighbourhood import NeighbourhoodCorrelation
from grnscape._cespgrn.penalty import Penalty
from grnscape._cespgrn.score_correlation import ScoreCorrelation
from grnscape._cespgrn.solver import partial_correlation
from grnscape._runtime import blocks

MAX_ANCHORS_PER_TASK = 64
ENTRIES_PER_TASK = 4_000_000


class Solution(NamedTuple):
    """One member's answer at one anchor."""

    row: int
    member: int
    precision: np.ndarray
    converged: bool
    sample_size: float


@dataclass(frozen=True)
class Scale:
    """The members that share a kernel, and so a correlation matrix at each anchor."""

    kernel: Kernel
    correlation: NeighbourhoodCorrelation | ScoreCorrelation
    penalty: Penalty

    def solve(self, anchors: np.ndarray, levels: Sequence[float], *, hold_out: bool = False) -> Iterator[Solution]:
        """Solve each penalty level at each of `anchors`.

        With `hold_out`, a fit leaves out the anchor's own bin, and keeps counting noise in: it is to predict that bin.
        """
        weights = self.kernel.weights(anchors, hold_out=hold_out)
        sizes = effective_cells(weights, self.kernel.population.sizes)
        correlations = self.correlation.at(weights, None if hold_out else sizes)
        problems = ((correlations[row], *self.penalty.at(anchor, sizes[row])) for row, anchor in enumerate(anchors))
        answers = self.correlation.moments.engine.solve(problems, levels)
        for (row, member), answer in zip(np.ndindex(len(anchors), len(levels)), answers, strict=True):
            yield Solution(row, member, *answer, sizes[row])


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
        n_genes, pairs = self._n_genes, np.flatnonzero(np.tri(self._n_genes, k=-1, dtype=bool).T)

        def solve_run(anchors: np.ndarray) -> Ensemble:
            run = Ensemble(len(anchors), n_genes)
            for row, member, precision, converged, sample_size in scale.solve(anchors, levels):
                run.networks[row] += shares[member] * partial_correlation(precision).take(pairs)
                run.converged[row] &= converged
                run.log_sample_size[row] += shares[member] * np.log(sample_size)
            return run

        tour, same_everywhere = scale.kernel.population.tour, scale.kernel.is_flat and scale.penalty.is_uniform
        tasks = runs(tour[:1] if same_everywhere else tour, n_genes)
        for anchors, run in zip(tasks, backend.run(solve_run, tasks, label), strict=True):
            rows = slice(None) if same_everywhere else anchors
            self.networks[rows] += run.networks
            self.converged[rows] &= run.converged
            self.log_sample_size[rows] += run.log_sample_size


def runs(tour: np.ndarray, n_genes: int, n_members: int = 1) -> list[np.ndarray]:
    """Cut a tour of anchors into tasks: long enough for warm starts, and short enough to share out and interrupt."""
    length = min(max(ENTRIES_PER_TASK // (n_members * n_genes**2), 4), MAX_ANCHORS_PER_TASK, len(tour) // 8 + 4)
    return [tour[part] for part in blocks(len(tour), length)]
