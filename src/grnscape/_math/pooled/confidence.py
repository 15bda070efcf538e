"""Which edges can be told from noise."""

import numpy as np
from scipy import sparse
from scipy.special import ndtr

from grnscape._math import tuning
from grnscape._math.pooled.latent import LatentModel
from grnscape._math.pooled.prior import Prior
from grnscape._math.pooled.residuals import Residuals


def pooled_qvalues(
    data: Residuals, model: LatentModel, prior: Prior, penalty: np.ndarray, promise: np.ndarray
) -> np.ndarray:
    """Test whether each pair is correlated beyond what the target's other regulators explain, in either direction.

    The prior shares out the error budget, by genes × genes `promise`. Half of it is left for `regional_qvalues`.
    """
    pairs, regulates = prior.pairs, np.ones(prior.n_genes, bool) if prior.is_tf is None else prior.is_tf
    slopes = model.precision / -model.precision.diagonal()[:, None] * regulates
    np.fill_diagonal(slopes, 0)
    explained = sparse.csr_array(slopes) @ model.covariance - slopes * model.covariance.diagonal()
    explained *= np.outer(model.fidelity, model.fidelity)
    explained[:, ~regulates] = np.nan  # targets × sources

    correlation, error, ways = (
        data.correlation[pairs],
        data.error[pairs],
        np.array([explained[pairs], explained.T[pairs]]),
    )
    direct = np.sign(correlation) * model.weights[pairs]
    in_doubt = (direct <= 0) | (direct + penalty[pairs] < tuning.DIRECT_ERRORS * error)
    excess = np.abs(correlation) - np.maximum(np.sign(correlation) * ways + in_doubt * tuning.DOUBT * np.abs(ways), 0)
    # In a tight group no edge stands out from the others, but a gene that is correlated has at least its strongest.
    best = np.abs(model.weights * prior.with_tf).max(axis=1)
    leads = (direct > 0) & (direct >= np.minimum(best[pairs[0]], best[pairs[1]]))
    z = np.where(leads, np.abs(correlation), np.maximum(np.nanmax(excess, axis=0), 0)) / error
    return shared_qvalues(2 * ndtr(-z.astype(float)) * promise[pairs].mean() / promise[pairs], share=1 / 2)


def shared_qvalues(pvalues: np.ndarray, share: float) -> np.ndarray:
    """Return Benjamini and Hochberg's q-values, for tests that have a `share` of the error budget."""
    order = np.flatnonzero(pvalues < share)  # no other can come out below 1
    order = order[np.argsort(pvalues[order])]
    ratios = pvalues[order] * len(pvalues) / (share * np.arange(1, len(order) + 1))
    qvalues = np.ones(len(pvalues))
    qvalues[order] = np.minimum.accumulate(ratios[::-1])[::-1].clip(max=1)
    return qvalues
