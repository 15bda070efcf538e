"""How well a fit explains counts, and its factors' genes and scale. Nothing here builds a cells × genes array."""

import numpy as np
from scipy import optimize, special

from grnscape._methods.ggeraphf.allocation import expected_allocation
from grnscape._methods.ggeraphf.model import Model, State
from grnscape._methods.ggeraphf.tuning import BALANCE, RESTRAINT


def log_likelihood(model: Model, state: State) -> float:
    """Poisson log-likelihood of all counts, without the terms log x!."""
    log_rates = expected_allocation(model.counts, state.weights, state.loadings).log_rates
    expected = (state.weights * model.cell_exposure(state.loadings, state.effects)).sum()
    return float(log_rates + np.vdot(model.batch_totals, np.log(state.effects)) - expected)


def cell_log_likelihoods(model: Model, state: State) -> np.ndarray:
    """Poisson log-likelihood of each cell's counts, without the terms log x!."""
    scores = -(state.weights * model.cell_exposure(state.loadings, state.effects)).sum(axis=1)
    for rows in model.cell_blocks(4 * state.weights.shape[1]):
        part = model.counts[rows].tocoo()
        rates = expected_counts(model, state, part.row + rows.start, part.col)
        scores[rows] += np.bincount(part.row, part.data * np.log(rates), minlength=part.shape[0])
    return scores


def expected_counts(model: Model, state: State, cells: np.ndarray, genes: np.ndarray) -> np.ndarray:
    """Return the Poisson rate at each (cell, gene)."""
    rates = np.einsum("nk,nk->n", state.weights[cells], state.loadings[genes])
    return rates * state.effects[model.batches[cells], genes]


def reconstruction(model: Model, state: State) -> dict[str, float]:
    """Return the Poisson `deviance`, and the `r2`, `slope` and `intercept` of expected against observed counts."""
    counts, size = model.counts, np.prod(model.counts.shape, dtype=float)
    saturated = observed_squares = expected = expected_squares = products = 0.0
    for rows in model.cell_blocks(4):
        values = counts.data[counts.indptr[rows.start] : counts.indptr[rows.stop]]
        saturated += (values * np.log(values)).sum(dtype=float)
        observed_squares += np.square(values).sum(dtype=float)
        for batch in np.unique(model.batches[rows]):
            cells = rows.start + np.flatnonzero(model.batches[rows] == batch)
            weights, loadings = state.weights[cells], state.loadings * state.effects[batch, :, None]
            expected += weights.sum(axis=0) @ loadings.sum(axis=0)
            expected_squares += np.vdot(weights.T @ weights, loadings.T @ loadings)
            products += np.vdot(weights, counts[cells] @ loadings)
    observed = model.depths.sum()
    covariance = products - observed * expected / size
    spread = max(observed_squares - observed**2 / size, 1e-12)
    return {
        "deviance": float(2 * (saturated - observed - log_likelihood(model, state))),
        "r2": float(1 - (observed_squares - 2 * products + expected_squares) / spread),
        "slope": float(covariance / spread),
        "intercept": float((expected - covariance / spread * observed) / size),
    }


def specificity(state: State) -> np.ndarray:
    """Genes × factors, 0 to 1: a lower bound on the factor's share of the gene's normalised loadings.

    A housekeeping gene scores about 1/K everywhere, and the bound keeps a gene seen a few times from scoring high.
    """
    state = state.scaled()
    counts = state.loadings * state.weights.sum(axis=0) + 1e-3
    caution = special.gammaincinv(counts, 0.025) / counts
    return caution * state.loadings / state.loadings.sum(axis=1, keepdims=True)


def simplest_scale(state: State) -> np.ndarray:
    """Return totals for H's columns, which the counts leave free, that bring cells nearest to having one factor each.

    This is the orthomax criterion of factor analysis, with a stretch of each factor in place of a rotation. A factor
    that cells only have beside others, as with ribosomes or the cell cycle, shrinks. One that marks a type grows.
    """
    squares = state.scaled().weights ** 2

    def loss(log_stretch: np.ndarray) -> tuple[float, np.ndarray]:
        shares = squares * np.exp(2 * log_stretch)
        shares /= shares.sum(axis=1, keepdims=True)
        excess = shares - BALANCE * shares.mean(axis=0)
        simplicity, restraint = (shares * excess).sum(axis=1, keepdims=True), RESTRAINT * log_stretch / len(log_stretch)
        slope = 4 * (shares * (excess - simplicity)).mean(axis=0)
        return restraint @ log_stretch - simplicity.mean(), 2 * restraint - slope

    return np.exp(-optimize.minimize(loss, np.zeros(squares.shape[1]), jac=True).x)
