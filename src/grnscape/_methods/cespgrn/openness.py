"""How open each peak is at each anchor."""

import numpy as np

from grnscape._math.cells import Cells
from grnscape._math.geometry import Population
from grnscape._math.kernel import Kernel
from grnscape._math.tuning import NEIGHBOURHOOD
from grnscape._methods.cespgrn.tuning import OPEN_QUANTILE


def own_openness(cells: Cells, population: Population) -> np.ndarray:
    """Return anchors × peaks, as published: 1 for a peak seen in the anchor's own cells.

    An anchor with no chromatin measured takes that of the nearest one with some.
    """
    if cells.chromatin is None or not cells.chromatin.depth.any():
        return _all_open(cells, population)
    measured = np.flatnonzero(population.binning @ cells.chromatin.depth)
    nearest = measured[population.distances[:, measured].argmin(axis=1)]
    nearest[measured] = measured
    return ((population.binning @ cells.chromatin.open_peaks)[nearest] > 0).toarray()


def pooled_openness(cells: Cells, population: Population) -> np.ndarray:
    """Return anchors × peaks, from 0 to 1: a peak's share of the neighbourhood's open peaks, relative to an open one.

    A cell shows about 1% of its peaks, so one cell alone says little.
    """
    if cells.chromatin is None or not cells.chromatin.open_peaks.nnz:
        return _all_open(cells, population)
    peaks, depth = cells.chromatin
    near = Kernel.from_sample_size(population, min(NEIGHBOURHOOD, len(cells) / 10)).weights()
    near /= near.max(axis=1, keepdims=True)
    seen, exposure = near @ (population.binning @ peaks), near @ (population.binning @ depth)
    overall = peaks.sum(axis=0) / depth.sum()
    rates = (seen + 1) / (exposure[:, None] + 1 / np.maximum(overall, 1e-30))  # one pseudo-count at the overall rate
    # Peaks differ in strength, and some are never open here, so the yardstick is half the peak's own and half typical.
    high = np.quantile(rates, OPEN_QUANTILE, axis=0)
    return np.minimum(rates / np.sqrt(high * np.median(high[overall > 0])), 1).astype(np.float32) ** 2


def _all_open(cells: Cells, population: Population) -> np.ndarray:
    """With no chromatin measured, every link counts."""
    return np.ones((len(population.sizes), 1 if cells.chromatin is None else cells.chromatin.open_peaks.shape[1]), bool)
