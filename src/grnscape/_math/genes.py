"""Ranking genes by how much they vary."""

from collections.abc import Iterable

import numpy as np
import pandas as pd
from scipy import sparse

MIN_DETECTED = 0.01  # share of cells; a rarer gene says too little about its partners
TREND_WINDOW = 101


def summarise_genes(blocks: Iterable[sparse.csr_array]) -> pd.DataFrame:
    """Return each gene's ``mean``, ``variance`` and share of cells ``detected``, from blocks of log-scale values."""
    n_cells, totals = 0, np.zeros((3, 1))
    for block in blocks:
        n_cells += block.shape[0]
        powers = None, block.data, np.square(block.data, dtype=np.float64)
        totals = totals + [np.bincount(block.indices, power, block.shape[1]) for power in powers]
    detected, mean, square = totals / n_cells
    return pd.DataFrame({"mean": mean, "variance": square - mean**2, "detected": detected})


def is_expressed(summary: pd.DataFrame) -> np.ndarray:
    """Whether each gene is detected often enough to fit."""
    return summary["detected"].to_numpy() >= MIN_DETECTED


def most_variable(summary: pd.DataFrame, n_genes: int) -> np.ndarray:
    """Return a mask of up to `n_genes` expressed genes whose variance most exceeds that of genes with a like mean."""
    expressed = summary.reset_index(drop=True)[is_expressed(summary)].sort_values(["mean", "variance"])
    trend = expressed["variance"].rolling(TREND_WINDOW, center=True, min_periods=1).median()
    return np.isin(np.arange(len(summary)), (expressed["variance"] - trend).nlargest(n_genes).index)
