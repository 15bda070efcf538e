"""Splitting each count among the factors, in proportion to W[cell, k] × H[gene, k].

The split makes the rest of the count model conjugate. Only non-zeros are visited, and only the totals for each cell
and each gene are kept.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy import sparse

from grnscape._core.compile import compiled
from grnscape._core.tasks import Mapper
from grnscape._methods.ggeraphf.lanes import add_scaled, dot, load, log, padded, store, zeros

NONZEROS_PER_CHUNK = 500_000
ONE_BY_ONE = 6  # up to this many counts for each factor, drawing them singly beats a chain of binomials


class Allocation(NamedTuple):
    """Counts given to each factor, and Σ x log(W Hᵀ)."""

    cells: np.ndarray
    genes: np.ndarray
    log_rates: float


def expected_allocation(
    counts: sparse.csr_array, weights: np.ndarray, loadings: np.ndarray, mapper: Mapper = map
) -> Allocation:
    """Split the counts in expectation. Chunks depend on the data alone, so the sums ignore the number of threads."""
    cells, genes = padded(weights), padded(loadings)
    by_cell, width = zeros(*weights.shape), (0,) * cells.shape[1]

    def split(rows: tuple[int, int]) -> tuple[np.ndarray, float]:
        by_gene, ratios = zeros(*loadings.shape), np.empty(len(genes), np.float32)
        arrays = counts.indptr, counts.indices, counts.data, cells, genes, by_cell, by_gene
        return by_gene, _sweep(*arrays, *rows, ratios, width)

    cuts = np.searchsorted(counts.indptr, np.arange(0, counts.nnz, NONZEROS_PER_CHUNK))
    by_gene, log_rates = np.zeros(genes.shape), 0.0
    for part, log_rate in mapper(split, pairwise(np.unique([*cuts, len(cells)]))):
        by_gene += part
        log_rates += log_rate
    n_factors = weights.shape[1]
    return Allocation(by_cell[:, :n_factors] * weights, by_gene[:, :n_factors] * loadings, log_rates)


@compiled(error_model="numpy", fastmath={"reassoc", "contract"})
def _sweep(
    indptr: np.ndarray,
    indices: np.ndarray,
    values: np.ndarray,
    cells: np.ndarray,
    genes: np.ndarray,
    by_cell: np.ndarray,
    by_gene: np.ndarray,
    start: int,
    stop: int,
    ratios: np.ndarray,
    width: tuple[int, ...],
) -> float:
    """Add (X / W Hᵀ) H to `by_cell` and (X / W Hᵀ)ᵀ W to `by_gene`, and return Σ x log(W Hᵀ), for some cells."""
    log_rates = 0.0
    for cell in range(start, stop):
        weights, total = load(cells, cell, width), load(by_cell, cell, width)
        seen, counts = indices[indptr[cell] : indptr[cell + 1]], values[indptr[cell] : indptr[cell + 1]]
        for entry in range(len(seen)):
            ratios[entry] = dot(weights, load(genes, seen[entry], width))
        log_rate = np.float32(0)
        for entry in range(len(seen)):
            log_rate += counts[entry] * log(ratios[entry])
            ratios[entry] = counts[entry] / ratios[entry]
        log_rates += float(log_rate)
        for entry in range(len(seen)):
            gene, ratio = seen[entry], ratios[entry]
            total = add_scaled(total, ratio, load(genes, gene, width))
            store(by_gene, gene, add_scaled(load(by_gene, gene, width), ratio, weights))
        store(by_cell, cell, total)
    return log_rates


def drawn_allocation(
    counts: sparse.csr_array, weights: np.ndarray, loadings: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Split each count by a multinomial draw. Return the totals of cells and of genes."""
    by_cell, by_gene = np.zeros(weights.shape), np.zeros(loadings.shape)
    _draw(counts.indptr, counts.indices, counts.data, weights, loadings, by_cell, by_gene, rng)
    return by_cell, by_gene


@compiled(error_model="numpy")
def _draw(
    indptr: np.ndarray,
    indices: np.ndarray,
    values: np.ndarray,
    weights: np.ndarray,
    loadings: np.ndarray,
    by_cell: np.ndarray,
    by_gene: np.ndarray,
    rng: np.random.Generator,
) -> None:
    n_factors = weights.shape[1]
    below = np.zeros(n_factors + 1)  # the rate of the factors before each one
    for cell in range(len(weights)):
        for entry in range(indptr[cell], indptr[cell + 1]):
            gene, left, last = np.uint32(indices[entry]), int(values[entry]), n_factors - 1
            rate = 0.0
            for factor in range(n_factors):
                rate += weights[cell, factor] * loadings[gene, factor]
                below[factor + 1] = rate
            while last > 0 and left > ONE_BY_ONE * last:
                taken = rng.binomial(left, 1 - below[last] / below[last + 1])
                by_cell[cell, last] += taken
                by_gene[gene, last] += taken
                left, last = left - taken, last - 1
            if last == 0:
                by_cell[cell, 0] += left
                by_gene[gene, 0] += left
                continue
            for _ in range(left):
                point, chosen = rng.random() * below[last + 1], 0
                for factor in range(last):
                    chosen += point >= below[factor + 1]
                by_cell[cell, chosen] += 1
                by_gene[gene, chosen] += 1
