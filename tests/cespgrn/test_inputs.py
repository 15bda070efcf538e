"""What users bring gets the right result, or a clear refusal that leaves the object as it was."""

import anndata as ad
import numpy as np
import pandas as pd
import pytest
from mudata import MuData
from scipy import sparse

import grnscape as gs

QUICK_PUBLISHED = {"preset": "published", "bandwidths": 0.1, "penalties": 0.1, "n_neighbors": 20}
both_presets = pytest.mark.parametrize("settings", [{}, QUICK_PUBLISHED], ids=["default", "published"])


def refused(data, error, message, **settings):
    rna = data["rna"] if isinstance(data, MuData) else data
    before = repr(rna)
    with pytest.raises(error, match=message):
        gs.tl.cespgrn(data, **settings)
    assert repr(rna) == before


@pytest.fixture(scope="module")
def expected(_small, fit):
    return fit(_small.copy())


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix, sparse.csc_matrix, sparse.csr_array])
@pytest.mark.parametrize("dtype", ["uint16", "int64", "float64"])
def test_any_matrix(small, fit, expected, form, dtype):
    small.X = form(small.X.toarray().astype(dtype))
    np.testing.assert_array_equal(fit(small), expected)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix, sparse.csc_matrix])
def test_a_backed_file_is_read_and_untouched(small, fit, expected, form, tmp_path):
    small.X = form(small.X.toarray())
    small.write_h5ad(path := tmp_path / "cells.h5ad")
    saved, backed = path.read_bytes(), ad.read_h5ad(path, backed="r")
    np.testing.assert_array_equal(fit(backed), expected)
    refused(backed[:100], ValueError, "to_memory")
    assert path.read_bytes() == saved


def test_a_dask_matrix(small, fit, expected):
    small.X = pytest.importorskip("dask.array").from_array(small.X.toarray(), chunks=(150, -1))
    np.testing.assert_array_equal(fit(small), expected)


def test_a_view_leaves_its_parent_alone(fitted, fit):
    before, view = gs.get.tensor(fitted), fitted[:300]
    np.testing.assert_array_equal(fit(view), fit(fitted[:300].copy()))
    np.testing.assert_array_equal(gs.get.tensor(fitted), before)


def test_a_layer_and_a_mudata(small, fit, expected):
    small.layers["counts"], small.X = small.X, None
    mdata = MuData({"gex": small})
    refused(small, ValueError, "counts")
    gs.tl.cespgrn(mdata, genes="in_network", layer="counts", rna_mod="gex")
    np.testing.assert_array_equal(gs.get.tensor(mdata, rna_mod="gex"), expected)
    with pytest.raises(KeyError, match=r"gex.*rna_mod"):
        gs.tl.cespgrn(mdata)


@pytest.mark.parametrize("transform", [np.log1p, lambda x: np.log2(1 + x), lambda x: x], ids=["ln", "log2", "no log"])
def test_normalised_values_give_the_result_of_counts(small, fit, expected, transform):
    counts = small.X.toarray()
    small.X = transform(counts / counts.sum(axis=1, keepdims=True) * 1e4)
    np.testing.assert_allclose(fit(small), expected, atol=1e-5)


def test_scaled_values_work_on_ranks_unless_zeros_matter(small, fit, expected):
    logged = np.log1p(small.X.toarray() / np.asarray(small.X.sum(axis=1)) * 500)
    small.X = (logged - logged.mean(axis=0)) / logged.std(axis=0)
    refused(small, ValueError, "was scaled", zeros="skip")
    refused(small, ValueError, "negative values", counts=True)
    assert np.corrcoef(fit(small).mean(axis=0).ravel(), expected.mean(axis=0).ravel())[0, 1] > 0.8


def test_residuals_of_sparse_counts_are_refused():
    sc = pytest.importorskip("scanpy")
    adata = gs.datasets.simulate_rewiring(200, 12, n_tfs=3, n_background=20, mean_count=1)
    sc.pp.calculate_qc_metrics(adata, percent_top=None, out=False)
    sc.pp.log1p(adata)
    sc.pp.regress_out(adata, "total_counts")
    refused(adata, ValueError, "regress_out.*layer")
    gs.tl.cespgrn(adata, counts=False)
    assert adata.uns["cespgrn"]["params"]["values"] == "signed"


def test_gaussian_values_have_no_zeros_to_skip(fit):
    adata = ad.AnnData(np.random.default_rng(0).normal(size=(100, 5)))
    skipped = fit(adata, genes=None, **QUICK_PUBLISHED)
    np.testing.assert_allclose(skipped, fit(adata, genes=None, zeros="tie", **QUICK_PUBLISHED), atol=2e-3)


def test_a_mudata_in_another_order_than_its_rna(fitted):
    mdata = MuData({"protein": ad.AnnData(obs=fitted.obs.iloc[::-1, :0]), "rna": fitted})
    mdata.obs["late"] = fitted.obs["pseudotime"] > 0.8
    edges = gs.get.edges(mdata, cells=mdata.obs["late"])
    assert edges.obs["pseudotime"].min() > 0.8
    assert edges.obs["late"].all()
    with pytest.raises(ValueError, match="order cells differently"):
        gs.get.edges(mdata, cells=mdata.obs["late"].to_numpy())
    mdata.obsm["spatial"] = np.zeros((400, 2))
    fitted.obs_names += "-1"
    refused(mdata, ValueError, "update")


@pytest.mark.parametrize("key", ["spatial", "pca", "a/b"])
def test_a_key_never_overwrites_other_data(small, key):
    small.obsm["spatial"] = small.obsm["X_pca"] = np.ones((400, 2))
    refused(small, ValueError, key, key_added=key)


def test_fractional_counts_are_not_truncated(small, fit, expected):
    small.X = small.X.toarray() * np.random.default_rng(0).uniform(0.009, 0.01, small.shape)
    assert np.corrcoef(fit(small, counts=True).mean(axis=0).ravel(), expected.mean(axis=0).ravel())[0, 1] > 0.7


@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_values_that_are_not_finite(small, bad):
    small.obsm["spatial"] = np.ones((400, 2))
    small.obsm["spatial"][7, 1] = bad
    refused(small, ValueError, "spatial.*cell7")
    small.X = small.X.toarray()
    small.X[3, 5] = bad
    refused(small, ValueError, "cell3.*gene5", kernel="expression")


@both_presets
def test_constant_genes_and_empty_cells(small, fit, settings):
    counts = small.X.toarray()
    counts[:, 4], counts[:, 5], counts[small.obs["pseudotime"] < 0.4, 6] = 0, 3, 0
    small.X = counts
    assert not fit(small, **settings)[:, [4, 5]].any()
    counts[:5] = 0
    small.X = counts
    networks = fit(small, **settings)
    assert networks.shape == (400, 16, 16)
    assert np.isfinite(networks).all()


@both_presets
@pytest.mark.parametrize("rows", [np.arange(3), np.arange(12), np.arange(200) % 4, np.zeros(60, int)])
@pytest.mark.parametrize("kernel", ["expression", "spatial"])
def test_few_or_identical_cells(small, fit, settings, rows, kernel):
    adata = ad.AnnData(small.X[rows], var=small.var, obsm={"spatial": np.c_[rows, rows % 2]})
    assert np.abs(fit(adata, kernel=kernel, **settings)).max() <= 1
    assert np.isfinite(adata.obsm["X_cespgrn"]).all()


def test_far_types_do_not_borrow():
    adata = gs.datasets.simulate_rewiring(600, 12, n_tfs=3, layout="types")
    gs.tl.cespgrn(adata, genes="in_network")
    assert len(adata.obs[["cell_type", "cespgrn_population"]].drop_duplicates()) == 4
    assert adata.obs["cespgrn_population"].nunique() == 4
    assert adata.obs["cespgrn_ess"].max() < 200


@both_presets
def test_slides_are_fitted_alone(small, fit, settings):
    small.obsm["spatial"] = np.random.default_rng(0).random((400, 3))
    small.obs["slice"] = np.tile(["a", "b"], 200)
    refused(small, ValueError, "library_key='slice'")
    together = fit(small, library_key="slice", **settings)
    np.testing.assert_allclose(together[::2], fit(small[::2].copy(), **settings), atol=1e-6)


def test_slides_named_in_uns(small, fit):
    small.obsm["spatial"] = np.random.default_rng(0).random((400, 2))
    small.uns["spatial"] = {"a": {}, "b": {}}
    refused(small, ValueError, "several slides")
    small.obs["sample"] = np.tile(["a", "b"], 200)
    refused(small, ValueError, "library_key='sample'")
    small.obsm["spatial"][::2] += 5
    fit(small)
    assert small.obs["cespgrn_population"].nunique() == 2


def test_names_that_do_not_match(small):
    small.var["ensembl"] = "ENSG" + small.var_names.str[4:]
    refused(small, KeyError, "GENE1.*'gene1'", tfs=["GENE1"])
    refused(small, KeyError, "ENSG1.*'ensembl'", tfs=["ENSG1"])
    refused(small, KeyError, "'absent'", genes=["gene1", "gene2", "absent"])
    refused(small, ValueError, "None of the TFs", genes="in_network", tfs=["gene40"])
    small.var_names = ["twice", "twice", *small.var_names[2:]]
    refused(small, ValueError, "twice")


def test_tfs_in_any_form(small, fit, tmp_path, caplog):
    expected = fit(small, tfs="is_tf")
    assert not expected[:, 4:, 4:].any()
    (path := tmp_path / "tfs.csv").write_bytes(b"\xef\xbb\xbfTF\r\ngene3\r\n\r\ngene1 \r\ngene0\r\ngene2\r\n")
    forms = ["gene3", "absent", "gene1", "gene0", "gene2"], small.var["is_tf"].to_numpy(), small.var["is_tf"][::-1]
    for tfs in (*forms, path, str(path)):
        np.testing.assert_array_equal(fit(small, tfs=tfs), expected)
    assert "1 of 5 names are not in the data: 'absent'" in caplog.text


@pytest.mark.parametrize("settings", [{"beta": 0}, {"prior_mode": "soft", **QUICK_PUBLISHED}])
def test_pairs_without_a_tf_are_never_reported(small, fit, settings):
    networks = fit(small, tfs="is_tf", **settings)
    assert networks.any()
    assert not networks[:, 4:, 4:].any()


def test_a_large_panel_is_cut_to_variable_genes_and_tfs(caplog):
    rng = np.random.default_rng(0)
    rates = np.tile(np.r_[rng.uniform(4, 8, 100), rng.uniform(0.3, 8, 2400)], (100, 1))
    rates[:, :100] *= rng.gamma(0.5, 2, (100, 100))
    rates[:, -1] = 0
    adata = ad.AnnData(rng.poisson(rates))
    gs.tl.cespgrn(adata, tfs=[str(gene) for gene in range(2480, 2500)], n_anchors=2)
    fitted = set(adata.uns["cespgrn"]["genes"].astype(int))
    assert {*range(100), *range(2480, 2499)} <= fitted
    assert 2499 not in fitted
    assert len(fitted) < 520
    assert "500 most variable of 2500" in caplog.text


@pytest.mark.parametrize(("shape", "preset"), [((1000, 200_000), "default"), ((2_000_000, 10), "published")])
def test_a_job_larger_than_memory(shape, preset):
    adata = ad.AnnData(sparse.csr_matrix(shape, dtype=np.float32))
    refused(adata, ValueError, r"needs about [\d,.]+ GB.*genes", genes=np.ones(shape[1], bool), preset=preset)


@pytest.mark.parametrize(
    "settings",
    [
        {"preset": "paper"},
        {"zeros": "drop"},
        {"kernel": "time"},
        {"prior_mode": "firm"},
        {"penalties": [0.1, 0]},
        {"penalties": []},
        {"sample_sizes": 0.5},
        {"sample_sizes": 50, "bandwidths": 1},
        {"beta": -1},
        {"n_anchors": 0},
        {"n_neighbors": 2.5},
        {"n_jobs": 0},
        {"genes": ["gene0"]},
        {"solver": "newton"},
        {"use_rep": "X_pca", "kernel": "spatial"},
    ],
    ids=str,
)
def test_bad_settings_are_named(small, settings):
    refused(small, ValueError, next(iter(settings)), **settings)


def test_missing_columns_and_labels(small):
    refused(small, KeyError, "donor", batch_key="donor")
    refused(small, KeyError, "X_pca", use_rep="X_pca")
    small.obs["donor"] = pd.Categorical([None, *["a"] * 399])
    refused(small, ValueError, "cell0", batch_key="donor")


@pytest.mark.parametrize(
    "settings",
    [
        {"zeros": "skip", "n_neighbors": 30},
        {"zeros": "discount", "sample_sizes": 100},
        {"bandwidths": [0.1, 1], "penalties": 0.1},
        {"n_anchors": 400, "sample_sizes": 200},
        {**QUICK_PUBLISHED, "zeros": "tie", "n_anchors": 40},
        {"preset": "published", "sample_sizes": 200, "batch_key": "branch", "n_neighbors": 30},
    ],
    ids=str,
)
def test_each_setting_overrides_its_preset(small, fit, settings):
    fit(small, **settings)
    scores = gs.metrics.evaluate(small, n_cells=20)
    assert scores["average_precision"] > 1.5 * scores["chance"]
    for name, value in settings.items():
        assert np.array_equal(np.ravel(small.uns["cespgrn"]["params"][name]), np.ravel(value))
