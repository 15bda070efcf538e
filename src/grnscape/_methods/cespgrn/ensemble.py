"""Solving Eq. 5 at every anchor, and averaging over kernel widths and penalties."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from grnscape._math.kernel import Kernel
from grnscape._math.pooled.prior import Prior
from grnscape._math.solvers.backend import Backend
from grnscape._math.solvers.descent import partial_correlation
from grnscape._math.solvers.engine import Array


class Scale(NamedTuple):
    """The members of the ensemble that share a kernel."""

    kernel: Kernel
    correlations: Callable[[np.ndarray], Array]
    """Maps rows of kernel weights to rows × genes × genes."""
    penalties: Sequence[float]


def solve_ensemble(
    scales: Iterator[Scale],
    lasso: np.ndarray,
    prior: Prior,
    openness: np.ndarray,
    beta: float | None,
    backend: Backend,
) -> tuple[np.ndarray, np.ndarray]:
    """Return the mean partial correlations, anchors × the prior's pairs, and where all members converged.

    A member's ℓ1 weights are its penalty times the genes × genes `lasso`. The `scales` come one at a time, as each
    may hold a matrix for every anchor.
    """
    engine, places = backend.engine, np.ravel_multi_index(prior.pairs, lasso.shape)
    total, converged, count = np.zeros((len(openness), len(places)), np.float32), np.ones(len(openness), bool), 0
    for count, scale in enumerate(scales, 1):

        def solve_run(anchors: np.ndarray, scale: Scale = scale) -> tuple[np.ndarray, np.ndarray]:
            matrices = engine.put(scale.correlations(scale.kernel.weights(anchors)))
            ridge = engine.put(np.array([prior.ridge(prior.support(openness[anchor]), beta) for anchor in anchors]))
            unit, mean, solved = engine.put(np.tile(lasso, (len(anchors), 1, 1))), 0, np.ones(len(anchors), bool)
            for penalty in scale.penalties:
                precisions, done = engine.solve(matrices, penalty * unit, ridge)
                mean += engine.take(partial_correlation(precisions), places) / len(scale.penalties)
                solved &= done
            return engine.fetch(mean), solved

        tasks = engine.split(scale.kernel.population.tour, lasso.size)
        for anchors, (mean, solved) in zip(tasks, backend.run(solve_run, tasks, f"Solving scale {count}"), strict=True):
            total[anchors] += mean
            converged[anchors] &= solved
        del scale, solve_run
    total /= count
    return total, converged
