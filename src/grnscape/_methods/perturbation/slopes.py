"""From a network's weights, whatever they measure, to slopes in log expression, and along its paths."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from grnscape._core.memory import blocks_of
from grnscape._math.solvers.linear import cross
from grnscape._methods.perturbation import tuning


@dataclass(frozen=True)
class Slopes:
    """How much each gene's log expression changes for a unit of each TF's."""

    tfs: np.ndarray
    """Positions among the genes."""
    weights: Callable[[int], np.ndarray]
    """From an anchor to its network, TFs × genes."""
    scale: np.ndarray
    """TFs × genes: what turns a weight into a slope."""

    @classmethod
    def fit(
        cls, values: sparse.csr_array, mixing: sparse.csr_array, tfs: np.ndarray, weights: Callable[[int], np.ndarray]
    ) -> Self:
        """Scale the network to cells × genes `values`.

        The TFs of a gene act in proportion to their weight times the size of their correlation with it. One factor for
        each gene, by least squares, then says how much. So TFs that move together share an effect.
        """
        mean = values.astype(np.float64).mean(axis=0).astype(np.float32)
        moments = _covariances(values, mean, tfs)
        own = moments[:, tfs].diagonal()
        shares = np.abs(moments) / np.where(own > 0, own, np.inf)[:, None]
        if mixing.shape[1] == 1:  # all cells have one network, so their sums are at hand
            network = weights(0) * shares
            covariance, variance = ((network * each).sum(axis=0) for each in (moments, moments[:, tfs] @ network))
        else:
            covariance, variance = np.zeros((2, values.shape[1]))
            for anchor, parts in cells_of_anchors(mixing, len(mean)):
                network = weights(anchor) * shares
                for cells, presence in parts:
                    centred = values[cells].toarray() - mean
                    predicted = centred[:, tfs] @ network
                    covariance += presence @ (predicted * centred)
                    variance += presence @ np.square(predicted)
        factors = np.maximum(covariance, 0) / np.where(variance > 0, variance, np.inf)
        return cls(tfs, weights, (shares * factors).astype(np.float32))

    def effects(self, anchor: int, sources: np.ndarray, *, together: bool) -> np.ndarray:
        """Return `sources` × genes: the sum over short paths of the product of their slopes.

        The sources are genes, held at a level. No path leads back into its own or, `together`, into any of them.
        """
        slopes, own = self.weights(anchor) * self.scale, np.searchsorted(self.tfs, sources)
        rows = slice(None) if together else np.arange(len(own))
        among, reached = slopes[:, self.tfs], np.eye(len(self.tfs), dtype=np.float32)[own]
        step = among[own]
        for length in range(1, tuning.N_STEPS):
            step = step @ among if length > 1 else step
            step[rows, own] = 0
            reached += step
        effects = reached @ slopes
        effects[rows, sources] = 0
        return effects


def cells_of_anchors(mixing: sparse.csr_array, width: int) -> Iterator[tuple[int, list[tuple[np.ndarray, np.ndarray]]]]:
    """Yield each anchor in use, with its cells and its share in each, in blocks that are cheap to hold dense."""
    columns = mixing.tocsc()
    for anchor in np.flatnonzero(np.diff(columns.indptr)):
        entries = slice(*columns.indptr[anchor : anchor + 2])
        cells, presence = columns.indices[entries], columns.data[entries]
        yield int(anchor), [(cells[part], presence[part]) for part in blocks_of(len(cells), width)]


def _covariances(values: sparse.csr_array, mean: np.ndarray, tfs: np.ndarray) -> np.ndarray:
    """Return `tfs` × genes: the sums over cells of their centred products."""
    products, totals = np.zeros((len(mean), len(tfs)), np.float32), np.zeros(len(tfs))
    for part in blocks_of(values.shape[0], len(tfs)):
        centred = values[part][:, tfs].toarray() - mean[tfs]
        products += cross(values[part], centred)
        totals += centred.sum(axis=0, dtype=np.float64)
    return np.ascontiguousarray((products - np.outer(mean, totals.astype(np.float32))).T)
