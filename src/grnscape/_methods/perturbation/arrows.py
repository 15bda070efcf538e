"""Showing a change in expression as movement on a map."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse
from scipy.spatial.distance import cdist


def arrows(
    points: np.ndarray, values: sparse.csr_array, changes: Sequence[sparse.csr_array], n_squares: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the centres of the squares of a grid that hold cells, and changes × centres × 2 of movement.

    Around each centre, expression is regressed on position. An arrow is the step along that plane which comes nearest
    to the cells' mean change. A change that leads off the plane, as a random one does, gives a short arrow.
    """
    side = np.where(np.ptp(points, axis=0) > 0, np.ptp(points, axis=0), 1) / n_squares
    places = (points - points.min(axis=0)) / side
    corners = np.minimum(places.astype(int), n_squares - 1)
    _, squares, sizes = np.unique(corners @ [n_squares, 1], return_inverse=True, return_counts=True)
    averaging = sparse.csr_array((1 / sizes[squares], (squares, np.arange(len(points)))))
    centres, profiles = averaging @ places, (averaging @ values).toarray()

    near = np.exp(-cdist(centres, centres, "sqeuclidean") / 2) * sizes
    near /= near.sum(axis=1, keepdims=True)
    offsets = centres - (near @ centres)[:, None]
    weighted = (near[:, :, None] * offsets).transpose(0, 2, 1)
    # Cells spread evenly over a square with a variance of 1/12, which also keeps a lone square solvable.
    gradients = np.linalg.solve(weighted @ offsets + np.eye(2) / 12, weighted) @ profiles
    metric = gradients @ gradients.transpose(0, 2, 1)
    metric += np.eye(2) * (np.median(np.trace(metric, axis1=1, axis2=2)) or 1)  # or flat places get the longest arrows
    pulls = np.array([gradients @ (near @ (averaging @ change).toarray())[:, :, None] for change in changes])
    return averaging @ points, np.linalg.solve(metric, pulls)[..., 0] * side
