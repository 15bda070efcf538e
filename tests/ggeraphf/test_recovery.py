"""Planted and real structure is found."""

import anndata as ad
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.metrics import adjusted_rand_score, average_precision_score, roc_auc_score

import grnscape as gs

simulate = gs.datasets.simulate_regulons


def module_ari(adata, graph, n_factors=5, **settings):
    gs.tl.ggeraphf(adata, n_factors, graph=graph, n_jobs=1, **settings)
    return adjusted_rand_score(adata.var["true_module"], adata.var["ggeraphf_module"])


def pairs(adata, key):
    return sparse.csr_array(adata.varp[key]).toarray()[np.triu_indices(adata.n_vars, 1)]


def check_regulons(adata):
    plain = module_ari(adata, None)
    assert module_ari(adata, "input_grn") >= max(plain, 0.9)
    assert np.mean(adata.varm["ggeraphf"].argmax(axis=1) == adata.var["ggeraphf_module"].to_numpy()) > 0.95
    true, given, refined = (pairs(adata, key) for key in ("true_grn", "input_grn", "ggeraphf"))
    assert (refined[given > 0] > 0).all()
    assert average_precision_score(true, refined) > 1.75 * average_precision_score(true, given)
    for low, high in ((0, 0.05), (0.05, 0.5), (0.5, 1)):
        chosen = (low < refined) & (refined <= high)
        assert refined[chosen].mean() == pytest.approx(true[chosen].mean(), abs=0.08, rel=0)


def test_modules_and_network_of_the_simulator():
    check_regulons(simulate(rng=1))


def test_modules_and_network_of_another_simulator(shared):
    check_regulons(ad.read_h5ad(shared / "simulated" / "regulons.h5ad"))


@pytest.mark.parametrize("seed", [0, 1])
def test_a_dense_graph_lifts_sparse_counts_and_a_random_one_does_nothing(seed):
    adata = simulate(600, depth=5, degree=15, rng=seed)
    order = np.random.default_rng(seed).permutation(adata.n_vars)
    adata.varp["random"] = adata.varp["input_grn"][order][:, order]
    plain = module_ari(adata, None)
    assert module_ari(adata, "input_grn") > plain + 0.15
    assert module_ari(adata, "random") == pytest.approx(plain, abs=0.01)
    assert adata.uns["ggeraphf"]["graph_weight"] == 0


def test_communities_that_contradict_deep_counts_do_not_spoil_modules():
    adata = simulate(300, 120, 3, depth=1000)
    adata.varp["other"] = simulate(300, 120, 3, degree=20, rng=1).varp["true_grn"]
    assert module_ari(adata, "other", 3) == 1


@pytest.mark.parametrize("name_tfs", [True, False])
def test_hubs_stay_with_their_targets(name_tfs):
    adata, rng = simulate(500, 200, 4, depth=6), np.random.default_rng(0)
    modules, tfs = adata.var["true_module"].to_numpy(), adata.var_names[:24]
    chances = np.where(modules[:24, None] == modules, 0.5, 0.02) * rng.uniform(0.2, 2, (24, 1))
    sources, targets = np.nonzero(rng.random(chances.shape) < chances)
    table = pd.DataFrame({"source": tfs[sources], "target": adata.var_names[targets]})
    plain = module_ari(adata, None, 4)
    assert module_ari(adata, table, 4, tfs=tfs if name_tfs else None) > plain
    assert adjusted_rand_score(modules[:24], adata.var["ggeraphf_module"][:24]) == 1
    assert adata.varp["ggeraphf"][24:, 24:].nnz == 0


def test_published_blocks_follow_the_graph_and_its_network_is_lambda():
    adata = simulate(300, 90, 3, degree=20, recall=1, precision=0.9)
    assert module_ari(adata, "input_grn", 3, preset="published") == 1
    result, network = adata.uns["ggeraphf"], adata.varp["ggeraphf"].tocoo()
    rates = result["memberships"] @ (result["eta"] * np.where(np.eye(3), 1, result["rho"])) @ result["memberships"].T
    np.testing.assert_allclose(network.data, rates[network.row, network.col], rtol=1e-4)


def test_auto_graph_joins_genes_of_one_module_to_tfs(adata):
    adata.X = adata.X.toarray()
    adata.X[:, 30] = 0
    assert module_ari(adata, "auto", 3, tfs=adata.var_names[:20]) > 0.9
    edges, modules = adata.varp["ggeraphf_input"].tocoo(), adata.var["true_module"].to_numpy()
    assert edges.nnz > 40
    assert (np.minimum(edges.row, edges.col) < 20).all()
    assert np.mean(modules[edges.row] == modules[edges.col]) > 0.9
    assert 30 not in edges.row


@pytest.mark.parametrize(("n_modules", "dispersion"), [(5, 1e-6), (3, 0.1)])
def test_planted_number_of_factors_is_found(n_modules, dispersion):
    adata, rng = simulate(300, 80, n_modules, depth=1000), np.random.default_rng(0)
    rates = adata.obsm["true_weights"] @ adata.varm["true_loadings"].T
    adata.X = rng.poisson(rates * rng.gamma(1 / dispersion, dispersion, rates.shape))
    gs.tl.ggeraphf(adata, graph=None, n_jobs=1)
    assert adata.varm["ggeraphf"].shape[1] == n_modules
    curve = gs.pl.factor_selection(adata).lines
    np.testing.assert_array_equal(curve[0].get_ydata(), adata.uns["ggeraphf"]["selection"]["log_likelihood"])
    assert curve[-1].get_xdata()[0] == n_modules


def test_a_batch_shift_takes_no_factor():
    adata, rng = simulate(400, 100, 3, depth=300), np.random.default_rng(0)
    adata.obs["batch"] = batch = np.arange(400) % 2
    shifts = rng.lognormal(0, 0.8, (2, 100))
    adata.X = rng.poisson(adata.obsm["true_weights"] @ adata.varm["true_loadings"].T * shifts[batch])

    def separation(**settings):
        gs.tl.ggeraphf(adata, 4, graph=None, **settings)
        return max(abs(roc_auc_score(batch, scores) - 0.5) for scores in adata.obsm["ggeraphf_scores"].T)

    assert separation() > 0.2
    assert separation(batch_key="batch") < 0.1
    found = np.diff(np.log(adata.varm["ggeraphf_batch_effects"])).ravel()
    assert np.corrcoef(found, np.diff(np.log(shifts.T)).ravel())[0, 1] > 0.95

    new = ad.AnnData(adata.X[batch == 1], var=adata.var[[]])
    for name in ("1", "unseen"):
        new.obs["batch"] = name
        gs.tl.project(new, adata)
        assert np.abs(new.obsm["ggeraphf_scores"] - adata.obsm["ggeraphf_scores"][batch == 1]).mean() < 0.05


@pytest.mark.parametrize(("name", "n_factors", "least"), [("myeloid", 7, 0.55), ("pancreas", 8, 0.4)])
def test_top_factors_follow_cell_types(shared, name, n_factors, least):
    adata = ad.read_h5ad(shared / "real" / f"{name}.h5ad")
    gs.tl.ggeraphf(adata, n_factors, graph=None)
    assert adjusted_rand_score(adata.obs["cell_type"], adata.obsm["ggeraphf_scores"].argmax(axis=1)) > least


def test_pbmc(shared):
    adata = gs.datasets.pbmc(cache_dir=shared / "original")
    assert (adata.X != ad.read_h5ad(shared / "real" / "pbmc.h5ad").X).nnz == 0
    gs.tl.ggeraphf(adata, 6)
    assert adjusted_rand_score(adata.obs["subpop"], adata.obsm["ggeraphf_scores"].argmax(axis=1)) > 0.925

    counts = adata.X.tocoo()
    topics = np.einsum("nk,nk->n", adata.obsm["fasttopics_L"][counts.row], adata.varm["fasttopics_F"][counts.col])
    deviance = 2 * np.sum(
        counts.data * np.log(counts.data / (topics * adata.X.sum(axis=1).A1[counts.row])), dtype=float
    )
    assert adata.uns["ggeraphf"]["reconstruction"]["deviance"] < 1.01 * deviance
    top = set(gs.get.regulons(adata, n_genes=10)["target"])
    assert {"CD79A", "GNLY", "S100A8", "CD3D"} <= top
    assert not {"MALAT1", "ACTB", "B2M", "RPL13"} & top
