"""Colouring cells on an embedding and in space, with a panel for each feature."""

import itertools
from collections.abc import Sequence

import numpy as np
import pandas as pd
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.colors import Normalize
from scipy.spatial import KDTree

from grnscape._input.modality import Data, annotated, obs_groups, obsm_array
from grnscape._input.space import libraries, library_columns, read_positions
from grnscape.pl._canvas import DIVERGING, Feature, colour_bar, literal, panels, size_in_points

MOST_DOTS = 30_000
GRIDS = (400, 300, 220, 170)
MOST_SPOTS = 1000
MOST_COLUMNS = 6


def on_embedding(
    data: Data, rna: AnnData, features: list[Feature], *, basis: str, ax: Axes | None, library_key: str | None = None
) -> list[Axes]:
    """Colour the cells on the first two dimensions of ``obsm["X_" + basis]`` or ``obsm[basis]``, or on slides."""
    name = f"X_{basis}" if f"X_{basis}" in {*rna.obsm, *annotated(data, rna).obsm} or basis == "umap" else basis
    if name == "spatial" or library_key is not None:
        return in_space(data, rna, features, spatial_key=name, library_key=library_key, dimensions=[0, 1], ax=ax)
    points = obsm_array(data, rna, name)[:, :2]
    if points.shape[1] < 2:
        raise ValueError(f"obsm[{name!r}] has one dimension, and a map needs two.")
    axes, (cells, square) = panels(len(features), ax), _uncovered(points)
    prefix = literal(name.removeprefix("X_").upper())
    for panel, feature in zip(axes, features, strict=True):
        diameter = size_in_points(panel).min() * np.clip(0.8 / np.sqrt(len(points)), 2 * square, 0.03)
        panel.set(title=literal(feature.title), xlabel=f"{prefix}1", ylabel=f"{prefix}2", xticks=[], yticks=[])
        _colour_cells(panel, points[cells], feature, cells, diameter)
    return axes


def in_space(
    data: Data,
    rna: AnnData,
    features: list[Feature],
    *,
    spatial_key: str,
    library_key: str | None,
    dimensions: Sequence[int] | None,
    ax: Axes | None,
    row_per_slide: bool = False,
) -> list[Axes]:
    """Colour the cells at their positions, with a row for each feature and a column for each slide, or the reverse."""
    positions = _choose_dimensions(read_positions(data, rna, spatial_key, library_key), dimensions, spatial_key)
    solid = positions.shape[1] == 3
    if solid and ax is not None and ax.name != "3d":
        raise ValueError("Three `dimensions` need an `ax` made with projection='3d'.")
    slides = {"": np.arange(rna.n_obs)}
    if library_key is not None:
        labels = obs_groups(data, rna, library_key)
        slides = {str(name): np.flatnonzero(labels == name) for name in labels.categories}
    if not solid:
        slides = {name: cells[_uncovered(positions[cells])[0]] for name, cells in slides.items()}

    grid = list(itertools.product(features, slides))
    if row_per_slide:
        grid = [(feature, slide) for slide in slides for feature in features]
    per_row = len(features if row_per_slide else slides)
    width, height = np.max([_extent(positions[cells])[:2] for cells in slides.values()], axis=0)
    axes = panels(
        len(grid),
        ax,
        size=(4.4, 3.2 if solid else 0.6 + 3.2 * np.clip(height / width, 0.45, 1.2)),
        columns=per_row if 1 < per_row < len(grid) and per_row <= MOST_COLUMNS else None,
        projection="3d" if solid else None,
    )
    for panel, (feature, slide) in zip(axes, grid, strict=True):
        tissue = None if solid or spatial_key != "spatial" else _tissue(data, rna, slide, slides[slide])
        _draw_slide(panel, positions[slides[slide]], feature, slides[slide], tissue)
        place = f"{library_key} {slide}" if slide.isdigit() else slide
        panel.set_title(literal(f"{feature.title}, {place}" if place else feature.title))
    return axes


def _choose_dimensions(positions: np.ndarray, dimensions: Sequence[int] | None, spatial_key: str) -> np.ndarray:
    if dimensions is None:
        dimensions = sorted(np.argsort(-np.ptp(positions, axis=0), kind="stable")[:2])
    if len(dimensions) not in (2, 3) or not set(dimensions) <= set(range(positions.shape[1])):
        raise ValueError(f"`dimensions` must be two or three of the {positions.shape[1]} in obsm[{spatial_key!r}].")
    return positions[:, list(dimensions)]


def _extent(points: np.ndarray) -> np.ndarray:
    """Return the length of each side of the points' bounding box, none of which is zero."""
    sides = np.ptp(points, axis=0)
    return np.maximum(sides, 0.01 * sides.max() or 1.0)


def _uncovered(points: np.ndarray) -> tuple[np.ndarray, float]:
    """Return the cells worth drawing, and the share of the map's width that each stands for.

    Matplotlib takes long over dots of different colours, and of many cells most would be hidden. So one is kept in
    each square of the finest grid that leaves few enough. A cell that lies apart is always kept.
    """
    if len(points) <= MOST_DOTS:
        return np.arange(len(points)), 0.0
    order = np.random.default_rng(0).permutation(len(points))  # cells are often sorted by sample or type
    shares = (points[order] - points.min(axis=0)) / _extent(points)
    for grid in GRIDS:
        is_first = ~pd.Index((shares * grid).astype(int) @ [1, grid + 1]).duplicated()
        if is_first.sum() <= MOST_DOTS:
            break
    return order[is_first], 1 / grid


def _tissue(data: Data, rna: AnnData, slide: str, cells: np.ndarray) -> tuple[np.ndarray, float] | None:
    """Return the image of the slide that these cells lie on, and its pixels per unit of position."""
    entries = libraries(rna)
    named = [
        str(own.iloc[0]) for column in library_columns(data, rna).values() if (own := column.iloc[cells]).nunique() == 1
    ]
    if len(entries) == 1 and not slide:
        named += entries
    library = next((entries[name] for name in (slide, *named) if name in entries), {})
    for resolution in ("hires", "lowres"):
        if resolution in library.get("images", {}):
            return library["images"][resolution], library["scalefactors"][f"tissue_{resolution}_scalef"]
    return None


def _draw_slide(
    ax: Axes, points: np.ndarray, feature: Feature, cells: np.ndarray, tissue: tuple[np.ndarray, float] | None
) -> None:
    """Draw dots that leave an image visible between them. Without one, a few spots touch and many merge.

    The y axis points down, as in an image, and as scanpy and squidpy draw it with or without one.
    """
    points = points if tissue is None else points * tissue[1]
    extent, centre = _extent(points), (points.min(axis=0) + points.max(axis=0)) / 2
    fourth_nearest = KDTree(points).query(points[:: 1 + len(points) // 1000], [min(5, len(points))])[0]
    spacing = np.clip(np.quantile(fourth_nearest, 0.75), extent.max() / 400, extent.max() / 12)
    view = 1.04 * extent + 2 * spacing
    ax.set_axis_off()
    if ax.name == "3d":
        ax.set_box_aspect(extent, zoom=1.2)  # type: ignore[arg-type, call-arg]
        diameter = 1.4 * spacing * size_in_points(ax).min() / view.max()
    else:
        if tissue is not None:
            ax.imshow(tissue[0], cmap="gray", alpha=0.6)
        (left, low), (right, high) = centre - view / 2, centre + view / 2
        ax.set(xlim=(left, right), ylim=(high, low), aspect="equal", anchor="N")
        fill = 0.75 if tissue is not None else 1.0 if len(points) < MOST_SPOTS else 1.45
        diameter = fill * spacing * (size_in_points(ax) / view).min()
    _colour_cells(ax, points, feature, cells, diameter)


def _colour_cells(ax: Axes, points: np.ndarray, feature: Feature, cells: np.ndarray, diameter: float) -> None:
    """Draw some cells on the colour scale of all, so that slides can be compared."""
    low, high = float(feature.values.min()), float(feature.values.max())
    top = max(-low, high) or 1.0
    if 0 < low < high / 20:
        low = 0.0
    norm = Normalize(-top, top) if feature.signed else Normalize(low, high if high > low else low + 1)
    style: dict = {"cmap": DIVERGING if feature.signed else "viridis", "norm": norm, "lw": 0, "rasterized": True}
    if ax.name == "3d":
        style |= {"depthshade": False, "clip_on": False}  # shading would change the colours' meaning
    dots = ax.scatter(*points.T, **style, c=feature.values[cells], s=diameter**2)  # type: ignore[misc]
    colour_bar(ax, dots, feature.label)
