"""Motifs from files and from the JASPAR database."""

import io
import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import Bio.motifs
import numpy as np

from grnscape._core.checks import require_extra
from grnscape._io.files import open_text
from grnscape._io.motif_names import name_and_tfs

type Motifs = str | os.PathLike | Iterable[str | os.PathLike]

BASES = "ACGT"
RELEASE = re.compile(r"JASPAR\d{4}")
DEFAULT_RELEASE = "JASPAR2024"
DEFAULT_SITES = 20  # behind a matrix of probabilities that does not say, as in MEME
MEME_MATRIX = re.compile(r"letter-probability matrix(.*)((?:\n\s*[\d.][-+.\deE \t]*$)*)", re.MULTILINE)


@dataclass(frozen=True)
class Motif:
    """A binding motif."""

    name: str
    tfs: tuple[str, ...]
    counts: np.ndarray  # positions × ACGT


def read_motifs(motifs: Motifs | None) -> list[Motif]:
    """Return the motifs of each file, and the core vertebrate motifs of each named JASPAR release."""
    return [motif for source in _sources(motifs) for motif in _read_source(source)]


def are_releases(motifs: Motifs | None) -> bool:
    """Whether all motifs come from JASPAR releases, and none from a file."""
    return all(map(RELEASE.fullmatch, _sources(motifs)))


def _sources(motifs: Motifs | None) -> list[str]:
    if motifs is None or isinstance(motifs, str | os.PathLike):
        motifs = [motifs or DEFAULT_RELEASE]
    if not isinstance(motifs, list | tuple) or not motifs or not all(isinstance(m, str | os.PathLike) for m in motifs):
        raise TypeError(f"`motifs` must be a path, a release such as {DEFAULT_RELEASE!r}, or a list of them.")
    return [os.fspath(source) for source in motifs]


def _read_source(source: str) -> list[Motif]:
    if RELEASE.fullmatch(source):
        return _fetch_release(source)
    with open_text(source, "a motif file") as file:
        text = file.read()
    for mark, read in ((r"MOTIF\b", _read_meme), (r"P[0O]\s+A\s", _read_transfac), (">", _read_matrices)):
        if _records(text, mark):
            try:
                return list(read(text))
            except ValueError as error:
                raise ValueError(f"{source!r} cannot be read. {error}") from error
    raise ValueError(f"{source!r} has no motif, which starts with '>', with MEME's 'MOTIF' or with TRANSFAC's 'P0'.")


def _fetch_release(release: str) -> list[Motif]:
    pyjaspar = require_extra("pyjaspar", "jaspar")
    if release not in pyjaspar.jaspar_releases:
        raise ValueError(f"No release {release!r}. Pass a file or one of {[*pyjaspar.jaspar_releases]} as `motifs`.")
    motifs = pyjaspar.jaspardb(release=release).fetch_motifs(collection="CORE", tax_group=["vertebrates"])
    return [_build(f"{motif.matrix_id} {motif.name}", motif) for motif in motifs]


def _read_transfac(text: str) -> Iterator[Motif]:
    for motif in Bio.motifs.parse(io.StringIO(text.rstrip("/ \n") + "\n//"), "transfac", strict=False):
        names = [motif[key] for key in ("AC", "ID", "NA") if key in motif] or [motif.get("DE", "")]
        yield _build(" ".join(dict.fromkeys([names[0], names[-1]])), motif)


def _read_meme(text: str) -> Iterator[Motif]:
    """Cut out each matrix, since Biopython's MEME reader drops the TF's name and rounds to whole counts."""
    for header, body in _records(text, r"MOTIF\b"):
        settings, rows = matrix.groups() if (matrix := MEME_MATRIX.search(body)) else ("", "")
        given, lines = dict(re.findall(r"(\w+)\s*=\s*(\S+)", settings)), _lines(rows)
        if not lines or len(lines) != int(given.get("w", len(lines))):
            raise ValueError(f"{header!r} needs a letter-probability matrix with a row for each of its w positions.")
        yield _build(header, _parse(header, lines, by_position=True), float(given.get("nsites", 0)) or DEFAULT_SITES)


def _read_matrices(text: str) -> Iterator[Motif]:
    """Read a row for each base, as from JASPAR, or for each position, as from HOMER, HOCOMOCO and cluster-buster."""
    records = [(header, _lines(body)) for header, body in _records(text, ">")]
    others_by_position = any(len(lines) > len(BASES) for _, lines in records)  # settles a matrix of four by four
    for header, lines in records:
        by_position = len(lines) != len(BASES) or (others_by_position and len(lines[0].split()) == len(BASES))
        yield _build(header, _parse(header, lines, by_position))


def _records(text: str, mark: str) -> list[tuple[str, str]]:
    _, *parts = re.split(rf"(?m)^[ \t]*{mark}(.*)", text)
    return list(zip(map(str.strip, parts[::2]), parts[1::2], strict=True))


def _lines(body: str) -> list[str]:
    """Return the lines with numbers, without the colons and plus signs at which Biopython stops."""
    return re.findall(r"(?m)^(?!\s*#).*\d.*", body.replace(":", " ").replace("+", ""))


def _parse(header: str, lines: list[str], by_position: bool) -> Any:
    refusal = ValueError(f"{header!r} needs four rows of equal length, or four columns, for A, C, G and T.")
    try:
        (motif,) = Bio.motifs.parse(io.StringIO("\n".join(lines)), f"pfm-four-{'columns' if by_position else 'rows'}")
    except Exception as error:  # Biopython raises a plain one for rows of unequal length
        raise refusal from error
    if by_position and motif.length != len(lines):  # it skips the lines that it cannot read
        raise refusal
    return motif


def _build(header: str, motif: Any, sites: float | None = None) -> Motif:
    """Make a motif from Biopython's, which holds counts, or probabilities that stand for a number of `sites`."""
    counts = np.array([motif.counts[base] for base in BASES], float).T
    if not (header and np.isfinite(counts).all() and (counts >= 0).all() and counts.any()):
        raise ValueError(
            f"{header!r} needs a name, and counts or probabilities. Unlike scores, they are never negative."
        )
    if sites is None:
        sites = DEFAULT_SITES if np.allclose(counts.sum(axis=1), 1, atol=0.05) else 1
    return Motif(*name_and_tfs(header), counts * sites)
