import matplotlib.pyplot as plt
import numpy as np
import pytest
from matplotlib.figure import Figure
from scipy.spatial.distance import cdist

import grnscape as gs
from grnscape.pl._curves import smooth_curve


@pytest.fixture
def edge(fitted):
    return tuple(gs.get.network(fitted).loc[0, ["target", "source"]])


@pytest.fixture
def weights(fitted, edge):
    return gs.get.edges(fitted, edges=edge).X.ravel()


def test_pseudotime_has_points_and_a_curve_for_each_branch(fitted, edge, weights, caplog):
    fitted.obs.loc[["cell0", "cell1"], "pseudotime"] = np.nan, np.inf
    fitted.uns["branch_colors"] = ["#112233", "#445566"]
    ax = gs.pl.edge_pseudotime(fitted, edge, pseudotime="pseudotime", branch_key="branch")
    assert "Left out 2 of 400" in caplog.text
    assert [line.get_color() for line in ax.lines[:2]] == ["#112233", "#445566"]
    for branch, points, curve in zip("AB", ax.collections, ax.lines[:2], strict=True):
        cells = (fitted.obs["branch"] == branch) & np.isfinite(fitted.obs["pseudotime"])
        np.testing.assert_allclose(points.get_offsets(), np.c_[fitted.obs["pseudotime"][cells], weights[cells]])
        assert weights[cells].min() <= curve.get_ydata().min() < curve.get_ydata().max() <= weights[cells].max()


def test_the_curve_follows_the_trend_and_not_the_noise():
    rng = np.random.default_rng(0)
    x = rng.random(5000)
    at, curve = smooth_curve(x, np.sin(4 * x) + rng.normal(0, 0.3, 5000))
    assert np.abs(curve - np.sin(4 * at)).max() < 0.06


def test_embedding_colours_are_weights_centred_on_zero(fitted, edge, weights):
    ax = plt.subplots()[1]
    assert gs.pl.edge_embedding(fitted, edge, basis="cespgrn", ax=ax) is ax
    [dots] = ax.collections
    np.testing.assert_allclose(dots.get_array(), weights)
    np.testing.assert_allclose(dots.get_offsets(), fitted.obsm["X_cespgrn"][:, :2])
    assert dots.norm(0) == 0.5


def test_space_shows_the_widest_dimensions_or_all_three(fitted, edge, weights):
    fitted.obsm["spatial"] = np.random.default_rng(0).random((400, 3)) * [5, 1, 3]
    [dots] = gs.pl.edge_spatial(fitted, edge).collections
    np.testing.assert_allclose(dots.get_offsets(), fitted.obsm["spatial"][:, [0, 2]])
    np.testing.assert_allclose(dots.get_array(), weights)
    assert gs.pl.edge_spatial(fitted, edge, dimensions=[0, 1, 2]).name == "3d"


def test_a_panel_for_each_edge_and_slide(fitted, edge):
    fitted.obsm["spatial"] = np.random.default_rng(0).random((400, 2))
    figure = gs.pl.edge_spatial(fitted, [edge, ("gene0", "gene1")], library_key="branch")
    assert isinstance(figure, Figure)
    assert [ax.get_title() for ax in figure.axes[2:4]] == ["gene0–gene1, A", "gene0–gene1, B"]
    with pytest.raises(ValueError, match="one panel"):
        gs.pl.edge_spatial(fitted, [edge, ("gene0", "gene1")], ax=figure.axes[0])


def test_panels_share_one_scale_and_one_bar_unless_asked(fitted):
    edges = gs.get.network(fitted).head(4)
    tops = np.abs(gs.get.edges(fitted, edges).X).max(axis=0)
    shared, own = (gs.pl.edge_embedding(fitted, edges, basis="cespgrn", shared_scale=s).axes for s in (True, False))
    assert [ax.collections[0].norm.vmax for ax in shared] == pytest.approx([tops.max()] * 4)
    assert [ax.collections[0].norm.vmax for ax in own] == pytest.approx(tops)
    assert [len(ax.child_axes) for ax in (*shared, *own)] == [0, 1, 0, 0, 1, 1, 1, 1]


def test_slides_are_never_drawn_over_one_another(fitted, edge):
    fitted.obsm["spatial"], fitted.obs["section"] = np.random.default_rng(0).random((400, 2)), fitted.obs["branch"]
    with pytest.raises(ValueError, match="library_key='section'"):
        gs.pl.edge_embedding(fitted, edge, basis="spatial")
    figure = gs.pl.edge_embedding(fitted, edge, basis="spatial", library_key="section")
    sizes = fitted.obs["section"].value_counts(sort=False).tolist()
    assert [len(ax.collections[0].get_offsets()) for ax in figure.axes] == sizes


def test_an_edge_given_twice_is_drawn_once(fitted, edge):
    figure = gs.pl.edge_embedding(fitted, [edge, ("gene0", "gene1"), edge[::-1], edge], basis="cespgrn")
    assert [ax.get_title() for ax in figure.axes] == ["–".join(edge), "gene0–gene1"]


@pytest.mark.parametrize("layout", [None, "constrained"])
def test_a_colour_bar_is_no_taller_than_a_flat_tissue(fitted, edge, layout):
    fitted.obsm["spatial"] = np.random.default_rng(0).random((400, 2)) * [5, 1]
    figure, ax = plt.subplots(layout=layout)
    bar = gs.pl.edge_spatial(fitted, edge, ax=ax).collections[0].colorbar.ax
    figure.draw_without_rendering()
    assert 0.5 < bar.bbox.height / ax.bbox.height < 1.05
    assert ax.bbox.x1 < bar.bbox.x0 < bar.get_tightbbox().x1 < figure.bbox.x1


def test_of_many_cells_only_hidden_ones_are_left_out(fitted, edge, weights, monkeypatch):
    monkeypatch.setattr("grnscape.pl._maps.MOST_DOTS", 100)
    points = fitted.obsm["X_umap"] = np.random.default_rng(0).random((400, 2))
    points[[17, 230]] = [50, 0], [0, 50]
    [dots] = gs.pl.edge_embedding(fitted, edge).collections
    distances = cdist(points, dots.get_offsets())
    assert distances.shape[1] <= 100
    assert distances.min(axis=1).max() < 50 / 280
    np.testing.assert_allclose(dots.get_array(), weights[distances.argmin(axis=0)])
    assert dots.norm.vmax == pytest.approx(np.abs(weights).max())


@pytest.mark.parametrize(
    ("edges", "error", "message"),
    [
        ("gene0-gene1", TypeError, "pair of genes"),
        (("gene0", "gene50"), KeyError, "fit lacks: 'gene50'"),
        (("gene0", "GENE1"), KeyError, "another case"),
        (("gene0", "gene0"), ValueError, "two different"),
    ],
)
def test_bad_edges(fitted, edges, error, message):
    with pytest.raises(error, match=message):
        gs.pl.edge_embedding(fitted, edges, basis="cespgrn")
    assert not plt.get_fignums()
