"""Letting the data weigh the members: the mix whose networks best predict cells that they were not fitted to."""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import nnls

from grnscape._cespgrn.backend import Backend
from grnscape._cespgrn.ensemble import Scale
from grnscape._cespgrn.score_correlation import ScoreCorrelation

MIN_ANCHORS = 4
PROBE_ENTRIES = 2_500_000  # probes × genes², which sets the cost
MIN_PROBES = 24
POOLED_SHARE = 1 / 3  # narrow kernels can predict well from local quirks, but only all cells show a weak edge
MIN_WEIGHT = 0.08  # of the heaviest; a lighter member is not worth solving


def stack(scales: Sequence[Scale], scores: ScoreCorrelation, backend: Backend) -> np.ndarray:
    """Return scales × levels weights that sum to 1.

    At each probe anchor, every member is fitted without that anchor's bin, and predicts each gene in the bin's cells
    from its partners. The weights minimise the squared error, which is the Gaussian pseudo-likelihood of the mix.
    """
    tour, n_genes = scales[0].kernel.population.tour, scores.moments.n_genes
    levels, engine = scales[0].penalty.levels, backend.engine
    n_members = len(scales) * len(levels)
    if n_members == 1 or len(tour) < MIN_ANCHORS:
        return np.full((len(scales), len(levels)), 1 / n_members)
    n_probes = min(max(PROBE_ENTRIES // n_genes**2, MIN_PROBES), len(tour))
    probes = tour[np.linspace(0, len(tour) - 1, n_probes).round().astype(int)]

    def error_products(anchors: np.ndarray) -> np.ndarray:
        # Θ with rows divided by their diagonal maps a cell's scores to its errors of prediction.
        filters = np.empty((len(anchors), len(scales), len(levels), n_genes, n_genes), np.float32)
        for place, scale in enumerate(scales):
            for member, solutions in enumerate(scale.solve(anchors, levels, hold_out=True)):
                precisions = engine.fetch(solutions.precisions)
                filters[:, place, member] = precisions / precisions.diagonal(0, 1, 2)[..., None]
        products = np.zeros((n_members, n_members))
        for anchor, members in zip(anchors, filters, strict=True):
            weighted = members.reshape(-1, n_genes) @ scores.of_bin(anchor)
            products += weighted.reshape(n_members, -1) @ members.reshape(n_members, -1).T
        return products

    tasks = engine.split(probes, n_members * n_genes**2)
    products = sum(backend.run(error_products, tasks, "Choosing scales"))
    weights = minimise_on_simplex(np.asarray(products))
    weights[weights < MIN_WEIGHT * weights.max()] = 0
    weights = (weights / weights.sum()).reshape(len(scales), len(levels))
    if scales[0].kernel.is_flat and weights[0].sum() < POOLED_SHARE:
        weights *= (1 - POOLED_SHARE) / weights[1:].sum()
        weights[0] = POOLED_SHARE * weights.sum(axis=0) / weights.sum()
    return weights


def minimise_on_simplex(products: np.ndarray) -> np.ndarray:
    """Return the w ≥ 0 with Σw = 1 that minimises wᵀPw. A slight ridge shares weight among members that tie."""
    scaled = (products + products.T) / max(2 * products.diagonal().mean(), 1e-12)
    factor = np.linalg.cholesky(scaled + 1e-4 * np.eye(len(scaled)))
    # Minimising ½vᵀPv − Σv over v ≥ 0 has the same optimality conditions, up to the scale of v.
    weights = nnls(factor.T, np.linalg.solve(factor, np.ones(len(scaled))))[0]
    return weights / weights.sum()
