"""Reading an expression matrix in blocks of cells, whatever holds it."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from anndata.abc import CSCDataset, CSRDataset
from scipy import sparse

from grnscape._core.memory import blocks_of


def matrix_name(layer: str | None, use_raw: bool = False) -> str:
    """Name the matrix, for a message."""
    return "raw.X" if use_raw else "X" if layer is None else f"layers[{layer!r}]"


def layer_names(adata: AnnData) -> list[str]:
    """Return the layers other than X, which anndata lists as None."""
    return [name for name in adata.layers if name is not None]


def matrix_of(adata: AnnData, layer: str | None) -> Any:
    """Return ``X`` or a layer, or say what the data has instead."""
    raw = "" if adata.raw is None else " `use_raw=True` reads `.raw`."
    if layer is not None and layer not in adata.layers:
        raise KeyError(f"No layer {layer!r}. The data has {layer_names(adata)}.{raw}")
    if (matrix := adata.X if layer is None else adata.layers[layer]) is None:
        raise ValueError(f"X is empty. Pass one of {layer_names(adata)} as `layer`.{raw}")
    return matrix


def row_blocks(adata: AnnData, layer: str | None) -> Iterator[sparse.csr_array]:
    """Yield all features of ``X`` or a layer, as `checked_blocks` does."""
    return checked_blocks(matrix_of(adata, layer), matrix_name(layer), adata.obs_names, adata.var_names)


def checked_blocks(
    matrix: Any, label: str, cells: pd.Index, genes: pd.Index, columns: np.ndarray | None = None
) -> Iterator[sparse.csr_array]:
    """Yield the `columns` that hold `genes` as float32 CSR blocks of cells, without stored zeros, NaN or inf.

    Dense, sparse, backed and dask matrices give the same values, each block a copy that the caller may change.
    """
    if cells.empty:
        raise ValueError("The data has no cells.")
    if isinstance(matrix, CSCDataset):
        matrix = matrix.to_memory()
    if sparse.issparse(matrix):
        matrix = matrix.tocsr()
    longer = 10 if isinstance(matrix, CSRDataset) else 1  # each read from such a file has a fixed cost of about 10 ms
    for rows in blocks_of(matrix.shape[0], matrix.shape[1] / longer):
        part = matrix[rows]
        if hasattr(part, "compute"):
            part = part.compute()
        block = sparse.csr_array(part.astype(np.float32))
        if len(genes) < block.shape[1]:
            block = block[:, columns]
        block.sum_duplicates()
        block.eliminate_zeros()
        if not (finite := np.isfinite(block.data)).all():
            first = np.argmin(finite)
            cell = cells[rows.start + np.searchsorted(block.indptr, first, side="right") - 1]
            raise ValueError(
                f"{label} has NaN or inf, first at cell {cell!r} and gene "
                f"{genes[block.indices[first]]!r}. Remove or fill those values."
            )
        yield block


def are_counts(values: np.ndarray) -> bool:
    """Whether all values are whole and not negative."""
    return bool((values >= 0).all() and (values == np.rint(values)).all())
