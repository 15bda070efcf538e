"""A whole fit: the graph, the number of factors, the engine, and what is reported."""

from dataclasses import dataclass, field, replace

import numpy as np
from scipy import sparse

from grnscape._core.logs import logger
from grnscape._core.tasks import threads
from grnscape._methods.ggeraphf.block_model import Graph
from grnscape._methods.ggeraphf.gibbs import gibbs_chain
from grnscape._methods.ggeraphf.model import Model, State
from grnscape._methods.ggeraphf.network import correlation_graph, refined_network
from grnscape._methods.ggeraphf.quality import reconstruction, simplest_scale, specificity
from grnscape._methods.ggeraphf.sampling import Posterior, Sampler, Schedule, sample
from grnscape._methods.ggeraphf.search import best_ascent
from grnscape._methods.ggeraphf.selection import choose_n_factors
from grnscape._methods.ggeraphf.tuning import CANDIDATES, GOOD_RHAT, KEPT_DRAWS, MOST_STEPS, OWN_GRAPH_WEIGHT


@dataclass(frozen=True)
class Settings:
    """The choices of ``tl.ggeraphf`` that reach the numerics."""

    n_factors: int | None
    published: bool
    inference: str
    graph_weight: float | None
    n_starts: int
    schedule: Schedule


@dataclass(frozen=True)
class GraphSource:
    """A mask of regulators, and either a 0/1 `adjacency` or the `genes` (positions) whose correlations make one."""

    regulators: np.ndarray
    adjacency: sparse.csr_array | None = None
    genes: np.ndarray = field(default_factory=lambda: np.empty(0, int))


@dataclass(frozen=True)
class Fit:
    """The posterior means, on the reported scale, and all else that is stored."""

    state: State
    specificity: np.ndarray
    report: dict
    graph: Graph | None = None
    network: sparse.csr_array | None = None
    draws: tuple[np.ndarray, np.ndarray] | None = None


def peak_bytes(shape: tuple[int, int], settings: Settings) -> float:
    """Estimate the memory needed beside the counts."""
    factors = sum(shape) * (settings.n_factors or max(CANDIDATES))
    draws = 12 * KEPT_DRAWS * factors * (settings.inference != "variational")
    dense = 100 * shape[1] * sum(shape) * (settings.inference == "nuts")
    return 80 * (settings.n_starts + 2) * factors + draws + dense


def fit(model: Model, source: GraphSource | None, settings: Settings, n_workers: int, rng: np.random.Generator) -> Fit:
    """Fit `model`, which has no graph yet. BLAS stays on one thread, so the result ignores `n_workers`."""
    graph_rng, choice_rng, start_rng, chain_rng = rng.spawn(4)
    sampler = _sampler(settings.inference)  # before the limit on threads, which reaches only loaded libraries
    report: dict = {}
    with threads(n_workers) as mapper:
        if (n_factors := settings.n_factors) is None:
            n_factors, report["selection"] = choose_n_factors(model, mapper, choice_rng)
        graph = _graph(model, source, settings, graph_rng) if source else None
        model = replace(model, graph=graph, published=settings.published)
        ascent = best_ascent(model, n_factors, settings.n_starts, mapper, start_rng)
        if model.graph and not ascent.heeds_graph:
            logger.info("The graph follows the factors no more than a random one would, so it does not move modules.")
            model = replace(model, graph=replace(model.graph, weight=0.0))
        state = ascent.state()
        state = state.relabelled(np.argsort(-state.scaled().weights.sum(axis=0), kind="stable"))
        report |= {
            "trace": np.array(ascent.trace),
            "converged": len(ascent.trace) < MOST_STEPS,
            "graph_weight": model.graph.weight if model.graph else 0.0,
            "budget_rates": np.array(model.budget_rates),
            "model_scale": state.loadings.sum(axis=0),
        }
        totals, draws = simplest_scale(state), None
        if sampler:
            mapper = map if settings.inference == "nuts" else mapper  # Pyro's state is global
            posterior = sample(sampler, model, state, settings.schedule, mapper, chain_rng)
            state, draws = posterior.mean, (posterior.weights, posterior.loadings)
            np.divide(draws[0], totals[:, None], out=draws[0], casting="same_kind")
            np.multiply(draws[1], totals[:, None], out=draws[1], casting="same_kind")
            report |= _diagnostics(posterior)
        elif not report["converged"]:
            logger.warning("The fit was still improving after %d steps. Try fewer `n_factors`.", MOST_STEPS)
        state = state.scaled(totals)
        report |= {"reconstruction": reconstruction(model, state), "scale": totals}
        network = refined_network(model.graph, state) if model.graph else None
        detected = model.batch_totals.sum(axis=0) > 0
        return Fit(state, specificity(state) * detected[:, None], report, model.graph, network, draws)


def _graph(model: Model, source: GraphSource, settings: Settings, rng: np.random.Generator) -> Graph | None:
    adjacency, weight = source.adjacency, 1.0
    if adjacency is None:
        adjacency = correlation_graph(model, source.genes, source.regulators, rng)
        weight = 1.0 if settings.published else OWN_GRAPH_WEIGHT
    if not adjacency.nnz:
        logger.warning("No two genes correlate more than noise would, so there is no graph, and this is plain HPF.")
        return None
    graph = Graph.published(adjacency) if settings.published else Graph.degree_corrected(adjacency, source.regulators)
    return replace(graph, weight=weight if settings.graph_weight is None else settings.graph_weight)


def _sampler(inference: str) -> Sampler | None:
    if inference == "nuts":
        from grnscape._methods.ggeraphf.pyro_model import nuts_chain

        return nuts_chain
    return gibbs_chain if inference == "gibbs" else None


def _diagnostics(posterior: Posterior) -> dict:
    """Chains count as converged when 95% of the watched Poisson rates have R-hat under `GOOD_RHAT`."""
    rhat = np.quantile(posterior.rhat["rates"], 0.95)
    if not (converged := bool(rhat < GOOD_RHAT)):
        logger.warning("The chains have not mixed: 5%% of rates have R-hat above %.2f. Raise `thin`.", rhat)
    return {"converged": converged, "chains": posterior.trace, "rhat": posterior.rhat, "ess": posterior.ess}
