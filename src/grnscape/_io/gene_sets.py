"""Gene sets in a GMT file."""

import os
import re

from grnscape._io.tables.text import SEPARATORS, likely_separators, read_text, split

DESCRIPTION = re.compile(r"|na|none|null|[-.]|desc\w*|.*(\s|://).*|n/a|[a-z]+:\d+", re.IGNORECASE)


def read_gmt(path: str | os.PathLike) -> dict[str, list[str]]:
    """Read lines of a name, a description and genes, also as a spreadsheet saves them, or without descriptions.

    A description of one word cannot be told from a gene. It is kept, and matches nothing in the data.
    """
    text = read_text(path)
    separator = likely_separators(text, SEPARATORS.strip(" "))[0]
    rows = [split(line, separator) for line in text.splitlines() if not line.startswith("#")]
    rows = [row for row in rows if any(row[1:])]
    described = any(DESCRIPTION.fullmatch(row[1]) for row in rows) or all(row[1] in row[0] for row in rows)
    sets: dict[str, list[str]] = {}
    for name, *fields in rows:
        if genes := list(filter(None, fields[described:])):
            sets.setdefault(name, []).extend(genes)
    if not sets:
        raise ValueError(f"Each line of a GMT file has a name, a description and genes. This starts {text[:60]!r}.")
    return sets
