"""The published estimator: Kendall's τ among neighbours, and a graphical lasso for every cell."""

from collections.abc import Iterator

import numpy as np
from scipy import sparse

from grnscape._cespgrn.backend import Backend
from grnscape._cespgrn.cells import Cells
from grnscape._cespgrn.embedding import principal_components
from grnscape._cespgrn.ensemble import Scale, solve_ensemble
from grnscape._cespgrn.geometry import anchored_populations, connected_population
from grnscape._cespgrn.kernel import choose_kernels
from grnscape._cespgrn.neighbourhood import kendall_moments
from grnscape._cespgrn.prior import Prior, own_openness
from grnscape._cespgrn.result import Field, Fit, describe
from grnscape._cespgrn.settings import Settings
from grnscape._cespgrn.tuning import HARD_CUT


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
        field = Field(*prior.pairs, sparse.csr_array(weights), population.mixing, np.zeros(len(weights), int))
        yield population.rows, describe(field, converged, kernels, [penalties] * len(kernels))
