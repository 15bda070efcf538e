"""Slides are told by their positions, under any name, and are drawn as scanpy and squidpy draw them."""

import anndata as ad
import numpy as np
import pandas as pd
import pytest

import grnscape as gs
from grnscape._input.space import read_positions

RNG = np.random.default_rng(0)
ROW, COLUMN = np.divmod(np.arange(900), 30)
GRID = np.c_[COLUMN + ROW % 2 / 2, ROW * np.sqrt(3) / 2]  # Visium's
CELLS = GRID + RNG.uniform(-0.2, 0.2, GRID.shape)
THROWN = RNG.uniform(0, 30, (900, 2))


def read(positions, library_key=None, **columns):
    adata = ad.AnnData(obs=pd.DataFrame(columns).rename(index=str), obsm={"spatial": positions})
    return read_positions(adata, adata, "spatial", library_key)


@pytest.mark.parametrize(
    "slides",
    [[GRID, GRID], [GRID, GRID + 0.3], [CELLS, CELLS[:, ::-1]], [CELLS, GRID[:300] + 9], [GRID[:60]] * 70],
    ids=["one grid", "shifted", "cells", "a part", "many"],
)
def test_overlapping_slides_under_any_name(slides):
    labels = np.repeat(np.arange(len(slides)), [len(slide) for slide in slides])
    order = RNG.permutation(len(labels))
    with pytest.raises(ValueError, match="library_key='mouse'"):
        read(np.vstack(slides)[order], noise=order % 3, mouse=labels[order], sex=labels[order] % 2)


@pytest.mark.parametrize("name", ["sample", "Batch", "fov", "orig.ident", "region", "slide_id"])
def test_a_usual_name_decides_where_positions_cannot(name):
    with pytest.raises(ValueError, match=f"library_key='{name}'"):
        read(THROWN, **{name: ROW % 2})
    read(THROWN, "tissue", tissue="one", **{name: ROW % 2})


def test_doubts_are_said(caplog):
    read(THROWN, mouse=ROW // 15)
    assert "library_key='mouse'" in caplog.text
    read(np.vstack([GRID, GRID]), "condition", condition="sick", animal=np.repeat([1, 2], 900))
    assert "obs['animal'] overlap" in caplog.text


@pytest.mark.parametrize("positions", [GRID, CELLS, THROWN], ids=["spots", "cells", "points"])
def test_labels_within_one_slide_are_harmless(positions, caplog):
    fields = (positions + RNG.normal(0, 0.2, (900, 2))).clip(0, 24) // 10 @ [1, 3]
    rings = np.linalg.norm(positions - 14, axis=1) // 8
    read(positions, fov=fields, region=rings, cell_type=np.sort(ROW % 4), kind=RNG.integers(4, size=900))
    if positions is not THROWN:
        read(positions, batch=RNG.integers(2, size=900), array_row=ROW, array_col=2 * COLUMN + ROW % 2)
    assert not caplog.text


def test_maps_point_down_and_a_slide_keeps_its_image():
    adata = ad.AnnData(RNG.poisson(5, (90, 4)), obsm={"spatial": GRID[:90]})
    gs.tl.cespgrn(adata, n_jobs=1)
    assert gs.pl.edge_spatial(adata, ("0", "1")).yaxis_inverted()
    adata.obs["mouse"], adata.obs["side"] = "b", np.repeat(["left", "right"], 45)
    adata.uns["spatial"] = {
        name: {"images": {"lowres": np.ones((size, size))}, "scalefactors": {"tissue_lowres_scalef": 1}}
        for name, size in (("a", 5), ("b", 7))
    }
    for ax in (
        gs.pl.edge_spatial(adata, ("0", "1")),
        gs.pl.edge_spatial(adata, ("0", "1"), library_key="side").axes[1],
    ):
        assert ax.yaxis_inverted()
        assert ax.images[0].get_array().shape == (7, 7)


def test_the_columns_of_a_grid_are_never_named_as_slides():
    positions, grid = (
        np.vstack([GRID, GRID + np.array([0.3, 0.1]) + 3]),
        {"array_col": np.tile(2 * COLUMN + ROW % 2, 2)},
    )
    with pytest.raises(ValueError, match="library_key='donor'"):
        read(positions, **grid, donor=np.repeat([1, 2], 900))
    with pytest.raises(ValueError, match="Spots lie on top"):
        read(positions, **grid)
