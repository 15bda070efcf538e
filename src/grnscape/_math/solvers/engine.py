"""The heavy steps of a fit, on the CPU. `torch_engine` has the same for a GPU."""

from collections.abc import Callable
from typing import Any

import numpy as np

from grnscape._core.memory import VALUES_PER_BLOCK, blocks
from grnscape._core.tasks import Mapper, count_workers
from grnscape._math.solvers import linear
from grnscape._math.solvers.descent import Solver
from grnscape._math.solvers.kendall import copula_correlation, kendall_tau

type Array = Any  # an engine's own kind of array, which stays on its device from one step to the next
type Solve = Callable[[Array, Array, Array], tuple[Array, bool]]

MAX_ANCHORS_PER_TASK = 64


class Engine:
    """NumPy and numba."""

    @property
    def xp(self) -> Any:
        """The module of functions on this engine's arrays."""
        return np

    def put(self, array: np.ndarray | Array) -> Array:
        """Move an array to the device."""
        return array

    def fetch(self, array: Array) -> np.ndarray:
        """Move an array back from the device."""
        return array

    def take(self, rows: Array, places: np.ndarray) -> Array:
        """Return the entries at `places` in each flattened row."""
        return rows.reshape(len(rows), -1).take(places, axis=1)

    def count_threads(self, n_jobs: int | None) -> int:
        """Return how many tasks may run at once."""
        return count_workers(n_jobs)

    def split(self, anchors: np.ndarray, entries_per_anchor: int) -> list[np.ndarray]:
        """Cut `anchors` into tasks: long enough for warm starts, and short enough to share out and interrupt."""
        length = min(max(VALUES_PER_BLOCK // entries_per_anchor, 4), MAX_ANCHORS_PER_TASK, len(anchors) // 8 + 4)
        return [anchors[part] for part in blocks(len(anchors), length)]

    def local_correlations(self, values: np.ndarray, weights: np.ndarray, batches: np.ndarray, zeros: str) -> Array:
        """Return anchors × genes × genes (Eq. 6) from anchors × neighbours × genes `values`."""
        return np.array(
            [copula_correlation(kendall_tau(*near, zeros)) for near in zip(values, weights, batches, strict=True)]
        )

    def sandwich(self, matrix: Array, middle: Array, mapper: Mapper) -> Array:
        """Return M⁻¹ B M⁻¹ for a positive definite `matrix` M and a symmetric `middle` B."""
        return linear.sandwich(matrix, middle, mapper)

    def cross(self, values: Array, columns: Array) -> Array:
        """Return `values`ᵀ `columns`, for cells × genes `values` that were sparse when they were put."""
        return linear.cross(values, columns)

    def is_positive_definite(self, matrix: Array) -> bool:
        """Whether a symmetric matrix has a Cholesky factor."""
        return linear.is_positive_definite(matrix)

    def solver(self, n_genes: int) -> Solve:
        """Return a function that solves Eq. 5 for one set of matrices after another."""
        return Solver(n_genes).solve

    def solve(self, correlations: Array, lasso: Array, ridge: Array) -> tuple[Array, np.ndarray]:
        """Solve Eq. 5 for stacks of genes × genes matrices. Return each Θ, and whether it converged."""
        solver = Solver(correlations.shape[1])
        precisions, converged = np.empty_like(correlations), np.empty(len(correlations), bool)
        for row, problem in enumerate(zip(correlations, lasso, ridge, strict=True)):
            precisions[row], converged[row] = solver.solve(*problem)
        return precisions, converged
