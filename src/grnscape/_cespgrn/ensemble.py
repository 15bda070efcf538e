"""Solving Eq. 5 at the anchors, for each member of the ensemble: a kernel and a penalty."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from grnscape._cespgrn.kendall import KendallCorrelation
from grnscape._cespgrn.kernel import Kernel, effective_cells
from grnscape._cespgrn.penalty import Penalty
from grnscape._cespgrn.scores import ScoreCorrelation
from grnscape._cespgrn.solver import Solver, partial_correlation
from grnscape._runtime import blocks, run_tasks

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
    correlation: KendallCorrelation | ScoreCorrelation
    penalty: Penalty

    def solve(self, anchors: np.ndarray, levels: Sequence[float], *, hold_out: bool = False) -> Iterator[Solution]:
        """Solve each penalty level at each of `anchors`, starting from the anchor before."""
        weights = self.kernel.weights(anchors, hold_out=hold_out)
        sample_sizes = effective_cells(weights, self.kernel.population.sizes)
        correlations = self.correlation.at(weights, sample_sizes)
        solvers = [Solver(correlations.shape[1]) for _ in levels]
        for row, (anchor, correlation, size) in enumerate(zip(anchors, correlations, sample_sizes, strict=True)):
            for member, (solver, level) in enumerate(zip(solvers, levels, strict=True)):
                yield Solution(row, member, *solver.solve(correlation, *self.penalty.at(anchor, level, size)), size)


class Ensemble:
    """The weighted mean of the members' partial correlations at each anchor of a population."""

    def __init__(self, n_anchors: int, n_genes: int) -> None:
        self._pairs = np.flatnonzero(np.tri(n_genes, k=-1, dtype=bool).T)
        self._n_genes = n_genes
        self.networks = np.zeros((n_anchors, len(self._pairs)), np.float32)
        self.converged = np.ones(n_anchors, bool)
        self.log_sample_size = np.zeros(n_anchors)

    def add(self, scale: Scale, levels: np.ndarray, weights: np.ndarray, n_jobs: int | None, label: str) -> None:
        """Solve a scale's members at every anchor and add them in."""
        tour, same_everywhere = scale.kernel.population.tour, scale.kernel.is_flat

        def add_run(anchors: np.ndarray) -> None:
            for solution in scale.solve(anchors, levels.tolist()):
                anchor = slice(None) if same_everywhere else anchors[solution.row]
                weight = float(weights[solution.member])
                self.networks[anchor] += weight * partial_correlation(solution.precision).take(self._pairs)
                self.converged[anchor] &= solution.converged
                self.log_sample_size[anchor] += weight * np.log(solution.sample_size)

        tasks = runs(tour[:1] if same_everywhere else tour, self._n_genes)
        list(run_tasks(add_run, tasks, n_jobs=n_jobs, label=label))


def runs(tour: np.ndarray, n_genes: int, n_members: int = 1) -> list[np.ndarray]:
    """Cut a tour of anchors into tasks: long enough for warm starts, and short enough to interrupt."""
    length = np.clip(ENTRIES_PER_TASK // (n_members * n_genes**2), 4, MAX_ANCHORS_PER_TASK)
    return [tour[part] for part in blocks(len(tour), length)]
