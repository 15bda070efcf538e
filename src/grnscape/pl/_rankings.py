"""Ranked genes, edges and gene sets."""

import textwrap
from typing import Literal

import numpy as np
import pandas as pd
from matplotlib.artist import setp
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from grnscape._data.findings import (
    find_finding,
    read_finding_table,
    require_count,
    split_groups,
    stored_enrichment,
    stored_finding,
)
from grnscape._data.hubs import Hubs
from grnscape._data.modality import Data, modality, obs_column
from grnscape._data.networks import edge_labels
from grnscape._runtime import require_choice
from grnscape.get._hubs import variable_edges
from grnscape.pl._cells import drawn, group_colours, literal, panels
from grnscape.pl._edges import LABEL

POSITIVE, NEGATIVE, NEUTRAL = "#b40426", "#3b4cc0", "#b0b0b0"  # the ends of the map for signed weights
VIOLIN_POINTS = 1000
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
    axes = panels(len(ranked), ax, size=_list_size(n_genes))
    for panel, (name, table), colour in zip(axes, ranked.items(), _colours(stored, list(ranked)), strict=True):
        top = table.head(n_genes)
        _violins(panel, values[np.ix_(rows[name], top.index)], top["gene"], colour)
        panel.set(title=literal(name) or f"Genes by {by}", xlabel=MEASURE_LABELS[measure])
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
    axes = panels(len(ranked), ax, size=_list_size(n_edges))
    for panel, (name, top), colour in zip(axes, ranked.items(), _colours(stored, list(ranked)), strict=True):
        _violins(panel, networks.weights(networks.find(top)[0], rows[name]), edge_labels(top), colour)
        panel.axvline(0, color=NEUTRAL, lw=0.8, zorder=0)
        panel.set(title=literal(name) or "Edges by variance", xlabel=LABEL)
    return drawn(axes)


def volcano(
    data: Data,
    *,
    of: Literal["differential", "rewiring"] | None = None,
    group: object = None,
    max_qvalue: float = 0.05,
    n_labels: int = 8,
    key: str = "cespgrn",
    rna_mod: str = "rna",
    ax: Axes | None = None,
) -> Axes | Figure:
    """Plot each edge's effect against its p-value, with a panel for each group.

    Parameters
    ----------
    data
        AnnData or MuData after :func:`~grnscape.tl.differential` or :func:`~grnscape.tl.rewiring`.
    of
        Which test to show. By default "differential", unless only "rewiring" was run.
    group
        One condition, branch or slide. All by default.
    max_qvalue
        Edges below this q-value are coloured.
    n_labels
        How many of them to name.
    key
        The `key_added` of the fit, or of the test.
    rna_mod
        The RNA modality of a MuData.
    ax
        Where to draw one panel.

    Returns
    -------
    The Axes for one panel, or the Figure for several.
    """
    rna = modality(data, rna_mod)
    if of is None:
        of = (
            "rewiring"
            if find_finding(rna, key, "rewiring") and not find_finding(rna, key, "differential")
            else "differential"
        )
    require_choice("of", of, ["differential", "rewiring"])
    if (result := stored_finding(rna, key, of))["edges"].empty:
        raise ValueError("These cells have no edges to draw.")
    params, tables = result["params"], split_groups(read_finding_table(result, "edges", group))
    axes = panels(len(tables), ax, size=(5.4, 4.0))
    for panel, (name, table) in zip(axes, tables.items(), strict=True):
        points = pd.DataFrame({"x": table["effect"], "y": -np.log10(table["pvalue"].clip(lower=1e-300))})
        called = table["qvalue"] < max_qvalue
        colours = np.where(called, np.where(table["effect"] > 0, POSITIVE, NEGATIVE), NEUTRAL)
        panel.scatter(points["x"], points["y"], c=colours, s=12, lw=0, rasterized=True)
        _name_points(panel, points.set_axis(edge_labels(table))[called.to_numpy()].nlargest(n_labels, "y"))
        if of == "differential":
            title = f"{name} against {params['reference']} (unit: {params['unit']})"
        else:
            title = ", ".join(filter(None, [f"Rewiring ({params['along']})", name]))
        panel.set(title=literal(title), xlabel=f"change in {LABEL}", ylabel="−log₁₀ p")
        panel.spines[["top", "right"]].set_visible(False)
    return drawn(axes)


def enrichment(
    data: Data,
    *,
    of: Literal["hubs", "modules", "factors"] | None = None,
    group: object = None,
    n_terms: int = 8,
    max_qvalue: float | None = None,
    key: str | None = None,
    rna_mod: str = "rna",
    ax: Axes | None = None,
) -> Axes | Figure:
    """Draw the effects of the most significant gene sets as bars, with a panel for each group.

    Parameters
    ----------
    data
        AnnData or MuData after :func:`~grnscape.tl.enrich`.
    of
        Which result, if there are several.
    group
        One group of cells, or one module or factor, such as "factor_0". All by default.
    n_terms
        How many sets to show in each panel.
    max_qvalue
        Sets below this q-value are coloured, and the rest are grey. By default 0.05, and GSEA's 0.25 for factors.
    key
        The `key_added` of the fit or of the test, if there are several.
    rna_mod
        The RNA modality of a MuData.
    ax
        Where to draw one panel.

    Returns
    -------
    The Axes for one panel, or the Figure for several.
    """
    require_count("n_terms", n_terms)
    result = stored_enrichment(modality(data, rna_mod), of, key)
    ranked, tables = result["params"]["of"] == "factors", split_groups(read_finding_table(result, "terms", group))
    cutoff = max_qvalue if max_qvalue is not None else 0.25 if ranked else 0.05
    axes = panels(len(tables), ax, size=(5.8, 1.1 + 0.34 * n_terms))
    for panel, (name, table) in zip(axes, tables.items(), strict=True):
        top = table[table["n_hits"] > 0].head(n_terms).sort_values("effect", ascending=False)
        colours = np.where(top["qvalue"] < cutoff, np.where(top["effect"] > 0, POSITIVE, NEGATIVE), NEUTRAL)
        panel.barh(np.arange(len(top)), top["effect"], color=colours.tolist(), height=0.7)
        terms = [
            textwrap.fill(literal(term).replace("_", " "), 32, max_lines=2, placeholder="…") for term in top["term"]
        ]
        _label_rows(panel, terms)
        panel.set_ylim(bottom=min(n_terms, len(table)) - 0.4)  # bars are equally thick, however few sets have a hit
        for row, qvalue in enumerate(top["qvalue"]):
            panel.annotate(
                f" q = {qvalue:.2g}", (1, row), xycoords=("axes fraction", "data"), va="center", size="small"
            )
        effect = "normalised enrichment score" if ranked else "log₂ odds ratio"
        panel.set(title=literal(name) or "Top hubs", xlabel=effect)
    return drawn(axes)


def _list_size(n_rows: int) -> tuple[float, float]:
    return 4.2, 1.1 + 0.2 * min(n_rows, 200)


def _colours(stored: Hubs, names: list[str]) -> list[str]:
    """Return scanpy's colour for each named group."""
    if (column := stored.params.get("groupby")) is None:
        return ["C0"]
    groups = pd.Categorical(obs_column(stored.data, stored.rna, column)).categories
    colours = dict(zip(map(str, groups), group_colours(stored.rna, column, groups), strict=True))
    return [colours[name] for name in names]


def _violins(ax: Axes, values: np.ndarray, labels: pd.Series | pd.Index, colour: str) -> None:
    """Draw a violin for each column, from evenly spaced quantiles if there are many cells, with a dot at its mean."""
    rows, shown = np.arange(values.shape[1]), np.linspace(0, len(values) - 1, min(len(values), VIOLIN_POINTS))
    quantiles = np.sort(values, axis=0)[shown.round().astype(int)].astype(np.float64)
    violins = ax.violinplot(quantiles, rows, orientation="horizontal", widths=0.85, showextrema=False)
    setp(violins["bodies"], facecolor=colour, alpha=0.8)
    ax.scatter(values.mean(axis=0, dtype=np.float64), rows, s=8, color="black", zorder=3)
    _label_rows(ax, list(map(literal, labels)))


def _label_rows(ax: Axes, labels: list[str]) -> None:
    ax.set_yticks(np.arange(len(labels)), labels, size="small")
    ax.set_ylim(max(len(labels), 1) - 0.4, -0.6)
    ax.spines[["top", "right"]].set_visible(False)


def _name_points(ax: Axes, points: pd.DataFrame) -> None:
    """List the names down the two sides, highest first, with a line to each point, so that none overlap."""
    if len(points):
        left, right = ax.get_xlim()
        room = 0.4 * (right - left)
        ax.set_xlim(left - room * (points["x"] <= 0).any(), right + room * (points["x"] > 0).any())
    for on_right, side in points.groupby(points["x"] > 0):
        for place, (name, x, y) in enumerate(side.itertuples()):
            ax.annotate(
                literal(name),
                (x, y),
                (0.99 if on_right else 0.01, 0.96 - 0.07 * place),
                textcoords="axes fraction",
                ha="right" if on_right else "left",
                size="small",
                arrowprops={"arrowstyle": "-", "color": NEUTRAL, "lw": 0.6, "relpos": (0 if on_right else 1, 0.5)},
            )
