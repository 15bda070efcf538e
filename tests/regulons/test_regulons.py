import anndata as ad
import dask.array as da
import decoupler as dc
import numpy as np
import pandas as pd
import pytest
import scanpy as sc
import zarr
from regulons.modules import TFS, TRUTH, independent, pairs, planted
from scipy import sparse, stats

import grnscape as gs
from grnscape._math.solvers.engine import Engine
from grnscape._methods.regulons import inputs, pipeline
from grnscape._methods.regulons.passes import Block, Standardised, covariate_basis


def fit(adata, **settings):
    return gs.tl.regulons(adata, **{"tfs": TFS} | settings, copy=True)


def agreement(adata):
    return np.corrcoef(gs.get.activity(adata).X[:, :3].T, adata.obsm["activity"].T).diagonal(3)


@pytest.fixture(scope="module")
def fitted():
    return fit(planted())


def test_planted_targets_and_activities_are_found(fitted):
    found = gs.get.regulons(fitted)
    assert len(TRUTH.merge(found.assign(weight=np.sign(found["weight"])))) >= 57
    assert len(pairs(found) - pairs(TRUTH)) <= 0.15 * len(found)
    assert gs.get.activity(fitted).var["n_targets"]["idle"] == 0
    own = np.corrcoef(np.log1p(fitted.X[:, :3].toarray()).T, fitted.obsm["activity"].T).diagonal(3)
    assert (agreement(fitted) > np.maximum(own + 0.1, 0.85)).all()


def test_edges_point_from_tfs_and_say_how_sure_they_are(fitted):
    listed, everything = (gs.get.network(fitted, key="regulons", min_weight=least) for least in (None, 0))
    assert everything["directed"].all()
    assert set(everything["source"]) == set(TFS)
    assert pairs(listed) == pairs(everything[everything["qvalue"] < 0.05]) >= pairs(gs.get.regulons(fitted))
    forward, backward = gs.get.edges(fitted, [("tf0", "g10"), ("g10", "tf0")], key="regulons").X[0]
    assert (forward > 0, backward) == (True, 0)


def test_products_match_a_plain_regression():
    rng = np.random.default_rng(0)
    values, depth, batches = (
        rng.poisson(1.0, (300, 12)).astype(np.float32),
        rng.lognormal(5, 1, 300),
        np.arange(300) % 2,
    )
    basis = covariate_basis(depth, batches)
    parts = [Block(sparse.csr_array(values[rows]), basis[rows]) for rows in (slice(100), slice(100, None))]
    data, sums = (
        Standardised.of(lambda function, _: map(function, parts), Engine(), basis, batches),
        rng.standard_normal((3, 12)),
    )

    design = np.hstack([np.eye(2)[batches], np.eye(2)[batches] * np.log1p(depth)[:, None]])
    left = values - design @ np.linalg.lstsq(design, values)[0]
    np.testing.assert_allclose(data.correlations(sparse.csr_array(sums), ""), sums @ np.corrcoef(left.T), atol=1e-4)
    np.testing.assert_allclose(data.scores(sums, ""), left / left.std(axis=0) @ sums.T, atol=1e-4)
    programmes = pipeline._programmes(data, np.corrcoef(left.T).astype(np.float32), np.ones(12, bool))
    assert not programmes.size


def test_skewed_pvalues_follow_the_gamma_law():
    z, shape = np.array([3.0, 6.0, 10.0]), 4
    exact = 2 * stats.gamma.sf(shape + z * shape**0.5, shape)
    np.testing.assert_allclose(
        np.log(pipeline._skewed_pvalues(z, np.full(3, 2 / shape**0.5))), np.log(exact), rtol=0.05
    )


@pytest.mark.parametrize("seed", range(3))
def test_independent_genes_get_no_regulon_even_with_a_prior(seed):
    adata, rng = independent(seed), np.random.default_rng(seed)
    prior = pd.DataFrame({"source": rng.integers(100, size=3000), "target": rng.integers(600, size=3000)}).astype(str)
    for each in (None, prior):
        assert gs.get.regulons(fit(adata, tfs=adata.var_names[:100], prior=each))["source"].nunique() <= 1


def test_a_shift_between_batches_makes_no_edge_and_no_activity():
    adata = planted()
    adata.obs["batch"] = np.arange(adata.n_obs) % 2
    shifted = adata.var_names.isin(["idle", *adata.var_names[100:140]])
    adata.X = adata.X.toarray() + np.random.default_rng(0).poisson(3 * np.outer(adata.obs["batch"], shifted))
    assert "idle" in set(gs.get.regulons(fit(adata))["source"])
    adata = fit(adata, batch_key="batch")
    assert "idle" not in set(gs.get.regulons(adata)["source"])
    assert gs.get.activity(adata).to_df().groupby(adata.obs["batch"]).mean().abs().max(axis=None) < 1e-4


def test_a_deeper_type_keeps_its_activity_and_depth_alone_gives_none():
    rng, is_deep = np.random.default_rng(0), np.arange(900) < 300
    rates = rng.lognormal(-1, 1, 600) * np.where(is_deep, 3, 1)[:, None] * rng.lognormal(0, 0.2, (900, 1))
    rates[:, :12] *= np.where(is_deep, 4, 1)[:, None]
    rates[:, 12:24] *= rng.lognormal(0, 1, (900, 1))
    adata = ad.AnnData(rng.poisson(rates).astype(np.float32))
    gs.tl.regulons(adata, tfs=["0", "12"])
    activity = adata.obsm["X_regulons"]
    of_type, of_depth = (activity[is_deep].mean(axis=0) - activity[~is_deep].mean(axis=0)) / activity.std(axis=0)
    assert of_type > 1.2
    assert abs(of_depth) < 0.4


def test_a_prior_finds_a_tf_whose_rna_says_nothing_and_its_signs_and_weights_count():
    adata = planted(coupling=(0.8, 0.8, 0))
    known = TRUTH.iloc[::2]
    assert agreement(fit(adata))[2] < 0.3
    assert agreement(with_prior := fit(adata, tfs=None, prior=known))[2] > 0.8
    assert pairs(TRUTH.iloc[41::2]) <= pairs(gs.get.regulons(with_prior))
    assert agreement(fit(adata, prior=known.assign(weight=-known["weight"])))[2] < -0.8
    faint = known.assign(weight=known["weight"] * np.where(known["source"] == "tf2", 1e-3, 1))
    assert abs(agreement(fit(adata, prior=faint))[2]) < 0.3


def test_a_shuffled_prior_does_little_harm(fitted):
    shuffled = TRUTH.assign(target=np.random.default_rng(0).choice(fitted.var_names[4:], len(TRUTH), replace=False))
    assert (agreement(fit(fitted, prior=shuffled)) > 0.97 * agreement(fitted)).all()


def test_logs_files_dask_and_blocks_give_one_result(fitted, tmp_path, monkeypatch):
    monkeypatch.setattr(inputs, "CELLS_PER_TASK", (70, 70))
    monkeypatch.setattr("grnscape._core.memory.VALUES_PER_BLOCK", 50_000)
    logged, lazy = planted(), planted()
    logged.write_h5ad(tmp_path / "cells.h5ad")
    logged.write_zarr(tmp_path / "cells.zarr")
    sc.pp.normalize_total(logged)
    sc.pp.log1p(logged)
    lazy.X = da.from_array(lazy.X.toarray(), chunks=(300, -1))
    stored = ad.AnnData(ad.io.sparse_dataset(zarr.open(tmp_path / "cells.zarr")["X"]), var=lazy.var)
    for adata in (logged, lazy, stored, ad.read_h5ad(tmp_path / "cells.h5ad", backed="r")):
        gs.tl.regulons(adata, tfs=TFS)
        np.testing.assert_allclose(adata.obsm["X_regulons"], fitted.obsm["X_regulons"], atol=1e-4)


@pytest.mark.parametrize("device", ["cpu:0", "cuda"])
def test_torch_gives_the_same(fitted, device):
    if not pytest.importorskip("torch").cuda.is_available() and device == "cuda":
        pytest.skip("no GPU")
    again = fit(planted(), device=device)
    np.testing.assert_allclose(again.obsm["X_regulons"], fitted.obsm["X_regulons"], atol=1e-4)


def test_a_cluster_gives_the_same_when_a_worker_dies(fitted, monkeypatch):
    from distributed import Client

    monkeypatch.setattr(inputs, "CELLS_PER_TASK", (100, 100))
    with Client(n_workers=2, threads_per_worker=1, processes=False, dashboard_address=None) as client:
        doomed, submit, calls = client.cluster.workers[0], client.submit, iter(range(1000))

        def submit_and_kill(*arguments, **settings):
            if next(calls) == 14:
                client.sync(doomed.close)
            return submit(*arguments, **settings)

        monkeypatch.setattr(client, "submit", submit_and_kill)
        spread = fit(fitted, client=client)
        assert len(client.nthreads()) == 1
    np.testing.assert_array_equal(spread.obsm["X_regulons"], fit(fitted).obsm["X_regulons"])


@pytest.mark.parametrize(
    ("cells", "settings", "message"),
    [
        (slice(10), {}, "need 20 cells"),
        (slice(None), {"tfs": None}, "Name the TFs"),
        (slice(None), {"tfs": ["TF0", "TF1"]}, "another case"),
        (slice(None), {"prior": TRUTH.assign(target="nothing")}, "No edge of the prior"),
        (slice(None), {"client": "local"}, "must be a dask"),
    ],
)
def test_bad_input_is_refused_and_nothing_is_written(cells, settings, message):
    adata = planted(n_cells=60)[cells].copy()
    with pytest.raises((KeyError, ValueError, TypeError), match=message):
        gs.tl.regulons(adata, **{"tfs": TFS} | settings)
    assert not adata.uns


def test_the_other_methods_build_on_regulons(fitted):
    adata = fitted[:, :80].copy()
    gs.tl.cespgrn(adata, prior="regulons")
    assert pairs(gs.get.network(adata).head(20)) <= pairs(TRUTH)
    gs.tl.ggeraphf(adata, 4, graph="regulons", n_starts=2)
    assert adata.varp["ggeraphf_input"][0, 14] == 1
    gs.tl.enrich(adata, TRUTH, of="modules")
    assert set(gs.get.enrichment(adata).query("qvalue < 0.01")["term"]) == {"tf0", "tf1", "tf2"}

    gs.tl.drivers(adata, factors="ggeraphf")
    factor = f"factor_{adata.var['ggeraphf_module']['g10']}"
    ax = gs.pl.top_genes(adata, factor, n_genes=30)
    assert ax.get_title().split("\n")[1].startswith("tf0")
    assert {label.get_text() for label in ax.get_yticklabels() if label.get_fontweight() == "bold"} - {"idle"} == {
        "tf0"
    }
    with pytest.raises(KeyError, match=r"Run `tl\.regulons` first"):
        gs.tl.cespgrn(planted(n_cells=60), prior="regulons")


def test_decoupler_gets_the_same_table_in_any_order_of_genes():
    source, scores = gs.datasets.simulate_rewiring(300, 12, n_background=40), []
    for adata in (source.copy(), source[:, ::-1].copy()):
        gs.tl.cespgrn(adata, genes="in_network")
        dc.mt.ulm(adata, gs.get.regulons(adata, key="cespgrn", min_weight=0.01), tmin=2)
        scores.append(adata.obsm["score_ulm"])
    pd.testing.assert_frame_equal(*scores, atol=1e-3)
