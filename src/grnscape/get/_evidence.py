"""The peaks and motifs behind an edge."""

import numpy as np
import pandas as pd

from grnscape._core.logs import logger
from grnscape._input.assay import Assay
from grnscape._input.modality import Data, modality
from grnscape._input.names import match_names
from grnscape._results.chromatin import open_shares
from grnscape._results.links import join_paths, read_links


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

    found = join_paths(links.peak_gene, links.peak_tf)
    found = found[(found["tf"] != found["gene"]) | (source == target)]
    found = found.iloc[np.argsort(found["tf"] != source, kind="stable")].reset_index(drop=True)
    found = found.join(open_shares(data, rna, atac, found["peak"], groupby, layer))
    return found.replace({"tf": asked, "gene": asked}) if asked else found
