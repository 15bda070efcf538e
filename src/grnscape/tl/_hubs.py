"""``tl.hubs``."""

from numbers import Real

from grnscape._input.design import read_labels
from grnscape._input.modality import Data, writable
from grnscape._results.findings import finding_key
from grnscape._results.hubs import write_hubs
from grnscape._results.networks import Networks
from grnscape._results.summaries import gene_totals


def hubs(
    data: Data,
    *,
    groupby: str | None = None,
    threshold: float = 0.05,
    sure_only: bool = True,
    key: str = "cespgrn",
    key_added: str | None = None,
    rna_mod: str = "rna",
    n_jobs: int | None = None,
    copy: bool = False,
) -> Data | None:
    """Measure how connected each gene is in each cell.

    Parameters
    ----------
    data
        AnnData or MuData with a network.
    groupby
        An ``obs`` column. Genes and edges are then ranked within each of its groups, instead of over all cells.
    threshold
        The absolute weight above which an edge counts as a target.
    sure_only
        Whether to count only the edges that :func:`~grnscape.get.network` lists for a cell, or all.
    key
        The fit's `key_added`.
    key_added
        Another name for the result, which its readers then take as `key`.
    rna_mod
        The RNA modality of a MuData.
    n_jobs
        Number of threads, all by default. The result does not depend on it.
    copy
        Whether to write into a copy of `data`, and return that.

    Returns
    -------
    Writes two arrays of cells × ``uns[key]["genes"]``: ``obsm[f"{key}_strength"]``, the total absolute weight of a
    gene's edges, and ``obsm[f"{key}_n_targets"]``, their number. ``uns[f"{key}_hubs"]`` holds the parameters,
    and instead of those arrays one row of each if all cells share the network.
    :func:`~grnscape.get.hubs` and :func:`~grnscape.get.variable_edges` give means and variances.
    """
    data, rna = writable(data, rna_mod, copy)
    networks, name = Networks(rna, key), finding_key(rna, "hubs", key, key_added)
    if not (isinstance(threshold, Real) and 0 <= threshold < 1):
        raise ValueError(f"`threshold` is a weight from 0 to below 1, not {threshold!r}.")
    if read_labels(data, rna, groupby).isna().all():
        raise ValueError(f"obs[{groupby!r}] gives no cell a group.")
    if groupby is not None:
        networks.warn_if_shared()

    field = networks.field.of_cells(slice(1 if networks.field.is_static else None))
    totals = gene_totals(field, len(networks.genes), threshold, sure_only, n_jobs, symmetric=networks.is_symmetric)

    write_hubs(
        data, rna, name, key, {"groupby": groupby, "threshold": float(threshold), "sure_only": bool(sure_only)}, *totals
    )
    return data if copy else None
