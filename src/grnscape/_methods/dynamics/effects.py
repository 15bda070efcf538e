"""Regressing each gene's transcription on the TFs in the cell's past."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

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
    """Regress cells × genes `responses` on the earlier `levels`, cells × `tfs`, and average over the lags.

    Both are standardised. The earlier levels are not scaled up again, so that a TF which is mostly counting noise,
    and averages out over a cell's past, is shrunk the most.
    """
    earlier, fits = levels, []
    for lag in range(1, max(tuning.LAGS) + 1):
        earlier = past @ earlier
        if lag in tuning.LAGS:
            seen = earlier + tuning.OWN_SHARE * (levels - earlier)
            fits.append(ridge((seen - seen.mean(axis=0)) / np.maximum(seen.std(axis=0), 1), responses, tfs))
    return Effects(*np.mean(fits, axis=0))


def ridge(levels: np.ndarray, responses: np.ndarray, tfs: np.ndarray) -> Effects:
    """Solve the ridge regression of each of the standardised `responses` on the centred `levels` of the `tfs`.

    A TF is left out of its own regression, by a rank-one correction of the one inverse that all genes share.
    """
    n_cells, penalty = len(levels), tuning.RIDGE * len(tfs) / min(len(levels), tuning.RIDGE_CELLS)
    among, toward = ((levels.T @ values).astype(np.float64) / n_cells for values in (levels, responses))
    inverse = np.linalg.inv(among + penalty * np.eye(len(tfs)))
    slopes = inverse @ toward
    slopes[:, tfs] -= inverse * (slopes[:, tfs].diagonal() / inverse.diagonal())
    left = 1 - (slopes * (toward + penalty * slopes)).sum(axis=0)
    spread = inverse.diagonal() - penalty * np.square(inverse).sum(axis=0)
    return Effects(slopes, np.sqrt(np.maximum(np.outer(spread, left) / n_cells, 1e-12)))
