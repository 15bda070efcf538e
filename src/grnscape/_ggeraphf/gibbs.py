"""The Gibbs sampler: conjugate draws, with Metropolis steps for the blocks' pull on H and for scale."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from grnscape._ggeraphf.allocation import drawn_allocation
from grnscape._ggeraphf.model import (
    SHAPE,
    Model,
    State,
    best_scale,
    budget_posterior,
    log_block_prior,
    scale_moves,
)

SMALLEST = 1e-18  # keeps products of W and H within float32


def gibbs_chain(model: Model, state: State, n_warmup: int, rng: np.random.Generator) -> Iterator[State]:
    """Yield a draw after each sweep, without end. Nothing adapts, so `n_warmup` is for the caller to discard."""
    weights, loadings, effects = state.weights, state.loadings, state.effects
    memberships, edge_rates, rho = state.memberships, state.edge_rates, state.rho
    cell_rate, gene_rate = model.budget_rates

    def gamma(shape: np.ndarray | float, rate: np.ndarray) -> np.ndarray:
        return np.maximum(rng.standard_gamma(shape, np.broadcast(shape, rate).shape) / rate, SMALLEST, order="C")

    weights, loadings = np.ascontiguousarray(weights), np.ascontiguousarray(loadings)
    while True:
        budgets = gamma(*budget_posterior(weights, cell_rate)), gamma(*budget_posterior(loadings, gene_rate))
        each, common = scale_moves(model, weights, loadings, budgets, partial(_draw_scale, rng=rng))
        weights, loadings = weights * (each * common), loadings / (each * common)

        by_cell, by_gene = drawn_allocation(model.counts, weights, loadings, rng)
        weights = gamma(SHAPE + by_cell, budgets[0] / common + model.cell_exposure(loadings, effects))
        proposed = gamma(SHAPE + by_gene, budgets[1] * common + model.gene_exposure(weights, effects))
        totals = loadings.sum(axis=0)
        if model.graph is None:
            loadings, memberships = proposed, np.exp(log_block_prior(proposed, totals))
        else:
            if model.published:
                shares = rng.dirichlet(loadings.mean(axis=0) + memberships.sum(axis=0))
                current = candidate = np.log(np.maximum(shares, SMALLEST))
            else:
                current, candidate = log_block_prior(loadings, totals), log_block_prior(proposed, totals)
            memberships = memberships.copy()
            accepted = model.graph.draw(memberships, current, candidate, edge_rates, rng)
            loadings = np.where(accepted[:, None], proposed, loadings)
            edge_rates, rho = model.graph.tally(memberships).draw(rng)
        if model.has_batches:
            effects = gamma(*model.effect_posterior(weights, loadings))
        yield State(weights, loadings, effects, memberships, edge_rates, rho)


def _draw_scale(power: float, up: np.ndarray, down: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Take a Metropolis step from s = 1, proposing log s from a heavy-tailed fit at the density's mode."""
    mode = best_scale(power, up, down)
    width, freedom = (up * mode + down / mode) ** -0.5, 4

    def log_weight(log_scale: np.ndarray | float) -> np.ndarray:
        target = power * log_scale - up * np.exp(log_scale) - down * np.exp(-log_scale)
        return target + (freedom + 1) / 2 * np.log1p(((log_scale - np.log(mode)) / width) ** 2 / freedom)

    proposed = (np.log(mode) + width * rng.standard_t(freedom, mode.shape)).clip(-50, 50)
    return np.exp(proposed * (np.log(rng.random(mode.shape)) < log_weight(proposed) - log_weight(0.0)))
