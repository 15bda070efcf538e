"""Which edges can be told from noise."""

import numpy as np
from scipy import sparse
from scipy.special import chdtrc, ndtr
from scipy.stats import false_discovery_control

from grnscape._cespgrn import tuning
from grnscape._cespgrn.geometry import Population
from grnscape._cespgrn.latent import LatentModel
from grnscape._cespgrn.prior import Prior
from grnscape._cespgrn.residuals import Residuals, gram, unit_diagonal
from grnscape._cespgrn.solver import partial_correlation

Pairs = tuple[np.ndarray, np.ndarray]


def pooled_qvalues(
    data: Residuals, model: LatentModel, prior: Prior, penalty: np.ndarray, promise: np.ndarray
) -> np.ndarray:
    """Test whether each pair is correlated beyond what the target's other regulators explain, in either direction.

    The prior shares out the error budget, by genes × genes `promise`. Half of it is left for `regional_qvalues`.
    """
    pairs, regulates = prior.pairs, np.ones(prior.n_genes, bool) if prior.is_tf is None else prior.is_tf
    slopes = model.precision / -model.precision.diagonal()[:, None] * regulates
    np.fill_diagonal(slopes, 0)
    explained = (slopes @ model.covariance - slopes * model.covariance.diagonal()) * model.fidelities
    explained[:, ~regulates] = np.nan  # targets × sources

    correlation, error, ways = (
        data.correlation[pairs],
        data.error[pairs],
        np.array([explained[pairs], explained.T[pairs]]),
    )
    direct = np.sign(correlation) * model.weights[pairs]
    in_doubt = (direct <= 0) | (direct + penalty[pairs] < tuning.DIRECT_ERRORS * error)
    excess = np.abs(correlation) - np.maximum(np.sign(correlation) * ways + in_doubt * tuning.DOUBT * np.abs(ways), 0)
    z = np.maximum(np.nanmax(excess, axis=0), 0) / error
    return _qvalues(2 * ndtr(-z.astype(float)) * promise[pairs].mean() / promise[pairs], share=1 / 2)


def regional_qvalues(
    data: Residuals, model: LatentModel, population: Population, pairs: Pairs, known: np.ndarray, n_jobs: int | None
) -> np.ndarray:
    """Test whether each pair is correlated in some region, where the pooled `model` does not predict it.

    Left out are pairs already `known` with that sign, or as NaN with any, and those that share a neighbour: their
    correlation moves whenever its edges do.
    """
    if (finest := _count_regions(population)) < 2:
        return np.ones(len(known))
    regions = [rows for count in {2, round((2 * finest) ** 0.5), finest} for rows in population.regions(count)]
    residuals = data.scores @ model.observed_precision
    linked = sparse.csr_array(np.abs(model.partial) > data.error, dtype=np.float32)
    apart = (linked @ linked).toarray()[pairs] == 0
    best, predicted = np.zeros(len(known)), -partial_correlation(model.observed_precision)[pairs]
    for rows in regions:
        surprise = unit_diagonal(gram(residuals[rows], n_jobs))[pairs] - predicted
        surprise /= max(len(rows) ** -0.5, tuning.MIN_ERROR * finest**0.5)
        some = np.flatnonzero((np.abs(surprise) > 3) & apart & (known * surprise <= 0))
        # Where a gene is silent its residual is its neighbours' doing, so the genes themselves must agree.
        own = _robust_z(*(data.scores[np.ix_(rows, ends[some])] for ends in pairs)) * np.sign(surprise[some])
        best[some] = np.maximum(best[some], np.minimum(own, np.abs(surprise[some])))
    return _qvalues(2 * len(regions) * ndtr(-best), share=1 / 2)


def patchy_qvalues(data: Residuals, population: Population, pairs: Pairs) -> np.ndarray:
    """Test whether each pair is correlated at all, with a sign that may differ from region to region."""
    regions, squares = population.regions(_count_regions(population)), np.zeros(len(pairs[0]))
    for rows in regions:
        correlation = unit_diagonal(data.scores[rows].T @ data.scores[rows])[pairs]
        squares += (np.arctanh(correlation.clip(-0.99, 0.99)) / data.error[pairs]) ** 2 * len(rows) / len(data.scores)
    return _qvalues(chdtrc(len(regions), squares), share=1)


def _count_regions(population: Population) -> int:
    return min(len(population.rows) // tuning.NEIGHBOURHOOD, int(len(population.sizes) ** 0.5))


def _robust_z(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    """Return each column's sum of products over its standard error, which a few cells cannot lift above √few."""
    products = one * other
    usual = len(one) * np.maximum(np.square(one).mean(axis=0), 1) * np.maximum(np.square(other).mean(axis=0), 1)
    return products.sum(axis=0) / np.sqrt(np.maximum(np.square(products).sum(axis=0), usual))


def _qvalues(pvalues: np.ndarray, share: float) -> np.ndarray:
    return np.minimum(false_discovery_control(np.minimum(pvalues, 1)) / share, 1)
