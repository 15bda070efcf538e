"""The peaks and motifs behind an edge."""

import numpy as np
import pandas as pd
from anndata import AnnData

from grnscape._core.checks import show
from grnscape._core.logs import logger
from grnscape._input.assay import Assay
from grnscape._input.matrix import matrix_name, row_blocks
from grnscape._input.modality import Data, modality, obs_column
from grnscape._input.names import match_names
from grnscape._results.links import read_links

COLUMNS = ["tf", "gene", "peak", "distance", "motif", "score"]


def evidence(
    data: Data,
    source: str,
    target: str,
    *,
    groupby: str | None = None,
    layer: str | None = None,
    gene_symbols: str | None = None,
    rna_mod: str = "rna",
    atac_mod: str = "atac",
) -> pd.DataFrame:
    """Return the peaks that lie by one gene of an edge and hold a motif of the other, in either direction.

    Parameters
    ----------
    data
        A MuData after ``pp.link_peaks`` and ``pp.link_motifs``, or its ATAC modality. It needs no fit.
    source
        One gene of the edge.
    target
        The other gene.
    groupby
        A column of ``obs``, to see in which groups of cells each peak is open.
    layer
        The ATAC layer in which a value above 0 means open. By default ``X``.
    gene_symbols
        The column of the RNA's ``var`` that `source` and `target` come from, instead of ``var_names``.
    rna_mod
        The modality with the genes.
    atac_mod
        The modality with the peaks.

    Returns
    -------
    A row for each peak and direction, with ``tf``, ``gene``, ``peak``, and ``open``, the share of cells in which the
    peak was seen. With `groupby`, ``open_{group}`` is that share in each group. Where the links have them, it also has
    ``distance`` from the TSS (negative upstream), the TF's best ``motif`` and its ``score`` in bits. It is empty for
    an edge without such a peak.

    Examples
    --------
    >>> import grnscape as gs
    >>> mdata = gs.datasets.simulate_multiome(50)
    >>> gs.pp.link_peaks(mdata, mdata["atac"].uns["tss"])
    >>> gs.pp.link_motifs(mdata, table=mdata["atac"].uns["peak_tf"])
    >>> source, target = mdata["rna"].uns["true_edges"].iloc[0]
    >>> list(gs.get.evidence(mdata, source, target, groupby="branch"))
    ['tf', 'gene', 'peak', 'distance', 'open', 'open_A', 'open_B']
    """
    rna, atac = modality(data, rna_mod), modality(data, atac_mod, "atac_mod")
    asked = {}
    if gene_symbols is not None:
        assay = Assay(rna, gene_symbols=gene_symbols)
        match_names([source, target], assay.var, "source, target", partial=False)
        ids = assay.ids[assay.names.get_indexer([source, target])]
        asked, (source, target) = dict(zip(ids, (source, target), strict=True)), ids
    elif rna is not atac:
        match_names([source, target], rna.var, "source, target", partial=False)
    elif source in atac.var_names:
        raise TypeError("This AnnData holds genes, not peaks. Pass the MuData.")
    links = read_links(atac, among=[source, target])
    for tf, gene in ((source, target), (target, source)):
        if tf in links.known_tfs and gene not in links.located_genes:
            logger.info("The peaks of %r are unknown, so nothing rules out that %r regulates it.", gene, tf)
    if source not in links.known_tfs and target not in links.known_tfs:
        logger.info("Neither %r nor %r has a known motif.", source, target)

    found = links.peak_gene.merge(links.peak_tf, on="peak")
    found = found[(found["tf"] != found["gene"]) | (source == target)]
    found = found.iloc[np.argsort(found["tf"] != source, kind="stable")].filter(COLUMNS).reset_index(drop=True)
    is_open = _open_cells(atac, found["peak"], layer)
    found["open"] = is_open.mean().to_numpy()
    if groupby is not None:
        for group, cells in is_open.groupby(pd.Categorical(_atac_groups(data, rna, atac, groupby)), observed=True):
            found[f"open_{group}"] = cells.mean().to_numpy()
    return found.replace({"tf": asked, "gene": asked}) if asked else found


def _atac_groups(data: Data, rna: AnnData, atac: AnnData, column: str) -> pd.Series:
    """Return each ATAC cell's group, from its own ``obs``, the MuData's or the RNA's."""
    if column in atac.obs or column in data.obs:
        return obs_column(data, atac, column)
    groups = obs_column(data, rna, column)
    joinable = rna.obs_names.is_unique and rna.obs_names.isin(atac.obs_names).any()
    if not (joinable or rna.obs_names.equals(atac.obs_names)):
        raise ValueError(
            f"The RNA's obs[{column!r}] cannot be joined to the ATAC by name: RNA has {show(rna.obs_names[:2])}, and "
            f"ATAC {show(atac.obs_names[:2])}. Give each cell one unique name in both."
        )
    return groups.reindex(atac.obs_names)


def _open_cells(atac: AnnData, peaks: pd.Series, layer: str | None) -> pd.DataFrame:
    """Return cells × `peaks`: whether the peak was seen."""
    columns, repeats = np.unique(atac.var_names.get_indexer(peaks), return_inverse=True)
    whole = atac.to_memory() if atac.isbacked and atac.is_view else atac  # anndata takes no view of a backed view
    values = np.vstack([block.toarray() for block in row_blocks(whole[:, columns], layer)])
    if (values < 0).any():
        raise ValueError(f"The ATAC {matrix_name(layer)} is scaled, so closed peaks are not 0. Pass counts as `layer`.")
    return pd.DataFrame(values[:, repeats] > 0)
