"""Applying the effects of some TFs to each cell."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import sparse

from grnscape._core.memory import blocks_of


@dataclass(frozen=True)
class Forecast:
    """Cells, and TFs that are set to a multiple of their level in each."""

    values: sparse.csr_array
    """Cells × genes, log expression."""
    mixing: sparse.csr_array
    """Cells × anchors."""
    sources: np.ndarray
    """The TFs, as positions among the genes."""
    multiples: np.ndarray
    effects: np.ndarray
    """Sources × anchors × genes: the log fold change for a unit of the source's log expression."""

    def change(self) -> sparse.csr_array:
        """Return cells × genes: the change in log expression, of the sources and of all that follows."""
        places = sparse.eye_array(self.values.shape[1], dtype=np.float32, format="csr")[self.sources]
        return self.response() + sparse.csr_array(self._own_change()) @ places

    def response(self) -> sparse.csr_array:
        """Return cells × genes: the change in the log expression of all genes but the sources.

        It is a fold change of the cell's counts, so no gene falls below zero, or appears from nothing.
        """
        causes = sparse.hstack([self.mixing * own[:, None] for own in self._own_change().T], format="csr")
        effects, parts = np.vstack(list(self.effects)), []
        for cells in blocks_of(*self.values.shape):
            part = self.values[cells].tocoo()
            part.data = multiplied(part.data, np.exp((causes[cells] @ effects)[part.coords], dtype=np.float64))
            parts.append(part.tocsr())
        return sparse.vstack(parts, format="csr")

    def shuffled(self, rng: np.random.Generator, names: np.ndarray) -> Self:
        """Return the forecast with targets swapped among genes of like expression, so that changes keep their size."""
        ranked = np.lexsort([names, self.values.astype(np.float64).mean(axis=0)])
        ranked, order = ranked[~np.isin(ranked, self.sources)], np.arange(len(names))
        for alike in np.array_split(ranked, max(int(np.sqrt(len(ranked))), 1)):
            order[alike] = rng.permutation(alike)
        return replace(self, effects=self.effects[:, :, order])

    def _own_change(self) -> np.ndarray:
        return multiplied(self.values[:, self.sources].toarray(), self.multiples)


def multiplied(logs: np.ndarray, folds: np.ndarray) -> np.ndarray:
    """Return the change in `logs`, which are log(1 + count), when the counts are multiplied by `folds`."""
    with np.errstate(divide="ignore"):
        return np.maximum(np.log1p(sensitivity(logs.astype(np.float64)) * (folds - 1)), -logs).astype(np.float32)


def sensitivity(logs: np.ndarray) -> np.ndarray:
    """Return count / (1 + count): the change in `logs` for a small log fold change of the count."""
    return -np.expm1(-logs)
