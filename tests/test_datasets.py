"""The loaders of public data and of prior knowledge. None of these tests downloads anything."""

import hashlib

import anndata as ad
import numpy as np
import pandas as pd
import pytest

import grnscape as gs
from grnscape.datasets import _knowledge
from grnscape.datasets._download import fetch


@pytest.fixture
def original(shared, monkeypatch):
    monkeypatch.setenv("GRNSCAPE_DATA", str(shared / "original"))


@pytest.fixture
def cached(tmp_path, monkeypatch):
    """Put a text in the cache `tmp_path`, in place of a species' pinned file."""

    def put(folder, species, text):
        pins = {"tfs": _knowledge.TF_FILES, "collectri": _knowledge.COLLECTRI_FILES}[folder]
        name, _ = pins[species]
        (tmp_path / folder).mkdir(exist_ok=True)
        (tmp_path / folder / name).write_bytes(text.encode())
        monkeypatch.setitem(pins, species, (name, hashlib.sha256(text.encode()).hexdigest()))

    return put


@pytest.mark.parametrize(("loader", "species"), [("tfs", "rat"), ("tfs", "Human"), ("tfs", None), ("collectri", "fly")])
def test_an_unknown_species_is_refused_before_any_download(loader, species, tmp_path):
    with pytest.raises(ValueError, match=rf"`species` must be one of \['human', 'mouse'.*not {species!r}"):
        getattr(gs.datasets, loader)(species, cache_dir=tmp_path)
    assert not list(tmp_path.iterdir())


def test_a_cached_file_can_have_another_name_than_its_source(tmp_path):
    (path := tmp_path / "own.csv").write_bytes(b"1")
    sha256 = hashlib.sha256(b"1").hexdigest()
    assert fetch(tmp_path.name, "owner/repository/commit/data.csv", sha256, tmp_path.parent, name="own.csv") == path


def test_mouse_tfs_are_those_of_the_human_list_or_without_a_namesake(cached, tmp_path):
    cached("tfs", "human", "SPI1\nPOU2F2\nTP53\nPHF19 \n")
    cached("tfs", "mouse", "Spi1\nMagoh\nPou2f2 \nZfp423 \nZfp354a\nTrp53\nTrp53bp1\nObox3\nObox3-ps8\n")
    assert gs.datasets.tfs("human", cache_dir=tmp_path) == ["PHF19", "POU2F2", "SPI1", "TP53"]
    assert gs.datasets.tfs("mouse", cache_dir=tmp_path) == ["Obox3", "Pou2f2", "Spi1", "Trp53", "Zfp354a", "Zfp423"]


def test_collectri_gives_mouse_genes_their_mouse_symbols(cached, tmp_path):
    cached("collectri", "mouse", "source,target,weight,PMID\nTp53,Ca1,1,1;2\nZnf143,Casp3,-1,\nZnf76,Tpm1,1,3\n")
    rows = gs.datasets.collectri("mouse", cache_dir=tmp_path).to_numpy().tolist()
    assert rows == [["Trp53", "Car1", 1], ["Zfp143", "Casp3", -1], ["Zfp523", "Tpm1", 1]]


@pytest.mark.parametrize("name", ["myeloid", "pbmc_ifnb"])
def test_loaders_give_the_prepared_files_and_can_be_saved(shared, name, tmp_path):
    loaded = getattr(gs.datasets, name)(cache_dir=shared / "original")
    expected = ad.read_h5ad(shared / "real" / f"{name}.h5ad")
    if name == "myeloid":
        is_erythroid = expected.obs.eval("weight_erythroid > weight_myeloid")
        expected.obs["lineage"] = is_erythroid.map({True: "erythroid", False: "myeloid"}).astype("category")
    loaded.copy().write_h5ad(tmp_path / "saved.h5ad")
    for adata in (loaded, ad.read_h5ad(tmp_path / "saved.h5ad")):
        assert (adata.X != expected.X).nnz == 0
        assert list(adata.var_names) == list(expected.var_names)
        pd.testing.assert_frame_equal(adata.obs, expected.obs, rtol=1e-12, atol=0)
        np.testing.assert_equal(dict(adata.obsm), dict(expected.obsm))


@pytest.mark.usefixtures("original")
@pytest.mark.parametrize(
    ("species", "size", "present", "absent"),
    [
        ("human", 1639, "TP53 SPI1 PHF19 ZNF143", "ACTB"),
        ("mouse", 1160, "Trp53 Trp63 Spi1 Klf1 Pou2f2 Zfp42 Zfp143 Zfp423 Nkx2-5 T", "Magoh P4hb Rps4x"),
        ("fly", 815, "eve twi Su(H) l(1)sc", "Act5C"),
    ],
)
def test_tf_lists(species, size, present, absent):
    names = gs.datasets.tfs(species)
    assert len(names) == len(set(names)) == size
    assert set(present.split()) <= set(names)
    assert set(absent.split()).isdisjoint(names)


@pytest.mark.usefixtures("original")
@pytest.mark.parametrize(
    ("species", "size", "edge"), [("human", 43_178, ("TP53", "CDKN1A")), ("mouse", 38_665, ("Trp53", "Cdkn1a"))]
)
def test_collectri_has_one_signed_row_for_each_edge(species, size, edge):
    edges = gs.datasets.collectri(species)
    assert list(edges) == ["source", "target", "weight"]
    assert len(edges) == len(edges.dropna().drop_duplicates(["source", "target"])) == size
    assert set(edges["weight"]) == {-1, 1}
    assert edges.set_index(["source", "target"])["weight"][edge] == 1


@pytest.mark.usefixtures("original")
@pytest.mark.parametrize(("name", "species"), [("myeloid", "mouse"), ("pbmc_ifnb", "human")])
def test_cespgrn_takes_the_tfs_and_the_prior(name, species):
    adata = getattr(gs.datasets, name)()[::2].copy()
    tfs, prior = gs.datasets.tfs(species), gs.datasets.collectri(species)
    genes = adata.var_names[adata.var_names.isin(prior["target"]) & (adata.X.getnnz(axis=0) > adata.n_obs / 4)]
    gs.tl.cespgrn(adata, genes=genes[:150], tfs=tfs, prior=prior, n_anchors=6)
    network = gs.get.network(adata)
    assert len(network)
    assert network[["source", "target"]].isin(tfs).any(axis=1).all()  # the prior may lead from a cofactor to a TF


@pytest.mark.usefixtures("original")
def test_decoupler_finds_the_interferon_response_with_collectri():
    decoupler = pytest.importorskip("decoupler")
    adata = gs.datasets.pbmc_ifnb()[::10].copy()
    adata.X = adata.X.log1p()
    decoupler.mt.ulm(adata, gs.datasets.collectri("human"))
    means = adata.obsm["score_ulm"].groupby(adata.obs["condition"], observed=True).mean()
    assert {"STAT1", "STAT2", "IRF9"} <= set((means.loc["stim"] - means.loc["ctrl"]).nlargest(10).index)
