"""Metropolis moves that shift expected counts between two factors of a cell or gene, with the allocation summed out.

A conjugate draw moves a factor's n counts by about √n, which crawls where deep counts leave a minor factor uncertain
by many more. These moves take steps of the posterior's own width.
"""

import numpy as np
from scipy import sparse

from grnscape._core.compile import compiled
from grnscape._methods.ggeraphf.lanes import log
from grnscape._methods.ggeraphf.tuning import LONGEST_STEP, SHAPE

MOST_CHANGE = 1e30  # keeps the ratio of a new rate to the old one positive, and within float32


def transferred(
    counts: sparse.csr_array,
    own: np.ndarray,
    other: np.ndarray,
    exposure: np.ndarray,
    budgets: np.ndarray,
    rng: np.random.Generator,
) -> np.ndarray:
    """Return `own`, which is W for the counts or H for their transpose, after one random move for each factor.

    Two factors keep their total expected count, and the first's share of it, sin²φ, takes a symmetric step in φ. The
    pairs are drawn independently, so the whole update is reversible.
    """
    n_factors, moved = own.shape[1], own.copy()
    first = rng.integers(n_factors, size=own.shape)
    second = (first + rng.integers(1, n_factors, size=own.shape)) % n_factors
    steps = rng.standard_normal(own.shape) * LONGEST_STEP ** rng.random(own.shape) / 2
    exposure, slack = exposure + np.zeros(own.shape), rng.standard_exponential(own.shape)
    scratch = np.empty((2 + n_factors, np.diff(counts.indptr).max()))
    arrays = counts.indptr, counts.indices, counts.data, np.ascontiguousarray(other.T)
    _transfer(*arrays, moved, exposure, budgets.ravel(), first, second, steps, slack, scratch)
    return moved


@compiled(error_model="numpy", fastmath={"reassoc", "contract"})
def _transfer(
    indptr: np.ndarray,
    indices: np.ndarray,
    values: np.ndarray,
    other: np.ndarray,
    own: np.ndarray,
    exposure: np.ndarray,
    budgets: np.ndarray,
    first: np.ndarray,
    second: np.ndarray,
    steps: np.ndarray,
    slack: np.ndarray,
    scratch: np.ndarray,
) -> None:
    n_rows, n_factors = own.shape
    for row in range(n_rows):
        columns, counts = indices[indptr[row] : indptr[row + 1]], values[indptr[row] : indptr[row + 1]]
        rates, proposed, seen = scratch[0], scratch[1], scratch[2:]
        rates[: len(columns)] = 0
        for factor in range(n_factors):
            for entry in range(len(columns)):
                seen[factor, entry] = other[factor, np.uint32(columns[entry])]  # side by side, so the moves vectorise
                rates[entry] += own[row, factor] * seen[factor, entry]
        for move in range(n_factors):
            a, b = first[row, move], second[row, move]
            old_a, old_b = own[row, a], own[row, b]
            total = old_a * exposure[row, a] + old_b * exposure[row, b]
            angle = np.arcsin(np.sqrt(min(old_a * exposure[row, a] / total, 1.0))) + steps[row, move] / np.sqrt(total)
            new_a, new_b = total * np.sin(angle) ** 2 / exposure[row, a], total * np.cos(angle) ** 2 / exposure[row, b]
            gain = (SHAPE - 0.5) * np.log(new_a * new_b / (old_a * old_b))  # the prior, with φ's Jacobian
            gain -= budgets[row] * (new_a - old_a + new_b - old_b)
            for entry in range(len(columns)):
                proposed[entry] = rates[entry] + (new_a - old_a) * seen[a, entry] + (new_b - old_b) * seen[b, entry]
                change = min(max(proposed[entry] / rates[entry], 1 / MOST_CHANGE), MOST_CHANGE)
                gain += counts[entry] * log(np.float32(change))
            if gain > -slack[row, move]:
                own[row, a], own[row, b] = new_a, new_b
                rates, proposed = proposed, rates
