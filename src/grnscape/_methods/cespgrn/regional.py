"""Which edges can be told from noise in some region, though not in all cells together."""

import numpy as np
from scipy import sparse
from scipy.special import chdtrc, ndtr

from grnscape._core.memory import blocks_of
from grnscape._core.tasks import run_tasks
from grnscape._math.cells import groups, labels_of
from grnscape._math.geometry import Population
from grnscape._math.pooled.confidence import shared_qvalues
from grnscape._math.pooled.latent import LatentModel
from grnscape._math.pooled.prior import Prior
from grnscape._math.pooled.residuals import Residuals, unit_diagonal
from grnscape._math.solvers.descent import partial_correlation
from grnscape._math.tuning import MIN_ERROR, NEIGHBOURHOOD

Pairs = tuple[np.ndarray, np.ndarray]


def regional_qvalues(
    data: Residuals, model: LatentModel, population: Population, prior: Prior, known: np.ndarray, n_jobs: int | None
) -> np.ndarray:
    """Test whether each pair is correlated in some region, where the pooled `model` does not predict it.

    Left out are pairs already `known` with that sign, or as NaN with any, and those that share a neighbour: their
    correlation moves whenever its edges do.
    """
    if (finest := _count_regions(population)) < 2:
        return np.ones(len(known))
    pairs, finest_regions = prior.pairs, population.regions(finest)
    linked = sparse.csr_array(np.abs(model.partial) > data.error, dtype=np.float32)
    apart = (linked @ linked).toarray()[pairs] == 0
    predicted = -partial_correlation(model.observed_precision)[pairs]

    # Every pair has a TF, so TFs × genes products hold them all.
    is_tf = np.ones(prior.n_genes, bool) if prior.is_tf is None else prior.is_tf
    source, target = np.where(is_tf[pairs[0]], pairs, pairs[::-1])
    places = (np.cumsum(is_tf) - 1)[source] * prior.n_genes + target

    def add_up(rows: np.ndarray) -> np.ndarray:
        """Return the sums of the residuals' products for each pair, and then of their squares for each gene."""
        residuals = data.scores[rows] @ model.observed_precision
        products = residuals.compress(is_tf, axis=1).T @ residuals
        return np.r_[products.take(places), np.square(residuals).sum(axis=0)]

    def test(members: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        rows = np.concatenate([finest_regions[member] for member in members])
        products, squares = np.split(sum(sums[member] for member in members), [len(places)])
        scale = np.where(squares > 1e-6, np.maximum(squares, 1e-6) ** -0.5, 0)
        surprise = products * scale[source] * scale[target] - predicted
        surprise /= max(len(rows) ** -0.5, MIN_ERROR * finest**0.5)
        some = np.flatnonzero((np.abs(surprise) > 3) & apart & (known * surprise <= 0))
        # Where a gene is silent its residual is its neighbours' doing, so the genes themselves must agree.
        own = _robust_z(data.scores[rows].T.copy(), source[some], target[some]) * np.sign(surprise[some])
        return some, np.minimum(own, np.abs(surprise[some]))

    # Regions are cuts of one tree, so each is a union of the finest.
    sums, best = list(run_tasks(add_up, finest_regions, n_jobs=n_jobs, label="Multiplying genes")), np.zeros(len(known))
    firsts, counts = [rows[0] for rows in finest_regions], {2, round((2 * finest) ** 0.5), finest}
    regions = [members for count in counts for members in groups(labels_of(population.regions(count))[firsts])]
    for some, z in run_tasks(test, regions, n_jobs=n_jobs, label="Searching regions"):
        best[some] = np.maximum(best[some], z)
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


def _robust_z(scores: np.ndarray, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return each pair's sum of products over its standard error, which a few cells cannot lift above √few.

    `scores` are genes × cells.
    """
    n_cells, sums = scores.shape[1], np.empty((2, len(first)), np.float32)
    for part in blocks_of(len(first), 32 * n_cells):  # small enough for the cache
        products = scores[first[part]] * scores[second[part]]
        sums[:, part] = products.sum(axis=1), np.vecdot(products, products)
    variance = np.maximum(np.vecdot(scores, scores) / n_cells, 1)
    return sums[0] / np.sqrt(np.maximum(sums[1], n_cells * variance[first] * variance[second]))
