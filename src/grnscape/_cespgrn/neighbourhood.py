"""The published correlation: each anchor's matrix from its nearest cells, smoothed by the kernel."""

import numpy as np

from grnscape._cespgrn.backend import Backend
from grnscape._cespgrn.cells import Cells
from grnscape._cespgrn.engine import Array
from grnscape._cespgrn.kernel import Kernel
from grnscape._cespgrn.moments import Moments, upper_triangle


class NeighbourhoodCorrelation:
    """Kernel-weighted means of the anchors' local correlation matrices."""

    def __init__(self, cells: Cells, kernel: Kernel, n_neighbors: int, zeros: str, backend: Backend) -> None:
        values, batches, engine = cells.normalised()[:, cells.fitted].toarray(), cells.batches, backend.engine
        raw = cells.values[:, cells.fitted].toarray()
        values[:, np.ptp(raw, axis=0) == 0] = 0  # dividing by depth made them vary
        distances, neighbours = kernel.population.nearest_cells(n_neighbors)
        weights = kernel.decay(distances)
        weights /= weights.sum(axis=1, keepdims=True)

        upper = upper_triangle(len(cells.fitted))

        def correlate(anchors: np.ndarray) -> np.ndarray:
            near = neighbours[anchors]
            matrices = engine.local_correlations(values[near], weights[anchors], batches[near], zeros)
            return engine.fetch(engine.take(matrices, upper))

        n_genes, n_pairs = len(cells.fitted), neighbours.shape[1] ** 2 // 2
        self.moments = Moments(len(neighbours), n_genes, engine)
        tasks = engine.split(np.arange(len(neighbours)), n_genes * max(n_genes, n_pairs // 2))
        for anchors, packed in zip(tasks, backend.run(correlate, tasks, "Rank correlations"), strict=True):
            self.moments.packed[anchors] = packed
        self.moments.packed *= kernel.population.sizes.astype(np.float32)[:, None]

    def at(self, weights: np.ndarray, denoise_for: np.ndarray | None) -> Array:
        """Return rows × genes × genes: Σ̄ for each row of kernel weights."""
        return self.moments.smooth(weights)
