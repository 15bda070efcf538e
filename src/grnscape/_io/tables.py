"""Tables and lists of names, from a DataFrame or from a file as people save it."""

import csv
import io
import itertools
import os
import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pandas as pd

from grnscape._io.files import open_text

Table: TypeAlias = pd.DataFrame | str | os.PathLike
Headers: TypeAlias = Mapping[str, Sequence[str]]  # each column's name, and other headers that mean the same

SEPARATORS = ("\t", ";", ",", "|", " ")
TITLE_ROWS = 20
LONGEST_HEADER = 100_000
SPARE_FIELDS = 3  # a row may trail this many separators
WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
NAME_LIST = {"gene": ["genes", "tf", "tfs", "symbol", "genename", "genesymbol", "hgncsymbol", "mgisymbol", "name"]}
UNNAMED_COLUMN = (["", "x"], ["", "0"])  # the headers under which R and pandas save a vector
YES, NO = ("true", "t", "yes", "y", "1", "1.0"), ("false", "f", "no", "n", "0", "0.0")
FLAGS = dict.fromkeys([*YES, ""], True) | dict.fromkeys(NO, False)  # an edge is directed unless it says otherwise
ALL_DIGITS = "|".join(rf"[0-9]\.[0-9]{{{power},}}E\+0{power}" for power in range(10))  # 1.25E+02, but not 1.2E+02
WHOLE = rf"[0-9]{{1,15}}(?:[.,]0+)?|[0-9](?:\.[0-9]+)?e\+0[0-9]|{ALL_DIGITS}"  # R's 1e+06, in lower case, is exact
GROUPED = r"[0-9]{1,3}(?:[,.'’\s][0-9]{3}){1,4}"


def read_text(path: str | os.PathLike) -> str:
    """Return the text of a UTF-8 file, which may be gzipped, with accents composed and no Markdown fence."""
    if Path(path).suffix.lower() in WORKBOOKS:
        raise ValueError(f"{os.fspath(path)!r} is a workbook. Save the sheet as CSV UTF-8, or read it with pandas.")
    with open_text(path, "CSV or plain text") as file:
        text = unicodedata.normalize("NFC", file.read())
    return re.sub(r"(?m)^```\w*$", "", text) if "```" in text else text


def read_rows(path: str | os.PathLike) -> list[list[str]]:
    """Return the trimmed fields of each line that is no comment. Lines may differ in length."""
    lines = [line for line in read_text(path).splitlines() if not line.startswith(("#", "sep="))]
    text = "".join(lines)
    marks = {mark: (sum(mark in line for line in lines), text.count(mark)) for mark in ";,|"}
    separator = "\t" if "\t" in text else max(marks, key=marks.__getitem__)  # the one in most lines
    rows = (next(csv.reader([line], delimiter=separator, skipinitialspace=True), []) for line in lines)
    return [fields for row in rows if any(fields := [field.strip() for field in row])]


def read_names(path: str | os.PathLike) -> list[str]:
    """Return a file's column of genes under its header or, without one, its first column or its only line."""
    rows, column = read_rows(path), 0
    titles = len(list(itertools.takewhile(lambda row: " " in row[0], rows[:TITLE_ROWS])))
    for number, header in enumerate(rows[: titles + 1]):
        if found := _find_columns(header, NAME_LIST):
            rows, column = [row for row in rows[number:] if row != header], found["gene"]
            break
    else:
        if len(rows) == 1:
            return list(filter(None, rows[0]))
        if rows and rows[0] in UNNAMED_COLUMN:
            rows, column = rows[1:], 1
    return [row[column] for row in rows if column < len(row) and row[column]]


def load_table(table: Table, argument: str, *layouts: Headers) -> pd.DataFrame:
    """Return a whole table that has the columns of one of the `layouts`, counting its index as a column."""
    if isinstance(table, str | os.PathLike):
        return _parse(read_text(table), argument, layouts)
    if not isinstance(table, pd.DataFrame):
        raise TypeError(f"`{argument}` must be a DataFrame or a file's path, not {type(table).__name__}.")
    if any(table.index.names) and set(table.index.names).isdisjoint(table.columns):
        table = table.reset_index()
    if not any(has_columns(table.columns, layout) for layout in layouts):
        raise ValueError(f"`{argument}` needs the columns {_either(layouts)}. It has {list(table.columns)}.")
    return table


def read_table(table: Table, argument: str, required: Headers, optional: Headers | None = None) -> pd.DataFrame:
    """Return the wanted columns as trimmed text under their own names, without blank rows."""
    table = load_table(table, argument, required)
    positions = _find_columns(table.columns, {**required, **(optional or {})})
    text = pd.DataFrame({name: _as_text(table.iloc[:, at]) for name, at in positions.items()}, dtype=object)
    text = text[(text != "").any(axis=1)]
    for name in required:
        if (empty := text[name] == "").any():
            raise ValueError(
                f"`{argument}` has no {name} in the row {text[empty].iloc[0].tolist()}. Fill or remove it."
            )
    if text.empty:
        raise ValueError(f"`{argument}` has no rows.")
    return text.reset_index(drop=True)


def as_numbers(column: pd.Series, argument: str) -> pd.Series:
    """Turn a column of `read_table` into finite numbers, with a decimal comma if some value can mean nothing else."""
    text = column.str.replace("−", "-")
    commas = text[text.str.contains(",")]
    if not commas.str.fullmatch(r"[-+]?[1-9]\d{0,2}(,\d{3})+").all() and not text.str.contains(".", regex=False).any():
        text = text.str.replace(",", ".")
    numbers = pd.to_numeric(text, errors="coerce").astype(float)
    if (bad := ~np.isfinite(numbers)).any():
        raise ValueError(
            f"`{argument}` has {column[bad].iloc[0]!r} as a {column.name}. "
            "Write plain numbers, with a decimal point and no thousands separator."
        )
    return numbers


def as_positions(column: pd.Series, argument: str) -> pd.Series:
    """Turn a column of `read_table` into whole numbers from 0 up, whose digits may be grouped in threes.

    A spreadsheet's ``1.82E+08`` is refused, since it has lost digits.
    """
    text = column
    if not column.str.fullmatch(WHOLE).all():
        text = column.mask(column.str.fullmatch(GROUPED), column.str.replace(r"\D", "", regex=True))
    numbers = pd.to_numeric(text.where(text.str.fullmatch(WHOLE)).str.replace(",", "."))
    if (bad := numbers % 1 != 0).any():
        raise ValueError(
            f"`{argument}` has {column[bad].iloc[0]!r} as a {column.name}. Write whole numbers, with all their digits."
        )
    return numbers.astype(np.int64)


def read_edges(table: Table, argument: str, *, directions: bool = False) -> pd.DataFrame:
    """Return an edge table as ``source``, ``target``, any ``weight`` and, with `directions`, any ``directed``."""
    ends = {"source": ["tf", "regulator", "from", "gene1"], "target": ["targetgene", "gene", "to", "gene2"]}
    optional: Headers = {"weight": ["importance", "score", "mor"]} | ({"directed": []} if directions else {})
    edges = read_table(table, argument, ends, optional)
    if "weight" in edges:
        edges["weight"] = as_numbers(edges["weight"], argument)
    if "directed" in edges:
        flags = edges["directed"].str.casefold().map(FLAGS)
        if (bad := flags.isna()).any():
            raise ValueError(
                f"`{argument}` has {edges['directed'][bad].iloc[0]!r} under directed. Write True or False."
            )
        edges["directed"] = flags
    return edges


def has_columns(headers: Iterable[object], wanted: Headers) -> bool:
    """Whether every wanted column is there, under one of its headers."""
    return len(_find_columns(headers, wanted)) == len(wanted)


def _plain(header: object) -> str:
    return re.sub(r"[\W_]", "", str(header).casefold())


def _find_columns(headers: Iterable[object], wanted: Headers) -> dict[str, int]:
    plain = [_plain(header) for header in headers]
    found = {name: [plain.index(s) for s in (_plain(name), *others) if s in plain] for name, others in wanted.items()}
    return {name: positions[0] for name, positions in found.items() if positions}


def _either(layouts: Sequence[Headers]) -> str:
    return " or ".join(str(list(layout)) for layout in layouts)


def _as_text(column: pd.Series) -> np.ndarray:
    """Trim each distinct value once, since a table of links repeats few names millions of times."""
    codes, values = pd.factorize(column)
    return np.array([*(str(value).strip() for value in values), ""], dtype=object)[codes]  # a missing value is -1


def _find_header(text: str, layouts: Sequence[Headers]) -> tuple[int, str, list[str]] | None:
    """Return the number, separator and fields of the first line that names the columns of a layout."""
    for number, line in enumerate(text.split("\n", TITLE_ROWS)[:TITLE_ROWS]):
        for separator in SEPARATORS:
            headers = next(csv.reader([line[:LONGEST_HEADER]], delimiter=separator, skipinitialspace=True), [])
            if any(has_columns(headers, layout) for layout in layouts):
                return number, separator, headers
    return None


def _parse(text: str, argument: str, layouts: Sequence[Headers]) -> pd.DataFrame:
    """Parse from the header on, without comments and repeats of the header."""
    if not (header := _find_header(text, layouts)):
        raise ValueError(f"`{argument}` needs a header with the columns {_either(layouts)}. It starts {text[:60]!r}.")
    number, separator, headers = header
    first, _, body = text.split("\n", number)[-1].partition("\n")
    body = re.sub(rf"\n(?:#(?: .*)?|{re.escape(first)})(?=\n|\Z)", "\n", f"\n{body}")
    try:
        table = pd.read_csv(
            io.StringIO("\n" * number + body),  # so that pandas reports the file's own line numbers
            sep=separator,
            names=range(len(headers) + SPARE_FIELDS),
            dtype=str,
            na_filter=False,
            skipinitialspace=True,
        )
    except pd.errors.ParserError as error:
        raise ValueError(
            f"`{argument}` has an unclosed quote, or a row much longer than its header: {error}"
        ) from error
    if (longer := (table.iloc[:, len(headers) :] != "").any(axis=1)).any():
        row = [field for field in table[longer].iloc[0] if field]
        raise ValueError(
            f"`{argument}` has the row {row}, which is longer than its header {headers}. "
            f"Name every column, row names included, and quote values that contain {separator!r}."
        )
    return table.iloc[:, : len(headers)].set_axis(headers, axis=1)
