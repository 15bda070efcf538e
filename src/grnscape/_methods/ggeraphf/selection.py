"""Choosing the number of factors by the likelihood of held-out entries.

Whole entries are hidden. Hiding a share of each entry's molecules would reward factors that only fit overdispersion.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from grnscape._core.logs import logger, progress
from grnscape._core.tasks import Mapper
from grnscape._methods.ggeraphf.model import Model, one_hot
from grnscape._methods.ggeraphf.quality import cell_log_likelihoods
from grnscape._methods.ggeraphf.search import enough_cells, race, settle
from grnscape._methods.ggeraphf.starts import most_counted, principal_scores, starting_loadings
from grnscape._methods.ggeraphf.tuning import (
    CANDIDATE_GENES,
    CANDIDATE_STARTS,
    CANDIDATES,
    EFFECT_SHAPE,
    N_FOLDS,
    NEGLIGIBLE,
    TOLERANCE,
)


@dataclass(frozen=True, kw_only=True)
class MaskedModel(Model):
    """Counts in which each cell has one of the `folds`, and only the genes that `observed` marks for that fold."""

    folds: np.ndarray
    observed: np.ndarray

    @classmethod
    def of(cls, model: Model, folds: np.ndarray, observed: np.ndarray) -> MaskedModel:
        """Drop the counts that are not observed."""
        counts = model.counts.copy()
        counts.data *= observed[np.repeat(folds, np.diff(counts.indptr)), counts.indices]
        counts.eliminate_zeros()
        return cls(counts, model.batches, folds=folds, observed=observed)

    @cached_property
    def _groups(self) -> sparse.csr_array:
        """(Batch, fold) × cells."""
        return one_hot(self.batches.astype(int) * N_FOLDS + self.folds, self.design.shape[0] * N_FOLDS)

    def _masked(self, effects: np.ndarray) -> np.ndarray:
        return (effects[:, None] * self.observed).reshape(-1, effects.shape[1])

    def cell_exposure(self, loadings: np.ndarray, effects: np.ndarray) -> np.ndarray:
        """As in `Model`, over the observed entries."""
        return self._groups.T @ (self._masked(effects) @ loadings)

    def gene_exposure(self, weights: np.ndarray, effects: np.ndarray) -> np.ndarray:
        """As in `Model`, over the observed entries."""
        return self._masked(effects).T @ (self._groups @ weights)

    def effect_posterior(self, weights: np.ndarray, loadings: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """As in `Model`, over the observed entries."""
        expected = (self._groups @ weights @ loadings.T).reshape(-1, *self.observed.shape)
        return EFFECT_SHAPE + self.batch_totals, EFFECT_SHAPE + (expected * self.observed).sum(axis=1)


def choose_n_factors(model: Model, mapper: Mapper, rng: np.random.Generator) -> tuple[int, dict[str, np.ndarray]]:
    """Return the least K, from 2, that predicts within two standard errors of the best, and the scores behind that.

    The search climbs `CANDIDATES` until two bring no gain, and then halves the gaps beside its choice.
    """
    sample = enough_cells(model, max(CANDIDATES) // 2, rng)
    sample = replace(sample, counts=sample.counts[:, most_counted(sample, CANDIDATE_GENES)])
    folds, gene_folds = (rng.permutation(size) % N_FOLDS for size in sample.counts.shape)
    hidden = np.arange(N_FOLDS)[:, None] == gene_folds
    training, held_out = MaskedModel.of(sample, folds, ~hidden), MaskedModel.of(sample, folds, hidden)
    if not (training.counts.nnz and held_out.counts.nnz):
        raise ValueError("There are too few counts to choose the number of factors. Pass `n_factors`.")

    scores: dict[int, np.ndarray] = {}
    components = principal_scores(sample, max(CANDIDATES), rng)  # masked cells would cluster by fold
    with progress("Choosing the number of factors", 2 * len(CANDIDATES)) as step:
        while (n_factors := _next_candidate(scores, min(sample.counts.shape))) is not None:
            starts = starting_loadings(sample, components, n_factors, CANDIDATE_STARTS, rng)
            state = settle(race(training, starts, mapper), mapper, 4 * TOLERANCE).state()
            scores[n_factors] = cell_log_likelihoods(held_out, state) / held_out.depths.sum()
            step()
    chosen, tried = _choice(scores), sorted(scores)
    remark = ", the most that are tried; pass `n_factors` for more" if chosen == max(CANDIDATES) else ""
    logger.info("Held-out likelihood chose %d factors%s.", chosen, remark)
    return chosen, {
        "n_factors": np.array(tried),
        "log_likelihood": np.array([scores[k].sum() for k in tried]),
        "error": np.array([_error(scores[k] - scores[chosen]) for k in tried]),
    }


def _error(differences: np.ndarray) -> float:
    """Return the standard error of a sum over cells."""
    return differences.std() * np.sqrt(len(differences))


def _choice(scores: dict[int, np.ndarray]) -> int:
    best = max(scores.values(), key=np.sum)
    negligible, losses = NEGLIGIBLE * (best - scores[1]).sum(), {k: best - score for k, score in scores.items()}
    return max(2, min(k for k, loss in losses.items() if loss.sum() <= max(negligible, 2 * _error(loss))))


def _next_candidate(scores: dict[int, np.ndarray], most: int) -> int | None:
    if len(scores) < 2:
        return CANDIDATES[len(scores)]
    chosen = _choice(scores)
    below, above = [k for k in scores if k < chosen], [k for k in scores if k > chosen]
    climbing = [k for k in CANDIDATES if max(scores) < k <= most] if len(above) < 2 else []
    halves = [(chosen + neighbour) // 2 for neighbour in (max(below, default=chosen), min(above, default=chosen))]
    return next((k for k in (*climbing, *halves) if k not in scores), None)
