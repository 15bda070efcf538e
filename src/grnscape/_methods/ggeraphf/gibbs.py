"""The Gibbs sampler: conjugate draws, with Metropolis steps for the blocks' pull on H and for deep counts."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from grnscape._methods.ggeraphf.allocation import drawn_allocation
from grnscape._methods.ggeraphf.model import Model, State, budget_posterior, log_block_prior
from grnscape._methods.ggeraphf.transfer import transferred
from grnscape._methods.ggeraphf.tuning import DEEP, SHAPE

type Budgets = tuple[np.ndarray, np.ndarray]  # of cells and of genes, as columns

SMALLEST = 1e-18  # keeps products of W and H within float32


def gibbs_chain(model: Model, state: State, n_warmup: int, rng: np.random.Generator) -> Iterator[State]:
    """Yield a draw after each sweep, without end. Nothing adapts, so `n_warmup` is for the caller to discard."""
    is_deep = model.depths.sum() > DEEP * model.counts.nnz
    cell_rate, gene_rate = model.budget_rates
    while True:
        budgets = (
            _gamma(*budget_posterior(state.weights, cell_rate), rng),
            _gamma(*budget_posterior(state.loadings, gene_rate), rng),
        )
        if is_deep:
            state = _transfer(model, state, budgets, rng)
        state = _conjugate(model, state, budgets, rng)
        yield state


def _gamma(shape: np.ndarray | float, rate: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return np.maximum(rng.standard_gamma(shape, np.broadcast(shape, rate).shape) / rate, SMALLEST, order="C")


def _transfer(model: Model, state: State, budgets: Budgets, rng: np.random.Generator) -> State:
    """Shift counts between factors in each cell, and in each gene as far as its block allows."""
    exposure = model.cell_exposure(state.loadings, state.effects)
    weights = transferred(model.counts, state.weights, state.loadings, exposure, budgets[0], rng)
    exposure = model.gene_exposure(weights, state.effects)
    loadings = transferred(model.counts_by_gene, state.loadings, weights, exposure, budgets[1], rng)
    if model.graph and not model.published:
        totals = state.loadings.sum(axis=0)
        gains = (log_block_prior(loadings, totals) - log_block_prior(state.loadings, totals)) * state.memberships
        accepted = gains.sum(axis=1) > -rng.standard_exponential(len(gains))
        loadings = np.where(accepted[:, None], loadings, state.loadings)
    return replace(state, weights=weights, loadings=loadings)


def _conjugate(model: Model, state: State, budgets: Budgets, rng: np.random.Generator) -> State:
    """Draw the allocation, W, H with the blocks, and the batch effects."""
    by_cell, by_gene = drawn_allocation(model.counts, state.weights, state.loadings, rng)
    weights = _gamma(SHAPE + by_cell, budgets[0] + model.cell_exposure(state.loadings, state.effects), rng)
    proposed = _gamma(SHAPE + by_gene, budgets[1] + model.gene_exposure(weights, state.effects), rng)
    state = _draw_blocks(model, replace(state, weights=weights), proposed, rng)
    if model.has_batches:
        return replace(state, effects=_gamma(*model.effect_posterior(weights, state.loadings), rng))
    return state


def _draw_blocks(model: Model, state: State, proposed: np.ndarray, rng: np.random.Generator) -> State:
    """Let each gene take its `proposed` loadings, if the graph agrees, and draw the block model."""
    totals = state.loadings.sum(axis=0)
    if model.graph is None:
        return replace(state, loadings=proposed, memberships=np.exp(log_block_prior(proposed, totals)))
    if model.published:
        shares = rng.dirichlet(state.loadings.mean(axis=0) + state.memberships.sum(axis=0))
        current = candidate = np.log(np.maximum(shares, SMALLEST))
    else:
        current, candidate = log_block_prior(state.loadings, totals), log_block_prior(proposed, totals)
    memberships = state.memberships.copy()
    accepted = model.graph.draw(memberships, current, candidate, state.edge_rates, rng)
    loadings = np.where(accepted[:, None], proposed, state.loadings)
    return State(state.weights, loadings, state.effects, memberships, *model.graph.tally(memberships).draw(rng))
