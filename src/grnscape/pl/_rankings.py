"""Ranked violins of genes and edges."""

from typing import Literal

import numpy as np
from matplotlib.artist import setp
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from grnscape._core.checks import require_count
from grnscape._input.modality import Data, modality
from grnscape._results.findings import split_groups
from grnscape._results.hubs import Hubs
from grnscape.get._hubs import variable_edges
from grnscape.pl._canvas import NEUTRAL, drawn, edge_names, group_colours, has_arrow, label_rows, literal, panels

VIOLIN_POINTS = 500
MEASURE_LABELS = {"strength": "total absolute weight", "n_targets": "number of targets"}


def hubs(
    data: Data,
    *,
    n_genes: int = 20,
    measure: Literal["strength", "n_targets"] = "strength",
    by: Literal["mean", "variance"] = "mean",
    group: object = None,
    key: str = "cespgrn",
    rna_mod: str = "rna",
    ax: Axes | None = None,
) -> Axes | Figure:
    """Draw ranked violins of how connected the top genes are in each cell, with a panel for each group.

    Parameters
    ----------
    data
        AnnData or MuData after :func:`~grnscape.tl.hubs`.
    n_genes
        How many genes to show.
    measure
        The total absolute weight of a gene's edges, or their number.
    by
        What to rank by.
    group
        One group of the `groupby` given to :func:`~grnscape.tl.hubs`. All by default.
    key
        The fit's `key_added`.
    rna_mod
        The RNA modality of a MuData.
    ax
        Where to draw one panel.

    Returns
    -------
    The Axes for one panel, or the Figure for several.
    """
    require_count("n_genes", n_genes)
    rna = modality(data, rna_mod)
    stored = Hubs(data, rna, key)
    ranked, rows, values = stored.ranked(measure, by, group), stored.groups(group), stored.values(measure)
    axes = panels(len(ranked), ax, size=_list_size(min(n_genes, values.shape[1])))
    for panel, (name, table) in zip(axes, ranked.items(), strict=True):
        top = table.head(n_genes)
        _violins(panel, values[np.ix_(rows[name], top.index)], top["gene"].tolist(), _colour(stored, name))
        panel.set(title=literal(name), xlabel=MEASURE_LABELS[measure], ylabel=f"genes, ranked by {by}")
    return drawn(axes)


def edge_variance(
    data: Data,
    *,
    n_edges: int = 20,
    group: object = None,
    key: str = "cespgrn",
    rna_mod: str = "rna",
    ax: Axes | None = None,
) -> Axes | Figure:
    """Draw ranked violins of the edges whose weight varies most between cells, with a panel for each group.

    Parameters
    ----------
    data
        AnnData or MuData after :func:`~grnscape.tl.hubs`.
    n_edges
        How many edges to show.
    group
        One group of the `groupby` given to :func:`~grnscape.tl.hubs`. All by default.
    key
        The fit's `key_added`.
    rna_mod
        The RNA modality of a MuData.
    ax
        Where to draw one panel.

    Returns
    -------
    The Axes for one panel, or the Figure for several.
    """
    require_count("n_edges", n_edges)
    stored = Hubs(data, modality(data, rna_mod), key)
    table = variable_edges(data, n_edges=n_edges, group=group, key=key, rna_mod=rna_mod)
    if table.empty:
        raise ValueError("These cells have no edges to draw.")
    ranked, rows, networks = split_groups(table), stored.groups(group), stored.networks
    axes = panels(len(ranked), ax, size=_list_size(max(map(len, ranked.values()))))
    for panel, (name, top) in zip(axes, ranked.items(), strict=True):
        edges = networks.find(top)[0]
        labels = edge_names(top, has_arrow(networks, edges))
        _violins(panel, networks.weights(edges, rows[name]), labels, _colour(stored, name))
        panel.axvline(0, color=NEUTRAL, lw=0.8, zorder=0)
        panel.set(title=literal(name), xlabel=networks.label, ylabel="edges, ranked by variance")
    return drawn(axes)


def _list_size(n_rows: int) -> tuple[float, float]:
    return 4.4, max(2.6, 1.1 + 0.2 * min(n_rows, 200))


def _colour(stored: Hubs, group: str) -> str:
    if (column := stored.params.get("groupby")) is None:
        return "C0"
    return group_colours(stored.data, stored.rna, column)[group]


def _violins(ax: Axes, values: np.ndarray, labels: list[str], colour: str) -> None:
    """Draw a violin for each column, from evenly spaced quantiles if there are many cells, with a dot at its mean."""
    rows, shown = np.arange(values.shape[1]), np.linspace(0, len(values) - 1, min(len(values), VIOLIN_POINTS))
    quantiles = np.sort(values, axis=0)[shown.round().astype(int)].astype(np.float64)
    violins = ax.violinplot(quantiles, rows, orientation="horizontal", widths=0.85, points=50, showextrema=False)
    setp(violins["bodies"], facecolor=colour, alpha=0.8)
    ax.scatter(values.mean(axis=0, dtype=np.float64), rows, s=8, color="black", zorder=3)
    label_rows(ax, labels)
