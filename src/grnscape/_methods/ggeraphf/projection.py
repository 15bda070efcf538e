"""New cells' weights, with the loadings held fixed."""

from dataclasses import replace

import numpy as np

from grnscape._core.logs import progress
from grnscape._core.tasks import threads
from grnscape._methods.ggeraphf.allocation import expected_allocation
from grnscape._methods.ggeraphf.model import Model, State
from grnscape._methods.ggeraphf.tuning import PROJECTION_STEPS, SHAPE
from grnscape._methods.ggeraphf.variational import Gamma


def project_cells(
    model: Model, fitted: State, scale: np.ndarray, budget_rate: float, is_new: np.ndarray, n_workers: int
) -> State:
    """Run the variational updates of W, and of the effects of the batches that `is_new` marks.

    H times `scale` is on the scale that the priors were fitted on.
    """
    loadings, effects = fitted.loadings * scale, fitted.effects.copy()
    exposure = model.cell_exposure(loadings, effects)
    n_factors = exposure.shape[1]
    shape = np.repeat(SHAPE + model.depths[:, None] / n_factors, n_factors, axis=1)
    cells = Gamma(shape, np.broadcast_to(exposure, shape.shape), budget_rate)
    with threads(n_workers) as mapper, progress("Projecting", PROJECTION_STEPS) as step:
        for _ in range(PROJECTION_STEPS):
            by_cell = expected_allocation(model.counts, cells.expectations()[0], loadings, mapper).cells
            cells = Gamma(SHAPE + by_cell, cells.budgets + model.cell_exposure(loadings, effects), budget_rate)
            if is_new.any():
                effects[is_new] = np.divide(*model.effect_posterior(cells.mean, loadings))[is_new]
            step()
    return replace(fitted, weights=cells.mean * scale, effects=effects)
