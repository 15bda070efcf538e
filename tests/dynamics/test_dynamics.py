"""``tl.dynamics`` on planted networks, on data without any, and in the plots."""

import numpy as np
import pandas as pd
import pytest
from dynamics.kinetics import drifting, simulate
from matplotlib.path import Path

import grnscape as gs
from grnscape.pl._layout import route_edges

KEY = {"key": "dynamics"}
CELLS = simulate(800, 8, 22)
TRUE = list(CELLS.uns["true_edges"].itertuples(index=False, name=None))


def fit(adata=CELLS, *, layers=True, **settings):
    adata = adata.copy()
    if not layers:
        del adata.layers["unspliced"]
    gs.tl.dynamics(adata, **{"along": "pseudotime", "tfs": "is_tf", "n_jobs": 1} | settings)
    return adata


def arrows(adata):
    """The arrows between TFs."""
    table = gs.get.network(adata, min_weight=0, **KEY).query("directed and target.str.startswith('tf')")
    return set(zip(table["source"], table["target"], strict=True))


@pytest.fixture(scope="module")
def fitted():
    return fit()


@pytest.mark.parametrize("settings", [{}, {"layers": False}, {"along": None}], ids=["both", "time", "layers"])
def test_planted_edges_come_first_with_their_sign_and_direction(settings):
    adata = fit(**settings)
    scores = gs.metrics.evaluate(adata, n_cells=20, **KEY)
    assert scores["average_precision"] > 4 * scores["chance"]
    signs = np.sign(gs.get.edges(adata, TRUE, **KEY).X.sum(axis=0)) * np.sign(CELLS.obsm["true_edges"].sum(axis=0))
    assert np.mean(signs > 0) > 0.9
    assert len(arrows(adata) & set(TRUE)) >= 4
    assert not {edge[::-1] for edge in arrows(adata)} & set(TRUE) - arrows(adata)


def test_arrows_turn_with_time_and_go_when_it_is_shuffled():
    adata = CELLS.copy()
    adata.obs["back"] = -adata.obs["pseudotime"]
    adata.obs["shuffled"] = np.random.default_rng(0).permutation(adata.obs["pseudotime"])
    back = arrows(fit(adata, layers=False, along="back"))
    assert len(back & {edge[::-1] for edge in TRUE}) >= 4
    assert not back & set(TRUE)
    assert len(arrows(fit(adata, layers=False, along="shuffled"))) <= 4  # of 28 pairs


@pytest.mark.parametrize("along", ["pseudotime", None])
def test_of_genes_that_drift_only_a_planted_pair_is_listed(along):
    adata, rng = drifting(1000, 100), np.random.default_rng(1)
    adata.obs["pseudotime"] += rng.normal(0, 0.05, 1000)
    assert gs.get.network(fit(adata, along=along), **KEY).empty
    shared = rng.lognormal(0, 0.5, (1000, 1)) * adata.X.sum(axis=1, keepdims=True) / 125
    for layer in ("spliced", "unspliced"):
        adata.layers[layer][:, [0, 50]] = rng.poisson(shared, (1000, 2))
    adata.X = adata.layers["spliced"] + adata.layers["unspliced"]
    table = gs.get.network(fit(adata, along=along), **KEY)
    assert table[["source", "target", "directed"]].to_numpy().tolist() == [["0", "50", True]]


def test_an_edge_fades_before_its_source_is_made(fitted):
    weights = np.abs(gs.get.edges(fitted, TRUE[6], **KEY).X.ravel())
    assert weights[:50].mean() < weights[-200:].mean() / 4  # every gene leaks a little


def test_readers_agree_on_sources_and_targets(fitted):
    mean, table = gs.get.tensor(fitted, **KEY).mean(axis=0), gs.get.network(fitted, min_weight=0, **KEY)
    source, target = (fitted.var_names.get_indexer(table[end]) for end in ("source", "target"))
    np.testing.assert_allclose(fitted.varp["dynamics"].toarray(), mean, atol=1e-5)
    np.testing.assert_allclose(mean[source, target], table["weight"], atol=1e-5)
    assert not mean[8:].any()


@pytest.mark.parametrize("along", ["pseudotime", None])
def test_order_and_threads_change_nothing(along):
    rng, adata = np.random.default_rng(0), CELLS[::3]
    one, other = fit(adata, along=along), fit(adata[rng.permutation(267), rng.permutation(40)], along=along, n_jobs=2)
    genes = other.var_names.get_indexer(one.var_names)
    found = gs.get.tensor(other, cells=one.obs_names, **KEY)[:, genes][:, :, genes]
    np.testing.assert_array_equal(found, gs.get.tensor(one, **KEY))


def test_symbols_and_raw_give_the_same_network():
    adata = CELLS[::4].copy()
    adata.layers["spliced"][:, 0] = adata.layers["unspliced"][:, 0] = 0
    expected = gs.get.network(fit(adata, genes=adata.var_names[1:]), min_weight=0, **KEY)
    adata.var["symbol"], adata.var_names = adata.var_names, [f"ID{gene}" for gene in range(40)]
    adata.raw = adata
    found = fit(adata[:, :0:-1], use_raw=True, gene_symbols="symbol")
    pd.testing.assert_frame_equal(gs.get.network(found, min_weight=0, **KEY), expected)


def test_silent_genes_and_cells_without_a_time_give_finite_networks():
    adata = CELLS[::4].copy()
    for values in (adata.X, adata.layers["spliced"], adata.layers["unspliced"]):
        values[:, 2], values[5] = 0, 0
    adata.obs.loc[adata.obs_names[100:110], "pseudotime"] = np.nan
    tensor = gs.get.tensor(fit(adata, tfs=None), **KEY)
    assert np.isfinite(tensor).all()
    assert tensor[100:110].any(axis=(1, 2)).all()
    assert not tensor[:, 2].any()


@pytest.mark.parametrize(
    ("layer", "settings", "message"),
    [
        (None, {"along": None}, r"scanpy\.tl\.dpt.*velocyto"),
        (1, {"along": None, "branch_key": "same"}, "Pass that as `along`"),
        (1, {"along": "same"}, "differ in 'same'"),
        (1, {"genes": ["gene9", "gene10"]}, "None of the `tfs`"),
        (1, {"genes": ["tf0"]}, "at least 2 `genes`"),
        (0, {}, r"layers\['unspliced'\] is empty"),
        (-1, {}, r"layers\['unspliced'\] has negative"),
    ],
)
def test_refusals_name_the_cause_and_write_nothing(layer, settings, message):
    adata = CELLS[:100].copy()
    adata.obs["same"], unspliced = 1, adata.layers.pop("unspliced")
    if layer is not None:
        adata.layers["unspliced"] = layer * unspliced
    with pytest.raises(ValueError, match=message):
        gs.tl.dynamics(adata, **{"along": "pseudotime", "tfs": "is_tf"} | settings)
    assert "dynamics" not in {*adata.uns, *adata.obsm, *adata.varp}


def test_arrowheads_touch_their_targets_and_cover_no_name(fitted):
    table = gs.get.network(fitted, min_weight=0, **KEY).head(8)
    ax = gs.pl.network(fitted, n_edges=8, min_weight=0, **KEY)
    ax.figure.draw_without_rendering()
    boxes = {text.get_text(): text.get_bbox_patch().get_window_extent() for text in ax.texts}
    for head, target in zip(ax.collections[1].get_paths(), table.query("directed")["target"][::-1], strict=True):
        tip = ax.transData.transform(head.vertices[0])
        assert boxes[target].padded(6).contains(*tip)
        assert not boxes[target].padded(-2).contains(*tip)


def test_opposite_arrows_keep_apart():
    centres, halves = np.array([[20.0, 50], [100, 50]]), np.full((2, 2), 8.0)
    there, back = route_edges(np.array([[0, 1], [1, 0]]), centres, halves, np.array([120, 100]))
    assert not Path(there[1:-1]).intersects_path(Path(back[1:-1]), filled=False)
    assert np.linalg.norm(there[8] - back[8]) > 15


def test_titles_have_an_arrow_unless_the_edge_is_undirected(fitted):
    one, other = gs.get.network(fitted, min_weight=0, **KEY).query("not directed").iloc[0][["source", "target"]]
    edges = pd.DataFrame([("tf0", "gene9"), (other, one), (one, other)], columns=["source", "target"])
    figure = gs.pl.edge_pseudotime(fitted, edges, pseudotime="pseudotime", **KEY)
    assert [ax.get_title() for ax in figure.axes] == ["tf0→gene9", f"{other}–{one}"]
