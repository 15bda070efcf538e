"""The published estimator: Kendall's τ among neighbours, and a graphical lasso for every cell."""

from collections.abc import Iterator

import numpy as np
from scipy import sparse

from grnscape._math.cells import Cells
from grnscape._math.embedding import principal_components
from grnscape._math.geometry import anchored_populations, connected_population
from grnscape._math.pooled.prior import Prior
from grnscape._math.solvers.backend import Backend
from grnscape._methods.cespgrn.ensemble import Scale, solve_ensemble
from grnscape._methods.cespgrn.neighbourhood import kendall_moments
from grnscape._methods.cespgrn.openness import own_openness
from grnscape._methods.cespgrn.result import Fit, describe
from grnscape._methods.cespgrn.settings import Settings, choose_kernels
from grnscape._methods.cespgrn.tuning import HARD_CUT
from grnscape._results.field import Field


def fit(
    cells: Cells, n_anchors: int, prior: Prior, settings: Settings, rng: np.random.Generator, backend: Backend
) -> Iterator[tuple[np.ndarray, Fit]]:
    """Yield the rows and the fit of each population of one slide."""
    coordinates = principal_components(cells) if cells.coordinates is None else cells.coordinates
    if n_anchors == len(cells):
        populations = [connected_population(coordinates)]
    else:
        populations = anchored_populations(coordinates, n_anchors, rng)
    penalties, lasso = settings.penalties or (), np.ones((prior.n_genes,) * 2, np.float32)  # on the diagonal too
    for population in populations:
        own = cells.take(population.rows)
        kernels, openness = choose_kernels(population, settings), own_openness(own, population)
        scales = (Scale(k, kendall_moments(own, k, settings, backend).smooth, penalties) for k in kernels.values())
        weights, converged = solve_ensemble(scales, lasso, prior, openness, settings.beta, backend)
        if settings.prior_mode == "hard":
            for network, open_peaks in zip(weights, openness, strict=True):
                network *= prior.support(open_peaks)[prior.pairs] >= HARD_CUT
        field = Field(*prior.edges, sparse.csr_array(weights), population.mixing, np.zeros(len(weights), int))
        yield population.rows, describe(field, converged, kernels, [penalties] * len(kernels))
