"""Start sites of genes and links from peaks to genes, as the field's tools write them."""

import os
from collections.abc import Callable

import pandas as pd

from grnscape._core.logs import logger
from grnscape._io import gtf
from grnscape._io.tables.columns import GENE, PEAK, Layout, Table, load_table, take
from grnscape._io.tables.values import as_numbers, as_positions

ARGUMENT = "annotation"
GENE_ID = "geneid geneids genestableid ensemblgeneid ensemblid"
GENES = {"gene": f"{GENE} target targetgene {GENE_ID}"}
CHROM = {"chrom": "chrom chr chromosome seqnames seqname chromosomename chromosomescaffoldname"}
SPAN = CHROM | {
    "start": "start genestartbp startposition transcriptstartbp transcriptstart",
    "end": "end geneendbp endposition transcriptendbp transcriptend",
}
TSS = CHROM | {"tss": "tss transcriptionstartsite transcriptionstartsitetss"}
STRAND = {"strand": "strand"}
CELL_RANGER = {"distance": "distance", "peak_type": "peaktype"}
LINKAGE = "chrom1 start1 end1 chrom2 start2 end2 name score strand1 strand2 significance distance type"
UNHEADED = {r"(\S+\t\d+\t\d+\t){2}<.*\t(peak-gene|gene-peak|peak-peak)\n": LINKAGE}
IS_FORWARD = {"+": True, "1": True, "+1": True, "1.0": True, "-": False, "−": False, "-1": False, "-1.0": False}


def read_annotation(annotation: Table) -> pd.DataFrame:
    """Return ``gene`` and ``gene_id``, either with ``chrom``, ``tss`` and ``forward``, or with ``peak``.

    Cell Ranger's links also have a ``distance``, which is NaN for a peak somewhere in the gene's body.
    """
    if isinstance(annotation, str | os.PathLike) and gtf.is_gtf(annotation):
        return gtf.read_sites(annotation)
    layouts, readers = zip(*LAYOUTS, strict=True)
    table, layout = load_table(annotation, ARGUMENT, layouts, "gene, chrom, tss and strand, or peak and gene", UNHEADED)
    required = {name: headers for name, headers in layout.items() if name not in GENES | CELL_RANGER}
    return readers[layouts.index(layout)](take(table, ARGUMENT, required, {**layout, "gene_id": GENE_ID}))


def _named(rows: pd.DataFrame) -> pd.DataFrame:
    """Let identifiers stand in for missing symbols, as BioMart has them, and the other way round."""
    identifiers = rows.get("gene_id", rows["gene"])
    rows = rows.assign(gene=rows["gene"].mask(rows["gene"] == "", identifiers))
    if (blank := rows["gene"] == "").any():
        logger.warning("`annotation`: %d of %d rows name no gene, and are left out.", blank.sum(), len(rows))
    return rows.assign(gene_id=identifiers.mask(identifiers == "", rows["gene"]))[~blank]


def _sites(rows: pd.DataFrame) -> pd.DataFrame:
    forward = rows["strand"].map(IS_FORWARD)
    if (bad := forward.isna()).any():
        raise ValueError(f"`annotation` has the row {rows[bad].iloc[0].tolist()}. Give + or - as the strand.")
    positions = {name: as_positions(rows[name], ARGUMENT) for name in ("tss", "start", "end") if name in rows}
    sites = _named(rows.assign(forward=forward.astype(bool), **positions))
    return sites if "tss" in sites else gtf.five_prime_ends(sites)


def _links(rows: pd.DataFrame) -> pd.DataFrame:
    if "peak" not in rows:
        start, end = (as_positions(rows[name], ARGUMENT).astype(str) for name in ("start", "end"))
        rows = rows.assign(peak=rows["chrom"] + ":" + start + "-" + end)
    return _named(rows).filter(["peak", "gene", "gene_id", "distance"])


def _cell_ranger(rows: pd.DataFrame) -> pd.DataFrame:
    """Give each gene of a peak its own row. A distal peak at distance 0 lies anywhere in the gene's body."""
    rows = rows[(rows["gene"] != "") & (rows["peak_type"] != "intergenic")]
    lists = {name: rows[name].str.split(";") for name in ("gene", "gene_id", *CELL_RANGER) if name in rows}
    try:
        rows = rows.assign(**lists).explode(list(lists), ignore_index=True)
    except ValueError as error:
        raise ValueError("`annotation` needs a distance and a peak_type for each of a peak's genes.") from error
    distance = as_numbers(rows["distance"], ARGUMENT)
    return _links(rows.assign(distance=distance.mask((distance == 0) & (rows["peak_type"] == "distal"))))


def _linkage(rows: pd.DataFrame) -> pd.DataFrame:
    """Keep the pairs of a peak and a gene, which come in either order and are named ``<first><second>``."""
    names, links = rows["name"].str.extract("<(.*)><(.*)>"), []
    for kind, peak, gene in (("peak-gene", 1, names[1]), ("gene-peak", 2, names[0])):
        pairs = rows.rename(columns={f"{name}{peak}": name for name in SPAN}).assign(gene=gene)
        links.append(pairs.loc[rows["type"] == kind, [*SPAN, "gene"]])
    return _links(pd.concat(links, ignore_index=True))


LAYOUTS: list[tuple[Layout, Callable[[pd.DataFrame], pd.DataFrame]]] = [  # the first that fits counts
    (GENES | {"peak": PEAK} | CELL_RANGER, _cell_ranger),  # Cell Ranger ARC 1, and muon
    (GENES | SPAN | CELL_RANGER, _cell_ranger),  # Cell Ranger ARC 2
    ({name: name for name in LINKAGE.split()}, _linkage),  # Cell Ranger's feature_linkage.bedpe
    (GENES | {"peak": PEAK}, _links),  # Signac, CellOracle, SCENIC+
    (GENES | TSS | STRAND, _sites),  # BioMart
    (GENES | SPAN | {"to_tss": "distancetotss"}, _links),  # HOMER and ChIPseeker, whose spans and strands are peaks'
    (GENES | SPAN | STRAND, _sites),  # BioMart's genes, and Signac's annotation
    (GENES | SPAN, _links),
]
