"""The heavy steps of a fit, batched in torch, with the paper's ADMM (Algorithm 1) as the solver."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import torch

from grnscape._cespgrn.engine import Engine, Problem
from grnscape._cespgrn.kendall import EIGENVALUE_FLOOR, EIGENVALUE_SLACK, GUARD

TOLERANCE = 1e-4
MAX_ITERATIONS = 2000
OVER_RELAXATION = 1.6
ADAPT_UNTIL = 100  # ADMM is sure to converge only once its step stays fixed
CHECK_EVERY = 5  # a check waits for the device


class TorchEngine(Engine):
    """torch, on any of its devices."""

    def __init__(self, device: str) -> None:
        try:
            self.device = torch.zeros(0, dtype=torch.float64, device=device).device
        except (RuntimeError, AssertionError, TypeError) as error:
            raise ValueError(f"torch cannot use `device={device!r}` here: {error}") from error
        self._resident: tuple[np.ndarray, torch.Tensor] | None = None

    def local_correlations(
        self, values: np.ndarray, weights: np.ndarray, batches: np.ndarray, zeros: str
    ) -> np.ndarray:
        """Return anchors × genes × genes (Eq. 6) from anchors × neighbours × genes `values`."""
        cells, weight, batch = map(self._tensor, (values, weights, batches))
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
        return (correlation + _compose(vectors, raised * (EIGENVALUE_FLOOR - eigenvalues))).cpu().numpy()

    def smooth(self, weights: np.ndarray, packed: np.ndarray) -> np.ndarray:
        """Return ``weights @ packed``, keeping `packed` on the device for the next call."""
        if (resident := self._resident) is None or resident[0] is not packed:
            resident = self._resident = packed, self._tensor(packed)
        return (self._tensor(weights) @ resident[1]).cpu().numpy()

    def solve(self, problems: Iterable[Problem], levels: Sequence[float]) -> Iterator[tuple[np.ndarray, bool]]:
        """Yield Θ and whether it converged, for each problem in turn with its ℓ1 weights times each level."""
        batch = [(correlation, level * lasso, ridge) for correlation, lasso, ridge in problems for level in levels]
        precisions, converged = admm(*(self._tensor(np.array(part)).double() for part in zip(*batch, strict=True)))
        yield from zip(precisions.float().cpu().numpy(), converged.tolist(), strict=True)

    def _tensor(self, array: np.ndarray) -> torch.Tensor:
        return torch.as_tensor(array, device=self.device)


def admm(correlation: torch.Tensor, lasso: torch.Tensor, ridge: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """Solve a batch of Eq. 7, problems × genes × genes. Return the sparse copies Z of Θ, and which converged.

    Θ takes the likelihood and Z the penalties. Each problem has its own step ρ, which balances its two residuals.
    """
    result, dual = torch.diag_embed(1 / (correlation + lasso).diagonal(dim1=1, dim2=2)), torch.zeros_like(correlation)
    sparse, step = result.clone(), torch.full_like(correlation[:, :1, :1], 0.5)
    running = torch.arange(len(correlation), device=correlation.device)
    for iteration in range(1, MAX_ITERATIONS + 1):
        eigenvalues, vectors = torch.linalg.eigh(step * sparse - dual - correlation)
        dense = _compose(vectors, (eigenvalues + (eigenvalues**2 + 4 * step[:, 0]).sqrt()) / (2 * step[:, 0]))
        previous, relaxed = sparse, sparse + OVER_RELAXATION * (dense - sparse)
        pull = step * relaxed + dual
        sparse = pull.sign() * (pull.abs() - lasso).clamp(min=0) / (step + 2 * ridge)
        dual = pull - step * sparse
        if iteration % CHECK_EVERY == 0:
            scale = dense.diagonal(dim1=1, dim2=2).rsqrt()
            scale = scale[:, :, None] * scale[:, None]  # to units of partial correlation
            gap, move = (((sparse - other) * scale).abs().amax((1, 2), keepdim=True) for other in (dense, previous))
            if iteration <= ADAPT_UNTIL:
                step = step * (gap / move.clamp(min=1e-12)).sqrt().clamp(0.5, 2)
            result[running] = sparse
            left = (torch.maximum(gap, move) > TOLERANCE).flatten()
            state = running, correlation, lasso, ridge, sparse, dual, step
            running, correlation, lasso, ridge, sparse, dual, step = (part[left] for part in state)
            if not len(running):
                break
    return result, ~torch.isin(torch.arange(len(result), device=result.device), running)


def _compose(vectors: torch.Tensor, eigenvalues: torch.Tensor) -> torch.Tensor:
    return (vectors * eigenvalues[:, None]) @ vectors.mT
