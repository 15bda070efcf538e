"""The model in Pyro, and the paper's sampler: a Gibbs step on the blocks around NUTS on everything else."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyro
import pyro.distributions as dist
import torch
from pyro.infer.autoguide import init_to_value
from pyro.infer.mcmc import NUTS

from grnscape._methods.ggeraphf.block_model import Graph, mask
from grnscape._methods.ggeraphf.model import Model, State, budget_posterior, log_block_prior
from grnscape._methods.ggeraphf.tuning import BUDGET_SHAPE, EFFECT_SHAPE, MOST_DOUBLINGS, RHO_PRIOR, SHAPE, SHARPNESS


@dataclass
class PyroModel:
    """The joint density, given each gene's block in `blocks`."""

    model: Model
    n_factors: int
    blocks: np.ndarray

    def __post_init__(self) -> None:
        self.counts = _tensor(self.model.counts.toarray())
        if graph := self.model.graph:
            theta = np.outer(graph.propensities, graph.propensities)
            self.pairs = np.nonzero(np.triu(theta, 1) * (graph.regulators[:, None] | graph.regulators))
            self.propensities, self.edges = _tensor(theta[self.pairs]), _tensor(graph.adjacency.toarray()[self.pairs])

    def __call__(self) -> None:
        """Run the generative process."""
        (n_cells, n_genes), (cell_rate, gene_rate) = self.counts.shape, self.model.budget_rates
        cell_budgets = _sample("cell_budgets", dist.Gamma(BUDGET_SHAPE, _tensor(cell_rate)), n_cells, 1)
        gene_budgets = _sample("gene_budgets", dist.Gamma(BUDGET_SHAPE, _tensor(gene_rate)), n_genes, 1)
        weights = _sample("weights", dist.Gamma(SHAPE, cell_budgets), n_cells, self.n_factors)
        loadings = _sample("loadings", dist.Gamma(SHAPE, gene_budgets), n_genes, self.n_factors)
        rates = weights @ loadings.T
        if self.model.has_batches:
            prior = dist.Gamma(EFFECT_SHAPE, _tensor(EFFECT_SHAPE))
            rates = rates * _sample("effects", prior, *self.model.batch_totals.shape)[self.model.batches]
        pyro.sample("counts", dist.Poisson(rates).to_event(2), obs=self.counts)
        if self.model.graph:
            self._graph(self.model.graph, loadings)

    def _graph(self, graph: Graph, loadings: torch.Tensor) -> None:
        if self.model.published:
            shares = pyro.sample("shares", dist.Dirichlet(loadings.mean(0)))
            prior = dist.Categorical(shares.expand(loadings.shape))
        else:
            prior = dist.Categorical(logits=SHARPNESS * torch.log(loadings / loadings.sum(0)))
        pyro.sample("blocks", prior.to_event(1), obs=torch.as_tensor(self.blocks))

        eta = _sample("eta", dist.Beta(1.0, _tensor(1.0)), self.n_factors * (self.n_factors + 1) // 2)
        rho = pyro.sample("rho", dist.Beta(*_tensor(RHO_PRIOR)))
        first, second = self.blocks[self.pairs[0]], self.blocks[self.pairs[1]]
        rates = eta[_triangle(self.n_factors)[first, second]] * torch.where(torch.as_tensor(first == second), 1.0, rho)
        edge = dist.Bernoulli(rates) if graph.bernoulli else dist.Poisson(self.propensities * rates)
        pyro.sample("edges", edge.to_event(1), obs=self.edges)

    def sites(self, state: State) -> dict[str, torch.Tensor]:
        """Return a value for each latent site, from `state`, with budgets and shares at their conditional means."""
        cell_rate, gene_rate = self.model.budget_rates
        values = {
            "cell_budgets": np.divide(*budget_posterior(state.weights, cell_rate)),
            "gene_budgets": np.divide(*budget_posterior(state.loadings, gene_rate)),
            "weights": state.weights,
            "loadings": state.loadings,
        }
        if self.model.has_batches:
            values["effects"] = state.effects
        if self.model.graph:
            eta = state.edge_rates / mask(self.n_factors, state.rho)
            values |= {"eta": eta[np.triu_indices(self.n_factors)].clip(max=1 - 1e-6), "rho": state.rho}
            if self.model.published:
                sizes = state.loadings.mean(axis=0) + state.memberships.sum(axis=0)
                values["shares"] = sizes / sizes.sum()
        return {name: _tensor(value) for name, value in values.items()}


def nuts_chain(model: Model, state: State, n_warmup: int, rng: np.random.Generator) -> Iterator[State]:
    """Yield draws without end. The step size and the mass matrix adapt during the first `n_warmup`."""
    n_factors, memberships = state.weights.shape[1], state.memberships
    density = PyroModel(model, n_factors, memberships.argmax(axis=1))
    start = init_to_value(values=density.sites(state))
    kernel = NUTS(density, init_strategy=start, max_tree_depth=MOST_DOUBLINGS, max_plate_nesting=0)
    position = None
    while True:
        with torch.random.fork_rng(devices=[]), pyro.validation_enabled(False):
            torch.default_generator.manual_seed(int(rng.integers(2**63)))
            if position is None:
                kernel.setup(n_warmup)
                position = kernel.initial_params
            kernel.clear_cache()  # the cached energy belongs to the previous blocks
            position = kernel.sample(position)
        sites = {name: kernel.transforms[name].inv(value).detach().numpy() for name, value in position.items()}
        loadings, edge_rates, rho = sites["loadings"], state.edge_rates, float(sites.get("rho", np.nan))
        log_prior = np.log(sites["shares"]) if "shares" in sites else log_block_prior(loadings, loadings.sum(axis=0))
        if model.graph:
            edge_rates, memberships = sites["eta"][_triangle(n_factors)] * mask(n_factors, rho), memberships.copy()
            model.graph.draw(memberships, log_prior, log_prior, edge_rates, rng)
            density.blocks = memberships.argmax(axis=1)
        else:
            memberships = np.exp(log_prior)
        yield State(sites["weights"], loadings, sites.get("effects", state.effects), memberships, edge_rates, rho)


def _tensor(values: object) -> torch.Tensor:
    return torch.tensor(values, dtype=torch.float64)


def _sample(name: str, distribution: Any, *shape: int) -> torch.Tensor:
    return pyro.sample(name, distribution.expand(shape).to_event(len(shape)))


def _triangle(size: int) -> np.ndarray:
    """Where each entry of a symmetric matrix lies in its packed upper triangle."""
    positions = np.zeros((size, size), int)
    positions[np.triu_indices(size)] = np.arange(size * (size + 1) // 2)
    return np.maximum(positions, positions.T)
