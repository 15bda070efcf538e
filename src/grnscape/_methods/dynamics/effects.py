"""Regressing each gene's transcription on the TFs in the cell's past."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import softmax

from grnscape._methods.dynamics import tuning


class Effects(NamedTuple):
    """TFs × genes."""

    slopes: np.ndarray
    """Standard deviations of the target for one of the TF, given the other TFs."""
    errors: np.ndarray


def standardised(values: np.ndarray) -> np.ndarray:
    """Return columns of mean 0 and variance 1, or of zeros where they do not vary."""
    centred = values - values.mean(axis=0, dtype=np.float64).astype(values.dtype)
    spread = centred.std(axis=0)
    return centred / np.where(spread > 1e-5 * np.abs(values).max(axis=0), spread, np.inf)


def lagged_effects(levels: np.ndarray, responses: np.ndarray, past: sparse.csr_array, tfs: np.ndarray) -> Effects:
    """Average the regressions of cells × genes `responses` on the earlier cells × `tfs` `levels`, over the lags.

    Each target prefers the lags at which its best single TF explains most of it.
    """
    responses, fits, unexplained = standardised(responses), [], []
    for earlier in _earlier(levels, past):
        both = earlier.T @ earlier, earlier.T @ responses
        among, toward = (products.astype(np.float64) / len(levels) for products in both)
        toward[np.arange(len(tfs)), tfs] = 0
        fits.append(ridge(among, toward, tfs, len(levels)))
        unexplained.append(1 - np.square(toward).max(axis=0))
    shares = softmax(-tuning.LAG_EVIDENCE / 2 * np.log(np.maximum(unexplained, 1e-6)), axis=0)
    return Effects(*np.einsum("lg,lktg->ktg", shares, np.array(fits)))


def ridge(among: np.ndarray, toward: np.ndarray, tfs: np.ndarray, n_cells: int) -> Effects:
    """Solve every gene's ridge regression, from the correlations `among` the TFs and `toward` the genes.

    A TF is left out of its own regression, by a rank-one correction of the one inverse that all share.
    """
    penalty = tuning.RIDGE + tuning.RIDGE_PER_TF * len(tfs) / n_cells
    inverse = np.linalg.inv(among + penalty * np.eye(len(tfs)))
    slopes = inverse @ toward
    slopes[:, tfs] -= inverse * (slopes[:, tfs].diagonal() / inverse.diagonal())
    left = 1 - np.vecdot(slopes, toward + penalty * slopes, axis=0)
    spread = inverse.diagonal() - penalty * np.square(inverse).sum(axis=0)
    return Effects(slopes, np.sqrt(np.maximum(np.outer(spread, left) / n_cells, 1e-12)))


def _earlier(levels: np.ndarray, past: sparse.csr_array) -> Iterator[np.ndarray]:
    earlier = levels
    for lag in range(1, max(tuning.LAGS) + 1):
        earlier = past @ earlier
        if lag in tuning.LAGS:
            yield standardised(earlier + tuning.OWN_SHARE * (levels - earlier))
