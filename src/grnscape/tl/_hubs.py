"""``tl.hubs``."""

from numbers import Real

from grnscape._data.design import read_labels
from grnscape._data.findings import finding_key
from grnscape._data.hubs import write_hubs
from grnscape._data.modality import Data, modality, require_writable
from grnscape._data.networks import Networks
from grnscape._stats.summaries import gene_totals


def hubs(
    data: Data,
    *,
    groupby: str | None = None,
    threshold: float = 0.05,
    sure_only: bool = True,
    key: str = "cespgrn",
    rna_mod: str = "rna",
    n_jobs: int | None = None,
) -> None:
    """Measure how connected each gene is in each cell.

    Parameters
    ----------
    data
        AnnData or MuData after :func:`~grnscape.tl.cespgrn`.
    groupby
        An ``obs`` column. Genes and edges are then ranked within each of its groups, instead of over all cells.
    threshold
        The absolute weight above which an edge counts as a target.
    sure_only
        Whether to count only the edges that :func:`~grnscape.get.network` lists for a cell, or all.
    key
        The fit's `key_added`.
    rna_mod
        The RNA modality of a MuData.
    n_jobs
        Number of threads, all by default. The result does not depend on it.

    Returns
    -------
    Writes two arrays of cells × ``uns[key]["genes"]``: ``obsm[f"{key}_strength"]``, the total absolute weight of a
    gene's edges, and ``obsm[f"{key}_n_targets"]``, their number. ``uns[f"{key}_hubs"]`` holds the parameters.
    :func:`~grnscape.get.hubs` and :func:`~grnscape.get.variable_edges` give means and variances.
    """
    rna = modality(data, rna_mod)
    require_writable(rna)
    networks, name = Networks(rna, key), finding_key(rna, "hubs", key)
    if not (isinstance(threshold, Real) and 0 <= threshold < 1):
        raise ValueError(f"`threshold` is a partial correlation from 0 to below 1, not {threshold!r}.")
    if read_labels(data, rna, groupby).isna().all():
        raise ValueError(f"obs[{groupby!r}] gives no cell a group.")

    totals = gene_totals(networks.field, len(networks.genes), threshold, sure_only, n_jobs)

    write_hubs(
        rna, name, key, {"groupby": groupby, "threshold": float(threshold), "sure_only": bool(sure_only)}, *totals
    )
