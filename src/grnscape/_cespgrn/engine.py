"""The three heavy steps of a fit, on the CPU. `torch_engine` has the same three for a GPU."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from grnscape._cespgrn.kendall import copula_correlation, kendall_tau
from grnscape._cespgrn.solver import Solver

Problem = tuple[np.ndarray, np.ndarray, np.ndarray]  # the correlation, ℓ1 weights and ridge weights of Eq. 5


class Engine:
    """NumPy and numba."""

    def local_correlations(
        self, values: np.ndarray, weights: np.ndarray, batches: np.ndarray, zeros: str
    ) -> np.ndarray:
        """Return anchors × genes × genes (Eq. 6) from anchors × neighbours × genes `values`."""
        return np.array(
            [copula_correlation(kendall_tau(*near, zeros)) for near in zip(values, weights, batches, strict=True)]
        )

    def smooth(self, weights: np.ndarray, packed: np.ndarray) -> np.ndarray:
        """Return ``weights @ packed``."""
        return weights @ packed

    def solve(self, problems: Iterable[Problem], levels: Sequence[float]) -> Iterator[tuple[np.ndarray, bool]]:
        """Yield Θ and whether it converged, for each problem in turn with its ℓ1 weights times each level."""
        solvers: dict[int, Solver] = {}
        for correlation, lasso, ridge in problems:
            for member, level in enumerate(levels):
                if member not in solvers:
                    solvers[member] = Solver(len(correlation))
                yield solvers[member].solve(correlation, level * lasso, ridge)
