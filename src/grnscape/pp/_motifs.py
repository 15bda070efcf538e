"""Linking peaks to the TFs that may bind them."""

import os

import pandas as pd

from grnscape._core.logs import logger
from grnscape._core.tasks import count_workers
from grnscape._input.modality import Data
from grnscape._io.motif_names import MotifNames
from grnscape._io.motifs import Motifs, are_releases, read_motifs
from grnscape._io.tables import Table
from grnscape._methods.linking.binding import link_sequences, link_table, motif_owners, peak_sequences
from grnscape._methods.linking.peaks import named_genes
from grnscape._results.links import linked_peaks, multiome, write_links
from grnscape._results.slots import PEAK_TF


def link_motifs(
    mdata: Data,
    *,
    genome: str | os.PathLike | None = None,
    motifs: Motifs | None = None,
    motif_names: MotifNames | None = None,
    table: Table | None = None,
    pvalue: float = 5e-5,
    ignore_case: bool | None = None,
    gene_symbols: str | None = None,
    rna_mod: str = "rna",
    atac_mod: str = "atac",
    n_jobs: int | None = None,
    copy: bool = False,
) -> Data | None:
    """Link peaks to the TFs whose motifs they hold, by scanning a genome or from a ready table.

    The scan covers both strands of the peaks that :func:`link_peaks` gave a gene, and the motifs of those TFs that
    the RNA has. A dimer such as ``FOS::JUN`` links to both TFs.

    Parameters
    ----------
    mdata
        A MuData with genes and peaks.
    genome
        The path of the FASTA that the peaks were called on. It may be gzipped, and needs no index.
    motifs
        The path of a JASPAR, MEME, HOMER, HOCOMOCO, cluster-buster or TRANSFAC file; a JASPAR release; or a list of
        these. By default ``"JASPAR2024"``. A release stands for its core vertebrate motifs, and needs the ``jaspar``
        extra.
    motif_names
        The genes of motifs that are not named after them: a table or its path, with the columns ``motif`` and ``tf``,
        such as HOCOMOCO's annotation; or a dict such as ``{"NFAC1": "NFATC1"}``. Other motifs keep their own names.
    table
        Ready links, in place of `genome` and `motifs`: a table or its path, with the columns ``peak`` and ``tf``.
    pvalue
        How often random bases may match a motif, at one position of one strand. A motif's best word always matches.
    ignore_case
        Whether a TF that matches no gene exactly may match one in another case. By default it may for JASPAR
        releases, whose motif ``Sox2`` stands for human ``SOX2`` too, and not for your own files and tables.
    gene_symbols
        The column of the RNA's ``var`` that the TFs' names match, instead of ``var_names``.
    rna_mod
        The modality with the genes.
    atac_mod
        The modality with the peaks.
    n_jobs
        Number of threads. By default, all cores.
    copy
        Whether to write into a copy of `mdata`, and return that.

    Returns
    -------
    Writes ``uns["grnscape_peak_tf"]`` in the ATAC modality, with the table ``links`` and ``known_tfs``, the
    genes that have a motif or a row in `table`. The targets of any other TF count as unknown.

    Examples
    --------
    >>> import grnscape as gs
    >>> mdata = gs.datasets.simulate_multiome(50, n_tfs=3)
    >>> gs.pp.link_motifs(mdata, table=mdata["atac"].uns["peak_tf"])
    >>> mdata["atac"].uns["grnscape_peak_tf"]["known_tfs"].tolist()
    ['gene0', 'gene1', 'gene2']
    """
    mdata = mdata.copy() if copy else mdata
    rna, atac = multiome(mdata, rna_mod, atac_mod)
    if not 0 < pvalue < 1:
        raise ValueError(f"`pvalue` must lie between 0 and 1. Got {pvalue!r}.")
    count_workers(n_jobs)

    rna, ids = named_genes(rna, gene_symbols)
    if table is not None and genome is None and motifs is None and motif_names is None:
        links, tfs = link_table(table, rna, atac, bool(ignore_case))
        scan = {}
    elif table is None and genome is not None:
        peaks, collection, released = linked_peaks(atac), read_motifs(motifs), are_releases(motifs)
        tfs = motif_owners(collection, motif_names, rna, released if ignore_case is None else ignore_case, released)
        sequences = peak_sequences(genome, peaks)
        links = link_sequences(sequences, collection, tfs, pvalue, n_jobs)
        scan = {"pvalue": pvalue, "scanned_peaks": peaks, "had_sequence": peaks.isin(sequences.index)}
    else:
        raise ValueError("Pass either a FASTA as `genome`, with or without `motifs`, or ready links as `table`.")

    known = pd.Index(ids[rna.var_names.isin(tfs)])
    write_links(atac, PEAK_TF, links.assign(tf=links["tf"].map(ids)), known_tfs=known, **scan)
    logger.info(
        "Linked %d of %d peaks to %d of %d TFs, by %d links.",
        *(
            links["peak"].nunique(),
            len(scan.get("scanned_peaks", atac.var)),
            links["tf"].nunique(),
            len(known),
            len(links),
        ),
    )
    return mdata if copy else None
