"""Networks that vary from cell to cell."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils.extmath import randomized_svd
from threadpoolctl import threadpool_limits

from grnscape._cespgrn.cells import groups
from grnscape._cespgrn.kernel import Kernel
from grnscape._cespgrn.tuning import OFF
from grnscape._runtime import blocks

EMBEDDING_SIZE = 30
VALUES_PER_BLOCK = 4_000_000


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
    anchors: sparse.csr_array
    """Anchors × edges."""
    mixing: sparse.csr_array
    """Cells × anchors."""
    populations: np.ndarray
    """Each anchor's population."""
    broad: Broad | None = None
    """Adds to `anchors`, for the edges that have no weight there."""
    confidence: Confidence | None = None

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
        for part in blocks(len(edges), VALUES_PER_BLOCK // len(used)):
            anchors = self.at_anchors(edges[part], used)
            for rows in blocks(len(weights), VALUES_PER_BLOCK // anchors.shape[1]):
                weights[rows, part] = mixing[rows] @ anchors
        return weights

    def mean(self, *, absolute: bool = False) -> np.ndarray:
        """Return each edge's mean weight over the cells, or the mean of its size."""
        shares = self._shares()
        mean = shares @ (abs(self.anchors) if absolute else self.anchors)
        if self.broad is not None:
            for shared, anchors in zip(self.broad.weights, groups(self.populations), strict=True):
                if shares[anchors].any():
                    levels = self.broad.levels[anchors]
                    mean += (np.abs(shared) if absolute else shared) * ((levels.T * shares[anchors]) @ levels)[
                        self.source, self.target
                    ]
        return mean

    def qvalues(self) -> np.ndarray | None:
        """Return each edge's q-value in these cells, which is 1 unless it is listed. None if the fit gives none.

        An edge is listed if it is on in a fair share of these cells, or if they hold that share of where it is on.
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
            return np.flatnonzero(qvalues < 1)
        return np.flatnonzero(np.abs(self.mean()) > min_weight if min_weight else self.weighted())

    def embedding(self) -> np.ndarray:
        """Return cells × components, whose distances approximate those between the cells' networks."""
        used = self.anchors[:, np.flatnonzero(np.bincount(self.anchors.indices))]
        anchors = np.zeros((used.shape[0], EMBEDDING_SIZE), np.float32)
        if used.nnz:
            with threadpool_limits(1):
                left, singular, _ = randomized_svd(used, EMBEDDING_SIZE, n_iter=2, random_state=0)
            anchors[:, : len(singular)] = left * singular
        cells = self.mixing @ anchors
        return cells - cells.mean(axis=0)

    def _shares(self) -> np.ndarray:
        return np.asarray(self.mixing.mean(axis=0, dtype=np.float64), np.float32)


@dataclass(frozen=True)
class Fit:
    """The networks, and how they came about."""

    field: Field
    converged: np.ndarray
    """For each cell."""
    sample_size: np.ndarray
    """For each cell: the weighted geometric mean over members."""
    members: pd.DataFrame
    """The ``population``, kernel ``width``, ``penalty``, ``trust`` in the prior and ``weight`` of each member."""


def describe(
    field: Field,
    converged: np.ndarray,
    kernels: dict[float, Kernel],
    penalties: list[Sequence[float]],
    shares: np.ndarray | None = None,
    trust: float = 0.0,
) -> Fit:
    """Return one population's fit, given whether each anchor `converged` and each kernel's penalties and share."""
    shares = np.full(len(kernels), 1 / len(kernels)) if shares is None else shares
    log_size = shares @ np.log([kernel.sample_sizes for kernel in kernels.values()])
    members = [
        {"population": 0, "width": width, "penalty": penalty, "trust": trust, "weight": share / len(own)}
        for width, own, share in zip(kernels, penalties, shares, strict=True)
        for penalty in own
    ]
    return Fit(field, field.mixing @ ~converged == 0, np.exp(field.mixing @ log_size), pd.DataFrame(members))


def join(parts: list[Fit], order: np.ndarray) -> Fit:
    """Stack the fits of single populations, with the cells put back in `order`."""
    fields = [part.field for part in parts]
    mixing = sparse.block_diag([field.mixing for field in fields], format="csr")[order]
    mixing.sort_indices()
    populations = np.repeat(np.arange(len(parts)), [len(field.populations) for field in fields])
    anchors = sparse.vstack([field.anchors for field in fields], format="csr")
    field = replace(fields[0], anchors=anchors, mixing=mixing, populations=populations)
    if broads := [field.broad for field in fields if field.broad is not None]:
        field = replace(field, broad=Broad(*map(np.vstack, zip(*broads, strict=True))))
    if confidences := [field.confidence for field in fields if field.confidence is not None]:
        evidence, n_cells = zip(*confidences, strict=True)
        field = replace(field, confidence=Confidence(sparse.vstack(evidence, format="csr"), np.concatenate(n_cells)))
    elif mixing.nnz == mixing.shape[0] == mixing.shape[1]:  # every cell was solved, so row i shall be cell i
        identity = sparse.eye_array(len(order), dtype=np.float32, format="csr")
        field = replace(
            field, anchors=anchors[mixing.indices], mixing=identity, populations=populations[mixing.indices]
        )
    return Fit(
        field,
        converged=np.concatenate([part.converged for part in parts])[order],
        sample_size=np.concatenate([part.sample_size for part in parts])[order],
        members=pd.concat(
            [part.members.assign(population=place) for place, part in enumerate(parts)], ignore_index=True
        ),
    )
