"""Recognising values that were denoised, imputed or regressed, which makes edges from nothing."""

import numpy as np
import pandas as pd
from scipy.stats import rankdata

from grnscape._input.assay import Assay
from grnscape._input.signed import FEWEST_GENES, has_ties

SPARSE = 0.2  # with this share of zeros, their order would decide the ranks
FILLED = 0.15
FILLED_SPLICED = 0.9  # a part of the counts has zeros where the whole has none
MOST_GENES = 300
LEAST_NOISE = 0.05  # SERGIO's noise-free simulation and Drosophila's smooth atlas have 0.15 and 0.22


def require_measured(assay: Assay, genes: pd.Index, values: np.ndarray) -> None:
    """Refuse `values`, the first cells × `genes`, if they are not a rising function of what was measured."""
    is_lowest = values == values.min(axis=0)
    if _fills_zeros(assay, genes, is_lowest) or (not has_ties(values) and _was_sparse(assay)):
        sign = "the zeros of the counts are gone"
    elif _lacks_noise(values):
        sign = "its genes predict one another almost perfectly"
    else:
        return
    source = "`regress_out`, ComBat or Pearson residuals" if values.min() < 0 else "MAGIC, scVI or smoothing"
    raise ValueError(
        f"{assay.label} looks denoised, imputed or regressed, as by {source}: {sign}. That makes false edges. "
        f"{assay.where_counts()} Depth and `batch_key` are handled inside. `counts=False` fits the values all the same."
    )


def _fills_zeros(assay: Assay, genes: pd.Index, is_lowest: np.ndarray) -> bool:
    """Whether another matrix of the data has many zeros where these values vary."""
    for other in assay.others():
        known = (columns := other.names.get_indexer(genes)) >= 0
        head = other.head(len(is_lowest), columns[known])
        if known.any() and head.min() >= 0 and head.max() > 1 and (is_zero := head == 0).mean() > SPARSE:
            is_part = any(word in (other.layer or "").lower() for word in ("spliced", "ambiguous", "nascent", "mature"))
            if 1 - is_lowest[:, known][is_zero].mean() > (FILLED_SPLICED if is_part else FILLED):
                return True
    return False


def _was_sparse(assay: Assay) -> bool:
    """Whether scanpy's notes in the data show many zeros."""
    detected = [assay.var[column] for column in ("n_cells_by_counts", "n_cells") if column in assay.var]
    return any(cells.mean() < (1 - SPARSE) * cells.max() for cells in detected)


def _lacks_noise(values: np.ndarray) -> bool:
    """Whether the ranks of the other genes leave almost nothing of a typical gene's unexplained."""
    spread = values.std(axis=0)
    n_cells = len(np.unique(values @ np.random.default_rng(0).random(len(spread))))
    genes = np.argsort(-spread, kind="stable")[: min(MOST_GENES, n_cells // 4, np.count_nonzero(spread))]
    if len(genes) < FEWEST_GENES:
        return False
    correlation = np.corrcoef(rankdata(values[:, genes], axis=0).T) + 1e-9 * np.eye(len(genes))
    return bool(np.median(1 / np.linalg.inv(correlation).diagonal()) < LEAST_NOISE)
