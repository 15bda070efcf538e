"""The published correlation: each anchor's matrix from its nearest cells, smoothed by the kernel."""

import numpy as np

from grnscape._cespgrn.backend import Backend
from grnscape._cespgrn.cells import Cells
from grnscape._cespgrn.kernel import Kernel
from grnscape._cespgrn.moments import Moments
from grnscape._runtime import blocks

SIGNS_PER_TASK = 16_000_000


class NeighbourhoodCorrelation:
    """Kernel-weighted means of the anchors' local correlation matrices."""

    def __init__(self, cells: Cells, kernel: Kernel, n_neighbors: int, zeros: str, backend: Backend) -> None:
        values, batches, engine = cells.normalised()[:, cells.fitted].toarray(), cells.batches, backend.engine
        raw = cells.values[:, cells.fitted].toarray()
        values[:, np.ptp(raw, axis=0) == 0] = 0  # dividing by depth made them vary
        distances, neighbours = kernel.population.nearest_cells(n_neighbors)
        weights = kernel.decay(distances)
        weights /= weights.sum(axis=1, keepdims=True)

        def correlate(anchors: slice) -> np.ndarray:
            near = neighbours[anchors]
            return engine.local_correlations(values[near], weights[anchors], batches[near], zeros)

        self.moments = Moments(len(neighbours), len(cells.fitted), engine)
        tasks = blocks(len(neighbours), min(SIGNS_PER_TASK // (neighbours.shape[1] ** 2 * len(cells.fitted)), 64))
        for anchors, matrices in zip(tasks, backend.run(correlate, tasks, "Rank correlations"), strict=True):
            for anchor, matrix in enumerate(matrices, anchors.start):
                self.moments[anchor] = kernel.population.sizes[anchor] * matrix

    def at(self, weights: np.ndarray, denoise_for: np.ndarray | None) -> np.ndarray:
        """Return rows × genes × genes: Σ̄ for each row of kernel weights."""
        return self.moments.smooth(weights)
