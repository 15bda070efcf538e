"""The sequences of peaks, from one pass through a FASTA. It needs no index, so it writes none."""

import os
from codecs import BOM_UTF8
from collections.abc import Generator
from contextlib import closing

import pandas as pd

from grnscape._core.logs import progress
from grnscape._io.files import open_bytes
from grnscape._math.intervals import plain_chromosome

BYTES_PER_READ = 1 << 22
WHITESPACE = b" \t\r\n"


def read_sequences(path: str | os.PathLike, peaks: pd.DataFrame) -> pd.Series:
    """Return the bases of each peak as bytes, by name, leaving out peaks on chromosomes that the file lacks."""
    name, seen = os.fspath(path), []
    sequences: dict[str, bytes] = {}
    waiting = dict(iter(peaks.groupby("chrom")))
    with progress("Reading the genome", len(waiting)) as step, closing(_records(name)) as records:
        for header, bases in records:
            seen.append(header)
            if (here := waiting.pop(plain_chromosome(header), None)) is None:
                continue
            if len(beyond := here.index[here["start"] >= len(bases)]):
                raise ValueError(
                    f"The peak {beyond[0]!r} lies beyond the end of {header!r}, which has {len(bases):,} bases in "
                    f"{name!r}. Pass the whole assembly that the peaks were called on."
                )
            sequences |= {peak.Index: bytes(bases[peak.start : peak.end]) for peak in here.itertuples()}
            step()
            if not waiting:
                break
    if not sequences:
        raise ValueError(
            f"No linked peak lies on a sequence of {name!r}. The peaks are like {list(peaks.index[:2])} and the "
            f"sequences like {seen[:3]}. Pass the assembly that the peaks were called on."
        )
    return pd.Series(sequences).reindex(peaks.index).dropna()


def _records(name: str) -> Generator[tuple[str, bytearray], None, None]:
    """Yield the name and the bases of each sequence."""
    with open_bytes(name, "a FASTA") as file:
        if not (line := file.readline().removeprefix(BOM_UTF8)).startswith(b">"):
            raise ValueError(f"{name!r} is not a FASTA, which starts with '>'. It starts {line[:20]!r}.")
        if b"\r" in line.rstrip():
            raise ValueError(f"{name!r} ends its lines with a carriage return alone. Save it with Unix line endings.")
        header, bases = line[1:], bytearray()
        while block := file.read(BYTES_PER_READ) + file.readline():
            rest, *records = (b"\n" + block).split(b"\n>") if b">" in block else [block]
            bases += rest.translate(None, WHITESPACE)
            for record in records:
                yield _first_word(header), bases
                header, _, lines = record.partition(b"\n")
                bases = bytearray(lines.translate(None, WHITESPACE))
        yield _first_word(header), bases


def _first_word(header: bytes) -> str:
    return b"".join(header.split()[:1]).decode(errors="replace")
