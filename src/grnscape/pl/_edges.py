"""An edge's weight in each cell: along pseudotime, in space and on an embedding."""

from collections.abc import Sequence

import pandas as pd
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from grnscape._input.modality import Data, modality
from grnscape._results.networks import Edges, Networks
from grnscape.pl._canvas import (
    Feature,
    drawn,
    edge_names,
    has_arrow,
)
from grnscape.pl._curves import along_pseudotime
from grnscape.pl._maps import IMAGE_ALPHA, in_space, on_embedding


def edge_pseudotime(
    data: Data,
    edges: Edges,
    *,
    pseudotime: str = "dpt_pseudotime",
    branch_key: str | None = None,
    key: str = "cespgrn",
    rna_mod: str = "rna",
    ax: Axes | None = None,
) -> Axes | Figure:
    """Plot edge weights along pseudotime: a point for each cell, and a smooth curve for each branch.

    Parameters
    ----------
    data
        AnnData or MuData with a network.
    edges
        A pair of genes, a list of pairs, or a table with ``source`` and ``target``. Each is drawn once.
    pseudotime
        An ``obs`` column. Cells where it is NaN or infinite are left out and counted in the log.
    branch_key
        An ``obs`` column that names each cell's branch.
    key
        The fit's `key_added`.
    rna_mod
        The RNA modality of a MuData.
    ax
        Where to draw one edge.

    Returns
    -------
    The Axes for one edge, or the Figure for several.
    """
    rna = modality(data, rna_mod)
    weights = edge_weights(rna, edges, key)
    return drawn(along_pseudotime(data, rna, weights, pseudotime=pseudotime, branch_key=branch_key, ax=ax))


def edge_spatial(
    data: Data,
    edges: Edges,
    *,
    spatial_key: str | None = None,
    library_key: str | None = None,
    dimensions: Sequence[int] | None = None,
    alpha_img: float = IMAGE_ALPHA,
    shared_scale: bool = True,
    key: str = "cespgrn",
    rna_mod: str = "rna",
    ax: Axes | None = None,
) -> Axes | Figure:
    """Plot edge weights at the cells' positions, over the tissue image if ``uns["spatial"]`` has one.

    Parameters
    ----------
    data
        AnnData or MuData with a network.
    edges
        A pair of genes, a list of pairs, or a table with ``source`` and ``target``. Each is drawn once.
    spatial_key
        The positions in ``obsm``. By default, the fit's.
    library_key
        An ``obs`` column of slides, each of which gets a panel. By default, the fit's.
    dimensions
        Which columns of the positions to draw: two, or three for a 3-D view. By default, the two widest.
    alpha_img
        The opacity of the tissue image, from 0, which hides it, to 1.
    shared_scale
        Whether all panels have one colour scale and one bar. False gives each edge its own.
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
    weights, params = edge_weights(rna, edges, key), rna.uns[key]["params"]
    spatial_key, library_key = (
        spatial_key or params.get("spatial_key", "spatial"),
        library_key or params.get("library_key"),
    )
    axes = in_space(
        data,
        rna,
        weights,
        spatial_key=spatial_key,
        library_key=library_key,
        dimensions=dimensions,
        ax=ax,
        alpha_img=alpha_img,
        shared_scale=shared_scale,
    )
    return drawn(axes)


def edge_embedding(
    data: Data,
    edges: Edges,
    *,
    basis: str = "umap",
    library_key: str | None = None,
    shared_scale: bool = True,
    key: str = "cespgrn",
    rna_mod: str = "rna",
    ax: Axes | None = None,
) -> Axes | Figure:
    """Plot edge weights on an embedding.

    Parameters
    ----------
    data
        AnnData or MuData with a network.
    edges
        A pair of genes, a list of pairs, or a table with ``source`` and ``target``. Each is drawn once.
    basis
        An ``obsm`` entry, with or without its ``X_``.
    library_key
        An ``obs`` column that names each cell's slide. Each slide gets its own panel.
    shared_scale
        Whether all panels have one colour scale and one bar. False gives each edge its own.
    key
        The fit's `key_added`.
    rna_mod
        The RNA modality of a MuData.
    ax
        Where to draw one edge.

    Returns
    -------
    The Axes for one edge, or the Figure for several.
    """
    rna = modality(data, rna_mod)
    return drawn(
        on_embedding(
            data,
            rna,
            edge_weights(rna, edges, key),
            basis=basis,
            ax=ax,
            library_key=library_key,
            shared_scale=shared_scale,
        )
    )


def edge_weights(rna: AnnData, edges: Edges, key: str) -> list[Feature]:
    """Return the weights of each distinct edge, named as the user first named it."""
    networks = Networks(rna, key)
    pairs, names = networks.find(edges)
    arrows = has_arrow(networks, pairs)
    ends = [tuple(genes if arrow else sorted(genes)) for genes, arrow in zip(names.to_numpy(), arrows, strict=True)]
    is_new = ~pd.Index(ends).duplicated()
    columns = zip(edge_names(names[is_new], arrows[is_new]), networks.weights(pairs[is_new]).T, strict=True)
    return [Feature(name, weights, networks.label, signed=True) for name, weights in columns]
