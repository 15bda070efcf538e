"""Linking peaks to the genes that they may regulate."""

from numbers import Real

import pandas as pd

from grnscape._core.checks import show
from grnscape._core.logs import logger
from grnscape._input.modality import Data
from grnscape._io.tables import Table
from grnscape._methods.linking.annotation import link_annotation
from grnscape._methods.linking.peaks import named_genes
from grnscape._results.links import multiome, write_links
from grnscape._results.slots import PEAK_GENE


def link_peaks(
    mdata: Data,
    annotation: Table | None = None,
    *,
    upstream: int = 50_000,
    downstream: int | None = None,
    check_assembly: bool = True,
    gene_symbols: str | None = None,
    rna_mod: str = "rna",
    atac_mod: str = "atac",
    copy: bool = False,
) -> Data | None:
    """Link each gene to the peaks around its transcription start site (TSS).

    A peak is linked if any of its bases lies in the gene's window, which follows the gene's strand and includes the
    TSS. Peak names are read as BED intervals, in any usual spelling, and a TSS is 1-based.

    Parameters
    ----------
    mdata
        A MuData with genes and peaks.
    annotation
        The path of a GTF or GFF3; a table or its path, with the columns ``gene``, ``chrom``, ``tss`` and ``strand``;
        or ready links, with ``peak`` and ``gene``, to which no window applies. The tables of Cell Ranger, BioMart,
        Signac and CellOracle are read as they come. By default, the peak annotation that muon read with the data.
    upstream
        Length of the window before the TSS, in bases.
    downstream
        Length of the window after the TSS, in bases. By default it equals `upstream`, except that the published preset
        of ``tl.cespgrn`` then reads the upstream links alone, as the paper does, and that it is 0 for Cell Ranger's
        peak annotation, which does not place the peaks within a gene.
    check_assembly
        Whether to refuse start sites that lie in peaks no more often than by chance, as those of another assembly do.
    gene_symbols
        The column of the RNA's ``var`` that the annotation's symbols match, instead of ``var_names``.
    rna_mod
        The modality with the genes.
    atac_mod
        The modality with the peaks.
    copy
        Whether to write into a copy of `mdata`, and return that.

    Returns
    -------
    Writes ``uns["grnscape_peak_gene"]`` in the ATAC modality, with the table ``links`` and
    ``located_genes``, the genes that the annotation covers. The regulators of any other gene count as unknown.

    Examples
    --------
    >>> import grnscape as gs
    >>> mdata = gs.datasets.simulate_multiome(50)
    >>> gs.pp.link_peaks(mdata, mdata["atac"].uns["tss"])
    >>> list(mdata["atac"].uns["grnscape_peak_gene"]["links"])
    ['peak', 'gene', 'distance']
    """
    mdata = mdata.copy() if copy else mdata
    rna, atac = multiome(mdata, rna_mod, atac_mod)
    for argument, length in (("upstream", upstream), ("downstream", 0 if downstream is None else downstream)):
        if not (isinstance(length, Real) and 0 <= length < 2**40 and length % 1 == 0):
            raise ValueError(f"`{argument}` must be a whole number of bases, 0 or more. Got {length!r}.")

    rna, ids = named_genes(rna, gene_symbols)
    upstream, downstream = int(upstream), None if downstream is None else int(downstream)
    links, covered = link_annotation(annotation, rna, atac, upstream, downstream, check_assembly)

    located = rna.var_names.isin(covered)
    links = links.assign(gene=links["gene"].map(ids))
    window: dict[str, object] = {"upstream": upstream, "downstream": downstream or 0}
    if "is_upstream" in links:
        window |= {"downstream": upstream, "is_upstream": links.pop("is_upstream").to_numpy()}
    write_links(atac, PEAK_GENE, links, located_genes=pd.Index(ids[located]), **window)
    logger.info(
        "Linked %d of %d peaks to %d of %d genes, by %d links.",
        *(links["peak"].nunique(), atac.n_vars, links["gene"].nunique(), rna.n_vars, len(links)),
    )
    if len(unknown := rna.var_names[~located]):
        logger.info("`annotation` lacks %d genes, so any TF may regulate them: %s.", len(unknown), show(unknown))
    return mdata if copy else None
