"""The effects and p-values of a test of edges."""

from typing import Literal

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from grnscape._core.checks import require_choice
from grnscape._input.modality import Data, modality
from grnscape._results.findings import find_finding, read_finding_table, split_groups, stored_finding
from grnscape.pl._canvas import (
    NEGATIVE,
    NEUTRAL,
    POSITIVE,
    WEIGHT_LABEL,
    drawn,
    edge_names,
    literal,
    panels,
    size_in_points,
    text_widths,
)

NAME_SIZE = 8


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
    if (result := stored_finding(data, rna, key, of))["edges"].empty:
        raise ValueError("These cells have no edges to draw.")
    params, tables = result["params"], split_groups(read_finding_table(result, "edges", group))
    axes = panels(len(tables), ax, size=(5.4, 4.2))
    for panel, (name, table) in zip(axes, tables.items(), strict=True):
        points = pd.DataFrame({"x": table["effect"], "y": -np.log10(table["pvalue"].clip(lower=1e-300))})
        called = (table["qvalue"] < max_qvalue).to_numpy()
        panel.scatter("x", "y", data=points, color=NEUTRAL, s=10, lw=0, rasterized=True)
        colours = np.where(points["x"][called] > 0, POSITIVE, NEGATIVE).tolist()
        panel.scatter("x", "y", data=points[called], color=colours, s=18, lw=0, rasterized=True)
        _name_points(panel, points.set_axis(edge_names(table))[called].nlargest(n_labels, "y"))
        if of == "differential":
            title = f"{name} against {params['reference']} (unit: {params['unit']})"
        else:
            where = "in space" if params["along"] == "spatial" else f"along {params['along']}"
            title = ", ".join(filter(None, [f"Rewiring {where}", name]))
        title += f"\n{called.sum():,} of {len(table):,} edges at q < {max_qvalue:g}"
        panel.set_title(literal(title), size="medium")
        panel.set(xlabel=f"change in {WEIGHT_LABEL} (Fisher's z)", ylabel="−log₁₀ p")
    return drawn(axes)


def _name_points(ax: Axes, points: pd.DataFrame) -> None:
    """Write the names in a column on each side of the cloud, with a line to each point.

    Names take the rows that make the lines shortest in total. Two lines that crossed could be shortened by swapping
    their rows, so none do.
    """
    size, limits, (bottom, top) = size_in_points(ax), np.array(ax.get_xlim()), ax.get_ylim()
    sides = {int(on_right): side for on_right, side in points.groupby(points["x"] > 0)}
    shares = np.zeros(2)
    for on_right, side in sides.items():
        shares[on_right] = min(0.35, (text_widths(side.index, NAME_SIZE).max() + 4) / size[0])
    width = np.ptp(limits) / (1 - shares.sum())
    ax.set_xlim(*(limits + width * shares * [-1, 1]))
    scale = size / [width, top - bottom]
    for on_right, side in sides.items():
        heights = np.linspace(bottom, top, max(len(side), int(size[1] / (1.5 * NAME_SIZE))) + 2)[1:-1]
        rows = np.column_stack([np.full(len(heights), limits[on_right]), heights])
        chosen = linear_sum_assignment(cdist(side.to_numpy() * scale, rows * scale))[1]
        line = {
            "arrowstyle": "-",
            "color": "grey",
            "lw": 0.5,
            "relpos": (1 - on_right, 0.5),
            "patchA": None,
            "shrinkA": 0,
        }
        for (name, x, y), row in zip(side.itertuples(), rows[chosen], strict=True):
            align = "left" if on_right else "right"
            ax.annotate(literal(name), (x, y), tuple(row), ha=align, va="center", size=NAME_SIZE, arrowprops=line)
