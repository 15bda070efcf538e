"""Motifs from JASPAR and MEME files, and from the JASPAR database."""

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from grnscape._core.checks import require_extra
from grnscape._io.files import open_text

Motifs: TypeAlias = str | os.PathLike | Iterable[str | os.PathLike]

BASES = "ACGT"
RELEASE = re.compile(r"JASPAR\d{4}")
DEFAULT_RELEASE = "JASPAR2024"
DEFAULT_SITES = 20  # behind a matrix of probabilities that does not say, as in MEME
DECORATION = re.compile(r"[._]?\bMA\d{4}\.\d+[._]?|\(var\.\d+\)|\.H\d\d[A-Z]+\..*")  # of JASPAR's and HOCOMOCO's names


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


def split_dimer(name: str) -> list[str]:
    """Return the TFs of ``FOS::JUN`` or ``FOS+JUN``, or the one TF of any other name."""
    return [tf.strip() for tf in re.split(r"::|\+", name)]


def _read_source(source: str) -> list[Motif]:
    if RELEASE.fullmatch(source):
        return _fetch_release(source)
    with open_text(source, "JASPAR or MEME text") as file:
        text = file.read()
    _, *meme = re.split(r"^\s*MOTIF\b", text, flags=re.MULTILINE)
    _, *jaspar = re.split(r"^\s*>", text, flags=re.MULTILINE)
    if not (meme or jaspar):
        raise ValueError(f"{source!r} has no motif. A JASPAR motif starts with '>', and a MEME motif with 'MOTIF'.")
    motifs = []
    for record in meme or jaspar:
        header, _, body = record.partition("\n")
        try:
            motifs.append(_build(header.split(), _meme_counts(body) if meme else _jaspar_counts(body)))
        except ValueError as error:
            raise ValueError(f"The motif {header.strip()!r} in {source!r} cannot be read: {error}.") from error
    return motifs


def _fetch_release(release: str) -> list[Motif]:
    pyjaspar = require_extra("pyjaspar", "jaspar")
    if release not in pyjaspar.jaspar_releases:
        raise ValueError(f"No release {release!r}. Pass a file or one of {[*pyjaspar.jaspar_releases]} as `motifs`.")
    return [
        _build([motif.matrix_id, motif.name], np.array([motif.counts[base] for base in BASES], float).T)
        for motif in pyjaspar.jaspardb(release=release).fetch_motifs(collection="CORE", tax_group=["vertebrates"])
    ]


def _jaspar_counts(body: str) -> np.ndarray:
    rows = [re.sub(r"[][|:]", " ", line).upper().split() for line in body.splitlines() if line.strip()]
    rows = [row for row in rows if row and not row[0].startswith("#")]
    if sorted(row[0] for row in rows) == list(BASES):
        rows = [row[1:] for row in sorted(rows)]
    if len(rows) != len(BASES) or len({len(row) for row in rows}) > 1:
        raise ValueError("it needs four rows of equal length, for A, C, G and T")
    counts = np.array(rows, float).T
    return counts * DEFAULT_SITES if np.allclose(counts.sum(axis=1), 1, atol=0.05) else counts


def _meme_counts(body: str) -> np.ndarray:
    if not (matrix := re.search(r"letter-probability matrix(.*)\n([-+.\deE\s]*(?:\n|\Z))", body)):
        raise ValueError("it has no letter-probability matrix")
    settings = dict(re.findall(r"(\w+)\s*=\s*(\S+)", matrix[1]))
    rows = [line.split() for line in matrix[2].splitlines() if line.strip()]
    if {len(row) for row in rows} != {len(BASES)} or len(rows) != int(settings.get("w", len(rows))):
        raise ValueError("it needs four probabilities, for A, C, G and T, at each of its w positions")
    return np.array(rows, float) * (float(settings.get("nsites", 0)) or DEFAULT_SITES)


def _build(words: list[str], counts: np.ndarray) -> Motif:
    """Make a motif from the words of its header: an identifier and, maybe, the name of its TF."""
    if not words:
        raise ValueError("it has no name")
    if not (np.isfinite(counts).all() and (counts >= 0).all() and counts.any()):
        raise ValueError("it needs counts or probabilities, which are never negative")
    labels = [DECORATION.sub("", word).partition("_")[0] for word in words[:2]]
    label = re.sub(r"^\((.*)\)$", r"\1", labels[-1] or labels[0] or words[0])  # CIS-BP brackets an inferred TF
    return Motif(words[0], tuple(split_dimer(label)), counts)
