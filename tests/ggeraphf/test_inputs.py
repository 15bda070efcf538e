"""What users bring gives the same fit, or a clear refusal that leaves the object alone."""

import sys

import anndata as ad
import mudata
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import grnscape as gs


def fit(data, graph="input_grn", n_factors=3, **settings):
    gs.tl.ggeraphf(data, n_factors, graph=graph, **settings)
    return data


def edge_table(adata):
    edges = adata.varp["input_grn"].tocoo()
    return pd.DataFrame({"TF": adata.var_names[edges.row], "target": adata.var_names[edges.col], "importance": -2.0})


def slots(adata):
    return [list(slot) for slot in (adata.obs, adata.var, adata.obsm, adata.varm, adata.varp, adata.uns)]


@pytest.mark.parametrize(
    "convert",
    [lambda x: x.toarray().astype(np.uint16), lambda x: sparse.csc_array(x, dtype=np.float64), lambda x: x.astype(int)],
)
def test_storage_changes_nothing(adata, assert_same_fit, convert, monkeypatch):
    monkeypatch.setattr("grnscape._core.memory.VALUES_PER_BLOCK", 2_000)
    adata.layers["counts"], adata.X = convert(adata.X), adata.X.log1p()
    assert_same_fit(fit(adata, layer="counts"))


def test_permutation_through_a_view_permutes_the_result(adata, assert_same_fit):
    rng, before = np.random.default_rng(0), slots(adata)
    assert_same_fit(fit(adata[rng.permutation(adata.n_obs), rng.permutation(adata.n_vars)]))
    assert slots(adata) == before


def test_backed_file_is_untouched(adata, assert_same_fit, tmp_path):
    adata.write_h5ad(path := tmp_path / "data.h5ad")
    before = path.read_bytes()
    assert_same_fit(fit(ad.read_h5ad(path, backed="r")))
    assert path.read_bytes() == before


def test_mudata_survives_saving(adata, assert_same_fit, tmp_path):
    fit(mudata.MuData({"gex": adata}), rna_mod="gex").write(tmp_path / "data.h5mu")
    loaded = mudata.read_h5mu(tmp_path / "data.h5mu")
    assert_same_fit(loaded["gex"])
    assert len(gs.get.regulons(loaded, rna_mod="gex")) == adata.n_vars


@pytest.mark.parametrize("inference", ["variational", "gibbs"])
def test_threads_change_nothing(adata, assert_same_fit, inference, monkeypatch):
    monkeypatch.setattr("grnscape._methods.ggeraphf.allocation.NONZEROS_PER_CHUNK", 1_500)
    settings = {"inference": inference, "n_warmup": 2, "n_draws": 6, "n_starts": 2}
    assert_same_fit(fit(adata.copy(), n_jobs=3, **settings), fit(adata, n_jobs=1, **settings))


@pytest.mark.parametrize("form", ["table", "file", "matrix", "dense"])
def test_every_form_of_graph_gives_the_same_fit(adata, assert_same_fit, form, tmp_path, caplog):
    table = edge_table(adata)
    table = pd.concat([table, table[:5], pd.DataFrame([["gene1", "absent", 1.0]], columns=table.columns)])[::-1]
    table.to_csv(tmp_path / "graph.csv", sep=";", index=False, encoding="utf-8-sig", lineterminator="\r\n")
    adata.varp["dense"] = adata.varp["input_grn"].toarray() + np.eye(adata.n_vars) > 0
    matrix = pd.DataFrame(adata.varp["dense"], adata.var_names, adata.var_names)[::-1]
    assert_same_fit(fit(adata, {"table": table, "file": tmp_path / "graph.csv", "matrix": matrix}.get(form, form)))
    assert ("'absent'" in caplog.text) == (form in ("table", "file"))


def test_chosen_genes_equal_a_subset(adata, assert_same_fit):
    genes = adata.var_names[10:]
    assert_same_fit(fit(adata, genes=genes), fit(adata[:, genes].copy()))
    assert adata.var["ggeraphf_module"][:10].isna().all()
    assert not adata.varm["ggeraphf"][:10].any()


def test_fractional_counts_are_not_truncated(adata):
    adata.X = adata.X * 0.9
    with pytest.raises(ValueError, match="fractional=True"):
        fit(adata)
    fit(adata, fractional=True)
    assert (adata.obsm["X_ggeraphf"] @ adata.varm["ggeraphf"].T).sum() == pytest.approx(adata.X.sum(), rel=0.02)


@pytest.mark.parametrize("graph", ["auto", "input_grn"])
@pytest.mark.parametrize("kind", ["empty rows", "identical cells", "three cells"])
def test_degenerate_data_gives_finite_results(adata, kind, graph):
    adata.X = adata.X.toarray()
    adata.X[0] = adata.X[:, 0] = 0
    if kind == "identical cells":
        adata.X[:] = adata.X[1]
    adata = fit(adata[:3].copy() if kind == "three cells" else adata, graph, 2)
    np.testing.assert_allclose(adata.obsm["ggeraphf_scores"].sum(axis=1), 1, rtol=1e-5)
    assert np.isfinite(gs.get.regulons(adata)["weight"]).all()
    for network in (adata.varp[key] for key in adata.varp if key == "ggeraphf"):
        assert (network != network.T).nnz == 0
        assert ((network.data > 0) & (network.data <= 1)).all()
        assert not network.diagonal().any()


def logged(adata):
    adata.layers["counts"], adata.X = adata.X, adata.X.log1p()


def scaled(adata):
    adata.X = adata.X.toarray() - 1


def with_nan(adata):
    adata.X.data[0] = np.nan


def duplicated(adata):
    adata.var_names = ["gene1", *adata.var_names[1:]]


def empty(adata):
    adata.X = adata.X * 0


@pytest.mark.parametrize(
    ("spoil", "settings", "error", "message"),
    [
        (logged, {}, ValueError, "layer='counts'"),
        (scaled, {"fractional": True}, ValueError, "negative.*layer="),
        (with_nan, {}, ValueError, "NaN or inf, first at cell 'cell0'"),
        (duplicated, {}, ValueError, "duplicated: 'gene1'"),
        (empty, {}, ValueError, "no counts"),
        (None, {"graph": "typo"}, KeyError, "input_grn"),
        (None, {"graph": np.eye(60)}, TypeError, "varp"),
        (None, {"graph": pd.DataFrame({"source": ["GENE1"], "target": ["GENE2"]})}, KeyError, "another case"),
        (None, {"graph": pd.DataFrame({"source": ["gene1"], "target": ["gene1"]})}, ValueError, "no edge"),
        (None, {"graph": pd.DataFrame(np.nan, ["gene1"], ["gene2"])}, ValueError, "NaN"),
        (None, {"tfs": ["GENE1"]}, KeyError, "another case"),
        (None, {"tfs": ["gene1"], "genes": ["gene2", "gene3", "gene4"]}, ValueError, "None of `tfs`"),
        (None, {"n_factors": 1}, ValueError, "at least 2"),
        (None, {"n_factors": 2.5}, TypeError, "whole number"),
        (None, {"n_factors": 61}, ValueError, "too many"),
        (None, {"inference": "mcmc"}, ValueError, "gibbs"),
        (None, {"preset": "paper"}, ValueError, "published"),
        (None, {"inference": "gibbs", "fractional": True}, ValueError, "whole counts"),
        (None, {"graph_weight": 2}, ValueError, "0 to 1"),
        (None, {"n_starts": 10**9}, ValueError, "GB"),
        (None, {"batch_key": "typo"}, KeyError, "true_group"),
        (None, {"key_added": "input_grn"}, ValueError, "already holds"),
    ],
)
def test_refusals(adata, spoil, settings, error, message):
    if spoil:
        spoil(adata)
    before = slots(adata)
    with pytest.raises(error, match=message):
        fit(adata, **settings)
    assert slots(adata) == before


def test_missing_extra_names_its_command(adata, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyro", None)
    with pytest.raises(ImportError, match=r"pip install 'grnscape\[pyro\]'"):
        fit(adata, inference="nuts")


def test_interruption_leaves_the_earlier_fit(fitted, assert_same_fit, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr("grnscape._methods.ggeraphf.variational.expected_allocation", interrupt)
    with pytest.raises(KeyboardInterrupt):
        fit(fitted, None, 2)
    assert_same_fit(fitted)


def test_constant_genes_get_no_edges_from_the_counts(adata):
    adata.X = adata.X.toarray()
    adata.X[:, :2] = 3
    graph = fit(adata, "auto").varp["ggeraphf_input"]
    assert graph.nnz
    assert not graph[:2].nnz


def test_a_cespgrn_network_brings_its_tfs(assert_same_fit):
    adata = gs.datasets.simulate_rewiring(200, 20, n_tfs=4, n_background=20, mean_count=30)
    gs.tl.cespgrn(adata, genes="in_network", tfs="is_tf")
    assert_same_fit(fit(adata.copy(), "cespgrn"), fit(adata, "cespgrn", tfs="is_tf"))


def test_a_measurement_is_no_batch(adata):
    adata.obs["mitochondrial"] = np.linspace(0, 1, adata.n_obs)
    with pytest.raises(ValueError, match="their own batch"):
        fit(adata, batch_key="mitochondrial")
