"""Genes as ranked bars."""

from typing import Literal

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from grnscape._core.checks import require_choice, require_count
from grnscape._input.modality import Data, modality
from grnscape._input.names import Selection, select
from grnscape._results.factors import FactorChoice, Factors
from grnscape._results.slots import results_of
from grnscape.get._regulons import regulons
from grnscape.pl._canvas import drawn, label_rows, literal, palette, panels

MARKER_SPECIFICITY = 0.5
LEAST_MARKER_SHARE = 0.01
NAMED_DRIVERS = 3


def top_genes(
    data: Data,
    factors: FactorChoice = None,
    *,
    n_genes: int = 10,
    by: Literal["auto", "specificity", "loading"] = "auto",
    tfs: Selection | None = None,
    key: str = "ggeraphf",
    rna_mod: str = "rna",
    ax: Axes | None = None,
) -> Axes | Figure:
    """Plot the genes that characterise each module.

    After ``tl.drivers(factors=...)``, each title names the factor's top TFs.

    Parameters
    ----------
    data
        AnnData or MuData after :func:`~grnscape.tl.ggeraphf`.
    factors
        Factors to draw, by number or name. By default all.
    n_genes
        Genes to show for each factor.
    by
        "specificity" ranks a module's genes as :func:`~grnscape.get.regulons` does, and "loading" by their share of
        the factor's loadings. "auto" takes specificity, except for a shared factor such as a ribosomal one: there,
        genes with a specificity above 0.5 hold under 1% of the loadings, and say little about it.
    tfs
        The genes to mark in bold. By default, the TFs of :func:`~grnscape.tl.regulons` and of the fit's graph.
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
    require_count("n_genes", n_genes)
    require_choice("by", by, ["auto", "specificity", "loading"])
    rna = modality(data, rna_mod)
    fitted = Factors(rna, key)
    names, colours = fitted.choose(factors).unique(), palette(len(fitted.names))
    table = regulons(data, key=key, rna_mod=rna_mod).rename(columns={"weight": "specificity"})
    loadings = fitted.get("varm", key)
    places = fitted.genes.get_indexer_for(table["target"]), fitted.names.get_indexer(table["source"])
    table["loading"] = loadings[places] / loadings.sum(axis=0)[places[1]]
    n_rows = min(n_genes, table["source"].value_counts().to_numpy().max(initial=1))
    axes = panels(len(names), ax, size=bar_size(n_rows))
    marked = (
        _known_tfs(fitted)
        if tfs is None
        else fitted.genes[select(tfs, rna.var, "tfs", partial=True, aliases=[fitted.genes])]
    )
    for panel, name in zip(axes, names, strict=True):
        genes = table[table["source"] == name]
        is_shared = genes["loading"][genes["specificity"] > MARKER_SPECIFICITY].sum() < LEAST_MARKER_SHARE
        measure = by if by != "auto" else "loading" if is_shared else "specificity"
        top = genes.sort_values(measure, ascending=False, kind="stable").head(n_genes)
        draw_bars(panel, top.set_index("target")[measure], colours[fitted.names.get_loc(name)], marked, n_rows)
        title = f"{name} (shared)" if by == "auto" and is_shared else name
        panel.set_title(literal(title + driver_note(fitted, name)))
        if measure == "specificity":
            panel.set(xlabel="specificity", xlim=(0, 1), xticks=[0, 0.5, 1])
        else:
            panel.set(xlabel="share of loadings")
            panel.locator_params("x", nbins=4)
            panel.xaxis.set_major_formatter(lambda share, _: f"{100 * share:g}%")
    return drawn(axes)


def bar_size(n_rows: int) -> tuple[float, float]:
    """Return the size of a panel with so many bars."""
    return 3.3, 1.1 + 0.19 * n_rows


def draw_bars(ax: Axes, values: pd.Series, colours: ArrayLike, tfs: pd.Index, n_rows: int = 1) -> None:
    """Draw a named bar for each gene, from the top down, with `tfs` in bold."""
    ax.barh(range(len(values)), values, height=0.7, color=colours)
    label_rows(ax, values.index.tolist(), n_rows)
    for label, is_tf in zip(ax.get_yticklabels(), values.index.isin(tfs), strict=True):
        label.set_fontweight("bold" if is_tf else "normal")


def driver_note(fitted: Factors, factor: str) -> str:
    """Return a second line for a factor's title, with its top TFs if they were ranked."""
    for result in results_of(fitted.adata, "drivers").values():
        top = result["tfs"]["tf"][result["tfs"]["group"] == factor].head(NAMED_DRIVERS)
        if len(top) and result["params"].get("factors_fit") == fitted.result["fingerprint"]:
            return "\n" + ", ".join(top)
    return ""


def _known_tfs(fitted: Factors) -> pd.Index:
    masks = [(result["genes"], result["is_tf"]) for result in results_of(fitted.adata, "regulons").values()]
    if "regulators" in fitted.result and not fitted.result["regulators"].all():
        masks.append((fitted.result["genes"], fitted.result["regulators"]))
    return pd.Index([gene for genes, is_tf in masks for gene in genes[is_tf]])
