"""Where each gene is expressed, so that its edges can lie there."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from grnscape._math.cells import Cells, typical_depth
from grnscape._math.geometry import Population
from grnscape._math.kernel import Kernel
from grnscape._math.tuning import DISPERSION, FULL_DETECTION, FULL_LEVEL, NEAR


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

    levels, detections = [], []
    for population in populations:
        near = Kernel.from_sample_size(population, NEAR).weights()
        detections.append(np.minimum(near @ ((population.binning @ seen[population.rows]).toarray()), 1))
        if cells.depth is None:
            means = -np.log(np.maximum(1 - detections[-1], 1e-30))
        else:
            exposure = near @ (population.binning @ cells.depth[population.rows]) / typical_depth(cells.depth)
            means = (
                near @ ((population.binning @ values[population.rows]).toarray()) / np.maximum(exposure, 1e-12)[:, None]
            )
        levels.append(1 - 1 / (1 + DISPERSION * means))

    sizes, everywhere = np.concatenate([population.sizes for population in populations]), np.vstack(levels)
    full = FULL_LEVEL * (sizes @ everywhere**2) / np.maximum(sizes @ everywhere, 1e-12)
    relative = [np.minimum(level / np.maximum(full, 1e-12), 1, dtype=np.float32) for level in levels]
    return [
        Levels(level, level * np.minimum(detection / FULL_DETECTION, 1))
        for level, detection in zip(relative, detections, strict=True)
    ]
