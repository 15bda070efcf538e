"""A SpatialData, a lazily read AnnData, and a MuData whose genes are IDs."""

import sys
from types import MappingProxyType, SimpleNamespace

import anndata as ad
import numpy as np
import pandas as pd
import pytest

import grnscape as gs


def cells():
    rng = np.random.default_rng(0)
    adata = ad.AnnData(rng.poisson(5, (90, 4)), obsm={"spatial": rng.random((90, 2))})
    adata.obs["time"], adata.obs["region"], adata.obs["cell"] = rng.random(90), pd.Categorical(["a"] * 90), range(90)
    return adata


class StandIn(SimpleNamespace):
    """What is read of a SpatialData, whose package is too large to install for one test."""

    images = labels = points = shapes = MappingProxyType({})


@pytest.fixture(params=["spatialdata", "stand-in"])
def sdata(request, monkeypatch):
    if request.param == "stand-in":
        monkeypatch.setitem(sys.modules, "spatialdata", SimpleNamespace(SpatialData=StandIn))
        return StandIn(tables={"counts": cells()}, attrs={})
    sd = pytest.importorskip("spatialdata")
    spots = sd.models.ShapesModel.parse(cells().obsm["spatial"], geometry=0, radius=0.01)
    table = sd.models.TableModel.parse(cells(), region="a", region_key="region", instance_key="cell")
    return sd.SpatialData(shapes={"a": spots}, tables={"counts": table})


def test_a_spatialdata_is_read_through_its_table(sdata):
    fitted = gs.tl.cespgrn(sdata, copy=True, n_jobs=1)
    assert "cespgrn" not in sdata.tables["counts"].uns
    gs.tl.cespgrn(plain := cells(), n_jobs=1)
    np.testing.assert_array_equal(gs.get.tensor(fitted), gs.get.tensor(plain))
    gs.tl.rewiring(fitted, along="time", n_jobs=1)
    assert gs.get.edges(fitted, ("0", "1"), cells=["3"]).obs["cell"].item() == 3
    assert gs.pl.edge_embedding(fitted, ("0", "1"), basis="spatial").yaxis_inverted()
    sdata.tables["other"] = cells()
    with pytest.raises(KeyError, match=r"'other'.*rna_mod"):
        gs.tl.cespgrn(sdata)


def test_a_lazy_anndata_is_refused_with_a_remedy_that_works(tmp_path):
    pytest.importorskip("xarray")
    pytest.importorskip("dask")
    gs.tl.cespgrn(adata := cells(), n_jobs=1)
    adata.write(path := tmp_path / "cells.h5ad")
    lazy = ad.experimental.read_lazy(path)
    for function in (gs.get.network, gs.get.edges, gs.tl.cespgrn):
        with pytest.raises(TypeError, match=r"lazily.*to_memory"):
            function(lazy)
    np.testing.assert_array_equal(gs.get.tensor(lazy.to_memory()), gs.get.tensor(adata))


def test_links_by_id_serve_a_fit_by_symbol():
    mdata = gs.datasets.simulate_multiome(60, 8, n_tfs=3, n_background=4)
    rna, atac = mdata["rna"], mdata["atac"]
    gs.pp.link_peaks(mdata, atac.uns["tss"])
    gs.pp.link_motifs(mdata, table=atac.uns["peak_tf"])
    rna.var["symbol"], edge = rna.var_names.str.upper(), rna.uns["true_edges"].iloc[0]
    gs.tl.cespgrn(mdata, n_jobs=1)
    gs.tl.cespgrn(mdata, gene_symbols="symbol", key_added="named", n_jobs=1)
    np.testing.assert_array_equal(gs.get.tensor(mdata, key="named"), gs.get.tensor(mdata))
    found = gs.get.evidence(mdata, *edge.str.upper(), gene_symbols="symbol")
    assert list(found["tf"]) == list(gs.get.evidence(mdata, *edge)["tf"].str.upper()) != []
