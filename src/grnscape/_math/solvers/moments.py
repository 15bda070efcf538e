"""Symmetric genes × genes matrices, one for each anchor, kept as upper triangles and smoothed by one product."""

from functools import cached_property

import numpy as np

from grnscape._math.solvers.engine import Array, Engine


def upper_triangle(n_genes: int) -> np.ndarray:
    """Return the positions of ``np.triu_indices(n_genes)`` in a flattened matrix."""
    return np.flatnonzero(np.tri(n_genes, dtype=bool).T)


class Moments:
    """For each anchor, a matrix summed over the cells of its bin."""

    def __init__(self, n_anchors: int, n_genes: int, engine: Engine) -> None:
        self.n_genes, self.engine = n_genes, engine
        self.packed = np.empty((n_anchors, n_genes * (n_genes + 1) // 2), np.float32)

    @cached_property
    def _upper(self) -> np.ndarray:
        return upper_triangle(self.n_genes)

    @cached_property
    def _places(self) -> np.ndarray:
        places = np.zeros((self.n_genes, self.n_genes), np.intp)
        places.ravel()[self._upper] = np.arange(len(self._upper))
        return np.maximum(places, places.T)

    @cached_property
    def _on_device(self) -> Array:
        return self.engine.put(self.packed)

    def __getitem__(self, anchor: int) -> np.ndarray:
        return self.packed[anchor].take(self._places)

    def smooth(self, weights: np.ndarray) -> Array:
        """Return rows × genes × genes: the weighted sums over anchors, for each row of `weights`."""
        return self.engine.take(self.engine.put(weights) @ self._on_device, self._places)
