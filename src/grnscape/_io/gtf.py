"""Transcription start sites from a GTF or a GFF3."""

import os
import re
from urllib.parse import unquote

import pandas as pd

from grnscape._io.files import open_bytes, open_text

RANKS = {"gene": 0, "ncRNA_gene": 0, "pseudogene": 0, "transcript": 1, "mRNA": 1, "exon": 2}
IDENTIFIERS = ["gene_id", "geneID", "Parent", "ID", "locus_tag"]
SYMBOLS = ["gene_name", "gene_symbol", "gene", "Name", "locus_tag"]  # of Ensembl, FlyBase, RefSeq, GFF3 and bacteria
FEATURE = re.compile(r"([^\t]+)\t[^\t]*\t[^\t]+\t(\d+)\t(\d+)\t[^\t]*\t([-+.?])\t[^\t]*\t(.*)")


def is_gtf(path: str | os.PathLike) -> bool:
    """Whether the file's name or its first line says that it is a GTF or a GFF."""
    with open_bytes(path, "an annotation") as file:
        line = file.readline(10_000).decode("utf-8-sig", errors="replace")
    named = re.search(r"\.(gtf|gff\d?)(\.b?gz)?$", os.fspath(path), re.IGNORECASE)
    return bool(named or line.startswith(("##gff", "#!genome", "#gtf", "##description")) or FEATURE.match(line))


def read_sites(path: str | os.PathLike) -> pd.DataFrame:
    """Return ``gene_id``, ``gene``, ``chrom``, ``tss`` (1-based) and ``forward`` for the 5′ end of each gene.

    Genes come from the ``gene`` lines. A file without any, such as UCSC's, gives them by their transcripts or exons.
    """
    name, best = os.fspath(path), max(RANKS.values())
    lines: list[str] = []
    with open_text(path, "a GTF") as file:
        for line in file:
            fields = line.split("\t", 3)
            if len(fields) == 4 and (rank := RANKS.get(fields[2], best + 1)) <= best and not line.startswith("#"):
                lines, best = lines if rank == best else [], rank
                lines.append(line)
    features = pd.Series(lines, dtype=object).str.extract(FEATURE)
    chrom, start, end, strand, attributes = (column for _, column in features.items())
    identifiers = _attribute(attributes, IDENTIFIERS).str.replace("^gene[:-]", "", regex=True)
    if not lines or identifiers.isna().any():
        found = f"the line {lines[identifiers.isna().argmax()][:200]!r}" if lines else "no gene, transcript or exon"
        raise ValueError(f"{name!r} has {found}. A GTF or GFF3 has 9 tab-separated fields, with gene_id or ID last.")
    symbols = _attribute(attributes, SYMBOLS).combine_first(identifiers)
    spans = pd.DataFrame({"gene_id": identifiers, "gene": symbols, "chrom": chrom, "forward": strand == "+"})
    return five_prime_ends(spans.assign(start=start.astype("int64"), end=end.astype("int64"))[strand.isin(["+", "-"])])


def five_prime_ends(spans: pd.DataFrame) -> pd.DataFrame:
    """Replace the ``start`` and ``end`` of a gene's parts by one ``tss``."""
    genes = spans.groupby(["gene_id", "gene", "chrom", "forward"], sort=False, as_index=False)
    sites = genes.agg({"start": "min", "end": "max"})
    return sites.assign(tss=sites["start"].where(sites["forward"], sites["end"])).drop(columns=["start", "end"])


def _attribute(attributes: pd.Series, keys: list[str]) -> pd.Series:
    """Return the value of the first key that each line has, written as ``key "value"`` or as ``key=value``."""
    values = pd.Series(index=attributes.index, dtype=object)
    for key in keys:
        found = attributes[values.isna()].str.extract(rf'(?:^|;)\s*{key}[ =]+"?([^";]+)', expand=False).dropna()
        values[found.index] = found.map(unquote)
    return values
