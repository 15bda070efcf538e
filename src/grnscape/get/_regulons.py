"""GGeraPHF's modules as a table."""

import pandas as pd

from grnscape._core.checks import require_count
from grnscape._input.modality import Data, modality
from grnscape._results.factors import Factors


def regulons(data: Data, *, n_genes: int | None = None, key: str = "ggeraphf", rna_mod: str = "rna") -> pd.DataFrame:
    """List the genes of each module, most specific first, in the form that decoupler takes.

    Parameters
    ----------
    data
        AnnData or MuData after :func:`~grnscape.tl.ggeraphf`.
    n_genes
        Most genes to list for each module. By default all.
    key
        The fit's `key_added`.
    rna_mod
        The RNA modality of a MuData.

    Returns
    -------
    A table of ``source`` (``factor_0``, ``factor_1``, ...), ``target`` (the gene) and ``weight``. The weight is the
    gene's specificity: a lower bound on the factor's share of its loadings, from 0 to 1. Housekeeping genes and genes
    with few counts score low, and genes without counts are left out.
    """
    if n_genes is not None:
        require_count("n_genes", n_genes)
    fitted = Factors(modality(data, rna_mod), key)
    genes = fitted.members()
    modules = fitted.modules[genes]
    weights = fitted.get("varm", fitted.slots.specificity)[genes, modules]
    table = pd.DataFrame({"source": modules, "target": fitted.adata.var_names[genes], "weight": weights})
    table = table.sort_values(["source", "weight", "target"], ascending=[True, False, True])
    table = table.groupby("source").head(n_genes or len(table)).reset_index(drop=True)
    return table.assign(source=fitted.names[table["source"]])
