import anndata as ad
import numpy as np
import pandas as pd
import pytest
import scanpy as sc
from cespgrn import faults
from findings.planted import drop_out, fit, pair_set, recall_and_precision, switching, thin
from mudata import MuData
from scipy import stats

import grnscape as gs
from grnscape._methods.edge_tests.multiple import budget, cauchy_combination, edge_qvalues, gene_pvalues


def rewire(adata, **options):
    gs.tl.rewiring(adata, **{"along": "spatial" if "spatial" in adata.obsm else "pseudotime"} | options)
    return gs.get.rewiring(adata)


def constant(seed, **options):
    return gs.datasets.simulate_rewiring(
        2000, 30, n_tfs=5, n_background=40, mean_count=30, rewired=0, rng=seed, **options
    )


def test_finds_switching_edges_with_their_direction(rewired):
    table = rewire(rewired)
    recall, precision = recall_and_precision(table, switching(rewired))
    assert recall > 0.5
    assert precision > 0.7
    truth = rewired.obsm["true_edges"].toarray()[rewired.obs["pseudotime"].argsort()]
    change = rewired.uns["true_edges"].assign(change=truth[-1] - truth[0]).query("change != 0")
    called = table.query("qvalue < 0.05").merge(change)
    assert (np.sign(called["effect"]) == called["change"]).mean() > 0.9
    genes = gs.get.rewiring(rewired, level="genes").query("qvalue < 0.05")["gene"]
    assert genes.isin(set().union(*switching(rewired))).mean() > 0.85


@pytest.mark.parametrize("layout", ["line", "plane"])
def test_losing_expression_is_not_rewiring(layout):
    adata = constant(2, layout=layout)
    position = adata.obs["pseudotime"] if layout == "line" else adata.obsm["spatial"][:, 0] > 0.45
    table = rewire(fit(thin(adata, position, np.random.default_rng(0), 300)))
    assert (table["qvalue"] < 0.05).sum() <= 2
    assert (table["pvalue"] < 0.05).mean() < 0.1


def test_dropout_is_not_rewiring():
    adata = constant(4)
    table = rewire(fit(drop_out(adata, 0.7 * (adata.obs["pseudotime"] > 0.5), np.random.default_rng(0))))
    assert (table["qvalue"] < 0.05).sum() <= 1


def test_pvalues_are_uniform_along_a_random_order(rewired):
    pvalues = []
    for seed in range(15):
        rewired.obs["noise"] = np.random.default_rng(seed).random(rewired.n_obs)
        pvalues.extend(rewire(rewired, along="noise")["pvalue"])
    assert 0.02 < np.mean(np.less(pvalues, 0.05)) < 0.085


def test_effect_is_the_change_in_partial_correlation():
    rng, time = np.random.default_rng(0), np.linspace(0, 1, 6000)
    values, change = rng.standard_normal((len(time), 6)), 0.3 + 0.25 * np.cos(np.pi * time)
    values[:, 1] = np.tanh(change) * values[:, 0] + values[:, 1] / np.cosh(change)
    adata = ad.AnnData(values, obs=pd.DataFrame({"pseudotime": time}).rename(index=str))
    gs.tl.cespgrn(adata)
    top = rewire(adata).iloc[0]
    assert (top["source"], top["target"]) == ("0", "1")
    assert top["effect"] == pytest.approx(-0.5, abs=0.1)


@pytest.mark.parametrize("spread", [0, 0.5], ids=["Poisson", "overdispersed"])
def test_a_new_mix_of_types_is_not_rewiring(spread):
    rng = np.random.default_rng(0)
    adata = faults.along_the_mix(faults.panel(rng, spread=spread), rng)
    gs.tl.cespgrn(adata, preset="published", n_anchors=10, bandwidths=1, penalties=0.1)  # which offers marker pairs
    assert (table := rewire(adata, along="axis")).shape[0] > 100
    assert (table["qvalue"] < 0.05).sum() <= 1


def test_a_new_mix_of_types_with_networks_of_their_own_is_not_rewiring():
    parts = [constant(seed) for seed in (5, 6)]
    adata = faults.along_the_mix(
        ad.concat(parts, label="cell_type", index_unique="-", merge="same"), np.random.default_rng(0)
    )
    assert (rewire(fit(adata), along="axis")["qvalue"] < 0.05).sum() <= 1


def test_a_change_of_the_detectable_size_is_mostly_called():
    rng, time = np.random.default_rng(0), np.linspace(0, 1, 3000)

    def table_with(change):
        values, correlation = rng.standard_normal((len(time), 8)), 0.3 + np.where(time < 0.5, change, -change) / 2
        values[:, 1] = np.tanh(correlation) * values[:, 0] + values[:, 1] / np.cosh(correlation)
        gs.tl.cespgrn(
            adata := ad.AnnData(values, obs=pd.DataFrame({"pseudotime": time}).rename(index=str)), n_anchors=4
        )
        return rewire(adata).query("source == '0' and target == '1'").iloc[0]

    size = table_with(0)["detectable"]
    assert np.mean([table_with(size)["qvalue"] < 0.05 for _ in range(25)]) == pytest.approx(0.8, abs=0.17)
    assert np.mean([table_with(size / 3)["qvalue"] < 0.05 for _ in range(10)]) < 0.4


def test_slides_are_tested_alone():
    slides = {"still": constant(3, layout="plane")}
    slides["moving"] = gs.datasets.simulate_rewiring(2000, 30, n_tfs=5, n_background=40, mean_count=30, layout="plane")
    adata = ad.concat(slides, label="slide", index_unique="-", merge="same")
    rewire(fit(adata, library_key="slide"))
    assert recall_and_precision(gs.get.rewiring(adata, group="moving"), switching(slides["moving"]))[0] > 0.4
    assert (gs.get.rewiring(adata, group="still")["qvalue"] < 0.05).sum() <= 1


def test_unplaced_cells_and_tiny_branches_are_left_out(rewired, caplog):
    rewired.obs.iloc[:30, rewired.obs.columns.get_loc("pseudotime")] = np.tile([np.nan, np.inf], 15)
    rewired.obs["branch"] = np.repeat([1, 2, 3], [800, 690, 10])
    table = rewire(rewired, branch_key="branch")
    assert table["group"].unique().tolist() == ["1", "2"]
    assert "Left out 30 of 1500" in caplog.text
    assert "Left out '3'" in caplog.text
    assert len(gs.get.rewiring(rewired, group=2)) == (table["group"] == "2").sum()


def test_order_threads_container_and_normalisation_change_nothing(rewired):
    rewired.obs["pseudotime"] = rewired.obs["pseudotime"].round(1)  # ties
    expected, rng = rewire(rewired, n_jobs=1), np.random.default_rng(0)
    shuffled = rewired[rng.permutation(rewired.n_obs), rng.permutation(rewired.n_vars)].copy()
    pd.testing.assert_frame_equal(rewire(shuffled, n_jobs=2), expected)
    sc.pp.normalize_total(shuffled)
    sc.pp.log1p(shuffled)
    mdata = MuData({"genes": shuffled})
    gs.tl.rewiring(mdata, along="pseudotime", rna_mod="genes")
    pd.testing.assert_frame_equal(gs.get.rewiring(mdata, rna_mod="genes"), expected, atol=1e-3)


@pytest.mark.parametrize("n_cells", [40, 300])
def test_silent_genes_and_empty_cells_give_finite_results(n_cells):
    adata = gs.datasets.simulate_rewiring(n_cells, 50, n_background=0, rng=n_cells)
    adata.X = adata.X.toarray()
    adata.X[:, 0] = adata.X[:3] = adata.X[adata.obs["pseudotime"] > 0.3, 1] = 0
    adata.X[:, 3] = adata.X[:, 2]
    adata.obs["batch"] = np.arange(n_cells) % 7
    fit(adata, batch_key="batch").obs["side"] = adata.obs["pseudotime"].rank() > n_cells / 2
    gs.tl.differential(adata, "side")
    for table in (rewire(adata), gs.get.differential(adata)):
        assert np.isfinite(table["effect"]).all()
        assert ((table["pvalue"] >= 0) & (table["pvalue"] <= table["qvalue"]) & (table["qvalue"] <= 1)).all()
        assert pair_set(table) >= pair_set(gs.get.network(adata))


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"along": "nothing"}, KeyError, "No column"),
        ({"along": "half"}, TypeError, "tl.differential"),
        ({"along": "flat"}, ValueError, "differ in"),
        ({"along": "spatial"}, KeyError, "obsm"),
        ({"key_added": "cespgrn"}, ValueError, "something else"),
        ({"layer": "nothing"}, KeyError, "No layer"),
    ],
)
def test_refusals_write_nothing(rewired, options, error, message):
    rewired.obs["flat"], before = 1.0, set(rewired.uns)
    with pytest.raises(error, match=message):
        rewire(rewired, **options)
    assert set(rewired.uns) == before


def test_corrections_reduce_to_the_textbook_ones():
    pvalues, pairs = np.random.default_rng(0).random(6) ** 4, np.arange(0, 12, 2)
    padded, ends = np.ones(15), np.array(np.triu_indices(6, 1))[:, pairs]
    padded[pairs] = pvalues
    np.testing.assert_allclose(
        edge_qvalues(pvalues, budget(np.zeros(6), 15)), stats.false_discovery_control(padded)[pairs]
    )
    simes = gene_pvalues(pvalues, np.zeros(6), ends, np.full(6, 5))[0]
    assert simes == pytest.approx(stats.false_discovery_control(padded[:5]).min())
    np.testing.assert_allclose(cauchy_combination(np.tile(pvalues[:, None], 2), np.array([0.3, 0.7])), pvalues)


def test_shared_simulations(shared):
    adata = fit(ad.read_h5ad(shared / "simulated" / "umi_medium.h5ad"))
    recall, precision = recall_and_precision(rewire(adata), switching(adata))
    assert recall >= 0.4
    assert precision >= 0.6
    null = rewire(fit(ad.read_h5ad(shared / "simulated" / "umi_constant.h5ad")))
    assert (null["qvalue"] < 0.05).sum() <= 0.005 * 1770
