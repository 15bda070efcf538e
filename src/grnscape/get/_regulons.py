"""Regulons as decoupler takes them, their activities, and the drivers of cell states."""

import numpy as np
import pandas as pd
from anndata import AnnData

from grnscape._core.checks import require_count
from grnscape._input.modality import Data, modality, with_cells_of
from grnscape._results.factors import Factors, holds_factors
from grnscape._results.findings import read_finding_table, stored_finding
from grnscape._results.priors import both_ways
from grnscape._results.regulons import Regulons, regulon_table
from grnscape._results.slots import has_changed, is_result
from grnscape.get._networks import network


def regulons(
    data: Data,
    *,
    n_genes: int | None = None,
    min_weight: float | None = None,
    key: str | None = None,
    rna_mod: str = "rna",
) -> pd.DataFrame:
    """List the targets of each TF or the genes of each module, strongest first, in the form that decoupler takes.

    Parameters
    ----------
    data
        AnnData or MuData after :func:`~grnscape.tl.regulons`, or with another fit.
    n_genes
        Most genes to list for each source. By default all.
    min_weight
        Take every edge whose absolute weight is above this, sure or not.
    key
        The fit's `key_added`. By default "regulons" if that was run, and else "ggeraphf".
    rna_mod
        The RNA modality of a MuData.

    Returns
    -------
    A table of ``source``, ``target`` and ``weight``.

    From :func:`~grnscape.tl.regulons`, these are the edges behind the activities: up to 50 sure targets of each TF, and
    as many known ones. A TF with fewer than five has no regulon.

    From :func:`~grnscape.tl.ggeraphf`, the sources are ``factor_0``, ``factor_1``, ... The weight is the gene's
    specificity: a lower bound on the factor's share of its loadings, from 0 to 1. Housekeeping genes and genes with few
    counts score low, and genes without counts are left out.

    From any other network, they are the edges of :func:`network`, and one with no direction is listed from both ends.
    """
    if n_genes is not None:
        require_count("n_genes", n_genes)
    rna = modality(data, rna_mod)
    if key is None:
        key = "ggeraphf" if holds_factors(rna, "ggeraphf") and "regulons_fit" not in rna.obs else "regulons"
    if holds_factors(rna, key):
        table = _modules(Factors(rna, key))
        table = table if min_weight is None else table[table["weight"] > min_weight]
    elif min_weight is None and (is_result(rna.uns.get(key), "regulons") or key not in rna.uns):
        table = regulon_table(Regulons(rna, key).result)
    else:
        table = both_ways(network(data, min_weight=min_weight, key=key, rna_mod=rna_mod))[
            ["source", "target", "weight"]
        ]
        table = table.iloc[np.lexsort([-table["weight"].abs(), table["source"]])]
    return table.groupby("source").head(n_genes or len(table)).reset_index(drop=True)


def activity(data: Data, *, key: str = "regulons", rna_mod: str = "rna") -> AnnData:
    """Return each TF's activity as an AnnData of cells × TFs, which scanpy and squidpy can draw.

    Parameters
    ----------
    data
        AnnData or MuData after :func:`~grnscape.tl.regulons`.
    key
        The fit's `key_added`.
    rna_mod
        The RNA modality of a MuData.

    Returns
    -------
    Activities in ``X``, where 0 is the average cell; each TF's ``n_targets`` in ``var``; and copies of the cells'
    ``obs``, maps, colours and images. A TF with no targets is scored by its own expression alone.
    """
    fitted = Regulons(rna := modality(data, rna_mod), key)
    var = pd.DataFrame({"n_targets": np.diff(fitted.result["regulons"].indptr)}, index=fitted.tfs)
    return with_cells_of(data, rna, fitted.activities.copy(), var, slice(None))


def drivers(data: Data, *, group: object = None, key: str = "regulons", rna_mod: str = "rna") -> pd.DataFrame:
    """Return the ranking of TFs, with the most active first within each group.

    Parameters
    ----------
    data
        AnnData or MuData after :func:`~grnscape.tl.drivers`.
    group
        One group, branch or factor. All by default.
    key
        The `key_added` of the regulons, or of the ranking.
    rna_mod
        The RNA modality of a MuData.

    Returns
    -------
    ``group``, ``tf``, ``score``, ``pvalue`` and ``qvalue``. The score is a difference in activity: the group less the
    rest, the end of pseudotime less its start, or a cell that is all one factor less one with none of it. In space it
    is the standard deviation that neighbours share. The p-values are two-sided, and NaN without a `sample_key`.
    """
    result = stored_finding(data, rna := modality(data, rna_mod), key, "drivers")
    if (factors := result["params"].get("factors")) and has_changed(
        result["params"], "factors_fit", Factors(rna, factors).result["fingerprint"]
    ):
        raise ValueError(f"uns[{factors!r}] was fitted again after `tl.drivers`. Run `tl.drivers` again.")
    return read_finding_table(result, "tfs", group)


def _modules(fitted: Factors) -> pd.DataFrame:
    genes = fitted.members()
    modules = fitted.modules[genes]
    weights = fitted.get("varm", fitted.slots.specificity)[genes, modules]
    table = pd.DataFrame({"source": modules, "target": fitted.genes[genes], "weight": weights})
    table = table.sort_values(["source", "weight", "target"], ascending=[True, False, True])
    return table.assign(source=fitted.names[table["source"]])
