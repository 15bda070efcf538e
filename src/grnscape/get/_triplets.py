"""Every path from a TF, through a peak, to a gene."""

import numpy as np
import pandas as pd

from grnscape._input.assay import Assay
from grnscape._input.modality import Data
from grnscape._input.names import Selection
from grnscape._results.chromatin import correlated, open_shares, paired
from grnscape._results.links import join_paths, read_links


def triplets(
    data: Data,
    *,
    groupby: str | None = None,
    tfs: Selection | None = None,
    genes: Selection | None = None,
    layer: str | None = None,
    use_raw: bool = False,
    atac_layer: str | None = None,
    gene_symbols: str | None = None,
    rna_mod: str = "rna",
    atac_mod: str = "atac",
) -> pd.DataFrame:
    """Return each TF, peak and gene that the links join, with the evidence that the peak is the gene's enhancer.

    Cells are clustered by expression into small states. Across these, a peak's openness is correlated with its gene's
    expression, and tested against the correlations of that gene with other peaks that are seen in as many cells.

    Parameters
    ----------
    data
        A MuData after ``pp.link_peaks`` and ``pp.link_motifs``. It needs no fit. Keep the peaks that are not linked,
        since links are tested against them.
    groupby
        A column of ``obs``, to see in which groups of cells each peak is open.
    tfs
        The TFs to list: names, a file of names, a mask or a boolean column of ``var``. By default all.
    genes
        The target genes to list, likewise. Neither choice changes a q-value.
    layer
        The RNA layer with counts or log-normalised values. By default ``X``.
    use_raw
        Whether to read the RNA's ``.raw``.
    atac_layer
        The ATAC layer in which a value above 0 means open. By default ``X``.
    gene_symbols
        The column of the RNA's ``var`` that names the genes, instead of ``var_names``.
    rna_mod
        The modality with the genes.
    atac_mod
        The modality with the peaks.

    Returns
    -------
    A row for each ``tf``, ``gene`` and ``peak``, the surest first, with the columns of :func:`evidence` and three that
    all TFs of a peak and a gene share: ``correlation``; ``pvalue``, one-sided, for a correlation above that of peaks of
    like depth; and ``qvalue``, over all links from peaks to genes. A link whose peak or gene is never seen has a
    correlation of 0 and a p-value of 1.

    Examples
    --------
    >>> import grnscape as gs
    >>> mdata = gs.datasets.simulate_multiome(200)
    >>> gs.pp.link_peaks(mdata, mdata["atac"].uns["tss"])
    >>> gs.pp.link_motifs(mdata, table=mdata["atac"].uns["peak_tf"])
    >>> list(gs.get.triplets(mdata, groupby="branch"))
    ['tf', 'gene', 'peak', 'distance', 'correlation', 'pvalue', 'qvalue', 'open', 'open_A', 'open_B']
    """
    rna, atac = paired(data, rna_mod, atac_mod)
    assay, links = Assay(rna, layer, use_raw=use_raw, gene_symbols=gene_symbols), read_links(atac)

    def chosen(table: pd.DataFrame, column: str, selection: Selection | None) -> pd.DataFrame:
        """Keep the rows of the selected genes, under the names that the caller uses."""
        mask = slice(None) if selection is None else assay.select(selection, f"{column}s", partial=True)
        names = table[column].map(dict(zip(assay.ids[mask], assay.names[mask], strict=True)))
        return table.assign(**{column: names})[names.notna()]

    peak_tf = chosen(links.peak_tf, "tf", tfs)
    peak_gene = chosen(correlated(links.peak_gene, assay, atac, atac_layer), "gene", genes)
    shares = open_shares(data, rna, atac, peak_gene["peak"], groupby, atac_layer)
    return join_paths(peak_gene.join(shares.astype(np.float32)).sort_values(["pvalue", "gene", "peak"]), peak_tf)
