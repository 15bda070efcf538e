"""Tables and lists of names, from a DataFrame or from a file as people save it."""

import csv
import io
import itertools
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import TypeAlias

import numpy as np
import pandas as pd

from grnscape._genome.files import open_text

Table: TypeAlias = pd.DataFrame | str | os.PathLike
Headers: TypeAlias = Mapping[str, Sequence[str]]  # each column's name, and other headers that mean the same

SEPARATORS = ("\t", ";", ",", "|", " ")
TITLE_ROWS = 20
LIST_HEADERS = {"gene", "genes", "tf", "tfs", "symbol", "name", "genename", "genesymbol"}


def read_text(path: str | os.PathLike) -> str:
    """Return the text of a UTF-8 file, which may be gzipped."""
    with open_text(path, "CSV or plain text") as file:
        return file.read()


def read_names(path: str | os.PathLike) -> list[str]:
    """Return the first field of each line of a file, without blank lines and a header."""
    fields = (re.split("[\t;,]", line)[0].strip().strip('"') for line in read_text(path).splitlines())
    names = [field for field in fields if field]
    return names[1:] if names and _plain(names[0]) in LIST_HEADERS else names


def load_table(table: Table, argument: str, *layouts: Headers) -> pd.DataFrame:
    """Return a whole table that has the columns of one of the `layouts`, counting its index as a column."""
    if isinstance(table, str | os.PathLike):
        return _parse(read_text(table), argument, layouts)
    if not isinstance(table, pd.DataFrame):
        raise TypeError(f"`{argument}` must be a DataFrame or a file's path, not {type(table).__name__}.")
    if any(name is not None for name in table.index.names):
        table = table.reset_index() if set(table.index.names).isdisjoint(table.columns) else table
    if not any(has_columns(table.columns, layout) for layout in layouts):
        raise ValueError(f"`{argument}` needs the columns {_either(layouts)}. It has {list(table.columns)}.")
    return table


def read_table(table: Table, argument: str, required: Headers, optional: Headers | None = None) -> pd.DataFrame:
    """Return the wanted columns as trimmed text under their own names, without blank rows."""
    table = load_table(table, argument, required)
    positions = _find_columns(table.columns, {**required, **(optional or {})})
    text = pd.DataFrame({name: table.iloc[:, at].astype("string").str.strip() for name, at in positions.items()})
    text = text.fillna("").astype(object).reset_index(drop=True)
    text = text[(text != "").any(axis=1)]
    for name in required:
        if (empty := text[name] == "").any():
            raise ValueError(f"`{argument}` has no {name} in the row {text[empty].iloc[0].tolist()}.")
    if text.empty:
        raise ValueError(f"`{argument}` has no rows.")
    return text.reset_index(drop=True)


def as_numbers(column: pd.Series, argument: str) -> pd.Series:
    """Turn a column of `read_table` into finite numbers."""
    numbers = pd.to_numeric(column, errors="coerce").astype(float)
    if (bad := ~np.isfinite(numbers)).any():
        raise ValueError(
            f"`{argument}` has {column[bad].iloc[0]!r} as a {column.name}. "
            "Write plain numbers, with a decimal point and no thousands separator."
        )
    return numbers


def read_edges(table: Table, argument: str) -> pd.DataFrame:
    """Return an edge table as ``source``, ``target`` and, if it has one, ``weight``."""
    ends = {"source": ["tf", "regulator", "from", "gene1"], "target": ["targetgene", "gene", "to", "gene2"]}
    edges = read_table(table, argument, ends, {"weight": ["importance", "score", "mor"]})
    if "weight" in edges:
        edges["weight"] = as_numbers(edges["weight"], argument)
    return edges


def _plain(header: object) -> str:
    return re.sub(r"[\W_]", "", str(header).casefold())


def _find_columns(headers: Iterable[object], wanted: Headers) -> dict[str, int]:
    plain = [_plain(header) for header in headers]
    found = {
        name: [plain.index(s) for s in map(_plain, (name, *others)) if s in plain] for name, others in wanted.items()
    }
    return {name: positions[0] for name, positions in found.items() if positions}


def has_columns(headers: Iterable[object], wanted: Headers) -> bool:
    """Whether every wanted column is there, under one of its headers."""
    return len(_find_columns(headers, wanted)) == len(wanted)


def _either(layouts: Sequence[Headers]) -> str:
    return " or ".join(str(list(layout)) for layout in layouts)


def _parse(text: str, argument: str, layouts: Sequence[Headers]) -> pd.DataFrame:
    """Parse from the first line that, split by a usual separator, names the required columns."""
    lines = io.StringIO(text)
    for line in itertools.islice(iter(lines.readline, ""), TITLE_ROWS):
        for separator in SEPARATORS:
            headers = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
            if any(has_columns(headers, layout) for layout in layouts):
                rest = io.StringIO(line + lines.read())
                return pd.read_csv(rest, sep=separator, dtype=str, keep_default_na=False, skipinitialspace=True)
    raise ValueError(f"`{argument}` needs a header with the columns {_either(layouts)}. It starts {text[:60]!r}.")
