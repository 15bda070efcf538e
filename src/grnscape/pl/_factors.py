"""GGeraPHF's factors: in cells, in genes, and against each other."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from grnscape._data.factors import FactorChoice, Factors
from grnscape._data.levels import expression_levels
from grnscape._data.modality import Data, modality
from grnscape.get._regulons import regulons
from grnscape.pl._blocks import factor_heatmap
from grnscape.pl._cells import along_pseudotime, drawn, in_space, literal, on_embedding, panels

LABEL = "factor score"


def factor_embedding(
    data: Data,
    factors: FactorChoice = None,
    *,
    basis: str = "umap",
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
    return on_embedding(data, rna, Factors(rna, key).scores(factors), basis=basis, label=LABEL, signed=False, ax=ax)


def factor_spatial(
    data: Data,
    factors: FactorChoice = None,
    *,
    spatial_key: str = "spatial",
    library_key: str | None = None,
    dimensions: Sequence[int] | None = None,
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
    return in_space(
        data,
        rna,
        Factors(rna, key).scores(factors),
        spatial_key=spatial_key,
        library_key=library_key,
        dimensions=dimensions,
        label=LABEL,
        signed=False,
        ax=ax,
    )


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
    scores = Factors(rna, key).scores(factors)
    return along_pseudotime(
        data, rna, scores, pseudotime=pseudotime, branch_key=branch_key, label=LABEL, signed=False, ax=ax
    )


def module_scores(
    data: Data,
    factors: FactorChoice = None,
    *,
    basis: str = "umap",
    layer: str | None = None,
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
    layer
        Layer to sum, log-normalised if it holds counts. By default the one that was fitted.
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
    members = (fitted.modules[:, None] == fitted.names.get_indexer(names)).astype(np.float32)
    sums = expression_levels(rna, np.arange(rna.n_vars), layer or fitted.result["params"].get("layer")) @ members
    scores = pd.DataFrame(sums, columns=names.str.replace("factor", "module"))
    return on_embedding(data, rna, scores, basis=basis, label="summed expression", signed=False, ax=ax)


def top_genes(
    data: Data,
    factors: FactorChoice = None,
    *,
    n_genes: int = 10,
    key: str = "ggeraphf",
    rna_mod: str = "rna",
    ax: Axes | None = None,
) -> Axes | Figure:
    """Plot each module's most specific genes, as :func:`~grnscape.get.regulons` ranks them.

    Parameters
    ----------
    data
        AnnData or MuData after :func:`~grnscape.tl.ggeraphf`.
    factors
        Factors to draw, by number or name. By default all.
    n_genes
        Genes to show for each factor.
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
    names = Factors(modality(data, rna_mod), key).choose(factors)
    table = regulons(data, n_genes=n_genes, key=key, rna_mod=rna_mod)
    axes = panels(len(names), ax, size=(3.2, 1 + 0.2 * table["source"].value_counts().to_numpy().max(initial=1)))
    for panel, name in zip(axes, names, strict=True):
        genes = table[table["source"] == name]
        panel.barh(range(len(genes)), genes["weight"])
        panel.set_yticks(range(len(genes)), map(literal, genes["target"]))
        panel.set(title=name, xlabel="specificity", xlim=(0, 1), ylim=(max(len(genes), 1) - 0.4, -0.6))
        panel.spines[["top", "right"]].set_visible(False)
    return drawn(axes)


def factor_correlation(data: Data, *, key: str = "ggeraphf", rna_mod: str = "rna", ax: Axes | None = None) -> Axes:
    """Plot the Pearson correlation between the factors' weights, over cells.

    Parameters
    ----------
    data
        AnnData or MuData after :func:`~grnscape.tl.ggeraphf`.
    key
        The fit's `key_added`.
    rna_mod
        The RNA modality of a MuData.
    ax
        Where to draw.

    Returns
    -------
    The Axes.
    """
    fitted = Factors(modality(data, rna_mod), key)
    correlations = pd.DataFrame(fitted.get("obsm", fitted.slots.embedding)).corr().to_numpy()
    return factor_heatmap(correlations, "factor", "correlation", ax, cmap="coolwarm", vmin=-1, vmax=1)
