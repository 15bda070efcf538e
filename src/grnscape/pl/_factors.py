"""GGeraPHF's factors and modules in each cell."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from grnscape._input.modality import Data, modality
from grnscape._results.factors import FactorChoice, Factors
from grnscape.pl._canvas import (
    Feature,
    drawn,
    features_of,
)
from grnscape.pl._curves import along_pseudotime
from grnscape.pl._genes import driver_note
from grnscape.pl._maps import IMAGE_ALPHA, in_space, on_embedding


def factor_embedding(
    data: Data,
    factors: FactorChoice = None,
    *,
    basis: str = "umap",
    library_key: str | None = None,
    shared_scale: bool = True,
    key: str = "ggeraphf",
    rna_mod: str = "rna",
    ax: Axes | None = None,
) -> Axes | Figure:
    """Plot each factor's score on an embedding.

    Parameters
    ----------
    data
        AnnData or MuData after :func:`~grnscape.tl.ggeraphf`.
    factors
        Factors to draw, by number or name. By default all.
    basis
        An embedding in ``obsm``, with or without its ``X_``.
    library_key
        An ``obs`` column that names each cell's slide. Each slide gets its own panel.
    shared_scale
        Whether all panels have one colour scale and one bar. False gives each factor its own.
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
    scores = _scores(Factors(rna, key), factors)
    return drawn(
        on_embedding(data, rna, scores, basis=basis, ax=ax, library_key=library_key, shared_scale=shared_scale)
    )


def factor_spatial(
    data: Data,
    factors: FactorChoice = None,
    *,
    spatial_key: str = "spatial",
    library_key: str | None = None,
    dimensions: Sequence[int] | None = None,
    alpha_img: float = IMAGE_ALPHA,
    shared_scale: bool = True,
    key: str = "ggeraphf",
    rna_mod: str = "rna",
    ax: Axes | None = None,
) -> Axes | Figure:
    """Plot each factor's score at the cells' positions, over the tissue image if ``uns["spatial"]`` has one.

    Parameters
    ----------
    data
        AnnData or MuData after :func:`~grnscape.tl.ggeraphf`.
    factors
        Factors to draw, by number or name. By default all.
    spatial_key
        The positions in ``obsm``.
    library_key
        An ``obs`` column that names each cell's slide. Each slide gets its own panel.
    dimensions
        Two or three columns of the positions. By default the two widest.
    alpha_img
        The opacity of the tissue image, from 0, which hides it, to 1.
    shared_scale
        Whether all panels have one colour scale and one bar. False gives each factor its own.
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
    scores = _scores(Factors(rna, key), factors)
    axes = in_space(
        data,
        rna,
        scores,
        spatial_key=spatial_key,
        library_key=library_key,
        dimensions=dimensions,
        ax=ax,
        alpha_img=alpha_img,
        shared_scale=shared_scale,
    )
    return drawn(axes)


def factor_pseudotime(
    data: Data,
    factors: FactorChoice = None,
    *,
    pseudotime: str = "dpt_pseudotime",
    branch_key: str | None = None,
    key: str = "ggeraphf",
    rna_mod: str = "rna",
    ax: Axes | None = None,
) -> Axes | Figure:
    """Plot each factor's score along pseudotime: a point for each cell, and a smooth curve for each branch.

    Parameters
    ----------
    data
        AnnData or MuData after :func:`~grnscape.tl.ggeraphf`.
    factors
        Factors to draw, by number or name. By default all.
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
    scores = _scores(Factors(rna, key), factors)
    return drawn(along_pseudotime(data, rna, scores, pseudotime=pseudotime, branch_key=branch_key, ax=ax))


def module_scores(
    data: Data,
    factors: FactorChoice = None,
    *,
    basis: str = "umap",
    library_key: str | None = None,
    layer: str | None = None,
    shared_scale: bool = True,
    key: str = "ggeraphf",
    rna_mod: str = "rna",
    ax: Axes | None = None,
) -> Axes | Figure:
    """Plot each module's co-expression score, the summed expression of its genes, on an embedding.

    Parameters
    ----------
    data
        AnnData or MuData after :func:`~grnscape.tl.ggeraphf`.
    factors
        Factors to draw, by number or name. By default all.
    basis
        An embedding in ``obsm``, with or without its ``X_``.
    library_key
        An ``obs`` column that names each cell's slide. Each slide gets its own panel.
    layer
        Layer to sum, log-normalised if it holds counts. By default the one that was fitted.
    shared_scale
        Whether several modules share one colour bar, each scaled from 0 to 1. False shows their sums.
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
    fitted = Factors(rna, key)
    names = fitted.choose(factors)
    members = fitted.modules[:, None] == fitted.names.get_indexer(names)
    genes = np.flatnonzero(members.any(axis=1))
    levels = fitted.levels(fitted.genes[genes], layer)
    sums = pd.DataFrame(levels @ members[genes].astype(np.float32), columns=names.str.replace("factor", "module"))
    label = "summed expression"
    if shared_scale and len(names) > 1:
        sums, label = (sums - sums.min()) / (sums.max() - sums.min()).replace(0, 1), f"{label}, scaled by module"
    features = features_of(sums, label)
    return drawn(
        on_embedding(data, rna, features, basis=basis, ax=ax, library_key=library_key, shared_scale=shared_scale)
    )


def _scores(fitted: Factors, factors: FactorChoice) -> list[Feature]:
    return features_of(
        fitted.scores(factors).rename(columns=lambda name: name + driver_note(fitted, name)), "factor score"
    )
