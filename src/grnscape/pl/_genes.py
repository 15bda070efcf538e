"""The genes of GGeraPHF's modules."""

from typing import Literal

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from grnscape._core.checks import require_choice, require_count
from grnscape._input.modality import Data, modality
from grnscape._results.factors import FactorChoice, Factors
from grnscape.get._regulons import regulons
from grnscape.pl._canvas import drawn, label_rows, palette, panels

MARKER_SPECIFICITY = 0.5
LEAST_MARKER_SHARE = 0.01


def top_genes(
    data: Data,
    factors: FactorChoice = None,
    *,
    n_genes: int = 10,
    by: Literal["auto", "specificity", "loading"] = "auto",
    key: str = "ggeraphf",
    rna_mod: str = "rna",
    ax: Axes | None = None,
) -> Axes | Figure:
    """Plot the genes that characterise each module.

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
    places = rna.var_names.get_indexer(table["target"]), fitted.names.get_indexer(table["source"])
    table["loading"] = loadings[places] / loadings.sum(axis=0)[places[1]]
    n_rows = min(n_genes, table["source"].value_counts().to_numpy().max(initial=1))
    axes = panels(len(names), ax, size=(3.3, 1.1 + 0.19 * n_rows))
    for panel, name in zip(axes, names, strict=True):
        genes = table[table["source"] == name]
        is_shared = genes["loading"][genes["specificity"] > MARKER_SPECIFICITY].sum() < LEAST_MARKER_SHARE
        measure = by if by != "auto" else "loading" if is_shared else "specificity"
        top = genes.sort_values(measure, ascending=False, kind="stable").head(n_genes)
        panel.barh(range(len(top)), top[measure], height=0.7, color=colours[fitted.names.get_loc(name)])
        label_rows(panel, top["target"].tolist(), n_rows)
        if measure == "specificity":
            panel.set(title=name, xlabel="specificity", xlim=(0, 1), xticks=[0, 0.5, 1])
        else:
            panel.set(title=f"{name} (shared)" if by == "auto" else name, xlabel="share of loadings")
            panel.locator_params("x", nbins=4)
            panel.xaxis.set_major_formatter(lambda share, _: f"{100 * share:g}%")
    return drawn(axes)
