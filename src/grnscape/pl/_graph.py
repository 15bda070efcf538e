"""Drawings of networks."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from grnscape._core.checks import require_count
from grnscape._input.modality import Data, modality, obs_column
from grnscape._input.names import Selection, select
from grnscape._results.networks import Networks
from grnscape.get._networks import network as network_table
from grnscape.pl._canvas import (
    DIVERGING,
    NEUTRAL,
    colour_bar,
    drawn,
    has_arrow,
    literal,
    panels,
    size_in_points,
    text_widths,
)
from grnscape.pl._layout import HEAD, as_arrow, frame_for, place_boxes, route_edges

NAME_SIZE = 8.5
MARGIN = 8
PADDING = 0.3  # around a name, as a share of its size
TF_COLOUR, TARGET_COLOUR = "#ffcf99", "#f2f2f2"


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
    The Axes. TFs are orange, with bold names. An edge whose weight holds one way only has an arrowhead.
    """
    table = network_table(
        data, cells=cells, groupby=groupby, group=group, min_weight=min_weight, key=key, rna_mod=rna_mod
    )
    title = group if group is not None else cells if isinstance(cells, str) else ""
    return _draw(Networks(modality(data, rna_mod), key), [(title, table)], genes, n_edges, ax)[0]


def compare_networks(
    data: Data,
    groupby: str | None = None,
    *,
    groups: Sequence[object] | None = None,
    cells: Sequence[Selection] | None = None,
    genes: Selection | None = None,
    n_edges: int = 40,
    min_weight: float | None = None,
    key: str = "cespgrn",
    rna_mod: str = "rna",
) -> Axes | Figure:
    """Draw networks side by side, with one layout and one colour scale.

    An edge that is among the strongest in any panel is drawn in all, so a missing edge is absent rather than cut off.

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
        How many of its strongest edges each panel contributes.
    min_weight
        Choose among all edges whose absolute weight is above this, instead of those that can be told from noise.
    key
        The fit's `key_added`.
    rna_mod
        The RNA modality of a MuData.

    Returns
    -------
    The Figure, or the Axes if there is only one panel.
    """
    rna = modality(data, rna_mod)
    if (groupby is None) == (cells is None) or isinstance(cells, str) or isinstance(groups, str):
        raise ValueError("Give either `groupby`, with an optional list of `groups`, or a list of `cells`.")
    read = partial(network_table, data, min_weight=min_weight, key=key, rna_mod=rna_mod)
    if groupby is not None:
        names = pd.Categorical(obs_column(data, rna, groupby)).remove_unused_categories().categories
        tables = [(name, read(groupby=groupby, group=name)) for name in (names if groups is None else groups)]
    else:
        sets = enumerate(() if cells is None else cells, 1)
        tables = [(each if isinstance(each, str) else f"set {place}", read(cells=each)) for place, each in sets]
    return drawn(_draw(Networks(rna, key), tables, genes, n_edges, None))


def _draw(
    networks: Networks,
    tables: list[tuple[object, pd.DataFrame]],
    genes: Selection | None,
    n_edges: int,
    ax: Axes | None,
) -> list[Axes]:
    require_count("n_edges", n_edges)
    focus = networks.genes
    if genes is not None:
        focus = focus[select(genes, pd.DataFrame(index=focus), "genes")]
    touching = (table[table["source"].isin(focus) | table["target"].isin(focus)] for _, table in tables)
    weights = [table.set_index(["source", "target"])["weight"] for table in touching]
    edges = sorted({edge for column in weights for edge in column.index[:n_edges]})
    if not edges:
        raise ValueError("These cells have no edges to draw. `min_weight=0` takes in those that may be noise.")
    names, ends = np.unique(edges, return_inverse=True)
    is_tf = networks.is_tf[networks.genes.get_indexer(names)]
    widths = np.where(is_tf, text_widths(names, NAME_SIZE, "bold"), text_widths(names, NAME_SIZE))
    halves = np.column_stack([widths, np.full(len(names), NAME_SIZE)]) / 2 + PADDING * NAME_SIZE
    arrows = has_arrow(networks, networks.find(edges)[0])
    spaced = halves + HEAD / 2 * arrows.any()
    frame = frame_for(spaced, len(edges))
    width, height = (frame + 2 * MARGIN) / 72
    axes = panels(len(tables), ax, size=(width + (1.2 if len(tables) == 1 else 0.7), height + 0.5))
    centres = place_boxes(ends, spaced, frame)
    routes = dict(zip(edges, route_edges(ends, centres, halves, frame), strict=True))
    targets = {edge: halves[end] for edge, end, arrow in zip(edges, ends[:, 1], arrows, strict=True) if arrow}
    top = max(column.abs().max() for column in weights if len(column))

    for panel, (title, _), column in zip(axes, tables, weights, strict=True):
        panel.set(title=literal(title), xlim=(-MARGIN, frame[0] + MARGIN), ylim=(-MARGIN, frame[1] + MARGIN))
        panel.set(aspect="equal", xticks=[], yticks=[])
        panel.spines[:].set(visible=len(axes) > 1, color=NEUTRAL)
        shown = column[column.index.isin(edges)][::-1]  # the strongest on top
        lines = _draw_edges(panel, shown, top, routes, targets)
    colour_bar(axes[-1], lines, networks.label, height=0.4)
    scale = 1.0 if ax is None else min(1.0, 0.9 * (size_in_points(ax) / (frame + 2 * MARGIN)).min())
    for panel in axes:
        _draw_genes(panel, names, centres, is_tf, NAME_SIZE * scale)
    if is_tf.any():
        key = Patch(facecolor=TF_COLOUR, edgecolor="grey", lw=0.5, label="TF")
        axes[-1].legend(handles=[key], loc="upper left", bbox_to_anchor=(1, 0.25), frameon=False, handlelength=1.2)
    return axes


def _draw_edges(ax: Axes, weights: pd.Series, top: float, routes: dict, targets: dict) -> LineCollection:
    """Draw each edge along its route. `targets` has the half size of the box that each arrow points to."""
    widths, norm = 0.8 + 3.2 * weights.abs() / top, Normalize(-top, top)
    arrows = {edge: as_arrow(routes[edge], targets[edge], width) for edge, width in widths.items() if edge in targets}
    shafts = [arrows[edge][0] if edge in arrows else routes[edge] for edge in weights.index]
    lines = LineCollection(shafts, array=weights.to_numpy(), linewidth=widths.to_numpy(), cmap=DIVERGING, norm=norm)
    lines.set_zorder(1)
    ax.add_collection(lines)
    if arrows:
        heads, values = [head for _, head in arrows.values()], weights[list(arrows)].to_numpy()
        ax.add_collection(PolyCollection(heads, array=values, cmap=DIVERGING, norm=norm, ec="white", lw=0.4, zorder=2))
    return lines


def _draw_genes(ax: Axes, names: np.ndarray, centres: np.ndarray, is_tf: np.ndarray, size: float) -> None:
    shape = {"boxstyle": f"round,pad={PADDING},rounding_size=0.6", "edgecolor": "grey", "lw": 0.5}
    for name, centre, bold in zip(names, centres, is_tf, strict=True):
        box, weight = {**shape, "facecolor": TF_COLOUR if bold else TARGET_COLOUR}, "bold" if bold else "normal"
        ax.annotate(literal(name), tuple(centre), ha="center", va="center", size=size, weight=weight, bbox=box)
