"""Transcription start sites from a GTF."""

import gzip
import os
import re
from pathlib import Path

import pandas as pd

GENE_ID = re.compile(r'(?:^|;)\s*gene_id "([^"]*)"')
GENE_NAME = re.compile(r'(?:^|;)\s*gene(?:_name)? "([^"]*)"')  # RefSeq calls it "gene"
FEATURES = ("gene", "transcript", "exon")


def is_gtf(path: str | os.PathLike) -> bool:
    """Whether the file's name says that it is a GTF."""
    return os.fspath(path).lower().removesuffix(".gz").endswith(".gtf")


def read_sites(path: str | os.PathLike) -> pd.DataFrame:
    """Return ``gene_id``, ``gene``, ``chrom``, ``tss`` (1-based) and ``forward`` for the 5′ end of each gene.

    Genes come from the ``gene`` lines. A file without any, such as UCSC's, gives them by their transcripts or exons.
    """
    name, rows, level = os.fspath(path), [], len(FEATURES) - 1
    if not Path(path).is_file():
        raise ValueError(f"There is no file {name!r}.")
    wanted = {feature: rank for rank, feature in enumerate(FEATURES)}
    with (gzip.open if name.lower().endswith(".gz") else open)(path, "rt", encoding="utf-8-sig") as file:
        try:
            for number, line in enumerate(file, start=1):
                fields = line.split("\t", 3)
                if len(fields) < 4 or (rank := wanted.get(fields[2], level + 1)) > level or line.startswith("#"):
                    continue
                if rank < level:
                    rows, level = [], rank
                rows.append(_parse_line(line, f"Line {number} of {name!r}"))
        except (UnicodeDecodeError, gzip.BadGzipFile, EOFError) as error:
            raise ValueError(f"{name!r} cannot be read as a GTF ({error}). Download it again.") from error
    features = pd.DataFrame(rows, columns=["gene_id", "gene", "chrom", "strand", "start", "end"])
    features = features[features["strand"].isin(["+", "-"])]
    if features.empty:
        raise ValueError(
            f"{name!r} has no gene, transcript or exon with a strand. A GTF has nine tab-separated fields."
        )
    genes = features.groupby(["gene_id", "gene", "chrom", "strand"], sort=False, as_index=False)
    sites = genes.agg({"start": "min", "end": "max"})
    forward = sites["strand"] == "+"
    return sites[["gene_id", "gene", "chrom"]].assign(tss=sites["start"].where(forward, sites["end"]), forward=forward)


def _parse_line(line: str, place: str) -> tuple[str, str, str, str, int, int]:
    fields = line.split("\t", 8)
    if len(fields) < 9 or not (fields[3] + fields[4]).isdecimal() or not (identifier := GENE_ID.search(fields[8])):
        raise ValueError(f'{place} is not GTF, which has nine tab-separated fields, with gene_id "..." in the last.')
    name = GENE_NAME.search(fields[8]) or identifier
    return identifier[1], name[1], fields[0], fields[6], int(fields[3]), int(fields[4])
