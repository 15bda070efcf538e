"""Drawings of networks."""

import math
from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.colorbar import Colorbar
from matplotlib.colors import ListedColormap, Normalize
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from grnscape._core.checks import require_choice, require_count
from grnscape._input.design import read_cells
from grnscape._input.modality import Data, modality, obs_column
from grnscape._input.names import Selection, select, select_cells
from grnscape._results.networks import Networks
from grnscape.pl._canvas import (
    DIVERGING,
    NEUTRAL,
    colour_bar,
    drawn,
    literal,
    panels,
    size_in_points,
    text_widths,
    top_right,
)
from grnscape.pl._layout import HEAD, as_arrow, frame_for, place_boxes, route_edges

NAME_SIZE = 8.5
MARGIN = 8
PADDING = 0.3  # around a name, as a share of its size
TF_COLOUR, TARGET_COLOUR = "#ffcf99", "#f2f2f2"
COMPARED_EDGES = 50
ALIKE = 0.5  # an edge is alike in all panels if its weights differ by less than this share of the largest

# Without its grey middle, in which a thin line would lose its sign. Grey is kept for edges that are alike.
SIGNS = colormaps[DIVERGING](np.r_[0:0.3:128j, 0.7:1:128j])
SIGNED, UNSIGNED = (ListedColormap(colours).with_extremes(bad=NEUTRAL) for colours in (SIGNS, SIGNS[128:]))


class Drawing(NamedTuple):
    """What to draw."""

    titles: Sequence[object]
    edges: np.ndarray
    weights: np.ndarray
    """Panels × edges, with 0 where an edge is not drawn."""
    is_alike: np.ndarray
    """For each edge."""


def network(
    data: Data,
    *,
    cells: Selection | None = None,
    groupby: str | None = None,
    group: object = None,
    genes: Selection | None = None,
    n_edges: int = 50,
    min_weight: float | None = None,
    key: str = "cespgrn",
    rna_mod: str = "rna",
    ax: Axes | None = None,
) -> Axes:
    """Draw the strongest edges of one cell's network, or of the mean network of a group or of all cells.

    Parameters
    ----------
    data
        AnnData or MuData with a network.
    cells
        One cell's name, several names, or a mask.
    groupby, group
        An ``obs`` column and one of its values, instead of `cells`.
    genes
        Draw only edges that touch these genes.
    n_edges
        How many edges to draw.
    min_weight
        Choose among all edges whose absolute weight is above this, instead of those that can be told from noise.
    key
        The fit's `key_added`.
    rna_mod
        The RNA modality of a MuData.
    ax
        Where to draw. Names shrink to fit it, whereas a new figure grows with the network.

    Returns
    -------
    The Axes. TFs are orange, with bold names. An edge that is ``directed`` has an arrowhead.
    """
    networks = Networks(rna := modality(data, rna_mod), key)
    title = group if group is not None else cells if isinstance(cells, str) else ""
    rows = read_cells(data, rna, cells, groupby, group)
    return _draw(networks, _choose(networks, [(title, rows)], genes, n_edges, min_weight), ax)[0]


def compare_networks(
    data: Data,
    groupby: str | None = None,
    *,
    groups: Sequence[object] | None = None,
    cells: Sequence[Selection] | None = None,
    genes: Selection | None = None,
    n_edges: int | None = None,
    by: Literal["difference", "weight"] = "difference",
    min_weight: float | None = None,
    key: str = "cespgrn",
    rna_mod: str = "rna",
) -> Axes | Figure:
    """Draw what differs between networks, side by side, with one layout and one colour scale.

    An edge that any panel contributes is drawn in all that have it, so a missing edge is absent rather than cut off.
    This describes the fit. :func:`~grnscape.tl.differential` tests.

    Parameters
    ----------
    data
        AnnData or MuData with a network.
    groupby
        An ``obs`` column whose groups get a panel each.
    groups
        Which of its groups. All by default.
    cells
        Instead of `groupby`, a list with one cell's name, several names or a mask for each panel.
    genes
        Draw only edges that touch these genes.
    n_edges
        How many edges each panel contributes. By default, they share 50.
    by
        Whether these are the edges by which it most exceeds the other panels, or its strongest.
    min_weight
        Choose among all edges whose absolute weight is above this, instead of those that can be told from noise.
    key
        The fit's `key_added`.
    rna_mod
        The RNA modality of a MuData.

    Returns
    -------
    The Figure, or the Axes if there is only one panel. An edge is grey if its weights differ by less than half of the
    largest, and a gene fades where it has no edge. An edge that is ``directed`` has an arrowhead.
    """
    require_choice("by", by, ["difference", "weight"])
    networks = Networks(rna := modality(data, rna_mod), key)
    if (groupby is None) == (cells is None) or isinstance(cells, str) or isinstance(groups, str):
        raise ValueError("Give either `groupby`, with an optional list of `groups`, or a list of `cells`.")
    if groupby is not None:
        names = pd.Categorical(obs_column(data, rna, groupby)).remove_unused_categories().categories
        rows = [(name, read_cells(data, rna, None, groupby, name)) for name in (names if groups is None else groups)]
    else:
        sets = enumerate(() if cells is None else cells, 1)
        rows = [
            (each if isinstance(each, str) else f"set {place}", select_cells(each, data, rna)) for place, each in sets
        ]
    if not rows:
        raise ValueError("There are no groups or sets of `cells` to compare.")
    networks.warn_if_shared()
    n_edges = math.ceil(COMPARED_EDGES / len(rows)) if n_edges is None else n_edges
    return drawn(_draw(networks, _choose(networks, rows, genes, n_edges, min_weight, by), None))


def _choose(
    networks: Networks,
    cells: list[tuple[object, np.ndarray]],
    genes: Selection | None,
    n_edges: int,
    min_weight: float | None,
    by: str = "weight",
) -> Drawing:
    """Let each set of cells choose among the edges that ``get.network`` lists for it."""
    require_count("n_edges", n_edges)
    fields = [networks.field.of_cells(rows) for _, rows in cells]
    listed = [field.listed(min_weight) for field in fields]
    edges = np.unique(np.concatenate(listed))
    if genes is not None:
        focus = select(genes, pd.DataFrame(index=networks.genes), "genes")
        edges = edges[focus[networks.field.source[edges]] | focus[networks.field.target[edges]]]
    means = np.array([field.mean(edges) for field in fields])
    weights = means * [np.isin(edges, own) for own in listed]
    if not weights.any():
        raise ValueError("These cells have no edges to draw. `min_weight=0` takes in those that may be noise.")
    leads = np.sign(means) * (means - means.mean(axis=0)) * (by == "difference" and not networks.field.is_static)
    ranks = np.lexsort([-np.abs(weights), -leads, weights == 0])[:, :n_edges]
    kept = np.unique(ranks[np.take_along_axis(weights, ranks, axis=1) != 0])
    is_alike = (np.ptp(means, axis=0) < ALIKE * np.abs(means).max(axis=0)) & (len(fields) > 1)
    return Drawing([title for title, _ in cells], edges[kept], weights[:, kept], is_alike[kept])


def _draw(networks: Networks, drawing: Drawing, ax: Axes | None) -> list[Axes]:
    table = networks.name(drawing.edges).sort_values(["source", "target"])  # so the order of var changes nothing
    weights, is_alike, arrows = (
        drawing.weights[:, table.index],
        drawing.is_alike[table.index],
        table["directed"].to_numpy(),
    )
    names, ends = np.unique(table[["source", "target"]].to_numpy(str), return_inverse=True)
    is_tf = networks.is_tf[networks.genes.get_indexer(names)]
    widths = np.where(is_tf, text_widths(names, NAME_SIZE, "bold"), text_widths(names, NAME_SIZE))
    halves = np.column_stack([widths, np.full(len(names), NAME_SIZE)]) / 2 + PADDING * NAME_SIZE
    spaced = halves + HEAD / 2 * arrows.any()
    frame = frame_for(spaced, len(ends))
    width, height = (frame + 2 * MARGIN) / 72
    axes = panels(len(weights), ax, size=(width + 0.2 + 1.1 / min(len(weights), 2), height + 0.5))
    centres = place_boxes(ends, spaced, frame)
    routes = route_edges(ends, centres, halves, frame)
    top, is_signed = np.abs(weights).max(), networks.tool != "ggeraphf"
    colours = ScalarMappable(Normalize(-top * is_signed, top), SIGNED if is_signed else UNSIGNED)
    bar = _explain(top_right(axes), colours, networks.label, bool(is_tf.any()), bool(is_alike.any()))
    scale = 1.0 if ax is None else min(1.0, 0.9 * (size_in_points(ax) / (frame + 2 * MARGIN)).min())

    for panel, title, own in zip(axes, drawing.titles, weights, strict=True):
        panel.set(title=literal(title), xlim=(-MARGIN, frame[0] + MARGIN), ylim=(-MARGIN, frame[1] + MARGIN))
        panel.set(aspect="auto" if ax is None else "equal", xticks=[], yticks=[])
        panel.spines[:].set(visible=len(axes) > 1, color=NEUTRAL)
        order = np.lexsort([np.abs(own), ~is_alike])  # the strongest that differ on top
        shown = order[own[order] != 0]
        lines = [(routes[edge], halves[ends[edge, 1]] if arrows[edge] else None) for edge in shown]
        values, thickness = np.ma.array(own, mask=is_alike)[shown], 0.9 + 2.1 * np.abs(own[shown]) / top
        _draw_edges(panel, lines, values, thickness, colours)
        _draw_genes(panel, names, centres, is_tf, np.isin(range(len(names)), ends[shown]), NAME_SIZE * scale)
        panel.collections[0].colorbar = bar
    return axes


def _draw_edges(ax: Axes, lines: list[tuple], values: np.ndarray, widths: np.ndarray, colours: ScalarMappable) -> None:
    """Draw each route, as an arrow if it comes with the half size of the box that it points to."""
    arrows = {at: as_arrow(route, half, widths[at]) for at, (route, half) in enumerate(lines) if half is not None}
    shafts = [arrows[at][0] if at in arrows else route for at, (route, _) in enumerate(lines)]
    style: dict = {"cmap": colours.cmap, "norm": colours.norm}
    ax.add_collection(LineCollection(shafts, array=values, linewidth=widths, zorder=1, **style))
    if arrows:
        heads = [head for _, head in arrows.values()]
        ax.add_collection(PolyCollection(heads, array=values[list(arrows)], ec="white", lw=0.4, zorder=2, **style))


def _draw_genes(
    ax: Axes, names: np.ndarray, centres: np.ndarray, is_tf: np.ndarray, has_edge: np.ndarray, size: float
) -> None:
    shape = {"boxstyle": f"round,pad={PADDING},rounding_size=0.6", "edgecolor": "grey", "lw": 0.5}
    for name, centre, bold, joined in zip(names, centres, is_tf, has_edge, strict=True):
        box = {**shape, "facecolor": TF_COLOUR if bold else TARGET_COLOUR}
        style: dict = {"bbox": box} if joined else {"color": NEUTRAL}
        style |= {"ha": "center", "va": "center", "size": size, "weight": "bold" if bold else "normal"}
        ax.annotate(literal(name), tuple(centre), in_layout=False, **style)


def _explain(ax: Axes, colours: ScalarMappable, label: str, has_tfs: bool, has_alike: bool) -> Colorbar:
    keys = [Patch(facecolor=TF_COLOUR, edgecolor="grey", lw=0.5, label="TF")] * has_tfs
    if handles := [*keys, *[Line2D([], [], color=NEUTRAL, lw=2, label="alike")] * has_alike]:
        ax.legend(handles=handles, loc="upper left", bbox_to_anchor=(1, 0.25), frameon=False, handlelength=1.2)
    return colour_bar(ax, colours, label, height=0.4)
