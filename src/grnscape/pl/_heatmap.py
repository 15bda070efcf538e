"""Rewiring edges along pseudotime, as a heat map."""

from itertools import compress

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.image import AxesImage

from grnscape._core.checks import require_count
from grnscape._input.design import read_labels, read_time
from grnscape._input.modality import Data, modality
from grnscape._math.tuning import FALSE_DISCOVERY_RATE
from grnscape._results.findings import read_finding_table, split_groups, stored_finding
from grnscape._results.networks import Networks
from grnscape.pl._canvas import (
    DIVERGING,
    WEIGHT_LABEL,
    drawn,
    edge_names,
    figure_of,
    literal,
    panels,
    size_in_points,
    top_right,
)

HEATMAP_COLUMNS = 100
FAINTEST_PEAK = 0.01  # a weaker row stays pale, rather than have its noise magnified


def rewiring_heatmap(
    data: Data,
    *,
    n_edges: int = 40,
    max_qvalue: float = 0.05,
    group: object = None,
    key: str = "cespgrn",
    rna_mod: str = "rna",
    ax: Axes | None = None,
) -> Axes | Figure:
    """Draw the fitted weights of the rewiring edges along pseudotime, from early edges to late ones.

    Each row is divided by its largest absolute weight, which is written on the right, or by 0.01 if that is more.
    Edges with q ≥ 0.05 have grey names, and are left out if their weight stays below 0.01.

    Parameters
    ----------
    data
        AnnData or MuData after :func:`~grnscape.tl.rewiring` along a pseudotime.
    n_edges
        Most edges to show, the most significant of each branch.
    max_qvalue
        Show edges up to this q-value.
    group
        One branch. By default, each that has such edges gets a panel.
    key
        The `key_added` of the fit, or of the test.
    rna_mod
        The RNA modality of a MuData.
    ax
        Where to draw one panel.

    Returns
    -------
    The Axes for one panel, or the Figure for several. Each column holds equally many cells.
    """
    require_count("n_edges", n_edges)
    rna = modality(data, rna_mod)
    result = stored_finding(data, rna, key, "rewiring")
    along, table = result["params"]["along"], read_finding_table(result, "edges", group)
    if along == "spatial":
        raise ValueError("This test ran across space, which has no order. Pass its top edges to `pl.edge_spatial`.")
    if not (called := table["qvalue"] <= max_qvalue).any():
        raise ValueError(f"No edge has q ≤ {max_qvalue}. Raise `max_qvalue` to see the strongest all the same.")
    tables = split_groups(table[called])
    networks, time = Networks(rna, result["fit"]["key"]), read_time(data, rna, along)
    labels = read_labels(data, rna, result["params"].get("groupby"))
    placed = {name: np.flatnonzero((labels == name) & np.isfinite(time)) for name in tables}
    if not all(map(len, placed.values())):
        raise ValueError(f"obs[{along!r}] or the branches were changed after `tl.rewiring`. Run it again.")
    stretches = {name: _stretches(cells, time) for name, cells in placed.items()}
    rows = {name: _rows(networks, tables[name], stretches[name], n_edges) for name in tables}
    if not (rows := {name: found for name, found in rows.items() if len(found[0])}):
        raise ValueError(f"No edge with q ≤ {max_qvalue} has a weight in the fit, and none has q < 0.05.")
    height = max(2.6, 1.2 + 0.18 * max(len(top) for top, _ in rows.values()))
    axes = panels(len(rows), ax, size=(5.8 + 0.8 / len(rows), height))
    for panel, (name, (top, weights)) in zip(axes, rows.items(), strict=True):
        image, columns = _draw_rows(panel, weights, top), stretches[name]
        ticks = np.linspace(0, len(columns) - 1, 5).astype(int)
        decimals = max(0, 2 - round(np.log10(np.ptp(time[placed[name]]) or 1)))
        panel.set_xticks(ticks, [f"{time[columns[tick]].mean():.{decimals}f}" for tick in ticks])
        panel.set(title=literal(name), xlabel=f"cells in order of {literal(along)}")
    last = top_right(axes)
    pad = 0.04 if figure_of(axes).get_layout_engine() else 0.2  # a layout engine makes room for the peaks itself
    shrink = min(1, 150 / size_in_points(last)[1])
    last.figure.colorbar(image, ax=last, label="weight, scaled by row", ticks=[-1, 0, 1], shrink=shrink, pad=pad)
    return drawn(axes)


def _stretches(cells: np.ndarray, time: np.ndarray) -> list[np.ndarray]:
    return np.array_split(cells[np.argsort(time[cells], kind="stable")], min(HEATMAP_COLUMNS, len(cells)))


def _rows(
    networks: Networks, table: pd.DataFrame, stretches: list[np.ndarray], n_edges: int
) -> tuple[pd.DataFrame, np.ndarray]:
    """Return the first edges that were called or have a weight, and their weights in each stretch of time."""
    mixing = np.array([networks.field.mixing[cells].mean(axis=0) for cells in stretches])
    weights = (mixing @ networks.field.at_anchors(networks.find(table)[0])).T
    has_weight = np.abs(weights).max(axis=1) >= FAINTEST_PEAK
    kept = np.flatnonzero(has_weight | (table["qvalue"] < FALSE_DISCOVERY_RATE))[:n_edges]
    return table.iloc[kept], weights[kept]


def _draw_rows(ax: Axes, weights: np.ndarray, edges: pd.DataFrame) -> AxesImage:
    """Draw edges × stretches of time, scaled by row and sorted by when each row has most of its weight."""
    peaks = weights[np.arange(len(weights)), np.abs(weights).argmax(axis=1)]
    scaled = weights / np.maximum(np.abs(peaks), FAINTEST_PEAK)[:, None]
    emphasis = (weights / np.where(peaks == 0, 1, peaks)[:, None]) ** 4
    order = np.argsort(emphasis @ np.arange(weights.shape[1]) / np.maximum(emphasis.sum(axis=1), 1), kind="stable")
    image = ax.imshow(scaled[order], aspect="auto", cmap=DIVERGING, vmin=-1, vmax=1, interpolation="none")
    ax.set_yticks(range(len(order)), map(literal, edge_names(edges.iloc[order])), size=9)
    for label in compress(ax.get_yticklabels(), edges["qvalue"].iloc[order] >= FALSE_DISCOVERY_RATE):
        label.set_color("grey")
    right = ax.secondary_yaxis("right")
    right.set_ticks(range(len(order)), [f"{peak:z.3f}".replace("-", "−") for peak in peaks[order]], size=8)
    right.set_ylabel(f"peak {WEIGHT_LABEL}")
    for side in (ax, right):
        side.tick_params("y", length=0)
        side.spines[:].set_visible(False)
    return image
