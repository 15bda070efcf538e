"""The cells to fit, as arrays."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse


class Chromatin(NamedTuple):
    """Accessibility of the peaks that the prior uses."""

    open_peaks: sparse.csr_array
    """Cells × peaks, 1 where a peak was seen."""
    depth: np.ndarray
    """Each cell's number of peaks seen, of all peaks. 0 where ATAC was not measured."""


@dataclass(frozen=True)
class Cells:
    """Expression, and what else is known of each cell."""

    values: sparse.csr_array
    """Cells × genes, float32: the genes to fit, and others that help to tell cell states apart."""
    fitted: np.ndarray
    """The columns of `values` to fit, in the order of the result."""
    depth: np.ndarray | None
    """Each cell's total over all genes where `values` are counts, and None where they are not."""
    batches: np.ndarray
    """Each cell's batch, as a number."""
    coordinates: np.ndarray | None = None
    """Cells × dimensions, for the kernel. None takes them from `values`."""
    spatial: bool = False
    """Whether `coordinates` are positions, and so were measured apart from expression."""
    chromatin: Chromatin | None = None

    def __len__(self) -> int:
        return len(self.batches)

    def take(self, rows: np.ndarray) -> Self:
        """Return some of the cells."""
        if np.array_equal(rows, np.arange(len(self))):
            return self
        depth, coordinates = (None if array is None else array[rows] for array in (self.depth, self.coordinates))
        chromatin = self.chromatin and Chromatin(self.chromatin.open_peaks[rows], self.chromatin.depth[rows])
        values, batches = self.values[rows], self.batches[rows]
        return replace(self, values=values, depth=depth, batches=batches, coordinates=coordinates, chromatin=chromatin)

    def normalised(self, rows: slice | np.ndarray = slice(None)) -> sparse.csr_array:
        """Return the values of some cells, log-normalised if they are counts."""
        if self.depth is None:
            return self.values[rows]
        return log_normalise(self.values[rows], self.depth[rows], typical_depth(self.depth))

    def fitted_values(self) -> sparse.csr_array:
        """Return cells × fitted genes."""
        return self.values[:, self.fitted]

    def canonical_order(self) -> np.ndarray:
        """Order the cells by their content, so that sampling and clustering ignore the order they came in."""
        digest = self.values @ np.random.default_rng(0).random(self.values.shape[1], np.float32)
        return np.lexsort([self.batches, *([] if self.coordinates is None else self.coordinates.T), digest])


def typical_depth(depth: np.ndarray) -> float:
    """Return the median depth of the cells that have counts."""
    return float(np.median(depth[depth > 0])) if depth.any() else 1.0


def log_normalise(counts: sparse.csr_array, depth: np.ndarray, target: float) -> sparse.csr_array:
    """Return ``log(1 + counts · target / depth)``."""
    factors = (target / np.where(depth > 0, depth, 1)).astype(np.float32)
    values = np.log(1 + counts.data * np.repeat(factors, np.diff(counts.indptr)))  # log1p is several times slower
    return sparse.csr_array((values, counts.indices, counts.indptr), shape=counts.shape)


def groups(labels: np.ndarray) -> list[np.ndarray]:
    """Return the rows that have each distinct label."""
    order = np.argsort(labels, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(labels[order])) + 1)


def labels_of(parts: list[np.ndarray]) -> np.ndarray:
    """Undo `groups`: return the part that each row is in."""
    labels = np.empty(sum(map(len, parts)), np.intp)
    for label, rows in enumerate(parts):
        labels[rows] = label
    return labels
