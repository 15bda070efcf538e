"""Transcription start sites from a GTF."""

import os
import re

import pandas as pd

from grnscape._io.files import open_text

GENE_ID = re.compile(r'(?:^|;)\s*gene_id\s+"?([^";\n]*)')
GENE_NAME = re.compile(r';\s*gene(?:_name)?\s+"?([^";\n]+)')  # RefSeq calls it "gene"
RANKS = {"gene": 0, "transcript": 1, "exon": 2}


def is_gtf(path: str | os.PathLike) -> bool:
    """Whether the file's name says that it is a GTF, or a GFF that may be one."""
    return re.search(r"\.(gtf|gff\d?)(\.b?gz)?$", os.fspath(path), re.IGNORECASE) is not None


def read_sites(path: str | os.PathLike) -> pd.DataFrame:
    """Return ``gene_id``, ``gene``, ``chrom``, ``tss`` (1-based) and ``forward`` for the 5′ end of each gene.

    Genes come from the ``gene`` lines. A file without any, such as UCSC's, gives them by their transcripts or exons.
    """
    name, best = os.fspath(path), max(RANKS.values())
    rows: list[tuple[str, str, str, str, int, int]] = []
    with open_text(path, "a GTF") as file:
        for number, line in enumerate(file, start=1):
            fields = line.split("\t", 3)
            if len(fields) < 4 or (rank := RANKS.get(fields[2], best + 1)) > best or line.startswith("#"):
                continue
            if rank < best:
                rows, best = [], rank
            rows.append(_parse_line(line, f"Line {number} of {name!r}"))
    features = pd.DataFrame(rows, columns=["gene_id", "gene", "chrom", "strand", "start", "end"])
    features = features[features["strand"].isin(["+", "-"])]
    if features.empty:
        raise ValueError(f"{name!r} has no gene, transcript or exon with a strand. A GTF has 9 tab-separated fields.")
    genes = features.groupby(["gene_id", "gene", "chrom", "strand"], sort=False, as_index=False)
    sites = genes.agg({"start": "min", "end": "max"})
    forward = sites["strand"] == "+"
    return sites[["gene_id", "gene", "chrom"]].assign(tss=sites["start"].where(forward, sites["end"]), forward=forward)


def _parse_line(line: str, place: str) -> tuple[str, str, str, str, int, int]:
    fields = line.split("\t", 8)
    complete = len(fields) == 9 and fields[3].isdecimal() and fields[4].isdecimal()
    if not complete or not (identifier := GENE_ID.search(fields[8])):
        raise ValueError(
            f'{place} is not GTF, which has 9 tab-separated fields with gene_id "..." in the last. '
            "For a GFF3, download the GTF of the same release."
        )
    symbol = GENE_NAME.search(f";{fields[8]}") or identifier
    return identifier[1], symbol[1], fields[0], fields[6], int(fields[3]), int(fields[4])
