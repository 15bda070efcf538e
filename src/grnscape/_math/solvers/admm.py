"""The paper's Algorithm 1: ADMM for a batch of graphical lassos, in matrix products alone."""

import math

import torch

from grnscape._core.tasks import checkpoint
from grnscape._math.solvers.descent import tolerance_for

MAX_ITERATIONS = 2000
OVER_RELAXATION = 1.6
STEP_PER_PENALTY = 15  # the best fixed ρ is about this many times λ
BALANCE = 4  # at that ρ, an iteration's move is about this many times the gap between Θ and Z
ADAPT_UNTIL = 100  # ADMM is sure to converge only once its step stays fixed
SINGLE_UNTIL = 48  # nearly all problems are done by then, and float32's rounding may be what holds the rest
CHECK_EVERY = 3  # a check waits for the device
ROOT_TOLERANCE = {torch.float32: 1e-5, torch.float64: 1e-9}
SINGLE_PRECISION_LIMIT = 1e6  # the condition number up to which a float32 square root will do


def admm(correlation: torch.Tensor, lasso: torch.Tensor, ridge: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """Solve a batch of Eq. 7, problems × genes × genes. Return the sparse copies Z of Θ, and which converged.

    Θ takes the likelihood and Z the penalties. Each problem has its own step ρ, which balances its two residuals.
    """
    result, dual = torch.diag_embed(1 / (correlation + lasso).diagonal(0, 1, 2)), torch.zeros_like(correlation)
    typical = lasso.nan_to_num(posinf=math.nan).nanmean((1, 2), keepdim=True)
    sparse, step = result.clone(), (STEP_PER_PENALTY * typical).clamp(0.05, 20)
    running, tolerance = torch.arange(len(result), device=result.device), tolerance_for(result.shape[1])
    for iteration in range(1, MAX_ITERATIONS + 1):
        checkpoint()
        dense = _likelihood_step(torch.addcmul(dual + correlation, step, sparse, value=-1), step)
        pull = dual.addcmul_(step, sparse.lerp(dense, OVER_RELAXATION))
        previous, sparse = sparse, (pull - pull.clamp(-lasso, lasso)).div_(step.add(ridge, alpha=2))
        dual = pull.addcmul_(step, sparse, value=-1)
        if iteration % CHECK_EVERY == 0:
            scale = dense.diagonal(0, 1, 2).rsqrt()
            scale = scale[:, :, None] * scale[:, None]  # to units of partial correlation
            # Where Θ is large, a small move can be far from the answer, so it is stretched to a Newton step.
            errors = sparse - dense, dense @ (sparse - previous).mul_(step) @ dense
            gap, move = (error.mul_(scale).abs_().amax((1, 2), keepdim=True) for error in errors)
            if iteration <= ADAPT_UNTIL:
                step = step * (BALANCE * gap / move.clamp(min=1e-12)).pow(0.25).clamp(0.5, 2)
            result[running] = sparse.float()
            left = (torch.maximum(gap, move) > tolerance).flatten().nonzero()[:, 0]
            if len(left) < len(running):
                state = running, correlation, lasso, ridge, sparse, dual, step
                running, correlation, lasso, ridge, sparse, dual, step = (part[left] for part in state)
            if not len(running):
                break
        if iteration == SINGLE_UNTIL:
            sparse, dual, step = sparse.double(), dual.double(), step.double()
    return result, result.isfinite().flatten(1).all(1).index_fill(0, running, False)


def _likelihood_step(gradient: torch.Tensor, step: torch.Tensor) -> torch.Tensor:
    """Return the Θ with ρΘ − Θ⁻¹ + G = 0, which is (√(G² + 4ρI) − G) / 2ρ."""
    square = gradient @ gradient
    size = torch.linalg.matrix_norm(square, keepdim=True) + 4 * step  # no eigenvalue is larger
    condition = float((size / (4 * step)).max())
    if condition > SINGLE_PRECISION_LIMIT:
        gradient = gradient.double()
        square = gradient @ gradient
    square.diagonal(0, 1, 2).add_(4 * step[:, 0])
    root = _square_root(square.div_(size), condition).mul_(size.sqrt()).sub_(gradient)
    return (root + root.mT).div_(4 * step).to(step.dtype)


def _square_root(matrix: torch.Tensor, condition: float) -> torch.Tensor:
    """Return the roots of matrices with eigenvalues from 1 / `condition` to 1, by scaled Newton–Schulz iterations.

    Their products suit a GPU far better than an eigendecomposition does.
    """
    root, inverse, least = matrix, None, min(condition**-0.5, 0.99)
    tolerance = ROOT_TOLERANCE[matrix.dtype]
    while 1 - least > tolerance:
        stretch = math.sqrt(3 / (1 + least + least**2))  # takes both ends of the spectrum to the same new `least`
        least *= stretch * (3 - (stretch * least) ** 2) / 2
        weight = -(stretch**3) / 2
        factor = weight * root if inverse is None else root.baddbmm(inverse, root, beta=0, alpha=weight)
        factor.diagonal(0, 1, 2).add_(1.5 * stretch)
        root = root @ factor
        if 1 - least > tolerance:
            inverse = factor if inverse is None else factor @ inverse
    return root
