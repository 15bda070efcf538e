"""Running chains of either sampler: their starts, their labels, and what is kept of their draws."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, fields, replace

import numpy as np
from scipy.optimize import linear_sum_assignment

from grnscape._core.logs import progress
from grnscape._core.tasks import Mapper
from grnscape._methods.ggeraphf.model import Model, State
from grnscape._methods.ggeraphf.quality import expected_counts, log_likelihood
from grnscape._methods.ggeraphf.tuning import KEPT_DRAWS, SCATTER

type Sampler = Callable[[Model, State, int, np.random.Generator], Iterator[State]]


@dataclass(frozen=True)
class Schedule:
    """Each of `n_chains` discards `n_warmup` draws and keeps `n_draws`. A draw is `thin` sweeps."""

    n_chains: int
    n_warmup: int
    n_draws: int
    thin: int


@dataclass(frozen=True)
class Posterior:
    """Means over all draws, evenly spaced draws of W and H (rows × factors × draws), and diagnostics.

    H's columns sum to 1 throughout. `trace` is the log-likelihood, chains × draws.
    """

    mean: State
    weights: np.ndarray
    loadings: np.ndarray
    trace: np.ndarray
    rhat: dict[str, np.ndarray]
    ess: dict[str, np.ndarray]


def sample(
    sampler: Sampler, model: Model, start: State, schedule: Schedule, mapper: Mapper, rng: np.random.Generator
) -> Posterior:
    """Run the chains side by side. Each draw's factors are matched to those of `start`."""
    from arviz_stats.base import array_stats

    n_chains, n_warmup, n_draws, thin = schedule.n_chains, schedule.n_warmup, schedule.n_draws, schedule.thin
    chains = [sampler(model, _scattered(start, own), n_warmup * thin, own) for own in rng.spawn(n_chains)]
    reference, watch = np.sqrt(start.scaled().loadings), _watcher(model, start, rng)
    total = n_chains * n_draws
    places = {draw: place for place, draw in enumerate(np.linspace(0, total - 1, min(KEPT_DRAWS, total), dtype=int))}
    weights, loadings = (np.empty((*part.shape, len(places)), np.float32) for part in (start.weights, start.loadings))

    def advance(chain: Iterator[State]) -> tuple[State, dict[str, np.ndarray]]:
        for _ in range(thin):
            state = next(chain)
        state = aligned(state.scaled(), reference)
        return state, watch(state)

    sums, watched = {field.name: 0.0 for field in fields(State)}, []
    with progress("Sampling", n_warmup + n_draws) as step:
        for draw in range(-n_warmup, n_draws):
            for chain, (state, values) in enumerate(mapper(advance, chains)):
                if draw >= 0:
                    sums = {name: value + getattr(state, name) for name, value in sums.items()}
                    watched.append(values)
                    if (place := places.get(chain * n_draws + draw)) is not None:
                        weights[..., place], loadings[..., place] = state.weights, state.loadings
            step()

    series = {name: np.reshape([row[name] for row in watched], (n_draws, n_chains, -1)).T for name in watched[0]}
    return Posterior(
        replace(start, **{name: value / total for name, value in sums.items()}),  # type: ignore[arg-type]
        weights,
        loadings,
        series["log_likelihood"][0],
        {name: array_stats.rhat(values) for name, values in series.items()},
        {name: array_stats.ess(values) for name, values in series.items()},
    )


def aligned(state: State, reference: np.ndarray) -> State:
    """Order the factors to overlap most with `reference`, the square roots of normalised loadings."""
    return state.relabelled(linear_sum_assignment(reference.T @ np.sqrt(state.loadings), maximize=True)[1])


def _scattered(state: State, rng: np.random.Generator) -> State:
    weights, loadings = (
        np.multiply(part, rng.lognormal(0, SCATTER, part.shape), order="C") for part in (state.weights, state.loadings)
    )
    blocks = rng.multinomial(1, state.memberships / state.memberships.sum(axis=1, keepdims=True))
    return replace(state, weights=weights, loadings=loadings, memberships=np.ascontiguousarray(blocks, float))


def _watcher(model: Model, start: State, rng: np.random.Generator) -> Callable[[State], dict[str, np.ndarray]]:
    """Return a function that picks the same random entries from every draw."""
    (n_cells, n_genes), n_factors = model.counts.shape, start.weights.shape[1]
    cells, genes, factors = (rng.integers(size, size=KEPT_DRAWS) for size in (n_cells, n_genes, n_factors))

    def watch(state: State) -> dict[str, np.ndarray]:
        values = {
            "log_likelihood": np.array([log_likelihood(model, state)]),
            "rates": expected_counts(model, state, cells, genes),
            "weights": state.weights[cells, factors],
            "loadings": state.loadings[genes, factors],
        }
        if model.graph:
            values |= {"edge_rates": state.edge_rates[np.triu_indices(n_factors)], "rho": np.array([state.rho])}
        return values

    return watch
