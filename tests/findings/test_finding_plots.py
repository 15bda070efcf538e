from itertools import combinations

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from findings.planted import fit
from matplotlib.path import Path
from matplotlib.text import Text
from mudata import MuData
from scipy.spatial.distance import cdist

import grnscape as gs
from grnscape.pl._layout import route_edges


def labels(ax):
    return [label.get_text() for label in ax.get_yticklabels()]


def test_heatmap_shows_the_called_edges_in_time(analysed):
    ax = gs.pl.rewiring_heatmap(analysed, n_edges=6)
    edges = gs.get.edges(analysed, edges=gs.get.rewiring(analysed).head(6))[
        analysed.obs["pseudotime"].argsort().to_numpy()
    ]
    expected = edges[:, [label.replace("–", "-") for label in labels(ax)]].X.reshape(100, 15, 6).mean(axis=1).T
    peaks = np.abs(expected).max(axis=1)
    np.testing.assert_allclose(ax.images[0].get_array(), expected / peaks.clip(0.01)[:, None], atol=1e-4)
    written = [float(label.replace("−", "-")) for label in labels(ax.child_axes[0])]
    np.testing.assert_allclose(np.abs(written), peaks, atol=6e-4)
    assert "scaled by row" in ax.images[0].colorbar.ax.get_ylabel()
    assert ax.images[0].norm(0) == 0.5
    with pytest.raises(ValueError, match="max_qvalue"):
        gs.pl.rewiring_heatmap(analysed, max_qvalue=0)


def test_heatmap_leaves_out_rows_with_no_weight_and_no_call(analysed):
    table, result = gs.get.rewiring(analysed), analysed.uns["cespgrn"]
    names = table["source"] + "–" + table["target"]
    chosen = [0, len(table) - 1]
    assert (table["qvalue"][chosen] < 0.05).tolist() == [True, False]
    assert set(names[chosen]) <= set(labels(gs.pl.rewiring_heatmap(analysed, max_qvalue=1, n_edges=999)))
    result["networks"] = result["networks"] * 0.001
    result.pop("broad", None)
    shown = labels(gs.pl.rewiring_heatmap(analysed, max_qvalue=1, n_edges=999))
    assert set(shown) == set(names[table["qvalue"] < 0.05])


def test_violins_are_ranked_and_take_scanpys_colours(analysed):
    analysed.uns["half_colors"] = ["#00ff00", "#ff0000"]
    _, given = plt.subplots()
    assert gs.pl.hubs(MuData({"rna": analysed}), n_genes=4, group="late", ax=given) is given
    top = gs.get.hubs(analysed, group="late").head(4)
    assert labels(given) == top["gene"].tolist()
    np.testing.assert_allclose(given.collections[-1].get_offsets()[:, 0], top["mean"])
    assert given.collections[0].get_facecolor()[0, :3].tolist() == [1, 0, 0]
    figure = gs.pl.edge_variance(analysed, n_edges=3)
    means = np.concatenate([ax.collections[-1].get_offsets()[:, 0] for ax in figure.axes])
    np.testing.assert_allclose(means, gs.get.variable_edges(analysed, n_edges=3)["mean"], atol=1e-6)
    assert figure.axes[0].get_title() == r"early/\$x\$"


def test_volcano_and_enrichment(analysed):
    table, ax = gs.get.differential(analysed), gs.pl.volcano(analysed, n_labels=3)
    np.testing.assert_allclose(ax.collections[0].get_offsets(), np.c_[table["effect"], -np.log10(table["pvalue"])])
    np.testing.assert_allclose(ax.collections[1].get_offsets()[:, 0], table.query("qvalue < 0.05")["effect"])
    assert len(ax.texts) == 3
    assert "unit: cells" in ax.get_title()
    bars = gs.pl.enrichment(analysed, group="late").patches
    np.testing.assert_allclose([bar.get_width() for bar in bars], gs.get.enrichment(analysed, group="late")["effect"])


def test_the_lines_of_a_volcano_do_not_cross(analysed):
    ax = gs.pl.volcano(analysed, max_qvalue=1.1, n_labels=20)
    ax.figure.draw_without_rendering()
    lines = [Path([text.xy, text.xyann]) for text in ax.texts]
    assert len(lines) == 20
    assert not any(one.intersects_path(other, filled=False) for one, other in combinations(lines, 2))
    boxes = [Text.get_window_extent(text) for text in ax.texts]
    assert not any(one.overlaps(other) for one, other in combinations(boxes, 2))


@pytest.mark.parametrize("size", [None, (4, 3)])
def test_names_in_a_network_keep_clear_of_each_other_and_of_edges(analysed, size):
    ax = gs.pl.network(analysed, n_edges=40, min_weight=0, ax=size and plt.subplots(figsize=size)[1])
    ax.figure.draw_without_rendering()
    boxes = [text.get_bbox_patch().get_window_extent() for text in ax.texts]
    assert not any(one.overlaps(other) for one, other in combinations(boxes, 2))
    lines = [ax.transData.transform_path(path) for path in ax.collections[0].get_paths()]
    n_arrows = len(ax.collections[1].get_paths())  # whose shafts end short of their targets
    assert sum(line.intersects_bbox(box, filled=False) for box in boxes for line in lines) == 2 * 40 - n_arrows


def test_an_edge_bends_around_a_name():
    centres = np.array([[20.0, 50], [100, 50], [180, 50]])
    around, straight = route_edges(np.array([[0, 2], [0, 1]]), centres, np.full((3, 2), 8), np.array([200, 100]))
    assert 8 < np.abs(around[:, 1] - 50).max() < 20
    np.testing.assert_allclose(straight[:, 1], 50)


def test_a_shared_factor_is_drawn_by_its_loadings(factorised):
    regulons = gs.get.regulons(factorised).query("source == 'factor_1'")["target"]
    assert labels(gs.pl.top_genes(factorised, [1, 1])) == regulons.head(10).tolist()
    factorised.varm["ggeraphf_specificity"][:, 1] /= 2
    loadings = factorised.varm["ggeraphf"][:, 1]
    shares = pd.Series(loadings / loadings.sum(), factorised.var_names)[regulons].nlargest(10)
    ax = gs.pl.top_genes(factorised, 1)
    assert (ax.get_title(), labels(ax)) == ("factor_1 (shared)", shares.index.tolist())
    np.testing.assert_allclose([bar.get_width() for bar in ax.patches], shares, rtol=1e-4)
    assert labels(gs.pl.top_genes(factorised, 1, by="specificity")) == regulons.head(10).tolist()


def test_reconstruction_counts_every_entry(factorised):
    entries = gs.pl.reconstruction(factorised).collections[0].get_array()
    assert entries.sum() == np.prod(factorised.shape)
    assert entries[:, 0].sum() == (factorised.X.toarray() == 0).sum()


def test_networks_share_a_layout_and_a_scale(analysed):
    early, late = gs.pl.compare_networks(analysed, "half", n_edges=10).axes[:2]
    assert [(text.get_text(), text.xy) for text in early.texts] == [(text.get_text(), text.xy) for text in late.texts]
    assert len({text.xy for text in late.texts}) == len(late.texts)
    assert early.collections[0].get_clim() == late.collections[0].get_clim()
    table = gs.get.network(analysed, cells="cell3").head(7).set_index(["source", "target"])
    ax = gs.pl.network(analysed, cells="cell3", n_edges=7)
    assert edges_in(ax) == table["weight"].to_dict()
    assert len(ax.collections[1].get_paths()) == table["directed"].sum() > 0


def edges_in(ax):
    """Return each line's colour value, or None for grey, by the name at its start and the one that it heads for."""
    names, centres = [text.get_text() for text in ax.texts], np.array([text.xy for text in ax.texts])
    heads = [path.vertices for arrows in ax.collections[1:] for path in arrows.get_paths()]
    lines, ends = ax.collections[0], []
    for line in lines.get_segments():
        tips = [2 * head[0] - head[1:3].mean(axis=0) for head in heads if Path(head).contains_point(line[-1])]
        ends.append(tuple(names[cdist([point], centres).argmin()] for point in (line[0], [*tips, line[-1]][0])))
    return dict(zip(ends, lines.get_array().tolist(), strict=True))


def test_a_comparison_colours_what_differs(analysed):
    halves = analysed.obs["half"].cat.categories
    tables = [gs.get.network(analysed, groupby="half", group=half, min_weight=0) for half in halves]
    early, late = (table.set_index(["source", "target"])["weight"] for table in tables)
    early, late = early.align(late, fill_value=0)
    gains = (early - late)[early.abs() > late.abs()].abs(), (early - late)[early.abs() < late.abs()].abs()
    first, _ = gs.pl.compare_networks(analysed, "half", n_edges=3, min_weight=0).axes
    assert edges_in(first) == pytest.approx({e: early[e] for gain in gains for e in gain.nlargest(3).index if early[e]})

    first, _ = gs.pl.compare_networks(analysed, "half", n_edges=8, by="weight", min_weight=0).axes
    is_alike = (early - late).abs() < np.maximum(early.abs(), late.abs()) / 2
    assert {(value is None, is_alike[edge]) for edge, value in edges_in(first).items()} == {
        (True, True),
        (False, False),
    }


def test_genes_fade_in_a_panel_that_gives_them_no_edge(analysed):
    cells = analysed.obs["pseudotime"].agg(["idxmin", "idxmax"]).tolist()
    first, _ = gs.pl.compare_networks(analysed, cells=cells, n_edges=4).axes
    boxed = {text.get_text() for text in first.texts if text.get_bbox_patch()}
    assert boxed == {gene for edge in edges_in(first) for gene in edge}
    assert len(boxed) < len(first.texts)


def test_weights_and_targets_stand_beside_expression(analysed):
    depth = np.ravel(analysed.X.sum(axis=1))
    level = np.log1p(analysed[:, "gene0"].X.toarray().ravel() / depth * np.median(depth))
    axes = gs.pl.edge_expression(analysed, ("gene9", "gene0"), pseudotime="pseudotime").axes
    assert [ax.get_title() for ax in axes] == ["gene9–gene0", "gene9", "gene0"]
    np.testing.assert_allclose(axes[2].collections[0].get_offsets()[:, 1], level, rtol=1e-5)
    gs.tl.hubs(analysed, sure_only=False)
    targets, expression = gs.pl.regulator_targets(analysed, "gene0", pseudotime="pseudotime").axes
    counts = (np.abs(gs.get.tensor(analysed)[:, 0]) > 0.05).sum(axis=1)
    np.testing.assert_array_equal(targets.collections[0].get_offsets()[:, 1], counts)
    np.testing.assert_allclose(expression.collections[0].get_offsets()[:, 1], level, rtol=1e-5)


def test_slides_get_their_own_panels_images_and_scale():
    adata = gs.datasets.simulate_rewiring(200, 12, n_tfs=3, n_background=0, layout="plane")
    adata.obs["slide"] = np.repeat(["a", "b"], 100)
    adata.obsm["spatial"] = np.c_[adata.obsm["spatial"], np.linspace(0, 0.1, 200)]
    adata.uns["spatial"] = {
        name: {"images": {"hires": np.ones((size, size, 3))}, "scalefactors": {"tissue_hires_scalef": size}}
        for name, size in (("a", 10), ("b", 20))
    }
    edge = "gene0", "gene5"
    fit(adata, library_key="slide")
    for ax in (gs.pl.edge_spatial(adata, edge).axes[1], gs.pl.edge_expression(adata, edge).axes[3]):
        assert ax.images[0].get_array().shape == (20, 20, 3)
        assert ax.yaxis_inverted()
        np.testing.assert_allclose(ax.collections[0].get_offsets(), 20 * adata.obsm["spatial"][100:, :2])
        np.testing.assert_allclose(ax.collections[0].get_array(), gs.get.edges(adata, edges=edge).X[100:, 0])
    assert [ax.name for ax in gs.pl.edge_expression(adata, edge, dimensions=(0, 1, 2)).axes[:6]] == ["3d"] * 6
    assert gs.pl.edge_spatial(adata, edge, alpha_img=0.8).axes[0].images[0].get_alpha() == 0.8
    assert not any(ax.images for ax in gs.pl.edge_expression(adata, edge, alpha_img=0).axes)
    panels = gs.pl.edge_expression(adata, edge).axes
    assert [len(ax.child_axes) for ax in panels] == [1, 1, 1, 0, 0, 0]
    assert [ax.collections[0].get_clim() for ax in panels[:3]] == [ax.collections[0].get_clim() for ax in panels[3:6]]
