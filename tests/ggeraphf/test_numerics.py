"""Each kernel against the plain float64 equation."""

from itertools import combinations

import numpy as np
import pytest
from scipy import sparse, special, stats
from sklearn.metrics import mean_poisson_deviance, r2_score

from grnscape._methods.ggeraphf import allocation, network, quality
from grnscape._methods.ggeraphf.block_model import Graph, Tally
from grnscape._methods.ggeraphf.model import Model, State
from grnscape._methods.ggeraphf.sampling import aligned
from grnscape._methods.ggeraphf.selection import MaskedModel
from grnscape._methods.ggeraphf.tuning import N_FOLDS, SHAPE
from grnscape._methods.ggeraphf.variational import Ascent, _gamma_terms


def problem(n_factors=3, n_batches=1):
    rng = np.random.default_rng(0)
    weights, loadings = rng.gamma(0.5, 4, (40, n_factors)), rng.gamma(0.5, 4, (25, n_factors))
    batches, effects = np.arange(40) % n_batches, rng.gamma(4, 0.25, (n_batches, 25))
    rates = weights @ loadings.T * effects[batches]
    counts = rng.poisson(rates).astype(np.float32)
    counts[[0, 17, 39]] = 0
    state = State(weights, loadings, effects, rng.dirichlet(np.ones(n_factors), 25), np.eye(n_factors), 0.1)
    return Model(sparse.csr_array(counts), batches), state, counts.astype(float), rates


def test_gamma_terms():
    shapes, rates = np.geomspace(SHAPE, 1e9, 1000), np.random.default_rng(0).lognormal(0, 4, 1000)
    logs, terms = np.empty((2, 1000), np.float32)
    _gamma_terms(shapes, rates, logs, terms)
    digamma = special.digamma(shapes)
    np.testing.assert_allclose(logs, digamma - np.log(rates), atol=1e-5)
    expected = (SHAPE - shapes) * digamma + special.gammaln(shapes) + shapes - SHAPE * np.log(rates)
    np.testing.assert_allclose(terms, expected, atol=3e-5)


@pytest.mark.parametrize("n_factors", [3, 10])
def test_expected_allocation(n_factors, monkeypatch):
    monkeypatch.setattr(allocation, "NONZEROS_PER_CHUNK", 100)
    model, state, counts, _ = problem(n_factors)
    parts = state.weights[:, None] * state.loadings
    split = counts[..., None] * parts / parts.sum(axis=2, keepdims=True)
    result = allocation.expected_allocation(model.counts, state.weights, state.loadings)
    np.testing.assert_allclose(result.cells, split.sum(axis=1), rtol=1e-5)
    np.testing.assert_allclose(result.genes, split.sum(axis=0), rtol=1e-5)
    assert result.log_rates == pytest.approx((counts * np.log(parts.sum(axis=2))).sum(), rel=1e-6)


@pytest.mark.parametrize("count", [3, 25, 4000])
def test_drawn_allocation_is_multinomial(count):
    shares, n = np.array([0.5, 0.02, 0.3, 0.18]), 20_000
    counts = sparse.csr_array(np.full((n, 1), count, np.float32))
    draws, totals = allocation.drawn_allocation(counts, np.ones((n, 4)), shares[None], np.random.default_rng(0))
    assert (draws.sum(axis=1) == count).all()
    np.testing.assert_array_equal(totals[0], draws.sum(axis=0))
    variances = count * shares * (1 - shares)
    assert (np.abs(draws.mean(axis=0) - count * shares) < 4 * np.sqrt(variances / n)).all()
    np.testing.assert_allclose(draws.var(axis=0), variances, rtol=0.1)


def test_reconstruction_matches_scikit_learn():
    model, state, counts, rates = problem(n_batches=2)
    line = stats.linregress(counts.ravel(), rates.ravel())
    expected = {
        "deviance": mean_poisson_deviance(counts.ravel(), rates.ravel()) * counts.size,
        "r2": r2_score(counts.ravel(), rates.ravel()),
        "slope": line.slope,
        "intercept": line.intercept,
    }
    assert quality.reconstruction(model, state) == pytest.approx(expected, rel=1e-4)


def test_masked_model_sees_only_observed_entries():
    model, state, counts, rates = problem(n_batches=2)
    folds, observed = np.arange(40) % N_FOLDS, np.random.default_rng(0).random((N_FOLDS, 25)) < 0.7
    masked, seen = MaskedModel.of(model, folds, observed), observed[folds]
    expected = (seen * (counts * np.log(rates) - rates)).sum(axis=1)
    np.testing.assert_allclose(quality.cell_log_likelihoods(masked, state), expected)
    exposure = (seen * state.effects[model.batches]).T @ state.weights
    np.testing.assert_allclose(masked.gene_exposure(state.weights, state.effects), exposure)
    rate = 2 + model.design @ (seen * (state.weights @ state.loadings.T))
    np.testing.assert_allclose(masked.effect_posterior(state.weights, state.loadings)[1], rate)


def test_bound_never_falls_without_momentum(monkeypatch):
    monkeypatch.setattr("grnscape._methods.ggeraphf.variational.MOMENTUM", 0)
    model, *_ = problem(n_batches=2)
    ascent = Ascent(model, np.random.default_rng(0).gamma(1, size=(25, 3)))
    for _ in range(60):
        ascent.step()
    assert np.diff(ascent.trace).min() > -0.01
    assert ascent.trace[-1] > ascent.trace[0] + 100


def test_a_zigzag_has_converged_and_a_climb_has_not():
    ascent = Ascent(problem()[0], np.ones((25, 3)))
    ascent.trace = [0.0, 50.0] * 10
    assert ascent.converged(1e-6)
    ascent.trace = list(np.add(ascent.trace, np.arange(20)))
    assert not ascent.converged(1e-6)


def test_a_factor_that_all_types_share_is_seldom_on_top():
    rng, types = np.random.default_rng(0), np.repeat([0, 1, 2], [200, 90, 10])
    counts = np.column_stack([np.eye(3)[types] + 0.01, rng.uniform(0.2, 1.5, 300)])
    state = State(counts, rng.dirichlet(np.ones(25), 4).T, None, None, None, np.nan)
    totals = quality.simplest_scale(state)
    assert np.mean(counts.argmax(axis=1) == types) < 0.7
    np.testing.assert_array_equal(state.scaled(totals).weights.argmax(axis=1), types)
    np.testing.assert_allclose(quality.simplest_scale(state.scaled(np.array([9, 1, 0.1, 3]))), totals)


def test_tally_counts_observed_pairs():
    rng = np.random.default_rng(0)
    regulators, memberships = np.arange(25) < 8, rng.dirichlet(np.ones(3), 25)
    edges = np.triu(rng.random((25, 25)) < 0.3 * regulators[:, None], 1)
    graph = Graph(sparse.csr_array((edges | edges.T) * 1.0), rng.gamma(2, size=25), regulators, bernoulli=False)
    expected = np.zeros((2, 3, 3))
    for g, h in combinations(range(25), 2):
        joint = np.outer(memberships[g], memberships[h]) * (regulators[g] | regulators[h])
        joint = joint + joint.T - np.diag(np.diag(joint))
        expected += [edges[g, h] * joint, graph.propensities[g] * graph.propensities[h] * joint]
    tally = graph.tally(memberships)
    np.testing.assert_allclose([tally.edges, tally.pairs], expected)


@pytest.mark.parametrize("bernoulli", [False, True])
def test_rates_match_importance_sampling_from_the_prior(bernoulli):
    rng = np.random.default_rng(0)
    tally = Tally(np.array([[6.0, 2.0], [2.0, 3.0]]), np.array([[10.0, 25.0], [25.0, 10.0]]), bernoulli)
    rho = rng.beta(1, 5, 300_000)
    rates = rng.random((3, len(rho))) * [rho**0, rho, rho**0]
    edges, pairs = (values[np.triu_indices(2)][:, None] for values in (tally.edges, tally.pairs))
    likelihood = stats.binom.pmf(edges, pairs, rates) if bernoulli else stats.poisson.pmf(edges, pairs * rates)
    weights = likelihood.prod(axis=0)
    expected = np.average([*rates, rho], axis=1, weights=weights)

    def flat(rates, rho):
        return [*rates[np.triu_indices(2)], rho]

    np.testing.assert_allclose(np.mean([flat(*tally.draw(rng)) for _ in range(1500)], axis=0), expected, rtol=0.06)
    expected[1] = np.average(rates[1], weights=weights * (np.abs(rho - expected[3]) < 0.01))  # given ρ's mean
    np.testing.assert_allclose(flat(*tally.mean()), expected, rtol=0.02)


def test_alignment_undoes_a_relabelling():
    state = problem(n_factors=5)[1].scaled()
    restored = aligned(state.relabelled(np.array([2, 0, 4, 1, 3])), np.sqrt(state.loadings))
    np.testing.assert_array_equal(restored.weights, state.weights)
    np.testing.assert_array_equal(restored.memberships, state.memberships)


def test_weights_become_the_strongest_edges():
    weights = np.triu(np.random.default_rng(0).random((50, 50)), 1)
    kept = network.strongest_edges(sparse.csr_array(weights + weights.T)).toarray() > 0
    assert kept.sum() == 2 * 122  # a tenth of the pairs
    assert weights[np.triu(kept)].min() > weights[~kept].max()
    assert network.strongest_edges(sparse.csr_array(1 - np.eye(50))).nnz == 50 * 49


def test_missing_edges_are_the_likeliest_in_blocks_of_any_size(monkeypatch):
    rng = np.random.default_rng(0)
    edges = np.triu(rng.random((25, 25)) < 0.2, 1)
    graph, memberships = Graph.published(sparse.csr_array((edges | edges.T) * 1.0)), rng.dirichlet(np.ones(3), 25)
    state = State(None, None, None, memberships, 0.05 + 0.5 * np.eye(3), 0.1)
    monkeypatch.setattr(network, "MISSING_PER_GENE", 1)
    monkeypatch.setattr("grnscape._core.memory.VALUES_PER_BLOCK", 75)
    rates = np.triu(memberships @ state.edge_rates @ memberships.T, 1)
    expected = rates * (edges | (rates >= np.sort(rates[~edges])[-25]))
    np.testing.assert_allclose(network.refined_network(graph, state).toarray(), expected + expected.T, rtol=1e-5)
