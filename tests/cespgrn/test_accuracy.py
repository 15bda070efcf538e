"""The default against planted truths and the paper's findings."""

import anndata as ad
import numpy as np
import pytest
from scipy import sparse
from scipy.spatial import KDTree
from scipy.stats import norm, rankdata, spearmanr
from sklearn.covariance import graphical_lasso
from sklearn.neighbors import NearestNeighbors

import grnscape as gs
from grnscape._input.truth import read_truth


@pytest.mark.parametrize("layout", ["line", "branches", "plane", "types"])
def test_beats_one_network_for_all_cells(layout):
    adata = gs.datasets.simulate_rewiring(1500, 30, n_tfs=6, n_background=200, mean_count=8, layout=layout, rng=11)
    gs.tl.cespgrn(adata, genes="in_network")
    scores = gs.metrics.evaluate(adata, n_cells=30)

    counts = adata.X.toarray().astype(float)
    logged = np.log1p(counts / counts.sum(axis=1, keepdims=True) * counts.sum(axis=1).mean())[:, :30]
    pooled = graphical_lasso(np.corrcoef(logged.T), 0.05)[1][np.triu_indices(30, 1)]
    truth = read_truth(adata, "true_edges", adata.var_names[:30], np.arange(30))
    truth = truth.toarray()[:, np.flatnonzero(np.triu(np.ones((30, 30)), 1))]
    assert scores["average_precision"] > 1.2 * gs.metrics.average_precision(pooled, truth)
    assert scores["tracking"] > 0.5


def test_the_pooled_scale_is_a_graphical_lasso_on_normal_scores():
    rng = np.random.default_rng(0)
    chain = np.eye(8) + 0.15 * (np.eye(8, k=1) + np.eye(8, k=-1))
    values = rng.multivariate_normal(np.zeros(8), np.linalg.inv(chain), 4000) ** 3
    adata = ad.AnnData(values, obsm={"spatial": rng.random((4000, 2))})
    gs.tl.cespgrn(adata, sample_sizes=4000, penalties=0.03)
    precision = graphical_lasso(np.corrcoef(norm.ppf(rankdata(values, axis=0) / 4001).T), 0.03)[1]
    expected = np.eye(8) - precision / np.sqrt(np.outer(precision.diagonal(), precision.diagonal()))
    np.testing.assert_allclose(adata.varp["cespgrn"].toarray(), expected, atol=0.01)


@pytest.mark.parametrize("depth_spread", [0.4, 0.8])
@pytest.mark.parametrize("scaled", [False, True])
def test_depth_and_drift_make_no_edges(fit, depth_spread, scaled):
    adata = gs.datasets.simulate_rewiring(2000, 40, tfs_per_gene=0, mean_count=1, depth_spread=depth_spread, rng=5)
    if scaled:
        logged = np.log1p(adata.X.toarray() / np.asarray(adata.X.sum(axis=1)) * 400)
        adata.X = (logged - logged.mean(axis=0)) / logged.std(axis=0)
    assert (np.abs(fit(adata)) > 0.05).mean() < 0.005


def test_the_total_of_a_small_panel_makes_no_edges(fit):
    adata = gs.datasets.simulate_rewiring(2000, 50, tfs_per_gene=0, n_background=0, mean_count=2, rng=7)
    assert (np.abs(fit(adata)) > 0.05).mean() < 0.01


@pytest.mark.parametrize("difference", ["batch", "domain"])
def test_depth_makes_no_edges_where_levels_differ(fit, difference):
    rng = np.random.default_rng(1)
    positions = rng.random((2000, 2))
    side = (positions[:, 0] > 0.5).astype(int)
    rates = rng.lognormal(0, 0.5, (2000, 1)) * rng.lognormal(0, 1, 300) * rng.lognormal(0, 1, (2, 300))[side]
    adata = ad.AnnData(rng.poisson(rates), obsm={"spatial": positions})
    adata.obs["side"] = side
    settings = {"batch_key": "side", "kernel": "expression"} if difference == "batch" else {}
    assert (np.abs(fit(adata, genes=adata.var_names[:40], **settings)) > 0.05).mean() < 0.005


def test_a_batch_shift_makes_no_edges(fit):
    adata = gs.datasets.simulate_rewiring(2000, 30, tfs_per_gene=0, n_background=200, rng=2)
    rng = np.random.default_rng(0)
    adata.obs["batch"] = rng.choice(["a", "b"], 2000)
    shifted = (adata.obs[["batch"]] == "a").to_numpy() & (np.arange(230) < 8)
    adata.X = rng.binomial(adata.X.toarray().astype(int), np.where(shifted, 0.2, 1))
    assert fit(adata)[:, :8, :8].mean() > 10 * abs(fit(adata, batch_key="batch")[:, :8, :8].mean())
    assert gs.get.network(adata).empty


def test_a_constant_network_stays_nearly_constant():
    adata = gs.datasets.simulate_rewiring(1500, 30, rewired=0, rng=3)
    gs.tl.cespgrn(adata, genes="in_network")
    weights = gs.get.edges(adata).X
    assert np.median(weights.std(axis=0) / np.abs(weights.mean(axis=0))) < 0.2


def test_a_rare_type_gets_its_own_network():
    common, rare = (
        gs.datasets.simulate_rewiring(n, 12, n_tfs=6, tfs_per_gene=1, n_background=100, mean_count=40, rewired=0, rng=n)
        for n in (19_800, 200)
    )
    adata = ad.concat([common[:, :], rare], keys=["common", "rare"], label="type", index_unique="-")
    gs.tl.cespgrn(adata, genes=adata.var_names[:12])
    assert adata.uns["cespgrn"]["n_anchors"] == adata.obsm["cespgrn"].shape[1] <= 600
    found = gs.get.network(adata, groupby="type", group="rare").head(6)
    assert len(found.merge(rare.uns["true_edges"])) >= 5


def test_a_gene_has_no_edges_where_it_is_silent(fit):
    adata = gs.datasets.simulate_rewiring(1500, 12, n_tfs=3, mean_count=20, rewired=0, rng=1)
    time, counts = adata.obs["pseudotime"].to_numpy(), adata.X.toarray()
    counts[time < 0.5, 0] = 0
    adata.X = sparse.csr_matrix(counts)
    strongest = np.abs(fit(adata)[:, 0]).max(axis=1)
    assert strongest[time < 0.25].max() < 0.01
    assert strongest[time > 0.75].min() > 0.1


def test_stability_separates_true_edges_from_noise(small):
    gs.tl.cespgrn(small, genes="in_network", n_anchors=12)
    gs.tl.stability(small, n_subsamples=6, min_weight=0.03)
    network = gs.get.network(small, min_weight=0).merge(small.uns["true_edges"], how="left", indicator=True)
    by_truth = network.groupby(network["_merge"] == "both")["stability"].mean()
    assert by_truth[True] > 2 * by_truth[False] > 0
    gs.tl.cespgrn(small, genes="in_network", n_anchors=12)
    assert "stability" not in gs.get.network(small)


def test_drosophila_as_in_the_paper(shared):
    adata = gs.datasets.drosophila(cache_dir=shared / "original")
    gs.tl.cespgrn(adata)
    hubs = adata.var_names[np.argsort(-np.abs(gs.get.tensor(adata)).sum(axis=2).mean(axis=0))]
    edges = gs.get.edges(adata)
    assert {"eve", "ftz"} <= set(hubs[:5])
    assert "eve-ftz" in edges.var_names[np.argsort(-edges.X.var(axis=0))[:5]]
    assert adata.obs["cespgrn_ess"].median() < adata.n_obs / 6


def test_a_narrow_kernel_shows_stripes_across_the_trunk(shared):
    adata = gs.datasets.drosophila(cache_dir=shared / "original")
    gs.tl.cespgrn(adata, sample_sizes=6)
    trunk = adata[np.abs(adata.obsm["spatial"][:, 0] - 10) < 70]
    positions, weights = trunk.obsm["spatial"], gs.get.edges(trunk, edges=("eve", "ftz")).X.ravel()
    one, other = KDTree(positions).query_pairs(12, output_type="ndarray").T
    steps, changes = positions[one] - positions[other], (weights[one] - weights[other]) ** 2
    lengths = np.linalg.norm(steps, axis=1)
    lengthwise = np.abs(steps[:, 0]) / lengths
    assert changes[(lengths > 6) & (lengthwise > 0.9)].mean() > 2 * changes[(lengths > 6) & (lengthwise < 0.3)].mean()


def test_mesc_networks_order_the_stages_and_are_stable(shared):
    adata = gs.datasets.mesc(cache_dir=shared / "original")
    gs.tl.cespgrn(adata)
    stage = adata.obs["stage"].cat.codes.to_numpy()
    neighbours = NearestNeighbors(n_neighbors=15).fit(adata.obsm["X_cespgrn"]).kneighbors(return_distance=False)
    assert spearmanr(stage, stage[neighbours].mean(axis=1)).statistic > 0.8

    other = adata[np.random.default_rng(0).permutation(adata.n_obs)[27:]].copy()
    gs.tl.cespgrn(other, rng=1)
    one, two = (gs.get.network(fitted, min_weight=0).head(100) for fitted in (adata, other))
    assert len(one.merge(two, on=["source", "target"])) >= 80


@pytest.mark.parametrize("name", ["mesc", "drosophila"])
def test_loaders_give_the_prepared_files(shared, name, monkeypatch):
    monkeypatch.setenv("GRNSCAPE_DATA", str(shared / "original"))
    loaded, expected = getattr(gs.datasets, name)(), ad.read_h5ad(shared / "real" / f"{name}.h5ad")
    np.testing.assert_allclose(loaded.to_df(), expected.to_df()[loaded.var_names])
    for column in expected.var:
        assert loaded.var[column].equals(expected.var[column])
    for key in expected.obsm:
        flip = [1, 1, -1] if name == "drosophila" else 1  # so that dorsal is drawn at the top
        np.testing.assert_allclose(loaded.obsm[key], expected.obsm[key] * flip, rtol=1e-6)
