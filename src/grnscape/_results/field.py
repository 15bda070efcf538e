"""The one type of network, which may vary from cell to cell."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse
from sklearn.utils.extmath import randomized_svd

from grnscape._core.blas import one_blas_thread
from grnscape._core.memory import blocks_of
from grnscape._math.cells import groups
from grnscape._math.tuning import FALSE_DISCOVERY_RATE, OFF

EMBEDDING_SIZE = 30


class Broad(NamedTuple):
    """A dense network for each population, which at an anchor is multiplied by the levels of both genes."""

    weights: np.ndarray
    """Populations × edges."""
    levels: np.ndarray
    """Anchors × genes, from 0 to 1."""


class Confidence(NamedTuple):
    """Where each edge is on, and can be told from noise."""

    evidence: sparse.csr_array
    """Anchors × edges: −log₁₀ of the q-value at those places."""
    n_cells: np.ndarray
    """The fitted cells that each anchor stands for."""


@dataclass(frozen=True)
class Field:
    """A table of edges, their weights at anchors, and each cell's mix of anchors."""

    source: np.ndarray
    target: np.ndarray
    """The genes of each edge, as positions."""
    directed: np.ndarray
    """For each edge, whether the order of its genes means something."""
    anchors: sparse.csr_array
    """Anchors × edges."""
    mixing: sparse.csr_array
    """Cells × anchors."""
    populations: np.ndarray
    """Each anchor's population."""
    broad: Broad | None = None
    """Adds to `anchors`, for the edges that have no weight there."""
    confidence: Confidence | None = None

    @classmethod
    def static(cls, edges: Sequence[np.ndarray], weights: np.ndarray, n_cells: int) -> Self:
        """Return one network for all cells, from the source, target and directed of its `edges`."""
        source, target, directed = edges
        anchor, mixing = sparse.csr_array(weights[None]), sparse.csr_array(np.ones((n_cells, 1), np.float32))
        return cls(source, target, directed, anchor, mixing, np.zeros(1, int))

    @property
    def is_static(self) -> bool:
        """Whether all cells have the same network."""
        return len(self.populations) == 1

    def of_cells(self, cells: np.ndarray | slice) -> Self:
        """Return the networks of some cells."""
        return replace(self, mixing=self.mixing[cells])

    def at_anchors(self, edges: np.ndarray, anchors: np.ndarray | slice = slice(None)) -> np.ndarray:
        """Return `anchors` × `edges`."""
        weights = self.anchors[anchors][:, edges].toarray()
        if self.broad is not None:
            levels, shared = self.broad.levels[anchors], self.broad.weights[:, edges][self.populations[anchors]]
            weights += shared * levels[:, self.source[edges]] * levels[:, self.target[edges]]
        return weights

    def weights(self, edges: np.ndarray) -> np.ndarray:
        """Multiply out cells × `edges`."""
        used = np.unique(self.mixing.indices)
        mixing, weights = self.mixing[:, used], np.empty((self.mixing.shape[0], len(edges)), np.float32)
        for part in blocks_of(len(edges), len(used)):
            anchors = self.at_anchors(edges[part], used)
            for rows in blocks_of(len(weights), anchors.shape[1]):
                weights[rows, part] = mixing[rows] @ anchors
        return weights

    def mean(self, edges: np.ndarray | slice = slice(None), *, absolute: bool = False) -> np.ndarray:
        """Return each edge's mean weight over the cells, or the mean of its size."""
        shares = self._shares()
        mean = (shares @ (abs(self.anchors) if absolute else self.anchors))[edges]
        if self.broad is not None:
            for shared, anchors in zip(self.broad.weights[:, edges], groups(self.populations), strict=True):
                if shares[anchors].any():
                    levels = self.broad.levels[anchors]
                    together = ((levels.T * shares[anchors]) @ levels)[self.source[edges], self.target[edges]]
                    mean += (np.abs(shared) if absolute else shared) * together
        return mean

    def qvalues(self) -> np.ndarray | None:
        """Return each edge's q-value in these cells, which is 1 where it is off. None if the fit gives none.

        An edge counts if it is on in a fair share of these cells, or if they hold that share of where it is on.
        """
        if self.confidence is None:
            return None
        evidence, fitted = self.confidence
        cells, on = self.mixing.sum(axis=0, dtype=np.float64), evidence.astype(bool)
        here = cells @ on
        listed = here > OFF * np.minimum(self.mixing.shape[0], fitted @ on)
        return np.where(listed, 0.1 ** (cells @ evidence / np.maximum(here, 1e-300)), 1)

    def weighted(self) -> np.ndarray:
        """Return a mask of the edges that have a weight at the cells' anchors, or in their broad networks."""
        used = np.unique(self.mixing.indices)
        weighted = np.bincount(self.anchors[used].indices, minlength=len(self.source)) > 0
        if self.broad is not None:
            weighted |= self.broad.weights[np.unique(self.populations[used])].any(axis=0)
        return weighted

    def listed(self, min_weight: float | None) -> np.ndarray:
        """Return the edges that can be told from noise in these cells, or all whose mean weight exceeds a minimum."""
        if min_weight is None and (qvalues := self.qvalues()) is not None:
            return np.flatnonzero(qvalues < FALSE_DISCOVERY_RATE)
        return np.flatnonzero(np.abs(self.mean()) > min_weight if min_weight else self.weighted())

    def embedding(self) -> np.ndarray:
        """Return cells × components, whose distances approximate those between the cells' networks."""
        used = self.anchors[:, np.flatnonzero(np.bincount(self.anchors.indices))]
        anchors = np.zeros((used.shape[0], EMBEDDING_SIZE), np.float32)
        if used.nnz:
            with one_blas_thread():
                left, singular, _ = randomized_svd(used, EMBEDDING_SIZE, n_iter=2, random_state=0)
            anchors[:, : len(singular)] = left * singular
        cells = self.mixing @ anchors
        return cells - cells.mean(axis=0)

    def _shares(self) -> np.ndarray:
        return np.asarray(self.mixing.mean(axis=0, dtype=np.float64), np.float32)


def sure_where_on(weights: np.ndarray, qvalues: np.ndarray, n_cells: np.ndarray) -> np.ndarray:
    """Return the evidence of `Confidence`, from anchors × edges `weights` and the cells of each anchor."""
    size = np.abs(weights)
    usual = (n_cells @ size**2) / np.maximum(n_cells @ size, 1e-30)
    return ((size > OFF * usual) & (qvalues < FALSE_DISCOVERY_RATE)) * -np.log10(np.maximum(qvalues, 1e-300))


def in_columns(values: np.ndarray, columns: np.ndarray, width: int) -> sparse.csr_array:
    """Return anchors × `width` edges, of which those in `columns` have `values`."""
    order = np.argsort(columns)
    stored = sparse.csr_array(values[:, order].astype(np.float32))
    return sparse.csr_array((stored.data, columns[order][stored.indices], stored.indptr), shape=(len(values), width))
