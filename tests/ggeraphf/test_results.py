"""Reading, projecting onto and plotting a fit."""

import anndata as ad
import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import r2_score

import grnscape as gs


def test_a_housekeeping_gene_ranks_last(adata):
    adata.X = adata.X.toarray()
    adata.X[:, 0] = np.random.default_rng(0).poisson(adata.X.sum(axis=1))
    gs.tl.ggeraphf(adata, 3, graph=None)
    assert (adata.varm["ggeraphf"].argmax(axis=0) == 0).all()
    table = gs.get.regulons(adata)
    assert list(table.columns) == ["source", "target", "weight"]
    assert table.groupby("source")["weight"].is_monotonic_decreasing.all()
    assert "gene0" not in set(gs.get.regulons(adata, n_genes=15)["target"])


@pytest.mark.filterwarnings("ignore:.*zarr")
@pytest.mark.parametrize("kind", ["h5ad", "zarr"])
def test_saving_changes_nothing(adata, assert_same_fit, kind, tmp_path):
    adata.var_names = ["a/b", "HLA-A", "c(1)", *adata.var_names[3:]]
    adata.obs["batch"] = pd.Categorical(np.where(np.arange(adata.n_obs) % 2, "NK/T", "B"))
    settings = {"batch_key": "batch", "inference": "gibbs", "n_warmup": 2, "n_draws": 4}
    gs.tl.ggeraphf(adata, 3, graph="input_grn", genes=adata.var_names[:-5], **settings)
    getattr(adata, f"write_{kind}")(tmp_path / "fit")
    loaded = getattr(ad, f"read_{kind}")(tmp_path / "fit")
    assert_same_fit(loaded, adata)
    assert gs.pl.reconstruction(loaded).get_title() == gs.pl.reconstruction(adata).get_title()


def test_subsets_are_right_and_concatenations_refused(fitted):
    part, whole = fitted[::2, ::-3], gs.get.regulons(fitted)
    assert gs.get.regulons(part).equals(whole[whole["target"].isin(part.var_names)].reset_index(drop=True))
    r2 = r2_score(part.X.toarray().ravel(), (part.obsm["X_ggeraphf"] @ part.varm["ggeraphf"].T).ravel())
    assert f"R² = {r2:.3f}" in gs.pl.reconstruction(part).get_title()
    assert gs.pl.adjacency(part, "input").images[0].get_array().sum() == part.varp["input_grn"].sum()

    other = fitted[:100].copy()
    gs.tl.ggeraphf(other, 3, graph=None)
    with pytest.raises(ValueError, match="another fit"):
        gs.get.regulons(ad.concat([fitted, other], merge="first", uns_merge="first", index_unique="-"))


def test_projection_reproduces_the_fit_and_treats_missing_genes_as_unmeasured(fitted, adata):
    gs.tl.project(adata, fitted)
    np.testing.assert_allclose(adata.obsm["ggeraphf_scores"], fitted.obsm["ggeraphf_scores"], atol=0.03)
    assert gs.get.regulons(adata).equals(gs.get.regulons(fitted))

    few = adata[:5].copy()
    gs.tl.project(few, fitted)
    np.testing.assert_allclose(few.obsm["X_ggeraphf"], adata.obsm["X_ggeraphf"][:5], rtol=1e-5)
    half = adata[:, ::-2].copy()
    gs.tl.project(half, fitted)
    np.testing.assert_allclose(half.obsm["X_ggeraphf"].sum(axis=0), fitted.obsm["X_ggeraphf"].sum(axis=0), rtol=0.1)


def test_projection_refusals(fitted, adata):
    with pytest.raises(ValueError, match="overwrite"):
        gs.tl.project(fitted, fitted)
    with pytest.raises(KeyError, match=r"tl\.ggeraphf"):
        gs.tl.project(fitted, adata)
    adata.var_names = adata.var_names.str.upper()
    with pytest.raises(KeyError, match="another case"):
        gs.tl.project(adata, fitted)


def test_cell_plots_show_the_scores(fitted):
    fitted.obsm["X_umap"] = fitted.obsm["spatial"] = np.random.default_rng(0).random((fitted.n_obs, 2))
    fitted.obs["dpt_pseudotime"] = fitted.obsm["X_umap"][:, 0]
    scores = fitted.obsm["ggeraphf_scores"][:, 1]
    np.testing.assert_array_equal(gs.pl.factor_embedding(fitted).axes[1].collections[0].get_array(), scores)
    np.testing.assert_array_equal(gs.pl.factor_spatial(fitted, "factor_1").collections[0].get_array(), scores)
    np.testing.assert_array_equal(gs.pl.factor_pseudotime(fitted, 1).collections[0].get_offsets()[:, 1], scores)
    depth = fitted.X.toarray().sum(axis=1, keepdims=True)
    levels = np.log1p(fitted[:, fitted.var["ggeraphf_module"] == 1].X.toarray() / depth * np.median(depth))
    np.testing.assert_allclose(gs.pl.module_scores(fitted, 1).collections[0].get_array(), levels.sum(axis=1), rtol=1e-5)
    scaled = gs.pl.module_scores(fitted).axes[1].collections[0].get_array()
    np.testing.assert_allclose(
        scaled, (levels.sum(axis=1) - levels.sum(axis=1).min()) / np.ptp(levels.sum(axis=1)), atol=1e-5
    )
    with pytest.raises(KeyError, match="0 to 2"):
        gs.pl.factor_embedding(fitted, 3)


def test_summary_plots_show_the_fit(fitted):
    result, top = fitted.uns["ggeraphf"], gs.get.regulons(fitted, n_genes=4).query("source == 'factor_2'")
    assert [label.get_text() for label in gs.pl.top_genes(fitted, 2, n_genes=4).get_yticklabels()] == list(top.target)
    np.testing.assert_array_equal(gs.pl.block_matrix(fitted).images[0].get_array(), result["edge_rates"])
    correlations = gs.pl.factor_correlation(fitted).images[0].get_array()
    np.testing.assert_allclose(correlations, np.corrcoef(fitted.obsm["X_ggeraphf"].T), atol=1e-6)
    assert len(gs.pl.convergence(fitted).lines[0].get_ydata()) == len(result["trace"])
    with pytest.raises(KeyError, match="n_factors=None"):
        gs.pl.factor_selection(fitted)


def test_adjacency_is_sorted_by_module(fitted):
    modules = np.sort(fitted.var["ggeraphf_module"].to_numpy(int))
    within = modules[:, None] == modules
    given, refined, sampled = (panel.images[0].get_array() for panel in gs.pl.adjacency(fitted).axes[:3])
    assert refined.sum() == pytest.approx(fitted.varp["ggeraphf"].sum(), rel=1e-4)
    assert sampled.sum() == pytest.approx(given.sum(), rel=0.2)
    for image in (given, refined, sampled):
        assert image[within].mean() > 1.7 * image[~within].mean()


def test_simulator_has_the_stated_depth_and_noise():
    adata = gs.datasets.simulate_regulons(400, 600, 4, depth=50, degree=10, recall=0.6, precision=0.5)
    true, given = adata.varp["true_grn"], adata.varp["input_grn"]
    found = true.multiply(given).nnz
    measured = adata.X.sum() / 400, true.nnz / 600, found / true.nnz, found / given.nnz
    assert measured == pytest.approx((50, 10, 0.6, 0.5), rel=0.06)


@pytest.mark.parametrize("change", ["named", "renumbered", "joined", "duplicated"])
def test_modules_that_the_fit_did_not_give_are_refused(fitted, adata, change):
    if change == "joined":
        fitted = ad.concat([fitted, fitted], axis=1, merge="first", uns_merge="first", index_unique="-")
    elif change == "duplicated":
        fitted.var_names = ["gene1", *fitted.var_names[1:]]
    else:
        labels = ["T", "B", "NK"] if change == "named" else [1, 2, 0]
        fitted.var["ggeraphf_module"] = fitted.var["ggeraphf_module"].cat.rename_categories(labels)
    for read in (gs.get.regulons, gs.pl.reconstruction, lambda reference: gs.tl.project(adata, reference)):
        with pytest.raises(ValueError, match="duplicated" if change == "duplicated" else "as the fit left it"):
            read(fitted)


def test_renamed_genes_keep_their_regulons(fitted):
    expected = gs.get.regulons(fitted)
    fitted.var_names = fitted.var_names.str.upper()
    assert gs.get.regulons(fitted).equals(expected.assign(target=expected["target"].str.upper()))


def test_reconstruction_refuses_relabelled_batches(adata):
    adata.obs["batch"] = np.arange(adata.n_obs) % 2
    gs.tl.ggeraphf(adata, 3, graph=None, batch_key="batch")
    adata.obs["batch"] += 1
    with pytest.raises(ValueError, match="no batch '2'"):
        gs.pl.reconstruction(adata)


def test_a_few_names_that_match_by_chance_do_not_hide_another_case(fitted, adata):
    adata.var_names = ["gene0", "gene1", *adata.var_names[2:].str.upper()]
    with pytest.raises(KeyError, match="another case"):
        gs.tl.project(adata, fitted)


def test_overlapping_slides_are_not_drawn_on_top_of_each_other(fitted):
    fitted.obsm["spatial"] = np.random.default_rng(0).random((fitted.n_obs, 2))
    fitted.obs["slice"] = np.arange(fitted.n_obs) % 2
    with pytest.raises(ValueError, match="library_key='slice'"):
        gs.pl.factor_spatial(fitted)


def test_a_fit_does_not_overwrite_other_loadings(adata):
    with pytest.raises(ValueError, match="already holds"):
        gs.tl.ggeraphf(adata, 3, key_added="true_loadings")
