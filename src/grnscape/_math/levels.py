"""Where each gene is expressed, so that its edges can lie there."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from grnscape._math.cells import Cells, typical_depth
from grnscape._math.geometry import Population
from grnscape._math.kernel import Kernel
from grnscape._math.tuning import DISPERSION, FULL_DETECTION, FULL_LEVEL, NEAR, OFF


class Levels(NamedTuple):
    """Anchors × genes, from 0 to 1."""

    relative: np.ndarray
    """Each gene's level, relative to where it is expressed."""
    overall: np.ndarray
    """That, faded further where the gene is seldom seen."""


def gene_levels(cells: Cells, populations: list[Population]) -> list[Levels]:
    """Return the levels in each population.

    A level is the share of the gene's variance that is not counting noise, which saturates: a gene that is well
    expressed is not faded for being higher elsewhere.
    """
    values = cells.fitted_values()
    if cells.depth is None:  # scaling has moved the zeros to each gene's lowest value
        values = sparse.csr_array(values.toarray() - values.min(axis=0).toarray())
    seen = (values > 0).astype(np.float32)

    means, detections = [], []
    for population in populations:
        near, rows = Kernel.from_sample_size(population, NEAR).weights(), population.rows
        detections.append(np.minimum(near @ (population.binning @ seen[rows]).toarray(), 1))
        means.append(near @ (population.binning @ values[rows]).toarray())
        if cells.depth is not None:
            exposure = near @ (population.binning @ cells.depth[rows]) / typical_depth(cells.depth)
            means[-1] = means[-1] / np.maximum(exposure, 1e-12)[:, None]

    sizes = np.concatenate([population.sizes for population in populations])
    mean, detection = np.vstack(means), np.vstack(detections)
    counts = -np.log(np.maximum(1 - detection, 1e-30)) if cells.depth is None else mean
    relative = _relative(1 - 1 / (1 + DISPERSION * counts), sizes, FULL_LEVEL)
    if cells.depth is None:  # a stain is never zero, so its detection says nothing
        relative = np.minimum(relative, _relative(mean, sizes, OFF))
    overall = relative * np.minimum(detection / FULL_DETECTION, 1)
    borders = np.cumsum([len(each.sizes) for each in populations[:-1]], dtype=int)
    return list(map(Levels, np.split(relative, borders), np.split(overall, borders)))


def _relative(levels: np.ndarray, sizes: np.ndarray, full: float) -> np.ndarray:
    """Return anchors × genes up to 1, which is reached at this share of the level where a gene is expressed."""
    usual = (sizes @ levels**2) / np.maximum(sizes @ levels, 1e-12)
    return np.minimum(levels / np.maximum(full * usual, 1e-12), 1, dtype=np.float32)
