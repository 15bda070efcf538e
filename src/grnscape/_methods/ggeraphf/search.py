"""Finding a good optimum: several short starts, and the best run to the end."""

import numpy as np

from grnscape._core.logs import progress
from grnscape._core.tasks import Mapper
from grnscape._methods.ggeraphf.model import Model
from grnscape._methods.ggeraphf.starts import principal_scores, starting_loadings
from grnscape._methods.ggeraphf.tuning import CELLS_PER_FACTOR, MOST_STEPS, RACE_STEPS, START_NONZEROS, TOLERANCE
from grnscape._methods.ggeraphf.variational import Ascent


def best_ascent(model: Model, n_factors: int, n_starts: int, mapper: Mapper, rng: np.random.Generator) -> Ascent:
    """Race the starts on a subsample, and fit all cells from the winner."""
    sample = enough_cells(model, n_factors, rng)
    scores = principal_scores(sample, n_factors, rng)
    best = race(sample, starting_loadings(sample, scores, n_factors, n_starts, rng), mapper)
    if sample is not model:
        best = Ascent(model, settle(best, mapper, 10 * TOLERANCE).genes.mean)
    return settle(best, mapper, TOLERANCE)


def race(model: Model, starts: list[np.ndarray], mapper: Mapper) -> Ascent:
    """Run from each of the starting loadings for a while, and return the run with the highest bound."""
    runs = [Ascent(model, loadings) for loadings in starts]
    with progress("Trying starts", RACE_STEPS) as step:
        for _ in range(RACE_STEPS):
            list(mapper(Ascent.step, runs))
            step()
    return max(runs, key=lambda run: run.trace[-1])


def settle(ascent: Ascent, mapper: Mapper, tolerance: float) -> Ascent:
    """Step until converged."""
    with progress("Fitting, of the most steps allowed", MOST_STEPS) as step:
        while len(ascent.trace) < MOST_STEPS and not ascent.converged(tolerance):
            ascent.step(mapper)
            step()
    return ascent


def enough_cells(model: Model, n_factors: int, rng: np.random.Generator) -> Model:
    """Return a subsample that is large enough to compare fits, or `model` itself if that saves little."""
    n_cells = max(len(model.batches) * START_NONZEROS // model.counts.nnz, CELLS_PER_FACTOR * n_factors)
    return model if 1.5 * n_cells > len(model.batches) else model.subsample(n_cells, rng)
