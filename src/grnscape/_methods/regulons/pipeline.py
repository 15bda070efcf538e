"""From cells to each TF's targets and activity, in a few matrix products.

A TF's *signal* is its expression, joined by that of its known targets if there is a prior. An edge's weight is the
correlation of the signal with a gene, once the programmes that move hundreds of genes together have been damped, as a
heavy ridge on the partial correlation would damp them.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.linalg import eigh
from scipy.special import ndtr
from scipy.stats import false_discovery_control

from grnscape._core.blas import one_blas_thread
from grnscape._core.memory import blocks_of
from grnscape._math.embedding import noise_edge
from grnscape._math.tuning import FALSE_DISCOVERY_RATE, MIN_ERROR, NOISE_MARGIN, OFF
from grnscape._methods.regulons import tuning
from grnscape._methods.regulons.passes import Standardised


class Fit(NamedTuple):
    """The strongest edges of each TF, as TFs × places, and the activities."""

    targets: np.ndarray
    weights: np.ndarray
    qvalues: np.ndarray
    regulons: sparse.csr_array
    """TFs × genes: the weights of the edges that stand for each TF."""
    activities: np.ndarray
    """Cells × TFs."""


def fit(data: Standardised, tfs: np.ndarray, genes: np.ndarray, prior: sparse.csr_array | None) -> Fit:
    """Fit `tfs`, which are positions, to the masked `genes`. The `prior` is TFs × all genes."""
    own = sparse.eye_array(len(genes), dtype=np.float32, format="csr")[tfs]
    is_target = genes & ~own.astype(bool).toarray()
    with one_blas_thread():
        correlations, signals = data.correlations(own, "Correlating TFs") * genes, own
        programmes = _programmes(data, correlations, genes)
        if prior is not None:
            signals = tuning.OWN_WEIGHT * own + _known_targets(prior, correlations * is_target)
            correlations = data.correlations(signals, "Correlating known targets")
            norms = np.sqrt((signals * correlations).sum(axis=1))
            signals, correlations = sparse.csr_array(signals / norms[:, None]), correlations / norms[:, None]

        n_kept = min(max(tuning.MOST_EDGES // len(tfs), tuning.REGULON_SIZE), genes.sum())
        parts = []
        for rows in blocks_of(*correlations.shape):
            weights = _weights(data, tfs[rows], signals[rows], correlations[rows], programmes) * is_target[rows]
            parts.append(_strongest(data, signals[rows], correlations[rows], weights, n_kept))
    targets, weights, pvalues = map(np.vstack, zip(*parts, strict=True))
    qvalues = false_discovery_control(np.minimum(pvalues * max(is_target.sum() / pvalues.size, 1), 1), axis=None)
    qvalues = qvalues.reshape(pvalues.shape)

    regulons = _regulons(targets, weights * (qvalues < FALSE_DISCOVERY_RATE), prior, len(genes))
    activities = data.sparing_types().scores((own + regulons) / np.float32(tuning.REGULON_SIZE), "Scoring cells")
    return Fit(targets, weights, qvalues, regulons, activities)


def _programmes(data: Standardised, correlations: np.ndarray, genes: np.ndarray) -> np.ndarray:
    """Return genes × programmes: the leading eigenvectors of the genes' correlation, times their eigenvalues' roots.

    The TFs' `correlations` show which directions matter, and a few cheap passes refine and measure those.
    """
    mapped = correlations
    for _ in range(tuning.POWER_STEPS):
        variances, mixes = eigh((mapped @ mapped.T).astype(np.float64))
        kept = np.flatnonzero(variances > 1e-6 * variances[-1])[-tuning.N_PROGRAMMES :]
        directions = (mixes[:, kept] / np.sqrt(variances[kept])).T.astype(np.float32) @ mapped
        mapped = (data.correlations(directions, "Finding programmes") * genes).astype(np.float64)
    eigenvalues, mixes = eigh(mapped @ mapped.T, mapped @ directions.T + 1e-4 * np.eye(len(kept)))
    return (mapped.T @ mixes[:, eigenvalues > NOISE_MARGIN * noise_edge(genes.sum(), data.n_cells)]).astype(np.float32)


def _known_targets(prior: sparse.csr_array, correlations: np.ndarray) -> sparse.csr_array:
    """Weigh each known target by its correlation with the TF, and by what the prior says of it."""
    prior = prior.toarray() * (correlations != 0)
    weights = np.abs(prior) * correlations + tuning.SIGN_WEIGHT * prior * (prior < 0).any()
    return sparse.csr_array(weights * _is_largest(np.abs(weights), tuning.MOST_KNOWN))


def _weights(
    data: Standardised, tfs: np.ndarray, signals: sparse.csr_array, correlations: np.ndarray, programmes: np.ndarray
) -> np.ndarray:
    """Return signals × genes: the programmes' part of each correlation, damped, and the rest as cells bear it out."""
    shared, damping = signals @ programmes, tuning.RIDGE / (np.square(programmes).sum(axis=0) + tuning.RIDGE)
    seen, carriers = np.minimum(signals.astype(bool) @ data.detected, 1), data.detected * np.float32(data.n_cells)
    together = np.outer(seen, carriers)
    weights = (correlations - shared @ programmes.T) * (together / (together + tuning.CELLS_PER_PAIR))
    weights += (shared * damping) @ programmes.T
    weights *= np.outer(*(np.sqrt(n / (n + tuning.CELLS_PER_GENE)) for n in (seen * data.n_cells, carriers)))
    # A signal that follows a programme better than its TF does is damped more, and shall not lose by that.
    own, joined = (np.maximum(1 - np.square(each) @ (1 - damping), 0.01) for each in (programmes[tfs], shared))
    return (weights * np.sqrt(own / joined)[:, None] * np.where(weights < 0, tuning.REPRESSION, 1)).clip(-1, 1)


def _strongest(
    data: Standardised, signals: sparse.csr_array, correlations: np.ndarray, weights: np.ndarray, count: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the targets, weights and p-values of each signal's `count` strongest edges."""
    targets = np.sort(np.argpartition(-np.abs(weights), count - 1, axis=1)[:, :count], axis=1)
    evidence = correlations - signals.toarray()  # a known target must not vouch for itself
    # Two genes that vary most at the same depths, or in the same batch, correlate more by chance.
    squares = signals.power(2)
    variance = (squares @ data.shares.T / squares.sum(axis=1)[:, None] / np.float32(data.sizes)) @ data.shares
    weights, evidence, variance = (np.take_along_axis(each, targets, axis=1) for each in (weights, evidence, variance))
    errors = np.sqrt(np.maximum(variance, max(MIN_ERROR**2, 1 / (data.n_cells - 2 * len(data.sizes)))))
    skewness = (signals.power(3) @ data.skewness)[:, None] * data.skewness[targets] / data.n_cells**0.5
    return targets, weights.astype(np.float32), _skewed_pvalues(evidence * (evidence * weights > 0) / errors, skewness)


def _skewed_pvalues(z: np.ndarray, skewness: np.ndarray) -> np.ndarray:
    """Return two-sided p-values from a gamma law (Wilson and Hilferty): rare genes meet in a few cells by chance."""
    skewness = np.maximum(np.sign(z) * skewness, 1e-3).astype(np.float64)
    return np.minimum(2 * ndtr(-6 / skewness * (np.cbrt(1 + skewness * np.abs(z) / 2) - 1) - skewness / 6), 1)


def _regulons(targets: np.ndarray, sure: np.ndarray, prior: sparse.csr_array | None, n_genes: int) -> sparse.csr_array:
    """Keep each TF's strongest `sure` targets, and its strongest known ones, if it has a few. Faint ones are left."""
    sizes = np.abs(sure)
    yardstick = np.sort(np.pad(sizes, ((0, 0), (tuning.SMALLEST_REGULON, 0))), axis=1)[:, [-tuning.SMALLEST_REGULON]]
    sizes *= (sizes > OFF * yardstick) & (yardstick > 0)
    kept = _is_largest(sizes, tuning.REGULON_SIZE)
    if prior is not None:
        kept |= _is_largest(
            sizes * np.take_along_axis(prior.astype(bool).toarray(), targets, axis=1), tuning.REGULON_SIZE
        )
    return sparse.csr_array((sure[kept], (kept.nonzero()[0], targets[kept])), shape=(len(targets), n_genes))


def _is_largest(sizes: np.ndarray, count: int) -> np.ndarray:
    """Mark up to `count` positive entries in each row, and their ties."""
    place = max(sizes.shape[1] - count, 0)
    return (sizes >= np.partition(sizes, place, axis=1)[:, [place]]) & (sizes > 0)
