"""Values below zero: what became of the zeros, and whether a fit can do without them."""

import numpy as np
from anndata import AnnData
from scipy import sparse
from scipy.stats import rankdata, skew

from grnscape._input.matrix import matrix_name

SAMPLE = 2000
TIED = 0.01
FEWEST_GENES = 15
SPARSEST = 50
FALSE_CORRELATION = 0.1


def check_signed(
    adata: AnnData, layer: str | None, values: sparse.csr_array, zeros: str, *, vouched: bool, use_raw: bool = False
) -> None:
    """Refuse scaled `values` where zeros are to be left out, and residuals of sparse data unless the user `vouched`.

    Scaling leaves a gene's zeros tied at its minimum. Regression spreads them out by the covariate, alike in all genes.
    """
    sample = values[:: max(values.shape[0] // SAMPLE, 1)].toarray()
    tied = has_ties(sample)
    centred = np.median(np.abs(values.mean(axis=0, dtype=float))) < 1e-3 * sample.std()
    is_marked = "pearson_residuals_normalization" in adata.uns
    label = matrix_name(layer, use_raw)
    remedy = "Pass a `layer` of counts or log-normalised values, or `use_raw=True` if `.raw` has them."
    if zeros != "tie" and (tied or centred):
        raise ValueError(f"`zeros={zeros!r}` needs the zeros, but {label} was scaled. {remedy}")
    if not (tied or vouched) and (is_marked or _orders_zeros(sample)):
        raise ValueError(
            f"{label} holds residuals of sparse counts, as from `regress_out`, ComBat or Pearson's. "
            f"They order each gene's zeros by the covariate, which makes false edges. {remedy} Depth and `batch_key` "
            "are handled inside. `counts=False` fits the residuals all the same."
        )


def has_ties(values: np.ndarray) -> bool:
    """Whether genes have many cells at their minimum, as their zeros are."""
    return bool(((values == values.min(axis=0)).sum(axis=0) - 1).mean() > TIED * len(values))


def _orders_zeros(values: np.ndarray) -> bool:
    """Whether the most skewed genes correlate far more in rank than in value, as when a covariate orders the zeros."""
    values = values[:, np.ptp(values, axis=0) > 1e-3 * np.ptp(values)].astype(np.float64)
    if values.shape[1] < FEWEST_GENES:
        return False
    sparsest = values[:, np.argsort(-skew(values), kind="stable")[: min(SPARSEST, values.shape[1] // 2)]]
    pairs = np.triu_indices(sparsest.shape[1], 1)
    in_rank, in_value = (np.abs(np.corrcoef(each.T)[pairs]).mean() for each in (rankdata(sparsest, axis=0), sparsest))
    return bool(in_rank - in_value > FALSE_CORRELATION and in_rank > 3 * in_value)
