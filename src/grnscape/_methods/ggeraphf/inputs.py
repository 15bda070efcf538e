"""What GGeraPHF reads: raw counts, and an earlier fit."""

from dataclasses import dataclass
from itertools import accumulate

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

from grnscape._core.memory import require_memory
from grnscape._input.matrix import are_counts, layer_names, matrix_name, row_blocks
from grnscape._methods.ggeraphf.model import State
from grnscape._results.factors import Factors


@dataclass(frozen=True)
class Counts:
    """A float32 CSR `matrix` of the `cells` and `genes` at these positions in the data.

    Both are sorted by name, so that their order in the data changes nothing.
    """

    matrix: sparse.csr_array
    cells: np.ndarray
    genes: np.ndarray


def read_counts(adata: AnnData, layer: str | None, genes: np.ndarray, *, fractional: bool) -> Counts:
    """Read the masked `genes` in two passes, one to check and one to copy, so that only one copy is ever held."""
    cells = np.argsort(adata.obs_names.to_numpy(), kind="stable")
    columns = np.flatnonzero(genes)[np.argsort(adata.var_names[genes].to_numpy())]
    lengths = []
    for block in row_blocks(adata, layer):
        if block.data.min(initial=0) < 0 or not (fractional or are_counts(block.data)):
            raise ValueError(_not_counts(adata, layer, negative=block.data.min() < 0))
        lengths.append(np.diff((block if genes.all() else block[:, columns]).indptr))
    if not (total := sum(int(part.sum()) for part in lengths)):
        raise ValueError(f"{matrix_name(layer)} has no counts in these cells and genes.")
    require_memory(8 * total, f"Holding {total:,} non-zero counts", "Fit fewer `genes` or cells.")

    index = np.int32 if total < 2**31 else np.int64
    indptr = np.append(0, np.concatenate(lengths)[cells].cumsum()).astype(index)
    starts = indptr[np.argsort(cells)]
    values, indices = np.empty(total, np.float32), np.empty(total, index)
    for first, block in zip(accumulate(map(len, lengths), initial=0), row_blocks(adata, layer), strict=False):
        block = block.tocsc()[:, columns].tocsr()  # by way of columns, each row comes out sorted
        places = np.repeat(starts[first : first + block.shape[0]] - block.indptr[:-1], np.diff(block.indptr))
        places += np.arange(block.nnz, dtype=index)
        values[places], indices[places] = block.data, block.indices
    return Counts(sparse.csr_array((values, indices, indptr), shape=(len(cells), len(columns))), cells, columns)


def _not_counts(adata: AnnData, layer: str | None, *, negative: bool) -> str:
    others = [name for name in (*layer_names(adata), *([] if adata.X is None else [None])) if name != layer]
    found = [f"`layer={name!r}`" for name in others if _starts_with_counts(adata, name)]
    remedy = f"Pass {' or '.join(found)}, which holds counts." if found else "Name a layer of raw counts with `layer=`."
    if negative:
        return f"GGeraPHF needs raw counts, and {matrix_name(layer)} has negative values, as after scaling. {remedy}"
    return (
        f"GGeraPHF needs raw counts, and {matrix_name(layer)} has fractions, as after normalising. {remedy} "
        "If they are counts corrected for ambient RNA, pass `fractional=True`."
    )


def _starts_with_counts(adata: AnnData, layer: str | None) -> bool:
    try:
        return are_counts(next(row_blocks(adata, layer)).data)
    except ValueError:  # NaN, as in a layer of velocities
        return False


def fitted_state(fitted: Factors, cells: np.ndarray | slice, genes: np.ndarray, batches: pd.Index) -> State:
    """Return the posterior means at these positions. A batch that was not fitted has no effect."""
    effects, known = np.ones((len(batches), len(genes))), pd.Index(fitted.result["batches"]).get_indexer(batches)
    if fitted.slots.batch_effects in fitted.adata.varm:
        effects[known >= 0] = fitted.get("varm", fitted.slots.batch_effects)[genes].T[known[known >= 0]]
    return State(
        fitted.get("obsm", fitted.slots.embedding)[cells].astype(np.float64),
        fitted.get("varm", fitted.slots.key)[genes].astype(np.float64),
        effects,
        fitted.result["memberships"][fitted.rows(fitted.adata.var_names[genes])],
        fitted.result.get("edge_rates", np.full((len(fitted.names),) * 2, np.nan)),
        fitted.result.get("rho", np.nan),
    )
