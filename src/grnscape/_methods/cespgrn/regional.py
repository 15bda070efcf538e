"""Which edges can be told from noise in some region, though not in all cells together."""

import numpy as np
from scipy import sparse
from scipy.special import chdtrc, ndtr

from grnscape._math.geometry import Population
from grnscape._math.pooled.confidence import shared_qvalues
from grnscape._math.pooled.latent import LatentModel
from grnscape._math.pooled.residuals import Residuals, gram, unit_diagonal
from grnscape._math.solvers.descent import partial_correlation
from grnscape._math.tuning import MIN_ERROR, NEIGHBOURHOOD

Pairs = tuple[np.ndarray, np.ndarray]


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
        surprise /= max(len(rows) ** -0.5, MIN_ERROR * finest**0.5)
        some = np.flatnonzero((np.abs(surprise) > 3) & apart & (known * surprise <= 0))
        # Where a gene is silent its residual is its neighbours' doing, so the genes themselves must agree.
        own = _robust_z(*(data.scores[np.ix_(rows, ends[some])] for ends in pairs)) * np.sign(surprise[some])
        best[some] = np.maximum(best[some], np.minimum(own, np.abs(surprise[some])))
    return shared_qvalues(2 * len(regions) * ndtr(-best), share=1 / 2)


def patchy_qvalues(data: Residuals, population: Population, pairs: Pairs) -> np.ndarray:
    """Test whether each pair is correlated at all, with a sign that may differ from region to region."""
    regions, squares = population.regions(_count_regions(population)), np.zeros(len(pairs[0]))
    for rows in regions:
        correlation = unit_diagonal(data.scores[rows].T @ data.scores[rows])[pairs]
        squares += (np.arctanh(correlation.clip(-0.99, 0.99)) / data.error[pairs]) ** 2 * len(rows) / len(data.scores)
    return shared_qvalues(chdtrc(len(regions), squares), share=1)


def _count_regions(population: Population) -> int:
    return min(len(population.rows) // NEIGHBOURHOOD, int(len(population.sizes) ** 0.5))


def _robust_z(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    """Return each column's sum of products over its standard error, which a few cells cannot lift above √few."""
    products = one * other
    usual = len(one) * np.maximum(np.square(one).mean(axis=0), 1) * np.maximum(np.square(other).mean(axis=0), 1)
    return products.sum(axis=0) / np.sqrt(np.maximum(np.square(products).sum(axis=0), usual))
