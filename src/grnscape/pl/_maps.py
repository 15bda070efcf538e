"""Colouring cells on an embedding and in space, with a panel for each feature."""

import itertools
from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import pandas as pd
from anndata import AnnData
from matplotlib.artist import setp
from matplotlib.axes import Axes
from matplotlib.collections import PathCollection
from matplotlib.colors import Normalize
from scipy.spatial import KDTree

from grnscape._input.modality import Data, annotated, obs_groups, obsm_array
from grnscape._input.space import libraries, library_columns, read_positions
from grnscape.pl._canvas import (
    DIVERGING,
    PANELS_PER_ROW,
    Feature,
    colour_bar,
    literal,
    panels,
    size_in_points,
    top_right,
)

MOST_DOTS = 30_000
GRIDS = (400, 300, 220, 170)
MOST_SPOTS = 1000
MOST_ROUND = 10_000  # so many are tiny, and octagons are quicker to draw
MOST_COLUMNS = 6
IMAGE_ALPHA = 0.3  # red dots vanish on H&E in full colour


def embedding_name(data: Data, rna: AnnData, basis: str) -> str:
    """Return the key of a map in ``obsm``, which scanpy writes with or without "X_"."""
    known = {*rna.obsm, *annotated(data, rna).obsm}
    return f"X_{basis}" if f"X_{basis}" in known or (basis == "umap" and basis not in known) else basis


def on_embedding(
    data: Data,
    rna: AnnData,
    features: list[Feature],
    *,
    basis: str,
    ax: Axes | None,
    library_key: str | None = None,
    shared_scale: bool = False,
) -> list[Axes]:
    """Colour the cells on the first two dimensions of ``obsm["X_" + basis]`` or ``obsm[basis]``, or on slides."""
    name = embedding_name(data, rna, basis)
    if name == "spatial" or library_key is not None:
        return in_space(
            data,
            rna,
            features,
            spatial_key=name,
            library_key=library_key,
            dimensions=[0, 1],
            ax=ax,
            shared_scale=shared_scale,
        )
    points = obsm_array(data, rna, name)[:, :2]
    if points.shape[1] < 2:
        raise ValueError(f"obsm[{name!r}] has one dimension, and a map needs two.")
    axes, (cells, square) = (
        panels(len(features), ax, size=(_width(len(features), shared_scale), 3.4)),
        _uncovered(points),
    )
    prefix, maps = literal(name.removeprefix("X_").upper()), []
    for panel, feature in zip(axes, features, strict=True):
        diameter = size_in_points(panel).min() * np.clip(0.8 / np.sqrt(len(points)), 2 * square, 0.03)
        panel.set(title=literal(feature.title), xlabel=f"{prefix}1", ylabel=f"{prefix}2", xticks=[], yticks=[])
        maps.append((feature, panel, _dots(panel, points[cells], feature.values[cells], diameter)))
    _colour(maps, shared_scale)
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
    alpha_img: float = IMAGE_ALPHA,
    shared_scale: bool = False,
    row_per_slide: bool = False,
) -> list[Axes]:
    """Colour the cells at their positions, with a row for each feature and a column for each slide, or the reverse."""
    if not 0 <= alpha_img <= 1:
        raise ValueError(f"`alpha_img` runs from 0, which hides the image, to 1. Got {alpha_img!r}.")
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
        size=(_width(len(features), shared_scale), 3.2 if solid else 0.6 + 3.2 * np.clip(height / width, 0.45, 1.2)),
        columns=per_row if 1 < per_row < len(grid) and per_row <= MOST_COLUMNS else None,
        projection="3d" if solid else None,
    )
    has_images, maps = alpha_img > 0 and not solid and spatial_key == "spatial", []
    tissues = {slide: _tissue(data, rna, slide, cells) if has_images else None for slide, cells in slides.items()}
    for panel, (feature, slide) in zip(axes, grid, strict=True):
        cells = slides[slide]
        maps.append(
            (feature, panel, _draw_slide(panel, positions[cells], feature.values[cells], tissues[slide], alpha_img))
        )
        place = f"{library_key} {slide}" if slide.isdigit() else slide
        panel.set_title(literal(f"{feature.title}, {place}" if place else feature.title))
    _colour(maps, shared_scale)
    return axes


def _width(n_features: int, shared_scale: bool) -> float:
    """Return the inches for each panel, with its share of the colour bars."""
    return 3.3 + 1.1 / (min(n_features, PANELS_PER_ROW) if shared_scale else 1)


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
    ax: Axes, points: np.ndarray, values: np.ndarray, tissue: tuple[np.ndarray, float] | None, alpha_img: float
) -> PathCollection:
    """Draw dots that touch if they are few, and else merge.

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
        return _dots(ax, points, values, 1.4 * spacing * size_in_points(ax).min() / view.max())
    if tissue is not None:
        ax.imshow(tissue[0], cmap="gray", alpha=alpha_img)
    (left, low), (right, high) = centre - view / 2, centre + view / 2
    ax.set(xlim=(left, right), ylim=(high, low), aspect="equal", anchor="N")
    fill = 1.0 if len(points) < MOST_SPOTS else 1.45 if tissue is None else 1.2
    return _dots(ax, points, values, fill * spacing * (size_in_points(ax) / view).min())


def _dots(ax: Axes, points: np.ndarray, values: np.ndarray, diameter: float) -> PathCollection:
    style: dict = {"depthshade": False, "clip_on": False} if ax.name == "3d" else {}  # shading would change the colours
    style["marker"] = "o" if len(points) < MOST_ROUND else "8"
    return ax.scatter(*points.T, c=values, s=diameter**2, lw=0, rasterized=True, **style)  # type: ignore[misc]


def _colour(maps: list[tuple[Feature, Axes, PathCollection]], shared_scale: bool) -> None:
    """Give one scale and one bar to all slides of a feature or, with `shared_scale`, to all features of one kind."""
    scales = defaultdict(list)
    for each in maps:
        scales[each[0].label if shared_scale else id(each[0])].append(each)
    for members in scales.values():
        features, axes, dots = zip(*members, strict=True)
        kind, ends = features[0], [0, features[0].outliers, 1 - features[0].outliers, 1]
        limits = np.array([np.quantile(feature.values, ends) for feature in features])
        (least, low), (high, most) = limits[:, :2].min(axis=0), limits[:, 2:].max(axis=0)
        if kind.signed:
            high = max(-low, high) or max(-least, most) or 1.0
        low = -high if kind.signed else 0.0 if 0 < low < high / 20 else low
        norm = Normalize(low, high if high > low else low + 1)
        setp(dots, cmap=DIVERGING if kind.signed else "viridis", norm=norm)
        extend = ("neither", "min", "max", "both")[(least < low) + 2 * (most > high)]
        bar = colour_bar(top_right(axes), dots[0], kind.label, extend=extend)
        for each in dots:
            each.colorbar = bar
