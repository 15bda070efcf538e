"""Weighted Kendall's τ among a few cells, and its copula correlation (Eq. 6)."""

import numpy as np

from grnscape._core.compile import compiled
from grnscape._core.tasks import checkpoint
from grnscape._math.cells import groups

GUARD = 1e-12  # the published program adds this to τ's denominator
EIGENVALUE_SLACK = -1e-5
EIGENVALUE_FLOOR = 1e-3
PAIRS_PER_PRODUCT = 1024  # their signs stay in the processor's cache


def kendall_tau(values: np.ndarray, weights: np.ndarray, batches: np.ndarray, zeros: str) -> np.ndarray:
    """Return genes × genes τ from cells × genes `values`, over pairs of cells in one batch, each weighted ``w·w′``.

    `zeros` says what becomes of a pair with a zero: "skip" leaves it out, "discount" counts it in the denominator
    alone, and "tie" ranks zeros like any other value (τ-b).
    """
    concordance, total = np.zeros((2, values.shape[1], values.shape[1]))
    for rows in groups(batches):
        batch, weight = values[rows], weights[rows]
        _add_concordance(concordance, batch, weight, zeros != "tie")
        if zeros != "tie":
            _add_pair_weights(total, (batch != 0) | (zeros == "discount"), weight)
    if zeros == "tie":
        total = np.sqrt(np.outer(concordance.diagonal(), concordance.diagonal()))
    return concordance / (total + GUARD / 2)  # the sums ran over each pair once, not in both orders


def copula_correlation(tau: np.ndarray) -> np.ndarray:
    """Return sin(πτ/2) with a unit diagonal, its eigenvalues raised if they are clearly negative."""
    correlation = np.sin((np.pi / 2 * tau).astype(np.float32))
    np.fill_diagonal(correlation, 1)
    eigenvalues, vectors = _eigh(correlation)
    if eigenvalues[0] < EIGENVALUE_SLACK:
        low = vectors[:, eigenvalues <= 0]
        correlation += (low * (EIGENVALUE_FLOOR - eigenvalues[eigenvalues <= 0])) @ low.T
    return correlation


@compiled()
def _eigh(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Decompose in float32, which NumPy would widen, and without the GIL, which SciPy would hold."""
    return np.linalg.eigh(matrix)


def _add_concordance(concordance: np.ndarray, values: np.ndarray, weights: np.ndarray, drop_zeros: bool) -> None:
    """Add SᵀS, where S has a row for each pair of cells: the signs of their differences, times √(w·w′)."""
    signs = np.empty((PAIRS_PER_PRODUCT + len(values), values.shape[1]), np.float32)
    cell = 1
    while cell < len(values):
        checkpoint()
        cell, filled = _fill_signs(signs, values, weights, cell, drop_zeros)
        concordance += signs[:filled].T @ signs[:filled]


@compiled()
def _fill_signs(
    signs: np.ndarray, values: np.ndarray, weights: np.ndarray, cell: int, drop_zeros: bool
) -> tuple[int, int]:
    """Fill `signs` with the pairs of `cell` and later cells. Return the next cell and the rows filled."""
    filled, nothing = 0, np.float32(0)
    while cell < len(values) and filled + cell <= len(signs):
        for other in range(cell):
            if weights[cell] * weights[other] < 1e-7 * GUARD:
                continue
            size = np.float32(np.sqrt(weights[cell] * weights[other]))
            for gene in range(values.shape[1]):
                a, b = values[cell, gene], values[other, gene]
                ignored = (a == b) | (drop_zeros & ((a == 0) | (b == 0)))
                signs[filled, gene] = nothing if ignored else (size if a > b else -size)
            filled += 1
        cell += 1
    return cell, filled


@compiled()
def _add_pair_weights(total: np.ndarray, counted: np.ndarray, weights: np.ndarray) -> None:
    """Add Σ w·w′ over pairs of cells in which both genes are `counted`.

    A running sum does it without (Σw)² − Σw², which cancels when one cell has nearly all the weight.
    """
    n_cells, n_genes = counted.shape
    earlier = np.empty(n_genes)
    for gene in range(n_genes):
        earlier[:] = 0
        for cell in range(n_cells):
            if counted[cell, gene]:
                for other in range(n_genes):
                    weight = weights[cell] * counted[cell, other]
                    total[gene, other] += weight * earlier[other]
                    earlier[other] += weight
