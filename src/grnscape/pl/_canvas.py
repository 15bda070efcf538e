"""What all plots share: panels, colours, colour bars and names."""

import math
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colorbar import Colorbar
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path

from grnscape._input.modality import Data, obs_column
from grnscape._results.networks import Networks

PANELS_PER_ROW = 3
MAX_PANELS = 60
WEIGHT_LABEL = "partial correlation"
DIVERGING = "coolwarm"  # its middle is grey, so cells and edges at zero stay visible
POSITIVE, NEGATIVE, NEUTRAL = "#b40426", "#3b4cc0", "#b0b0b0"


class Feature(NamedTuple):
    """A value for each cell. `signed` values are drawn around zero, and `outliers` lie beyond the colour scale."""

    title: str
    values: np.ndarray
    label: str
    signed: bool = False
    outliers: float = 0.0
    """A share of the cells, at each end."""


def features_of(table: pd.DataFrame, label: str, **style: Any) -> list[Feature]:
    """Return the distinct columns of cells × features."""
    return [Feature(str(title), column.to_numpy(), label, **style) for title, column in dict(table.items()).items()]


def panels(
    count: int,
    ax: Axes | None,
    *,
    size: tuple[float, float] = (4.2, 3.4),
    columns: int | None = None,
    projection: str | None = None,
) -> list[Axes]:
    """Return `ax` for one panel, or the axes of a new grid, row by row."""
    if ax is not None:
        if count > 1:
            raise ValueError(f"`ax` holds one panel, and this plot has {count}. Leave `ax` out, or ask for one.")
        return [_open(ax)]
    if not 0 < count <= MAX_PANELS:
        raise ValueError(f"This plot would have {count} panels. Ask for 1 to {MAX_PANELS}.")
    columns = columns or (2 if count == 4 else min(count, PANELS_PER_ROW))
    rows = math.ceil(count / columns)
    figure = plt.figure(figsize=(size[0] * columns, size[1] * rows))
    figure.set_layout_engine("constrained", h_pad=0.08, w_pad=0.08)
    return [_open(figure.add_subplot(rows, columns, place + 1, projection=projection)) for place in range(count)]


def _open(ax: Axes) -> Axes:
    for side in {"top", "right"} & set(ax.spines):
        ax.spines[side].set_visible(False)
    return ax


def drawn(axes: Sequence[Axes]) -> Axes | Figure:
    """Return what a plot hands back: the Axes of one panel, or the Figure of several."""
    return axes[0] if len(axes) == 1 else figure_of(axes)


def figure_of(axes: Sequence[Axes]) -> Figure:
    """Return the Figure that holds the panels."""
    return axes[0].get_figure(root=True)  # type: ignore[return-value]


def size_in_points(ax: Axes) -> np.ndarray:
    """Return a panel's width and height, which a layout engine may yet adjust."""
    return np.array(ax.bbox.size) * 72 / ax.figure.dpi


def colour_bar(ax: Axes, colours: ScalarMappable, label: str, height: float = 0.8, **style: Any) -> Colorbar:
    """Add a colour bar that follows the height of what is drawn, however flat a fixed aspect makes it."""
    if figure_of([ax]).get_layout_engine() is None:  # nothing would make room for an inset
        flatness = ax.get_position().height / ax.get_position(original=True).height
        return ax.figure.colorbar(colours, ax=ax, label=label, shrink=height * flatness, **style)
    width = 9 / size_in_points(ax)[0]
    inset = ax.inset_axes((1 + width, (1 - height) / 2, width, height))
    return ax.figure.colorbar(colours, cax=inset, label=label, **style)


def top_right(axes: Sequence[Axes]) -> Axes:
    """Return the panel that holds a legend or a colour bar for all of these: the last of their first row."""
    return max(axes, key=lambda ax: ax.get_position(original=True).bounds[1::-1])


def label_rows(ax: Axes, labels: Sequence[str], n_rows: int = 1) -> None:
    """Name the rows from the top down, leaving room for at least `n_rows`."""
    ax.set_yticks(range(len(labels)), map(literal, labels), size=9)
    ax.set_ylim(max(len(labels), n_rows) - 0.4, -0.6)


def literal(text: object) -> str:
    """Keep matplotlib from reading a user's name as mathematics."""
    return str(text).replace("$", r"\$")


def edge_names(table: pd.DataFrame, arrows: np.ndarray | bool = False) -> list[str]:
    """Join each edge's genes by an arrow, or by a dash that cannot be taken for the hyphen in a name such as HLA-A."""
    joints = np.where(np.broadcast_to(arrows, len(table)), "→", "–")
    return list(map("{}{}{}".format, table["source"], joints, table["target"], strict=True))


def has_arrow(networks: Networks, edges: np.ndarray) -> np.ndarray:
    """Whether each edge's weight holds one way only. So does the zero of the edge −1, in a network with directions."""
    return np.append(networks.field.directed, True)[edges] & (not networks.is_symmetric)


def text_widths(texts: Iterable[str], size: float, weight: str = "normal") -> np.ndarray:
    """Return how many points wide each text is."""
    font = FontProperties(size=size, weight=weight)
    return np.array([text_to_path.get_text_width_height_descent(text, font, ismath=False)[0] for text in texts])


def palette(count: int) -> list[str]:
    """Return the colours that scanpy gives so many groups."""
    cycle = plt.rcParams["axes.prop_cycle"].by_key().get("color", [])
    if count > len(cycle):
        from scanpy.plotting import palettes

        cycle = palettes.default_20 if count <= 20 else palettes.default_28 if count <= 28 else palettes.default_102
    return [cycle[place % len(cycle)] for place in range(count)]


def group_colours(data: Data, rna: AnnData, column: str) -> dict[str, str]:
    """Return the colour that scanpy gave each group of a column, or would give it, by the group's name as text."""
    groups = pd.Categorical(obs_column(data, rna, column)).categories
    stored = (rna if column in rna.obs else data).uns.get(f"{column}_colors", [])
    return dict(zip(map(str, groups), stored if len(stored) >= len(groups) else palette(len(groups)), strict=True))
