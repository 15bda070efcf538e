"""Products with sparse matrices, and linear systems in positive definite ones, in float32."""

import numpy as np
from numba import njit
from scipy import sparse
from scipy.linalg.lapack import spotrf, spotri

from grnscape._core.compile import compiled
from grnscape._core.memory import blocks
from grnscape._core.tasks import Mapper

COLUMNS_PER_TASK = 128  # which then stay in a core's cache,
CELLS_PER_TILE = 2048  # in this many rows
SPARSE_BELOW = 0.03  # the share of entries under which sweeps are quicker than a factorisation
OVER_RELAXATION = 1.15
TOLERANCE = 1e-4
MAX_SWEEPS = 50


def is_positive_definite(matrix: np.ndarray) -> bool:
    """Whether it has a Cholesky factor."""
    return not spotrf(matrix.T, lower=True, clean=False)[1]


def invert(matrix: np.ndarray) -> np.ndarray:
    """Invert by Cholesky's factor where there is one. NumPy would widen to float64 and ignore the symmetry."""
    factor, failed = spotrf(matrix.T, lower=True)
    if failed:
        return np.linalg.inv(matrix)
    lower = spotri(factor, lower=True, overwrite_c=True)[0]
    inverse = np.add(lower, lower.T, order="C")
    np.fill_diagonal(inverse, lower.diagonal())
    return inverse


def sandwich(matrix: np.ndarray, middle: np.ndarray, mapper: Mapper) -> np.ndarray:
    """Return M⁻¹ B M⁻¹ for a symmetric `middle` B. If the `matrix` M is sparse, this costs genes × its entries."""
    entries = np.flatnonzero(matrix != 0)
    if len(entries) < SPARSE_BELOW * matrix.size:
        starts = np.searchsorted(entries, len(matrix) * np.arange(len(matrix) + 1))
        system = starts, (entries % len(matrix)).astype(np.uint32), -matrix.take(entries), matrix.diagonal().copy()
        half, whole = np.empty_like(middle), np.empty_like(middle)

        def solve(given: np.ndarray, out: np.ndarray) -> bool:
            parts = blocks(len(given), COLUMNS_PER_TASK)
            return all(mapper(lambda part: _relax(*system, given[:, part].copy(), out[part], MAX_SWEEPS), parts))

        if solve(middle, half) and solve(half, whole):
            return whole
    inverse = invert(matrix)
    return inverse @ middle @ inverse


def cross(values: sparse.csr_array, columns: np.ndarray) -> np.ndarray:
    """Return `values`ᵀ `columns`, a tile at a time."""
    products = np.zeros((values.shape[1], columns.shape[1]), np.float32)
    for cells in blocks(len(columns), CELLS_PER_TILE):
        by_gene = values[cells].T.tocsr()
        for part in blocks(columns.shape[1], COLUMNS_PER_TASK):
            tile = np.ascontiguousarray(columns[cells, part])
            _add_products(products, part.start, by_gene.indptr, by_gene.indices, by_gene.data, tile)
    return products


@compiled(fastmath={"reassoc", "contract"})
def _add_products(
    products: np.ndarray, first: int, starts: np.ndarray, cells: np.ndarray, values: np.ndarray, tile: np.ndarray
) -> None:
    """Add a genes × cells matrix, which comes as CSR, times a `tile` to the columns from `first`."""
    for gene in range(len(products)):
        add_rows(products[gene, first : first + tile.shape[1]], tile, cells, values, starts[gene], starts[gene + 1])


@njit(fastmath={"reassoc", "contract"})
def add_rows(
    total: np.ndarray, matrix: np.ndarray, rows: np.ndarray, weights: np.ndarray, start: int, stop: int
) -> None:
    """Add the weighted `rows` from `start` to `stop` to a `total`, four at a time, which saves storing it."""
    rest = stop - (stop - start) % 4
    for place in range(start, rest, 4):
        a, b, c, d = rows[place], rows[place + 1], rows[place + 2], rows[place + 3]
        u, v, w, x = weights[place], weights[place + 1], weights[place + 2], weights[place + 3]
        for k in range(len(total)):
            total[k] += u * matrix[a, k] + v * matrix[b, k] + w * matrix[c, k] + x * matrix[d, k]
    for place in range(rest, stop):
        a, u = rows[place], weights[place]
        for k in range(len(total)):
            total[k] += u * matrix[a, k]


@compiled(fastmath={"reassoc", "contract"}, error_model="numpy")
def _relax(
    starts: np.ndarray,
    columns: np.ndarray,
    values: np.ndarray,
    diagonal: np.ndarray,
    given: np.ndarray,
    out: np.ndarray,
    n_sweeps: int,
) -> bool:
    """Solve for the `given` columns by over-relaxation, into the rows of `out`. The matrix comes negated, as CSR."""
    n_genes, width = given.shape
    solution, left = np.zeros_like(given), np.empty(width, np.float32)
    for _ in range(n_sweeps):
        unsettled = False
        for gene in range(n_genes):
            for k in range(width):
                left[k] = given[gene, k]
            add_rows(left, solution, columns, values, starts[gene], starts[gene + 1])
            gain = np.float32(OVER_RELAXATION) / diagonal[gene]
            for k in range(width):
                step = gain * left[k]
                solution[gene, k] += step
                unsettled |= not abs(step) < np.float32(TOLERANCE)
        if not unsettled:
            break
    for k in range(width):
        for gene in range(n_genes):
            out[k, gene] = solution[gene, k]
    return not unsettled
