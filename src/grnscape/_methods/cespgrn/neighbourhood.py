"""The published correlation: each anchor's matrix from its nearest cells."""

import numpy as np

from grnscape._math.cells import Cells
from grnscape._math.kernel import Kernel
from grnscape._math.solvers.backend import Backend
from grnscape._math.solvers.moments import Moments, upper_triangle
from grnscape._methods.cespgrn.settings import Settings


def kendall_moments(cells: Cells, kernel: Kernel, settings: Settings, backend: Backend) -> Moments:
    """Return Σ̂ (Eq. 6) at each anchor, times the cells in its bin, so that smoothing gives Σ̄."""
    values, batches, engine = cells.normalised()[:, cells.fitted].toarray(), cells.batches, backend.engine
    values[:, np.ptp(cells.fitted_values().toarray(), axis=0) == 0] = 0  # dividing by depth made them vary
    distances, neighbours = kernel.population.nearest_cells(settings.n_neighbors or len(cells))
    weights = kernel.decay(distances)
    weights /= weights.sum(axis=1, keepdims=True)
    n_genes, n_pairs = len(cells.fitted), neighbours.shape[1] ** 2 // 2
    upper = upper_triangle(n_genes)

    def correlate(anchors: np.ndarray) -> np.ndarray:
        near = neighbours[anchors]
        matrices = engine.local_correlations(values[near], weights[anchors], batches[near], settings.zeros)
        return engine.fetch(engine.take(matrices, upper))

    moments = Moments(len(neighbours), n_genes, engine)
    tasks = engine.split(np.arange(len(neighbours)), n_genes * max(n_genes, n_pairs // 2))
    for anchors, packed in zip(tasks, backend.run(correlate, tasks, "Rank correlations"), strict=True):
        moments.packed[anchors] = packed
    moments.packed *= kernel.population.sizes.astype(np.float32)[:, None]
    return moments
