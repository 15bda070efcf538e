"""Finding a good optimum: several short starts, the best run to the end, and the choice of the number of factors."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from grnscape._ggeraphf.allocation import Mapper
from grnscape._ggeraphf.model import Model
from grnscape._ggeraphf.quality import cell_log_likelihoods, split_counts
from grnscape._ggeraphf.starts import starting_loadings
from grnscape._ggeraphf.variational import Ascent
from grnscape._runtime import logger, progress

TOLERANCE = 5e-6
MOST_STEPS = 1_000
STEPS_PER_ROUND = 20
START_NONZEROS = 2_000_000  # starts and the choice of K see about this much of the data,
CELLS_PER_FACTOR = 200  # but at least this many cells for each factor
CANDIDATES = (2, 3, 4, 5, 6, 7, 8, 10, 12, 15, 20, 25, 30)
TRAINING_SHARE = 0.8
PATIENCE = 2


def best_ascent(
    model: Model, n_factors: int, n_starts: int, mapper: Mapper, rng: np.random.Generator, tolerance: float = TOLERANCE
) -> Ascent:
    """Race the starts on a subsample, keeping the best third after each round. Fit all cells from the winner."""
    sample = _subsample(model, n_factors, rng)
    runs = [Ascent(sample, loadings) for loadings in starting_loadings(sample, n_factors, n_starts, rng)]
    with progress("Trying starts", STEPS_PER_ROUND * int(np.ceil(np.log(len(runs)) / np.log(3)))) as step:
        while len(runs) > 1:
            for _ in range(STEPS_PER_ROUND):
                list(mapper(Ascent.step, runs))
                step()
            runs = sorted(runs, key=lambda run: -run.trace[-1])[: -(-len(runs) // 3)]
    best = runs[0] if sample is model else Ascent(model, _settled(runs[0], mapper, 10 * tolerance).genes.mean)
    return _settled(best, mapper, tolerance)


def _settled(ascent: Ascent, mapper: Mapper, tolerance: float) -> Ascent:
    with progress("Fitting, of the most steps allowed", MOST_STEPS) as step:
        while len(ascent.trace) < MOST_STEPS and not ascent.converged(tolerance):
            ascent.step(mapper)
            step()
    return ascent


def _subsample(model: Model, n_factors: int, rng: np.random.Generator) -> Model:
    n_cells = max(len(model.batches) * START_NONZEROS // model.counts.nnz, CELLS_PER_FACTOR * n_factors)
    return model if 1.5 * n_cells > len(model.batches) else model.subsample(n_cells, rng)


def choose_n_factors(model: Model, mapper: Mapper, rng: np.random.Generator) -> tuple[int, dict[str, np.ndarray]]:
    """Return the K whose fit to 80% of the molecules best predicts the others, and the scores behind that.

    A larger K must beat the best so far by one standard error over cells. The search ends after two that do not.
    """
    sample = replace(_subsample(model, max(CANDIDATES) // 2, rng), graph=None)
    training, held_out = split_counts(sample.counts, TRAINING_SHARE, rng)
    if not (training.nnz and held_out.nnz):
        raise ValueError("There are too few counts to choose the number of factors. Pass `n_factors`.")
    tried, scores, best = list[int](), list[np.ndarray](), 0
    with progress("Choosing the number of factors", len(CANDIDATES)) as step:
        for n_factors in CANDIDATES:
            if n_factors > min(training.shape) or len(tried) > best + PATIENCE:
                break
            tried.append(n_factors)
            scores.append(_held_out_scores(replace(sample, counts=training), held_out, n_factors, mapper, rng))
            gains = scores[-1] - scores[best]
            if gains.mean() > gains.std() / np.sqrt(len(gains)):
                best = len(tried) - 1
            step()
    remark = ", the most that are tried; pass `n_factors` for more" if tried[best] == max(CANDIDATES) else ""
    logger.info("Held-out likelihood chose %d factors%s.", tried[best], remark)
    per_count = np.array(scores) / held_out.sum(dtype=np.float64)
    errors = (per_count - per_count[best]).std(axis=1) * np.sqrt(per_count.shape[1])
    return tried[best], {"n_factors": np.array(tried), "log_likelihood": per_count.sum(axis=1), "error": errors}


def _held_out_scores(
    training: Model, held_out: sparse.csr_array, n_factors: int, mapper: Mapper, rng: np.random.Generator
) -> np.ndarray:
    state = best_ascent(training, n_factors, 3, mapper, rng, 4 * TOLERANCE).state()
    state = replace(state, weights=state.weights * (1 - TRAINING_SHARE) / TRAINING_SHARE)
    return cell_log_likelihoods(replace(training, counts=held_out), state)
