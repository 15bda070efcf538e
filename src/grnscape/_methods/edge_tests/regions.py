"""Cutting cells into compact sets of equal size."""

import numpy as np

from grnscape._math.cells import groups
from grnscape._methods.edge_tests.tuning import CELLS_PER_PATCH


def partition(coordinates: np.ndarray, n_parts: int) -> list[np.ndarray]:
    """Return the rows of `n_parts` equal boxes, made by halving along the widest axis. On a line they are in order."""

    def cut(rows: np.ndarray, count: int) -> list[np.ndarray]:
        if count <= 1:
            return [rows]
        points = coordinates[rows]
        rows = rows[np.argsort(points[:, points.var(axis=0).argmax()], kind="stable")]
        middle = len(rows) * (count // 2) // count
        return cut(rows[:middle], count // 2) + cut(rows[middle:], count - count // 2)

    return cut(np.arange(len(coordinates)), n_parts)


def patches(coordinates: np.ndarray, batches: np.ndarray) -> list[np.ndarray]:
    """Return small sets of neighbouring cells from one batch, within which a gene's mean counts as constant."""
    return [
        rows[part] for rows in groups(batches) for part in partition(coordinates[rows], len(rows) // CELLS_PER_PATCH)
    ]
