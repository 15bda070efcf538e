"""Sums over all cells of standardised expression without depth and batch, a block of cells at a time.

With X as cells × genes and H an orthonormal basis of the covariates, that expression is Z = (X − HHᵀX) / norm. It is
dense, so it is never built: every product with it is one with the sparse X, less one of low rank.
"""

import operator
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse
from scipy.ndimage import uniform_filter1d

from grnscape._core.compile import compiled
from grnscape._math.cells import groups
from grnscape._math.solvers.engine import Array, Engine
from grnscape._methods.regulons.tuning import CELLS_PER_STRATUM, LIKE_GENES, MOST_STRATA


class Block(NamedTuple):
    """Some cells."""

    values: sparse.csr_array
    """Cells × genes."""
    basis: sparse.csr_array
    """Their rows of H."""


type Weights = sparse.csr_array | np.ndarray
type Sweep = Callable[[Callable[[Block], Array], str], Iterator[Array]]
"""Applies a function to each block in turn, under a label for the progress bar."""


def covariate_basis(depth: np.ndarray, batches: np.ndarray) -> sparse.csr_array:
    """Return H, cells × (2 · strata): a constant and a slope on log depth, in each stratum of depth in each batch."""
    strata, values, count = np.zeros(len(depth), np.intp), np.zeros((len(depth), 2), np.float32), 0
    for batch in groups(batches):
        n_strata = np.clip(len(batch) // CELLS_PER_STRATUM, 1, MOST_STRATA)
        borders = np.quantile(depth[batch], np.arange(1, n_strata) / n_strata)
        for part in groups(np.searchsorted(borders, depth[batch])):
            logs = np.log1p(depth[rows := batch[part]])
            slope = (logs - logs.mean()) / (logs.std() if np.ptp(logs) > 1e-4 else np.inf)
            strata[rows], values[rows], count = count, np.c_[np.ones(len(rows)), slope] / len(rows) ** 0.5, count + 1
    places = np.repeat(np.arange(len(depth)), 2), (2 * strata[:, None] + [0, 1]).ravel()
    return sparse.csr_array((values.ravel(), places))


@dataclass(frozen=True)
class Standardised:
    """Z, as far as it can be known without the cells."""

    sweep: Sweep
    engine: Engine
    sizes: np.ndarray
    """The number of cells in each stratum."""
    batches: np.ndarray
    """The batch of each stratum."""
    loadings: np.ndarray
    """HᵀX."""
    scale: np.ndarray
    """One over each gene's norm, or 0 if it does not vary."""
    shares: np.ndarray
    """Strata × genes: where each gene's variance lies."""
    skewness: np.ndarray
    detected: np.ndarray
    """Each gene's share of cells in which it is not 0."""

    @classmethod
    def of(cls, sweep: Sweep, engine: Engine, basis: sparse.csr_array, batches: np.ndarray) -> Self:
        """Measure the genes, in one pass."""
        _, firsts, sizes = np.unique(basis.indices[::2], return_index=True, return_counts=True)
        sums = np.asarray(sum(sweep(_moments, "Measuring genes")))
        loadings, squares, (cubes, detected) = np.split(sums, [2 * len(sizes), 3 * len(sizes)])
        left = np.maximum(squares - loadings[::2] ** 2 - loadings[1::2] ** 2, 0)
        n_cells, total = sizes.sum(), np.where(left.sum(axis=0) > 1e-5 * squares.sum(axis=0), left.sum(axis=0), np.inf)
        mean, square = np.sqrt(sizes) @ loadings[::2] / n_cells, squares.sum(axis=0) / n_cells
        skewness = (cubes / n_cells - 3 * mean * square + 2 * mean**3) / (total / n_cells) ** 1.5
        arrays = (
            each.astype(np.float32) for each in (loadings, total**-0.5, left / total, skewness, detected / n_cells)
        )
        return cls(sweep, engine, sizes, batches[firsts], *arrays)

    @property
    def n_cells(self) -> int:
        """The number of cells."""
        return int(self.sizes.sum())

    def sparing_types(self) -> Self:
        """Take from each gene only what depth does to all genes that are seen as often, and the batches' means.

        Some types of cell are deeper than others, so a marker's own slope on depth is mostly biology.
        """
        means = np.zeros_like(self.loadings)
        for strata in groups(self.batches):
            constant = np.sqrt(self.sizes[strata] / self.sizes[strata].sum())
            means[2 * strata] = np.outer(constant, constant @ self.loadings[2 * strata])
        genes = np.lexsort([self.scale, self.detected])
        genes = genes[self.scale[genes] > 0]
        of_depth = ((self.loadings - means) * self.scale)[:, genes]
        means[:, genes] += uniform_filter1d(of_depth, LIKE_GENES) / self.scale[genes]
        return replace(self, loadings=means)

    def correlations(self, sums: Weights, label: str) -> np.ndarray:
        """Return `sums` @ ZᵀZ, for rows of weights on the genes."""
        total = reduce(operator.iadd, self.sweep(partial(_products, *self._maps(sums)), label))
        return np.ascontiguousarray(self.engine.fetch(total).T) * self.scale

    def scores(self, sums: Weights, label: str) -> np.ndarray:
        """Return cells × `sums`, of genes with unit variance."""
        scores, start = np.empty((self.n_cells, sums.shape[0]), np.float32), 0
        for part in self.sweep(partial(_residual_sums, *self._maps(sums * self.n_cells**0.5)), label):
            scores[start : (start := start + len(part))] = self.engine.fetch(part)
        return scores

    def _maps(self, sums: Weights) -> tuple[Engine, Array, Array]:
        weights = (sums * self.scale).T.astype(np.float32)
        return self.engine, self.engine.put(weights), self.engine.put(self.loadings @ weights)


def _moments(block: Block) -> np.ndarray:
    """Return the rows of HᵀX, the sum of X² in each stratum, the sum of X³, and the non-zeros."""
    values, basis = block
    sums = np.zeros((3 * basis.shape[1] // 2 + 2, values.shape[1]))
    _add_moments(sums, values.indptr, values.indices, values.data, basis.indices[::2] // 2, basis.data.reshape(-1, 2))
    return sums


@compiled()
def _add_moments(
    sums: np.ndarray, starts: np.ndarray, genes: np.ndarray, values: np.ndarray, strata: np.ndarray, basis: np.ndarray
) -> None:
    for cell, stratum in enumerate(strata):
        for place in range(starts[cell], starts[cell + 1]):
            gene, value = genes[place], np.float64(values[place])
            sums[2 * stratum, gene] += value * basis[cell, 0]
            sums[2 * stratum + 1, gene] += value * basis[cell, 1]
            sums[2 * (len(sums) - 2) // 3 + stratum, gene] += value**2
            sums[-2, gene] += value**3
            sums[-1, gene] += 1


def _residual_sums(engine: Engine, weights: Array, explained: Array, block: Block) -> Array:
    return engine.put(block.values) @ weights - engine.put(block.basis) @ explained


def _products(engine: Engine, weights: Array, explained: Array, block: Block) -> Array:
    """Return genes × sums. The sums are free of the covariates, so the genes need not be."""
    block = block._replace(values=engine.put(block.values))
    return engine.cross(block.values, _residual_sums(engine, weights, explained, block))
