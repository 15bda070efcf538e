"""Drawings of networks."""

import math
from collections.abc import Sequence
from functools import partial

import networkx as nx
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from matplotlib.patheffects import withStroke
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from grnscape._data.findings import require_count
from grnscape._data.modality import Data, modality, obs_column
from grnscape._data.names import Selection, select
from grnscape._data.networks import Networks
from grnscape.get._networks import network as network_table
from grnscape.pl._cells import drawn, literal, panels
from grnscape.pl._edges import LABEL

SIZE = (6.6, 5.6)
SITES_PER_GENE = 1.6
TF_COLOUR, TARGET_COLOUR = "#ffbb78", "#dcdcdc"


def network(
    data: Data,
    *,
    cells: Selection | None = None,
    groupby: str | None = None,
    group: object = None,
    genes: Selection | None = None,
    n_edges: int = 50,
    key: str = "cespgrn",
    rna_mod: str = "rna",
    ax: Axes | None = None,
) -> Axes:
    """Draw the strongest edges of one cell's network, or of the mean network of a group or of all cells.

    Parameters
    ----------
    data
        AnnData or MuData after :func:`~grnscape.tl.cespgrn`.
    cells
        One cell's name, several names, or a mask.
    groupby, group
        An ``obs`` column and one of its values, instead of `cells`.
    genes
        Draw only edges that touch these genes.
    n_edges
        How many edges to draw.
    key
        The fit's `key_added`.
    rna_mod
        The RNA modality of a MuData.
    ax
        Where to draw.

    Returns
    -------
    The Axes. TFs are orange, with bold names.
    """
    table = network_table(data, cells=cells, groupby=groupby, group=group, key=key, rna_mod=rna_mod)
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
    key: str = "cespgrn",
    rna_mod: str = "rna",
) -> Axes | Figure:
    """Draw networks side by side, with one layout and one colour scale.

    An edge that is among the strongest in any panel is drawn in all, so a missing edge is absent rather than cut off.

    Parameters
    ----------
    data
        AnnData or MuData after :func:`~grnscape.tl.cespgrn`.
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
    read = partial(network_table, data, key=key, rna_mod=rna_mod)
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
    focus = (
        networks.genes if genes is None else networks.genes[select(genes, pd.DataFrame(index=networks.genes), "genes")]
    )
    weights = [
        t[t["source"].isin(focus) | t["target"].isin(focus)].set_index(["source", "target"])["weight"]
        for _, t in tables
    ]
    edges = sorted({edge for column in weights for edge in column.index[:n_edges]})
    if not edges:
        raise ValueError("These cells have no edges to draw.")
    places = _layout(nx.Graph(edges))
    is_tf = networks.is_tf[networks.genes.get_indexer(list(places))]
    top = max(column.abs().max() for column in weights if len(column))

    axes = panels(len(tables), ax, size=SIZE)
    for panel, (title, _), column in zip(axes, tables, weights, strict=True):
        shown = column[column.index.isin(edges)][::-1]  # the strongest on top
        segments = [[places[source], places[target]] for source, target in shown.index]
        widths = 0.3 + 4 * shown.abs().to_numpy() / top
        lines = LineCollection(segments, array=shown.to_numpy(), linewidths=widths, cmap="coolwarm", zorder=1)
        lines.set_norm(Normalize(-top, top))
        panel.add_collection(lines)
        _draw_genes(panel, places, is_tf)
        panel.set_title(literal(title))
        panel.margins(0.07)
        panel.set_axis_off()
    axes[-1].figure.colorbar(lines, ax=axes[-1], label=LABEL, shrink=0.5)
    return axes


def _draw_genes(ax: Axes, places: dict[str, tuple[float, float]], is_tf: np.ndarray) -> None:
    x, y = np.transpose(list(places.values()))
    ax.scatter(x, y, s=np.where(is_tf, 260, 160), c=np.where(is_tf, TF_COLOUR, TARGET_COLOUR), zorder=2)
    halo = [withStroke(linewidth=1.5, foreground="white")]
    for (gene, place), bold in zip(places.items(), is_tf, strict=True):
        weight = "bold" if bold else "normal"
        ax.annotate(literal(gene), place, ha="center", va="center", size=8, weight=weight, path_effects=halo)


def _layout(graph: nx.Graph) -> dict[str, tuple[float, float]]:
    """Lay the graph out by springs, then move each gene to its own site on a spiral, so that names do not collide."""
    springs = nx.spring_layout(graph, iterations=200, seed=0)
    points = np.array(list(springs.values()))
    radii = np.linalg.norm(points, axis=1)
    points *= (np.sqrt((radii.argsort().argsort() + 0.5) / len(points)) / np.maximum(radii, 1e-9))[:, None]
    steps = np.arange(math.ceil(SITES_PER_GENE * len(points)))
    angles = steps * np.pi * (3 - math.sqrt(5))
    sites = np.sqrt((steps[:, None] + 0.5) / len(steps)) * np.column_stack([np.cos(angles), np.sin(angles)])
    chosen = linear_sum_assignment(cdist(points, sites, "sqeuclidean"))[1]
    return dict(zip(springs, map(tuple, sites[chosen]), strict=True))
