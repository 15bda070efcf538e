"""What must hold of any fit."""

from collections import Counter

import numpy as np
import pytest

import grnscape as gs
from grnscape._core import logs
from grnscape._math.solvers import descent as solver
from grnscape._methods.cespgrn import result

SETTINGS = [{}, {"tfs": "is_tf"}, {"preset": "published", "bandwidths": 0.1, "penalties": 0.05, "n_neighbors": 20}]


@pytest.fixture(params=enumerate(["line", "plane", "types"]), ids=lambda p: p[1])
def adata(request):
    seed, layout = request.param
    return gs.datasets.simulate_rewiring(240, 12, n_tfs=3, n_background=80, layout=layout, rng=seed)


@pytest.mark.parametrize("settings", SETTINGS, ids=["default", "tfs", "published"])
def test_symmetry_order_and_threads(adata, fit, settings):
    networks = fit(adata, n_jobs=1, **settings)
    assert 0 < np.abs(networks).max() <= 1
    np.testing.assert_array_equal(networks, networks.transpose(0, 2, 1))
    assert not np.einsum("cii->ci", networks).any()
    np.testing.assert_array_equal(fit(adata, n_jobs=3, **settings), networks)

    rng = np.random.default_rng(0)
    cells, genes = rng.permutation(adata.n_obs), rng.permutation(adata.n_vars)
    fitted = genes[genes < 12]
    permuted = fit(adata[cells][:, genes].copy(), **settings)
    np.testing.assert_allclose(permuted, networks[np.ix_(cells, fitted, fitted)], atol=3e-3)


@pytest.mark.parametrize("stage", [(solver.Solver, "solve"), (result.Field, "embedding")], ids=["solving", "storing"])
def test_an_interrupted_call_changes_nothing(fitted, monkeypatch, stage):
    def interrupt(*_):
        raise KeyboardInterrupt

    before, obs = gs.get.tensor(fitted), fitted.obs.copy()
    monkeypatch.setattr(*stage, interrupt)
    with pytest.raises(KeyboardInterrupt):
        gs.tl.cespgrn(fitted, tfs="is_tf")
    np.testing.assert_array_equal(gs.get.tensor(fitted), before)
    assert fitted.obs.equals(obs)


def test_progress_is_logged_without_a_terminal(small, fit, monkeypatch, caplog):
    monkeypatch.setattr(logs, "SECONDS_BETWEEN_LOGS", -1)
    fit(small)
    assert "Fitting the network: " in caplog.text


@pytest.mark.parametrize("settings", [{}, *({**SETTINGS[2], "zeros": zeros} for zeros in ("tie", "discount"))])
@pytest.mark.parametrize("computer", ["admm", "cuda"], indirect=True)
def test_torch_gives_the_same_networks(small, fit, settings, computer):
    settings = {"batch_key": "branch", "n_anchors": 20, **settings}
    np.testing.assert_allclose(fit(small, **computer, **settings), fit(small, **settings), atol=0.01)
    with pytest.raises(ValueError, match="cuda:99"):
        gs.tl.cespgrn(small, device="cuda:99")


@pytest.mark.parametrize("computer", ["admm", "cuda"], indirect=True)
def test_the_pooled_fit_and_its_refits_stay_on_the_device(small, fit, computer, monkeypatch):
    """The correlations, fidelities, penalties and ridge go there once, and only the last precision comes back."""
    from grnscape._math.solvers.torch_engine import TorchEngine

    calls = Counter()

    def count(name):
        method = getattr(TorchEngine, name)
        monkeypatch.setattr(TorchEngine, name, lambda *given: calls.update([name]) or method(*given))

    for name in ("put", "fetch", "sandwich"):
        count(name)
    monkeypatch.setattr("torch.Tensor.__array__", None)  # so that NumPy cannot fetch one unseen
    small.obsm["line"] = np.linspace(0, 1, small.n_obs)[:, None]  # one population
    fit(small, use_rep="line", **computer)
    assert calls["sandwich"] > 2
    assert (calls["put"], calls["fetch"]) == (4, 1)

    gs.tl.stability(small, n_subsamples=2)
    assert (calls["put"], calls["fetch"]) == (12, 3)
    gs.tl.stability(small, n_subsamples=1, device="cpu")
    assert (calls["put"], calls["fetch"]) == (12, 3)


def test_a_cluster_gives_the_same_networks_though_a_worker_dies(small, fit, monkeypatch):
    distributed = pytest.importorskip("distributed")
    import psutil

    expected = fit(small, **SETTINGS[2])
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with distributed.LocalCluster(**options) as cluster, distributed.Client(cluster) as client:
        victim, result, collected = (
            psutil.Process(next(iter(cluster.workers.values())).pid),
            distributed.Future.result,
            [],
        )

        def kill_after_two(future):
            collected.append(result(future))
            if len(collected) == 2:
                victim.kill()
            return collected[-1]

        monkeypatch.setattr(distributed.Future, "result", kill_after_two)
        np.testing.assert_allclose(fit(small, client=client, **SETTINGS[2]), expected, atol=1e-6)
        assert len(collected) > 4
        assert not victim.is_running()
        np.testing.assert_allclose(fit(small, client=client), fit(small), atol=1e-6)
