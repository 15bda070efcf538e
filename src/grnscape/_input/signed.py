"""Values below zero: what became of the zeros, and whether a fit can do without them."""

import numpy as np
from anndata import AnnData
from scipy import sparse

from grnscape._input.matrix import matrix_name

SAMPLE = 2000
SPARSE = 0.2  # with this share of zeros, their order would decide the ranks


def check_signed(
    adata: AnnData, layer: str | None, values: sparse.csr_array, zeros: str, *, vouched: bool, use_raw: bool = False
) -> None:
    """Refuse scaled `values` where zeros are to be left out, and residuals of sparse data unless the user `vouched`.

    Scaling leaves a gene's zeros tied at its minimum. Regression spreads them out by the covariate, alike in all genes.
    """
    sample = values[:: max(values.shape[0] // SAMPLE, 1)].toarray()
    tied = ((sample == sample.min(axis=0)).sum(axis=0) - 1).mean() / len(sample)
    centred = np.median(np.abs(values.mean(axis=0, dtype=float))) < 1e-3 * sample.std()
    label = matrix_name(layer, use_raw)
    remedy = "Pass a `layer` of counts or log-normalised values, or `use_raw=True` if `.raw` has them."
    if zeros != "tie" and (tied > 0.01 or centred):
        raise ValueError(f"`zeros={zeros!r}` needs the zeros, but {label} was scaled. {remedy}")
    if tied < 0.01 and not vouched and _was_sparse(adata):
        raise ValueError(
            f"{label} holds residuals of sparse counts, as from `regress_out`, ComBat or Pearson's. "
            f"They order each gene's zeros by the covariate, which makes false edges. {remedy} Depth and `batch_key` "
            "are handled inside. `counts=False` fits the residuals all the same."
        )


def _was_sparse(adata: AnnData) -> bool:
    """Whether the object's other matrices, or scanpy's notes in it, show many zeros."""
    zero_shares = [1.0] if "pearson_residuals_normalization" in adata.uns else []
    for column in {"n_cells_by_counts", "n_cells"} & set(adata.var):
        zero_shares.append(1 - adata.var[column].mean() / max(adata.var[column].max(), 1))
    for matrix in [*adata.layers.values(), *([] if adata.raw is None else [adata.raw.X])]:
        if isinstance(matrix, np.ndarray) or sparse.issparse(matrix):
            zero_shares.append(1 - (matrix[:SAMPLE] != 0).mean())
    return max(zero_shares, default=0) > SPARSE
