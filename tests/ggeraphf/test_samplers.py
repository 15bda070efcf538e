"""The fast engines against the Pyro model and against planted rates."""

from dataclasses import replace
from itertools import islice

import numpy as np
import pytest
from scipy import sparse, special

import grnscape as gs
from grnscape._methods.ggeraphf.block_model import Graph
from grnscape._methods.ggeraphf.gibbs import gibbs_chain
from grnscape._methods.ggeraphf.model import Model, log_block_prior
from grnscape._methods.ggeraphf.sampling import _scattered
from grnscape._methods.ggeraphf.search import best_ascent


def small_case(published, depth=40):
    adata = gs.datasets.simulate_regulons(30, 16, 2, depth=depth, degree=4, recall=1, precision=0.8)
    adjacency, regulators = sparse.csr_array(adata.varp["input_grn"]), np.arange(16) < 10
    adjacency = sparse.csr_array(adjacency.toarray() * (regulators[:, None] | regulators))
    graph = Graph.published(adjacency) if published else Graph.degree_corrected(adjacency, regulators)
    model, rng = Model(sparse.csr_array(adata.X), np.arange(30) % 2, graph, published), np.random.default_rng(0)
    return model, _scattered(best_ascent(model, 2, 1, map, rng).state(), rng), rng


def log_joint(model, state):
    """Return Pyro's log density at `state`, and its sites."""
    pyro = pytest.importorskip("pyro")
    from grnscape._methods.ggeraphf.pyro_model import PyroModel

    density = PyroModel(model, 2, state.memberships.argmax(axis=1))
    sites = {name: value.requires_grad_() for name, value in density.sites(state).items()}
    return pyro.poutine.trace(pyro.condition(density, sites)).get_trace().log_prob_sum(), sites


@pytest.mark.parametrize("depth", [15, 300])
def test_gibbs_draws_from_the_pyro_posterior(depth):
    """Under the posterior, the log density's gradient in log x has mean −1, for each positive unknown x."""
    model, start, rng = small_case(published=False, depth=depth)
    scores = []
    for state in islice(gibbs_chain(model, start, 0, rng), 50, 500, 3):
        density, sites = log_joint(model, state)
        density.backward()
        parts = [1 + (sites[name] * sites[name].grad).detach().numpy() for name in ("weights", "loadings", "effects")]
        scores.append(np.concatenate([*(part.ravel() for part in parts), *(part.sum(axis=0) for part in parts[:2])]))
    errors = np.mean(scores, axis=0) / np.std(scores, axis=0) * np.sqrt(len(scores))
    assert np.sqrt(np.mean(errors**2)) < 1.4
    assert np.abs(errors[-4:]).max() < 4


@pytest.mark.parametrize("published", [False, True])
def test_block_update_is_the_pyro_conditional(published):
    model, state, _ = small_case(published)
    state = replace(state, edge_rates=np.array([[0.3, 0.1], [0.1, 0.5]]), rho=0.4)
    densities = []
    for block in range(2):
        memberships = state.memberships.copy()
        memberships[0] = np.eye(2)[block]
        density, sites = log_joint(model, replace(state, memberships=memberships))
        densities.append(density.item())
        if published:  # the shares follow the blocks, so take their terms out
            shares = sites["shares"].detach().numpy()
            densities[-1] -= np.log(shares) @ (state.loadings.mean(axis=0) - 1 + memberships.sum(axis=0))
    log_prior = np.zeros(2) if published else log_block_prior(state.loadings, state.loadings.sum(axis=0))
    model.graph.update(memberships, log_prior, state.edge_rates)
    np.testing.assert_allclose(np.log(memberships[0]), special.log_softmax(densities), atol=1e-6)


@pytest.mark.parametrize("preset", ["default", "published"])
def test_nuts_stays_near_the_variational_fit(preset, monkeypatch):
    torch = pytest.importorskip("torch")
    pytest.importorskip("pyro")
    monkeypatch.setattr("grnscape._methods.ggeraphf.pyro_model.MOST_DOUBLINGS", 3)
    adata, before = gs.datasets.simulate_regulons(20, 10, 2, depth=200, degree=3), torch.get_rng_state()
    gs.tl.ggeraphf(adata, 2, graph="input_grn", preset=preset, key_added="fast")
    gs.tl.ggeraphf(adata, 2, graph="input_grn", preset=preset, inference="nuts", n_chains=2, n_warmup=15, n_draws=8)
    assert adata.uns["ggeraphf"]["reconstruction"]["deviance"] < 1.5 * adata.uns["fast"]["reconstruction"]["deviance"]
    assert (np.ptp(adata.obsm["ggeraphf_interval"], axis=2) > 0).all()
    assert torch.equal(before, torch.get_rng_state())


def test_gibbs_mixes_covers_and_agrees_with_variational():
    adata = gs.datasets.simulate_regulons(150, 45, 3, depth=200, rng=1)
    gs.tl.ggeraphf(adata, 3, graph="input_grn", key_added="fast")
    gs.tl.ggeraphf(adata, 3, graph="input_grn", inference="gibbs", n_warmup=30, n_draws=150, n_jobs=1)
    assert adata.uns["ggeraphf"]["converged"]
    assert all(np.quantile(values, 0.9) < 1.05 for values in adata.uns["ggeraphf"]["rhat"].values())

    rates = np.einsum("ckd,gkd->cgd", adata.obsm["ggeraphf_draws"], adata.varm["ggeraphf_draws"])
    low, high = np.quantile(rates, [0.05, 0.95], axis=2)
    true = adata.obsm["true_weights"] @ adata.varm["true_loadings"].T
    assert 0.85 < np.mean((low < true) & (true < high)) < 0.95
    fast = adata.obsm["X_fast"] @ adata.varm["fast"].T
    assert np.median(np.abs(fast - rates.mean(axis=2)) / rates.std(axis=2)) < 0.3
    low, high = np.moveaxis(adata.obsm["ggeraphf_interval"], 2, 0)
    assert ((low < adata.obsm["X_ggeraphf"]) & (adata.obsm["X_ggeraphf"] < high)).all()


def test_unmixed_chains_are_reported_and_draws_are_cleared(adata, caplog):
    gs.tl.ggeraphf(adata, 3, preset="published", inference="gibbs", n_warmup=0, n_draws=6)
    assert not adata.uns["ggeraphf"]["converged"]
    assert "have not mixed" in caplog.text
    assert len(gs.pl.convergence(adata).axes[0].lines) == 4
    gs.tl.ggeraphf(adata, 3, graph=None)
    assert not {"ggeraphf_draws", "ggeraphf_interval"} & {*adata.obsm, *adata.varm}
    assert "ggeraphf" not in adata.varp
