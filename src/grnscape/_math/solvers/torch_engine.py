"""The heavy steps of a fit, batched in torch."""

from typing import Any

import numpy as np
import torch
from scipy import sparse

from grnscape._core.memory import blocks
from grnscape._core.tasks import Mapper
from grnscape._math.solvers.admm import admm
from grnscape._math.solvers.engine import Array, Engine, Solve
from grnscape._math.solvers.kendall import EIGENVALUE_FLOOR, EIGENVALUE_SLACK, GUARD

ENTRIES_PER_BATCH = 32_000_000  # a batch then holds about 2 GB
BATCHES_AT_ONCE = 2  # one is prepared while the other runs


class TorchEngine(Engine):
    """torch, on any of its devices."""

    def __init__(self, device: str) -> None:
        try:
            self.device = torch.zeros(0, dtype=torch.float64, device=device).device
        except (RuntimeError, AssertionError, TypeError) as error:
            raise ValueError(f"torch cannot use `device={device!r}` here: {error}") from error

    @property
    def xp(self) -> Any:
        """The module of functions on this engine's arrays."""
        return torch

    def put(self, array: np.ndarray | Array) -> Array:
        """Move an array to the device. A sparse one travels as it is, and is filled there."""
        if sparse.issparse(array):
            entries = sparse.coo_array(array, dtype=np.float32)
            places, values = (
                torch.as_tensor(each, device=self.device) for each in (np.array(entries.coords), entries.data)
            )
            return values.new_zeros(entries.shape).index_put_(tuple(places), values)
        return torch.as_tensor(array, device=self.device)

    def fetch(self, array: Array) -> np.ndarray:
        """Move an array back from the device."""
        return array.cpu().numpy()

    def take(self, rows: Array, places: np.ndarray) -> Array:
        """Return the entries at `places` in each flattened row."""
        return rows.flatten(1)[:, self.put(places)]

    def count_threads(self, n_jobs: int | None) -> int:
        """Return how many tasks may run at once."""
        threads = super().count_threads(n_jobs)
        return threads if self.device.type == "cpu" else min(threads, BATCHES_AT_ONCE)

    def split(self, anchors: np.ndarray, entries_per_anchor: int) -> list[np.ndarray]:
        """Cut `anchors` into tasks, which on a GPU must be large to fill it."""
        if self.device.type == "cpu":
            return super().split(anchors, entries_per_anchor)
        return [anchors[part] for part in blocks(len(anchors), ENTRIES_PER_BATCH // entries_per_anchor)]

    def local_correlations(self, values: np.ndarray, weights: np.ndarray, batches: np.ndarray, zeros: str) -> Array:
        """Return anchors × genes × genes (Eq. 6) from anchors × neighbours × genes `values`."""
        cells, weight, batch = map(self.put, (values, weights, batches))
        one, other = torch.triu_indices(values.shape[1], values.shape[1], 1, device=self.device)
        roots = (weight[:, one] * weight[:, other] * (batch[:, one] == batch[:, other])).sqrt().float()[..., None]
        detected = (cells[:, one] != 0) & (cells[:, other] != 0)
        signs = roots * torch.sign(cells[:, one] - cells[:, other]) * (1 if zeros == "tie" else detected)
        concordance = signs.mT @ signs
        if zeros == "tie":
            spread = concordance.diagonal(dim1=1, dim2=2).sqrt()
            total = spread[:, :, None] * spread[:, None]
        else:
            counted = roots * detected if zeros == "skip" else roots
            total = counted.mT @ counted
        correlation = torch.sin(torch.pi / 2 * concordance / (total + GUARD / 2))
        correlation.diagonal(dim1=1, dim2=2).fill_(1)
        eigenvalues, vectors = torch.linalg.eigh(correlation)
        raised = (eigenvalues <= 0) & (eigenvalues[:, :1] < EIGENVALUE_SLACK)
        return correlation.baddbmm(vectors * (raised * (EIGENVALUE_FLOOR - eigenvalues))[:, None], vectors.mT)

    def sandwich(self, matrix: Array, middle: Array, mapper: Mapper) -> Array:
        """Return M⁻¹ B M⁻¹ for a positive definite `matrix` M and a symmetric `middle` B."""
        inverse = torch.linalg.inv(matrix)
        return inverse @ middle @ inverse

    def cross(self, values: Array, columns: Array) -> Array:
        """Return `values`ᵀ `columns`."""
        return values.T @ columns

    def is_positive_definite(self, matrix: Array) -> bool:
        """Whether a symmetric matrix has a Cholesky factor."""
        return not torch.linalg.cholesky_ex(matrix).info

    def solver(self, n_genes: int) -> Solve:
        """Return a function that solves Eq. 5 for one set of matrices after another."""

        def solve(*problem: Array) -> tuple[Array, bool]:
            precisions, converged = admm(*(matrix[None] for matrix in problem))
            return precisions[0], bool(converged[0])

        return solve

    def solve(self, correlations: Array, lasso: Array, ridge: Array) -> tuple[Array, np.ndarray]:
        """Solve Eq. 5 for stacks of genes × genes matrices. Return each Θ, and whether it converged."""
        precisions, converged = admm(correlations, lasso, ridge)
        return precisions, self.fetch(converged)
