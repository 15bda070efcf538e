"""Reading an expression matrix in blocks of cells, whatever holds it."""

from collections.abc import Iterator

import numpy as np
from anndata import AnnData
from anndata.abc import CSCDataset
from scipy import sparse

from grnscape._core.memory import blocks_of


def matrix_name(layer: str | None) -> str:
    """Name the matrix, for a message."""
    return "X" if layer is None else f"layers[{layer!r}]"


def layer_names(adata: AnnData) -> list[str]:
    """Return the layers other than X, which anndata 0.13 lists as None."""
    return [name for name in adata.layers if name is not None]


def row_blocks(adata: AnnData, layer: str | None) -> Iterator[sparse.csr_array]:
    """Yield the matrix as float32 CSR blocks of cells, without stored zeros. NaN and inf are refused.

    Dense, sparse, backed and dask matrices give the same blocks, each a copy that the caller may change.
    """
    if layer is not None and layer not in adata.layers:
        raise KeyError(f"No layer {layer!r}. The data has {layer_names(adata)}.")
    matrix = adata.X if layer is None else adata.layers[layer]
    if not adata.n_obs:
        raise ValueError("The data has no cells.")
    if matrix is None:
        raise ValueError(f"X is empty. Pass one of {layer_names(adata)} as `layer`.")
    if isinstance(matrix, CSCDataset):
        matrix = matrix.to_memory()
    if sparse.issparse(matrix):
        matrix = matrix.tocsr()
    for rows in blocks_of(*adata.shape):
        part = matrix[rows]
        if hasattr(part, "compute"):
            part = part.compute()
        block = sparse.csr_array(part.astype(np.float32))
        block.sum_duplicates()
        block.eliminate_zeros()
        if not (finite := np.isfinite(block.data)).all():
            first = np.argmin(finite)
            cell = adata.obs_names[rows.start + np.searchsorted(block.indptr, first, side="right") - 1]
            raise ValueError(
                f"{matrix_name(layer)} has NaN or inf, first at cell {cell!r} and gene "
                f"{adata.var_names[block.indices[first]]!r}. Remove or fill those values."
            )
        yield block


def are_counts(values: np.ndarray) -> bool:
    """Whether all values are whole and not negative."""
    return bool((values >= 0).all() and (values == np.rint(values)).all())
