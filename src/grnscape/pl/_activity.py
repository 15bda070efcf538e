"""The activity of TFs in each cell, and in each group."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from grnscape._core.checks import require_count
from grnscape._input.design import read_labels
from grnscape._input.modality import Data, modality
from grnscape._results.regulons import Regulons
from grnscape.pl._canvas import DIVERGING, Feature, colour_bar, drawn, features_of, literal, panels
from grnscape.pl._curves import along_pseudotime
from grnscape.pl._maps import IMAGE_ALPHA, in_space, on_embedding

OUTLIERS = 0.005  # a few cells would otherwise leave all others pale


def activity_heatmap(
    data: Data,
    groupby: str,
    *,
    tfs: str | Sequence[str] | None = None,
    n_tfs: int = 4,
    key: str = "regulons",
    rna_mod: str = "rna",
    ax: Axes | None = None,
) -> Axes:
    """Draw the mean activity of TFs in each group of cells.

    Parameters
    ----------
    data
        AnnData or MuData after :func:`~grnscape.tl.regulons`.
    groupby
        An ``obs`` column.
    tfs
        Which TFs. By default, the most active in each group.
    n_tfs
        Without `tfs`: how many for each group.
    key
        The fit's `key_added`.
    rna_mod
        The RNA modality of a MuData.
    ax
        Where to draw.

    Returns
    -------
    The Axes. Each TF is scaled to its largest mean, and 0 is the average cell.
    """
    require_count("n_tfs", n_tfs)
    fitted = Regulons(rna := modality(data, rna_mod), key)
    cells = pd.DataFrame(fitted.activities, columns=fitted.tfs, copy=False) if tfs is None else fitted.choose(tfs)
    if (means := cells.groupby(read_labels(data, rna, groupby), observed=True).mean()).empty:
        raise ValueError(f"obs[{groupby!r}] gives no cell a group.")
    if tfs is None:
        means = means[list(dict.fromkeys(tf for _, row in means.iterrows() for tf in row.nlargest(n_tfs).index))]
    width = 2.2 + 0.07 * means.index.astype(str).str.len().max() + 0.22 * means.shape[1]
    [ax] = panels(1, ax, size=(width, max(1.2 + 0.26 * len(means), 2.2)))
    scaled = means / np.maximum(means.abs().max(), 1e-12)
    image = ax.imshow(scaled, cmap=DIVERGING, vmin=-1, vmax=1, aspect="auto", interpolation="none")
    ax.set_xticks(range(means.shape[1]), map(literal, means.columns), rotation=90, size=9)
    ax.set_yticks(range(len(means)), map(literal, means.index), size=9)
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)
    colour_bar(ax, image, "activity, scaled by TF")
    return ax


def activity_embedding(
    data: Data,
    tfs: str | Sequence[str],
    *,
    basis: str = "umap",
    library_key: str | None = None,
    shared_scale: bool = True,
    key: str = "regulons",
    rna_mod: str = "rna",
    ax: Axes | None = None,
) -> Axes | Figure:
    """Plot the activity of TFs on an embedding.

    Parameters
    ----------
    data
        AnnData or MuData after :func:`~grnscape.tl.regulons`.
    tfs
        One TF or several.
    basis
        An embedding in ``obsm``, with or without its ``X_``.
    library_key
        An ``obs`` column that names each cell's slide. Each slide gets its own panel.
    shared_scale
        Whether all panels have one colour scale and one bar. False gives each TF its own.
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
    rna = modality(data, rna_mod)
    return drawn(
        on_embedding(
            data, rna, _features(rna, tfs, key), basis=basis, ax=ax, library_key=library_key, shared_scale=shared_scale
        )
    )


def activity_spatial(
    data: Data,
    tfs: str | Sequence[str],
    *,
    spatial_key: str = "spatial",
    library_key: str | None = None,
    dimensions: Sequence[int] | None = None,
    alpha_img: float = IMAGE_ALPHA,
    shared_scale: bool = True,
    key: str = "regulons",
    rna_mod: str = "rna",
    ax: Axes | None = None,
) -> Axes | Figure:
    """Plot the activity of TFs at the cells' positions, over the tissue image if ``uns["spatial"]`` has one.

    Parameters
    ----------
    data
        AnnData or MuData after :func:`~grnscape.tl.regulons`.
    tfs
        One TF or several.
    spatial_key
        The positions in ``obsm``.
    library_key
        An ``obs`` column that names each cell's slide. Each slide gets its own panel.
    dimensions
        Two or three columns of the positions. By default the two widest.
    alpha_img
        The opacity of the tissue image, from 0, which hides it, to 1.
    shared_scale
        Whether all panels have one colour scale and one bar. False gives each TF its own.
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
    rna = modality(data, rna_mod)
    features = _features(rna, tfs, key)
    axes = in_space(
        data,
        rna,
        features,
        spatial_key=spatial_key,
        library_key=library_key,
        dimensions=dimensions,
        ax=ax,
        alpha_img=alpha_img,
        shared_scale=shared_scale,
    )
    return drawn(axes)


def activity_pseudotime(
    data: Data,
    tfs: str | Sequence[str],
    *,
    pseudotime: str = "dpt_pseudotime",
    branch_key: str | None = None,
    key: str = "regulons",
    rna_mod: str = "rna",
    ax: Axes | None = None,
) -> Axes | Figure:
    """Plot the activity of TFs along pseudotime: a point for each cell, and a smooth curve for each branch.

    Parameters
    ----------
    data
        AnnData or MuData after :func:`~grnscape.tl.regulons`.
    tfs
        One TF or several.
    pseudotime
        An ``obs`` column. Cells where it is NaN or infinite are left out and counted in the log.
    branch_key
        An ``obs`` column that names each cell's branch.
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
    rna = modality(data, rna_mod)
    features = _features(rna, tfs, key)
    return drawn(along_pseudotime(data, rna, features, pseudotime=pseudotime, branch_key=branch_key, ax=ax))


def _features(rna: AnnData, tfs: str | Sequence[str], key: str) -> list[Feature]:
    return features_of(Regulons(rna, key).choose(tfs), "activity", signed=True, outliers=OUTLIERS)
