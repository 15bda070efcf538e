"""Which of two TFs moves first, and the edges that follow from that."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from grnscape._methods.dynamics import tuning
from grnscape._methods.dynamics.effects import Effects


class Edges(NamedTuple):
    """One network for all cells."""

    source: np.ndarray
    target: np.ndarray
    directed: np.ndarray
    weights: np.ndarray
    errors: np.ndarray


def leads(levels: np.ndarray, changes: np.ndarray) -> np.ndarray:
    """Return TFs × TFs: how far the row leads the column, in standard errors, from centred cells × TFs.

    It is the mean of ``a·Δb − b·Δa``, the area that the cells sweep in the plane of the two TFs. That is 0 for two
    that move together, however much they correlate, and changes sign when time is reversed.
    """
    products, squares, both = levels.T @ changes, np.square(levels).T @ np.square(changes), levels * changes
    variance = squares + squares.T - 2 * both.T @ both
    return (products - products.T) / np.sqrt(np.maximum(variance, 1e-5 * (squares + squares.T) + 1e-12))


def leads_in_time(levels: np.ndarray, past: sparse.csr_array, future: sparse.csr_array) -> np.ndarray:
    """Return the `leads` from each cell's past to its future.

    From the past to the cell itself would not do, as a mean of neighbours lies inward of a cell whatever their time.
    """
    return leads(levels, future @ levels - past @ levels) / np.sqrt(2)  # two cells count in both of their rows


def orient(effects: Effects, lead: np.ndarray, tfs: np.ndarray) -> Edges:
    """Return an arrow from each TF to each other gene, and between TFs what their `lead` supports.

    An activator rises before its target rises, and a repressor before its target falls. An arrow that has it the other
    way round is dropped. Two TFs of which neither leads share one undirected edge.
    """
    slopes, errors = (array.copy() for array in effects)
    clear = np.abs(lead) > tuning.LEAD_ERRORS
    kept, directed = np.ones((2, *slopes.shape), bool)
    kept[:, tfs], directed[:, tfs] = np.where(clear, slopes[:, tfs] * lead > 0, np.triu(~clear, 1)), clear
    for array in (slopes, errors):
        array[:, tfs] = np.where(clear, array[:, tfs], (array[:, tfs] + array[:, tfs].T) / 2)
    rows, targets = places = np.nonzero(kept & (slopes != 0))
    return Edges(tfs[rows], targets, directed[places], slopes[places], errors[places])
