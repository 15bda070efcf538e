"""Variational inference: coordinate ascent on the evidence bound, with momentum."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from grnscape._core.compile import compiled
from grnscape._core.tasks import Mapper
from grnscape._methods.ggeraphf.allocation import expected_allocation
from grnscape._methods.ggeraphf.lanes import log
from grnscape._methods.ggeraphf.model import Model, State, budget_posterior, log_block_prior
from grnscape._methods.ggeraphf.tuning import BUDGET_SHAPE, EFFECT_SHAPE, MOMENTUM, SHAPE, SHARPNESS, WINDOW


@dataclass(frozen=True)
class Gamma:
    """Independent Gamma distributions over W or H, with the rate of their budgets' prior."""

    shape: np.ndarray
    rate: np.ndarray
    budget_rate: float

    @cached_property
    def mean(self) -> np.ndarray:
        """E[x]."""
        return self.shape / self.rate

    @cached_property
    def budgets(self) -> np.ndarray:
        """The budgets' posterior means, as a column."""
        return np.divide(*budget_posterior(self.mean, self.budget_rate))

    def expectations(self) -> tuple[np.ndarray, float]:
        """Return exp E[log x], and these variables' and their budgets' part of the bound, up to a constant."""
        logs, terms = np.empty((2, *self.shape.shape), np.float32)
        _gamma_terms(
            self.shape.ravel(), np.broadcast_to(self.rate, self.shape.shape).flatten(), logs.ravel(), terms.ravel()
        )
        shape, rates = budget_posterior(self.mean, self.budget_rate)
        budgets = BUDGET_SHAPE * len(rates) * np.log(self.budget_rate) - shape * np.log(rates).sum()
        return np.exp(logs), terms.sum(dtype=np.float64) + budgets


@compiled(error_model="numpy", fastmath={"contract"})
def _gamma_terms(shapes: np.ndarray, rates: np.ndarray, logs: np.ndarray, terms: np.ndarray) -> None:
    """Fill `logs` with ψ(s) − log r, and `terms` with (a − s) ψ(s) + log Γ(s) + s − a log r, for the prior's shape a.

    Stirling's series at s + 4 gives both functions. Their large parts then cancel on paper, so float32 will do.
    """
    real = np.float32
    for place in range(len(shapes)):
        s, log_rate = real(shapes[place]), log(real(rates[place]))
        r = real(1) / (s + real(4))
        outer, inner = s * (s + real(3)) * r * r, (s + real(1)) * (s + real(2)) * r * r
        lag = (s + s + real(3)) * r * r * (outer + inner) / (outer * inner)  # Σ 1 / (s + k), for k from 0 to 3
        lag += r * (real(1 / 2) + r * (real(1 / 12) - r * r * real(1 / 120)))
        logs[place] = -log(r) - lag - log_rate
        series = r * (real(1 / 12) - r * r * real(1 / 360)) + real(np.log(2 * np.pi) / 2 - 4) - log(outer * inner)
        terms[place] = real(1 / 2 - SHAPE) * log(r) + (s - real(SHAPE)) * lag + series - real(SHAPE) * log_rate


class Ascent:
    """One run from given `loadings`, genes × factors. `trace` holds the bound before each step."""

    def __init__(self, model: Model, loadings: np.ndarray) -> None:
        self.model, self.trace = model, list[float]()
        n_factors, (cell_rate, gene_rate) = loadings.shape[1], model.budget_rates
        totals = model.batch_totals
        profiles = loadings / loadings.sum(axis=0)
        shape = np.repeat(SHAPE + model.depths[:, None] / n_factors, n_factors, axis=1)
        scale = shape.mean() / cell_rate  # puts W near its prior's scale
        self.cells = Gamma(shape, np.full(shape.shape, scale), cell_rate)
        counts = totals.sum() / n_factors
        self.genes = Gamma(SHAPE + profiles * counts, np.full(profiles.shape, counts / scale), gene_rate)
        even = np.outer(totals.sum(axis=1), totals.sum(axis=0) / totals.sum())
        self.effects = (EFFECT_SHAPE + totals) / (EFFECT_SHAPE + even)
        self.memberships = np.exp(self._log_block_prior(self.genes)[0])
        self.edge_rates, self.rho = np.full((n_factors, n_factors), np.nan), np.nan
        if model.graph:
            self.edge_rates, self.rho = model.graph.tally(self.memberships).mean()
        self.heeds_graph, self._graph_bound, self._streak = False, 0.0, 0
        self._previous: tuple[np.ndarray, ...] = ()

    def converged(self, tolerance: float) -> bool:
        """Whether the bound's peaks move by less than `tolerance` for each count and step. A graph makes it zigzag."""
        if len(self.trace) <= 2 * WINDOW:
            return False
        change = max(self.trace[-WINDOW:]) - max(self.trace[-2 * WINDOW : -WINDOW])
        return bool(abs(change) < WINDOW * tolerance * self.model.depths.sum())

    def state(self) -> State:
        """Return the posterior means."""
        memberships = self.memberships if self.model.graph else np.exp(self._log_block_prior(self.genes)[0])
        return State(self.cells.mean, self.genes.mean, self.effects, memberships, self.edge_rates, self.rho)

    def step(self, mapper: Mapper = map) -> None:
        """Update every unknown once."""
        model = self.model
        (weights, cell_bound), (loadings, gene_bound) = mapper(Gamma.expectations, (self.cells, self.genes))
        by_cell, by_gene, log_rates = expected_allocation(model.counts, weights, loadings, mapper)
        exposure = model.cell_exposure(self.genes.mean, self.effects)
        effects = np.vdot(EFFECT_SHAPE + model.batch_totals, np.log(self.effects)) - EFFECT_SHAPE * self.effects.sum()
        expected = (self.cells.mean * exposure).sum()
        self.trace.append(log_rates - expected + cell_bound + gene_bound + effects + self._graph_bound)

        by_cell, by_gene = self._extrapolate(by_cell, by_gene)
        cells = Gamma(SHAPE + by_cell, self.cells.budgets + exposure, self.cells.budget_rate)
        rate = self.genes.budgets + model.gene_exposure(cells.mean, self.effects)
        genes = self._update_blocks(Gamma(SHAPE + by_gene, rate, self.genes.budget_rate))
        if model.has_batches:
            self.effects = np.divide(*model.effect_posterior(cells.mean, genes.mean))
        scale = _rebalance(cells, genes)
        self.cells = Gamma(cells.shape, cells.rate / scale, cells.budget_rate)
        self.genes = Gamma(genes.shape, genes.rate * scale, genes.budget_rate)

    def _extrapolate(self, *allocations: np.ndarray) -> tuple[np.ndarray, ...]:
        """Carry the allocations further along their last change: Nesterov's momentum, dropped when the bound falls."""
        rising = len(self.trace) > 2 and self.trace[-1] > self.trace[-2]
        self._streak = self._streak + 1 if rising else 0
        previous, self._previous = self._previous, allocations
        if not self._streak:
            return allocations
        momentum = min(MOMENTUM, self._streak / (self._streak + 2))
        return tuple(
            np.maximum(now + momentum * (now - before), now / 2)
            for now, before in zip(allocations, previous, strict=True)
        )

    @staticmethod
    def _log_block_prior(genes: Gamma) -> tuple[np.ndarray, np.ndarray]:
        """Average the blocks' prior over H, by making it less sharp for a gene with few counts. Return that too."""
        sharpness = (SHARPNESS**-2 + 1 / (1 + genes.shape.sum(axis=1, keepdims=True))) ** -0.5
        return log_block_prior(genes.mean, genes.mean.sum(axis=0), sharpness), sharpness

    def _update_blocks(self, genes: Gamma) -> Gamma:
        """Update the block model, and return H with the graph's pull on it."""
        graph = self.model.graph
        if graph is None:
            return genes
        if self.model.published:
            log_prior = special.digamma(genes.mean.mean(axis=0) + self.memberships.sum(axis=0))
            log_prior -= special.logsumexp(log_prior)
        else:
            log_prior, sharpness = self._log_block_prior(genes)
        prior = np.exp(log_prior)
        self.heeds_graph = self.model.published or graph.tally(prior).follows_blocks()
        if self.heeds_graph:
            graph.update(self.memberships, log_prior, self.edge_rates)
        else:  # a graph that is noise would only shuffle the uncertain genes
            self.memberships = prior
        tally = graph.tally(self.memberships)
        self.edge_rates, self.rho = tally.mean()
        surprise = np.sum(self.memberships * log_prior + special.entr(self.memberships))
        self._graph_bound = self.heeds_graph * graph.weight * tally.log_likelihood(self.edge_rates) + surprise
        if self.model.published:
            return genes
        pull = sharpness * (self.memberships - prior)  # the gradient in log H, which acts as counts do
        return Gamma(np.maximum(genes.shape + pull, SHAPE), genes.rate, genes.budget_rate)


def _rebalance(cells: Gamma, genes: Gamma) -> np.ndarray:
    """Return the best scale to move from H to W in each factor. The counts cannot see it, so plain updates crawl.

    It is each factor's own scale given the budgets, times a common one that moves the budgets too.
    """
    excess = len(cells.mean) - len(genes.mean)
    each = _best_scale(SHAPE * excess, cells.budgets.T @ cells.mean, genes.budgets.T @ genes.mean)
    up, down = (part.budget_rate * part.budgets.sum(axis=0) for part in (genes, cells))
    return each * _best_scale(-BUDGET_SHAPE * excess, up, down)


def _best_scale(power: float, up: np.ndarray, down: np.ndarray) -> np.ndarray:
    """Return the s that maximises ``power × log s − up × s − down / s``."""
    root = np.sqrt(power**2 + 4 * up * down)
    return (power + root) / (2 * up) if power > 0 else 2 * down / (root - power)
