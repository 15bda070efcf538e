"""Gene sets in a GMT file."""

import os

from grnscape._io.tables import read_rows


def read_gmt(path: str | os.PathLike) -> dict[str, list[str]]:
    """Read lines of a name, a description and genes, also as a spreadsheet saves them."""
    sets: dict[str, list[str]] = {}
    for fields in (rows := read_rows(path)):
        if genes := list(filter(None, fields[2:])):
            sets.setdefault(fields[0], []).extend(genes)
    if not sets:
        raise ValueError(f"Each line of a GMT file has a name, a description and genes. This starts {rows[:2]}.")
    return sets
