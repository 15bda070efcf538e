"""Drawing cells along pseudotime, with a panel for each feature."""

import numpy as np
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.patheffects import withStroke
from scipy.ndimage import gaussian_filter1d

from grnscape._core.logs import logger
from grnscape._input.design import read_labels, read_time
from grnscape._input.modality import Data
from grnscape.pl._canvas import NEUTRAL, Feature, group_colours, literal, panels, top_right

CURVE_POINTS = 200


def along_pseudotime(
    data: Data,
    rna: AnnData,
    features: list[Feature],
    *,
    pseudotime: str,
    branch_key: str | None,
    ax: Axes | None,
    columns: int | None = None,
) -> list[Axes]:
    """Draw the cells as points over pseudotime, with a smooth curve for each branch."""
    time, labels = read_time(data, rna, pseudotime), read_labels(data, rna, branch_key)
    if not (placed := np.isfinite(time) & ~labels.isna()).any():
        raise ValueError(f"No cell has both a finite obs[{pseudotime!r}] and a branch.")
    if not placed.all():
        logger.warning("Left out %d of %d cells with no finite pseudotime or no branch.", (~placed).sum(), len(time))
    branches = {name: placed & (labels == name) for name in labels[placed].remove_unused_categories().categories}
    colours = {"": "C0"} if branch_key is None else group_colours(data, rna, branch_key)
    size, alpha = np.clip(15_000 / placed.sum(), 1, 20), np.clip(8_000 / placed.sum(), 0.12, 0.25)
    halo = [withStroke(linewidth=3.5, foreground="white", capstyle="butt")]

    axes = panels(len(features), ax, size=(4.2, 3.0), columns=columns)
    for panel, feature in zip(axes, features, strict=True):
        curves = []
        for name, cells in branches.items():
            x, y = time[cells], feature.values[cells]
            panel.scatter(x, y, s=size, color=colours[name], alpha=alpha, lw=0, rasterized=True)
            curves += panel.plot(*smooth_curve(x, y), color=colours[name], lw=2, path_effects=halo)
        if feature.signed:
            panel.axhline(0, color=NEUTRAL, lw=0.8, zorder=0)
        panel.set(title=literal(feature.title), xlabel=literal(pseudotime), ylabel=feature.label)
    if branch_key is not None:
        # Beside the first row: there it hides no cell, and matplotlib need not search among them for a place.
        top_right(axes).legend(
            curves,
            list(map(literal, branches)),
            title=literal(branch_key),
            frameon=False,
            loc="upper left",
            bbox_to_anchor=(1, 1),
            ncols=1 + (len(branches) - 1) // 10,
        )
    return axes


def smooth_curve(x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return a Gaussian running mean. It runs over the order of `x`, so that sparse stretches are no noisier."""
    order = np.argsort(x, kind="stable")
    steps = np.arange(len(x)) * min(CURVE_POINTS, len(x)) // len(x)
    sums = np.array([np.bincount(steps, weights) for weights in (None, x[order], y[order])], dtype=float)
    cells, x_sum, y_sum = gaussian_filter1d(sums, sums.shape[1] / 30, mode="constant")
    return x_sum / cells, y_sum / cells
