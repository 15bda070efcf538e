"""The sequences of peaks, from one pass through a FASTA. It needs no index, so it writes none."""

import os

import pandas as pd
from Bio import SeqIO

from grnscape._core.logs import progress
from grnscape._io.files import open_text
from grnscape._math.intervals import plain_chromosome


def read_sequences(path: str | os.PathLike, peaks: pd.DataFrame) -> pd.Series:
    """Return the bases of each peak as bytes, by name, leaving out peaks on chromosomes that the file lacks."""
    name, seen = os.fspath(path), []
    sequences: dict[str, bytes] = {}
    waiting = dict(iter(peaks.groupby("chrom")))
    with progress("Reading the genome", len(waiting)) as step, open_text(name, "a FASTA") as file:
        if not (start := file.read(20)).startswith(">"):
            raise ValueError(f"{name!r} is not a FASTA, which starts with '>'. It starts {start!r}.")
        file.seek(0)
        for record in SeqIO.parse(file, "fasta"):
            seen.append(record.id)
            if (here := waiting.pop(plain_chromosome(record.id), None)) is None:
                continue
            if len(beyond := here.index[here["start"] >= len(record)]):
                raise ValueError(
                    f"The peak {beyond[0]!r} lies beyond the end of {record.id!r}, which has {len(record):,} bases in "
                    f"{name!r}. Pass the whole assembly that the peaks were called on."
                )
            sequences |= {peak.Index: bytes(record.seq[peak.start : peak.end]) for peak in here.itertuples()}
            step()
            if not waiting:
                break
    if not sequences:
        raise ValueError(
            f"No linked peak lies on a sequence of {name!r}. The peaks are like {list(peaks.index[:2])} and the "
            f"sequences like {seen[:3]}. Pass the assembly that the peaks were called on."
        )
    return pd.Series(sequences).reindex(peaks.index).dropna()
