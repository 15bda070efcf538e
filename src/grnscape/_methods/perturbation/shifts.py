"""Scoring how far each TF moves cells toward a group, or along a pseudotime."""

from collections.abc import Callable, Iterable
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse

from grnscape._math.cells import groups
from grnscape._methods.perturbation.forecast import multiplied, sensitivity
from grnscape._methods.perturbation.slopes import cells_of_anchors


class Goals(NamedTuple):
    """For each comparison, a direction in expression and the cells whose movement counts."""

    directions: np.ndarray
    """Genes × comparisons, scaled so that the whole way measures 1."""
    weights: np.ndarray
    """Cells × comparisons, each column summing to 1."""

    @classmethod
    def of(cls, values: sparse.csr_array, contrasts: Iterable[tuple[np.ndarray, np.ndarray]], *, balance: bool) -> Self:
        """Regress expression on each contrast: some cells, and their places from 0 to 1.

        With `balance`, a group and the rest count equally, so that a rare group is not drowned.
        """
        directions, weights = [], []
        for rows, places in contrasts:
            centred = np.bincount(rows, places - places.mean(), values.shape[0])
            slopes = centred @ values / np.square(centred).sum()
            directions.append(slopes / (np.square(slopes).sum() or np.inf))
            counted = np.abs(centred) if balance else np.bincount(rows, minlength=len(centred))
            weights.append(counted / counted.sum())
        return cls(np.transpose(directions).astype(np.float32), np.transpose(weights))


def shifts(
    values: sparse.csr_array,
    mixing: sparse.csr_array,
    sources: np.ndarray,
    multiples: np.ndarray,
    effects: Callable[[int], np.ndarray],
    goals: Goals,
) -> np.ndarray:
    """Return sources × comparisons: the share of the way that the cells move, given each anchor's `effects`.

    To first order, a gene's change is the TF's, times its effect, times the gene's sensitivity. So the sum over cells
    that count alike is one matrix product for all TFs.
    """
    weights, kinds = np.unique(goals.weights, axis=0, return_inverse=True)
    total = np.zeros((len(sources), weights.shape[1]))
    for anchor, parts in cells_of_anchors(mixing, values.shape[1]):
        here = effects(anchor)
        for cells, presence in parts:
            logs, kind = values[cells].toarray(), kinds.ravel()[cells]
            causes = multiplied(logs[:, sources], multiples) * presence[:, None]
            for rows in groups(kind):
                moves = np.dot(causes[rows].T, sensitivity(logs[rows])) * here
                total += moves @ goals.directions * weights[kind[rows[0]]]
    return total
