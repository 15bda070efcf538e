"""The slots, the getters, and what saving, subsetting and concatenating do to them."""

import anndata as ad
import mudata as md
import numpy as np
import pytest

import grnscape as gs


def test_slots_and_getters_agree(fitted):
    tensor, result = gs.get.tensor(fitted), fitted.uns["cespgrn"]
    first, second = result["edges"]["source"], result["edges"]["target"]
    levels, broad = result["broad"]["levels"], result["broad"]["weights"][result["populations"]]
    at_anchors = result["networks"].toarray() + broad * levels[:, first] * levels[:, second]
    assert list(result["genes"]) == list(fitted.var_names[:16])
    for matrix in (result["networks"], fitted.obsm["cespgrn"]):
        assert (matrix.format, matrix.dtype) == ("csr", np.float32)
    np.testing.assert_allclose(fitted.obsm["cespgrn"].sum(axis=1), 1, rtol=1e-6)
    np.testing.assert_allclose(tensor[:, first, second], fitted.obsm["cespgrn"] @ at_anchors, atol=1e-6)
    np.testing.assert_allclose(fitted.varp["cespgrn"].toarray(), np.pad(tensor.mean(axis=0), (0, 60)), atol=1e-5)
    assert fitted.obs["cespgrn_ess"].between(98, 102).all()

    edges = gs.get.edges(fitted, min_weight=0)
    source, target = (fitted.var_names.get_indexer(edges.var[end]) for end in ("source", "target"))
    np.testing.assert_allclose(edges.X, tensor[:, source, target])
    assert 2 * edges.n_vars == tensor.any(axis=0).sum()

    in_a = (fitted.obs["branch"] == "A").to_numpy()
    for selection, cells in [({}, slice(None)), ({"cells": "cell3"}, [3]), ({"groupby": "branch", "group": "A"}, in_a)]:
        network, mean = gs.get.network(fitted, min_weight=0.01, **selection), tensor[cells].mean(axis=0)
        source, target = (fitted.var_names.get_indexer(network[end]) for end in ("source", "target"))
        np.testing.assert_allclose(network["weight"], mean[source, target], atol=1e-5)
        assert 2 * len(network) == (np.abs(mean) > 0.01).sum()
        assert network["weight"].abs().is_monotonic_decreasing


def test_the_embedding_keeps_distances_between_networks(fitted):
    weights, embedding = gs.get.edges(fitted, min_weight=0).X, fitted.obsm["X_cespgrn"]
    distances = [np.linalg.norm(values - values[0], axis=1) for values in (weights, embedding)]
    np.testing.assert_allclose(*distances, atol=0.03)


def test_named_cells_keep_their_order(fitted):
    np.testing.assert_array_equal(gs.get.tensor(fitted, cells=["cell9", "cell2"]), gs.get.tensor(fitted)[[9, 2]])
    with pytest.raises(KeyError, match="absent"):
        gs.get.tensor(fitted, cells=["cell9", "absent"])
    with pytest.raises(KeyError, match=r"'C'.*'A'"):
        gs.get.network(fitted, groupby="branch", group="C")


def test_edges_run_from_their_tf(small):
    gs.tl.cespgrn(small, genes="in_network", tfs=["gene3", "gene15"])
    network = gs.get.network(small)
    assert set(network["source"]) == {"gene3", "gene15"}
    assert network["directed"].equals(~network["target"].isin(["gene3", "gene15"]))


@pytest.mark.parametrize("suffix", ["h5ad", "zarr", "h5mu"])
def test_a_fit_with_awkward_names_survives_saving(small, tmp_path, suffix):
    small.var_names = ["HLA-A", "NK/T", "E(spl)m5", "HLA", "A-NK/T", *small.var_names[5:]]
    small.obs["type"] = np.tile(["NK/T", "B"], 200)
    prior = small.uns["true_edges"].iloc[:1].assign(source="NK/T", target="HLA-A")
    gs.tl.cespgrn(small, genes="in_network", prior=prior, batch_key="type", key_added="fit")
    gs.tl.stability(small, key="fit", n_subsamples=1)
    path = tmp_path / f"saved.{suffix}"
    if suffix == "h5mu":
        md.MuData({"rna": small}).write(path)
        loaded = md.read_h5mu(path)
    else:
        getattr(small, f"write_{suffix}")(path)
        loaded = getattr(ad, f"read_{suffix}")(path)
    np.testing.assert_array_equal(gs.get.tensor(loaded, key="fit"), tensor := gs.get.tensor(small, key="fit"))
    options = {"groupby": "type", "group": "NK/T", "key": "fit"}
    assert gs.get.network(loaded, **options).equals(gs.get.network(small, **options))
    edges = gs.get.edges(loaded, edges=[("HLA-A", "NK/T"), ("HLA", "A-NK/T")], key="fit")
    np.testing.assert_array_equal(edges.X, tensor[:, [0, 3], [1, 4]])
    gs.tl.stability(loaded, key="fit", n_subsamples=1)
    assert gs.get.network(loaded, **options).equals(gs.get.network(small, **options))


def test_subsets_stay_right(fitted):
    tensor, cells = gs.get.tensor(fitted), np.arange(399, 0, -7)
    for subset in (fitted[cells], fitted[cells][:, np.arange(40, 3, -1)].copy()):
        np.testing.assert_array_equal(gs.get.tensor(subset), tensor[cells])
    rejoined = ad.concat([fitted[:100], fitted[100:]], uns_merge="first")
    np.testing.assert_array_equal(gs.get.tensor(rejoined), tensor)


def test_joined_fits_are_refused(fitted):
    other = fitted[:200].copy()
    gs.tl.cespgrn(other, genes="in_network", n_anchors=fitted.obsm["cespgrn"].shape[1])
    with pytest.raises(ValueError, match="another fit"):
        gs.get.tensor(ad.concat([fitted, other], uns_merge="first", index_unique="-", join="outer"))
    with pytest.raises(KeyError, match="concat"):
        gs.get.network(ad.concat([fitted, other], index_unique="-", join="outer"))


def test_missing_newer_and_oversized_results(small, fitted, monkeypatch):
    with pytest.raises(KeyError, match=r"Run `tl\.cespgrn` first"):
        gs.get.network(small)
    with pytest.raises(KeyError, match=r"\['cespgrn'\] as `key`"):
        gs.get.network(fitted, key="other")
    monkeypatch.setattr("psutil.virtual_memory", lambda: type("Memory", (), {"available": 1000}))
    for getter in (gs.get.tensor, gs.get.edges):
        with pytest.raises(ValueError, match="fewer `cells`"):
            getter(fitted)
    fitted.uns["cespgrn"]["format_version"] = 3
    with pytest.raises(ValueError, match="Upgrade"):
        gs.get.network(fitted)
