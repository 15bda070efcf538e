"""What is known of each pair of genes before expression is seen (section 2.3 of the paper)."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from grnscape._cespgrn.cells import Cells
from grnscape._cespgrn.geometry import Population
from grnscape._cespgrn.kernel import neighbourhoods

OPEN_QUANTILE = 0.9


@dataclass(frozen=True)
class Prior:
    """Knowledge shared by all cells, over the fitted genes."""

    n_genes: int
    is_tf: np.ndarray | None = None
    """Pairs without a TF are never reported."""
    links: sparse.coo_array | None = None
    """(TF · n_genes + target) × peaks: the peaks through which a TF may act. An edge table is one ever-open peak."""
    unknown: np.ndarray | bool = False
    """Genes × genes: the pairs that `links` could not have named, for want of a TSS or a motif."""

    @cached_property
    def with_tf(self) -> np.ndarray:
        """Genes × genes: the pairs that may be reported."""
        return np.ones((self.n_genes,) * 2, bool) if self.is_tf is None else self.is_tf | self.is_tf[:, None]

    @cached_property
    def informed(self) -> np.ndarray:
        """Genes × genes: the pairs that links speak for or against."""
        return self.with_tf & ~(self.unknown | np.eye(self.n_genes, dtype=bool)) & (self.links is not None)

    @cached_property
    def regulates(self) -> np.ndarray:
        """Genes × genes: whether the row's gene acts on the column's, by a link or else by being the pair's TF."""
        linked = np.zeros((self.n_genes,) * 2, bool)
        if self.links is not None:
            linked.ravel()[self.links.row] = True
        return linked if self.is_tf is None else np.where(linked | linked.T, linked, self.is_tf[:, None])

    def support(self, openness: np.ndarray) -> np.ndarray:
        """Return genes × genes, from 0 to 1: how far a pair's peaks are open, given each peak's `openness`.

        A pair that is unknown is not held against, so it has full support.
        """
        if self.links is None:
            return self.with_tf.astype(np.float32)
        directed = (self.links @ openness).reshape(self.n_genes, self.n_genes)
        return np.where(self.informed, np.minimum(np.maximum(directed, directed.T), 1, dtype=np.float32), self.with_tf)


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
    near = neighbourhoods(population)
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
