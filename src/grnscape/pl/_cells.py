"""Drawing values of cells on an embedding, in space and along pseudotime.

Each function takes `values`, a table of cells × features, and draws a panel for each feature. `signed` values get a
diverging map centred on zero.
"""

import math
from collections.abc import Sequence

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from scipy.ndimage import gaussian_filter1d

from grnscape._data.design import read_time
from grnscape._data.modality import Data, obs_column, obs_groups, obsm_array
from grnscape._data.space import read_positions
from grnscape._runtime import logger

PANELS_PER_ROW = 3
MAX_PANELS = 60
CURVE_POINTS = 200


def panels(
    count: int, ax: Axes | None, *, size: tuple[float, float] = (4.2, 3.4), projection: str | None = None
) -> list[Axes]:
    """Return `ax` for one panel, or the axes of a new grid."""
    if ax is not None:
        if count > 1:
            raise ValueError(f"`ax` holds one panel, and this plot has {count}. Leave `ax` out, or ask for one.")
        return [ax]
    if not 0 < count <= MAX_PANELS:
        raise ValueError(f"This plot would have {count} panels. Ask for 1 to {MAX_PANELS}.")
    columns = 2 if count == 4 else min(count, PANELS_PER_ROW)
    rows = math.ceil(count / columns)
    figure = plt.figure(figsize=(size[0] * columns, size[1] * rows), layout="constrained")
    return [figure.add_subplot(rows, columns, place + 1, projection=projection) for place in range(count)]


def drawn(axes: Sequence[Axes]) -> Axes | Figure:
    """Return what a plot hands back: the Axes of one panel, or the Figure of several."""
    return axes[0] if len(axes) == 1 else axes[0].get_figure(root=True)  # type: ignore[return-value]


def literal(text: object) -> str:
    """Keep matplotlib from reading a user's name as mathematics."""
    return str(text).replace("$", r"\$")


def group_colours(rna: AnnData, column: str, groups: pd.Index) -> list[str]:
    """Return the colours that scanpy gave a column's groups, or would give them."""
    stored = rna.uns.get(f"{column}_colors", [])
    if column in rna.obs and len(categories := pd.Categorical(rna.obs[column]).categories) <= len(stored):
        return [stored[place] for place in categories.get_indexer(groups)]
    from scanpy.plotting import palettes

    palette = palettes.default_20 if len(groups) <= 20 else palettes.default_102
    return [palette[place % len(palette)] for place in range(len(groups))]


def on_embedding(
    data: Data, rna: AnnData, values: pd.DataFrame, *, basis: str, label: str, signed: bool, ax: Axes | None
) -> Axes | Figure:
    """Colour the cells on the first two dimensions of ``obsm["X_" + basis]`` or ``obsm[basis]``."""
    name = f"X_{basis}" if f"X_{basis}" in {*rna.obsm, *data.obsm} or basis == "umap" else basis
    coordinates = obsm_array(data, rna, name)[:, :2]
    if coordinates.shape[1] < 2:
        raise ValueError(f"obsm[{name!r}] has one dimension, and a map needs two.")
    axes = panels(values.shape[1], ax)
    prefix = literal(name.removeprefix("X_").upper())
    for panel, (title, column) in zip(axes, values.items(), strict=True):
        _colour_cells(panel, coordinates, column.to_numpy(), _colour_scale(column, signed), label, signed)
        panel.set(title=literal(title), xlabel=f"{prefix}1", ylabel=f"{prefix}2", xticks=[], yticks=[])
    return drawn(axes)


def in_space(
    data: Data,
    rna: AnnData,
    values: pd.DataFrame,
    *,
    spatial_key: str,
    library_key: str | None,
    dimensions: Sequence[int] | None,
    label: str,
    signed: bool,
    ax: Axes | None,
) -> Axes | Figure:
    """Colour the cells at their positions, with a panel for each feature and slide, over its image if there is one."""
    positions = read_positions(data, rna, spatial_key, library_key)
    if dimensions is None:
        dimensions = sorted(np.argsort(-np.ptp(positions, axis=0), kind="stable")[:2])
    if len(dimensions) not in (2, 3) or not set(dimensions) <= set(range(positions.shape[1])):
        raise ValueError(f"`dimensions` must be two or three of the {positions.shape[1]} in obsm[{spatial_key!r}].")
    positions, solid = positions[:, list(dimensions)], len(dimensions) == 3
    if solid and ax is not None and ax.name != "3d":
        raise ValueError("Three `dimensions` need an `ax` made with projection='3d'.")
    slides = pd.Categorical([""] * rna.n_obs) if library_key is None else obs_groups(data, rna, library_key)
    width, height = np.maximum(np.ptp(positions, axis=0)[:2], 1e-12)
    size = (4.6, 3.6 if solid else 0.7 + 3.4 * np.clip(height / width, 0.4, 1.2))
    axes = panels(values.shape[1] * len(slides.categories), ax, size=size, projection="3d" if solid else None)
    unused = iter(axes)
    for title, column in values.items():
        for slide in slides.categories:
            panel, cells = next(unused), np.asarray(slides == slide)
            scale = 1.0 if solid or spatial_key != "spatial" else _draw_tissue(panel, rna, str(slide))
            colours = column.to_numpy()[cells]
            _colour_cells(panel, positions[cells] * scale, colours, _colour_scale(column, signed), label, signed)
            panel.set(title=literal(title if library_key is None else f"{title}, {slide}"), aspect="equal")
            panel.set_axis_off()
    return drawn(axes)


def along_pseudotime(
    data: Data,
    rna: AnnData,
    values: pd.DataFrame,
    *,
    pseudotime: str,
    branch_key: str | None,
    label: str,
    signed: bool,
    ax: Axes | None,
) -> Axes | Figure:
    """Draw the cells as points over pseudotime, with a smooth curve for each branch."""
    time = read_time(data, rna, pseudotime)
    branches = pd.Categorical([""] * rna.n_obs if branch_key is None else obs_column(data, rna, branch_key))
    if not (placed := np.isfinite(time) & ~branches.isna()).any():
        raise ValueError(f"No cell has both a finite obs[{pseudotime!r}] and a branch.")
    if not placed.all():
        logger.info("Left out %d of %d cells with no finite pseudotime or no branch.", (~placed).sum(), len(time))
    names = branches[placed].remove_unused_categories().categories
    colours = ["C0"] if branch_key is None else group_colours(rna, branch_key, names)
    axes = panels(values.shape[1], ax)
    for panel, (title, column) in zip(axes, values.items(), strict=True):
        for name, colour in zip(names, colours, strict=True):
            cells = placed & (branches == name)
            x, y = time[cells], column.to_numpy()[cells]
            panel.scatter(x, y, s=_point_size(placed.sum()) / 2, color=colour, alpha=0.25, lw=0, rasterized=True)
            panel.plot(*smooth_curve(x, y), color=colour, lw=2)
        if signed:
            panel.update_datalim([(time[placed][0], 0)])
        panel.set(title=literal(title), xlabel=literal(pseudotime), ylabel=label)
        panel.spines[["top", "right"]].set_visible(False)
    if branch_key is not None:
        curves = list(axes[0].lines)[-len(names) :]
        axes[0].legend(curves, list(map(literal, names)), title=literal(branch_key), frameon=False)
    return drawn(axes)


def smooth_curve(x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return a Gaussian running mean. It runs over the order of `x`, so that sparse stretches are no noisier."""
    order = np.argsort(x, kind="stable")
    steps = np.arange(len(x)) * min(CURVE_POINTS, len(x)) // len(x)
    sums = np.array([np.bincount(steps, weights) for weights in (None, x[order], y[order])], dtype=float)
    cells, x_sum, y_sum = gaussian_filter1d(sums, sums.shape[1] / 30, mode="constant")
    return x_sum / cells, y_sum / cells


def _point_size(n_cells: int) -> float:
    return float(np.clip(25_000 / n_cells, 0.5, 40))


def _colour_scale(values: pd.Series, signed: bool) -> Normalize:
    top = float(values.abs().max()) or 1.0
    return Normalize(-top if signed else min(0.0, values.min()), top)


def _colour_cells(ax: Axes, points: np.ndarray, values: np.ndarray, norm: Normalize, label: str, signed: bool) -> None:
    cmap = "coolwarm" if signed else "viridis"  # coolwarm's middle is grey, so cells at zero stay visible
    size = _point_size(len(points)) * (ax.bbox.width / ax.figure.dpi / 3) ** 2  # dots grow with their panel
    style: dict = {"c": values, "s": size, "cmap": cmap, "norm": norm, "lw": 0, "rasterized": True}
    dots = ax.scatter(*points.T, **style)
    ax.figure.colorbar(dots, ax=ax, label=label, shrink=0.7)


def _draw_tissue(ax: Axes, rna: AnnData, slide: str) -> float:
    """Draw a slide's image, as scanpy and squidpy store it, and return its pixels per unit of position."""
    libraries = {name: entry for name, entry in rna.uns.get("spatial", {}).items() if isinstance(entry, dict)}
    library = next(iter(libraries.values())) if len(libraries) == 1 and not slide else libraries.get(slide, {})
    for resolution in ("hires", "lowres"):
        if resolution in library.get("images", {}):
            ax.imshow(library["images"][resolution])
            return library["scalefactors"][f"tissue_{resolution}_scalef"]
    return 1.0
