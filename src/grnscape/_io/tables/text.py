"""From a file of delimited text to its cells."""

import csv
import io
import os
import re
import unicodedata
from collections.abc import Callable
from pathlib import Path

import pandas as pd

from grnscape._io.files import open_text

SEPARATORS = "\t;,| "
TITLE_ROWS = 20
SAMPLE = 100_000  # characters
WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
QUOTED = re.compile(r'"(?<![^\n\t;,| ]")[^"]*"(?:"[^"]*")*')  # from the start of a field, with "" inside


def read_text(path: str | os.PathLike) -> str:
    """Return the text of a UTF-8 file, which may be gzipped, with accents composed and no Markdown fence."""
    if Path(path).suffix.lower() in WORKBOOKS:
        raise ValueError(f"{os.fspath(path)!r} is a workbook. Save the sheet as CSV UTF-8, or read it with pandas.")
    with open_text(path, "CSV or plain text") as file:
        return re.sub(r"\n(?:```\w*|sep=.)(?=\n)", "", unicodedata.normalize("NFC", f"\n{file.read()}\n"))[1:]


def likely_separators(text: str, separators: str = SEPARATORS) -> list[str]:
    """Order the separators by the number of lines that they split. Spaces also stand in titles, so they count less."""
    lines = [line.strip() for line in re.findall(r"(?m)^(?!#).*\S", QUOTED.sub("_", text[:SAMPLE]))]
    merits: dict[str, float] = {mark: sum(mark in line for line in lines) for mark in separators}
    if (spaced := merits.pop(" ", 0)) >= len(lines) / 2:
        merits[" "] = spaced / 2
    return sorted(merits, key=merits.__getitem__, reverse=True)


def split(line: str, separator: str) -> list[str]:
    """Return the trimmed fields of a line."""
    return [field.strip() for field in next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])]


def parse(
    text: str,
    argument: str,
    is_header: Callable[[list[str]], bool],
    titles: int = TITLE_ROWS,
    separators: str = SEPARATORS,
) -> pd.DataFrame:
    """Return the cells under a header, which may follow some lines of `titles`. Without one, columns are numbered."""
    marks, lines = likely_separators(text, separators), text[:SAMPLE].split("\n")[:-1][: titles + 1]
    places = ((mark, line) for mark in marks for line in lines if is_header(split(line, mark)))
    separator, line = next(places, (marks[0], None))
    if line is None:
        return _cells(re.sub(r"(?m)^#.*", "", text), separator, 1, argument)
    below = f"\n{text}".partition(f"\n{line}\n")[2]
    body = re.sub(rf"\n(?:#(?: .*)?|{re.escape(line)})(?=\n)", "", f"\n{below}")  # comments, and repeats of the header
    header = split(line, separator)
    cells = _cells(body, separator, len(header), argument)
    cells = cells[(cells != "").any(axis=1)]
    if _has_row_names(cells, len(header), quoted=body.lstrip().startswith('"')):
        header = ["", *header]
    if (longer := (cells.iloc[:, len(header) :] != "").any(axis=1)).any():
        raise ValueError(
            f"`{argument}` has the row {list(filter(None, cells[longer].iloc[0]))}, which is longer than its header "
            f"{header}. Name every column, row names included, and quote values that contain {separator!r}."
        )
    return cells.iloc[:, : len(header)].set_axis(header, axis=1)


def _cells(text: str, separator: str, width: int, argument: str) -> pd.DataFrame:
    width = max(width, 1 + max(line.count(separator) for line in QUOTED.sub("", text).split("\n")))
    try:
        return pd.read_csv(
            io.StringIO(text), sep=separator, names=range(width), dtype=str, na_filter=False, skipinitialspace=True
        )
    except pd.errors.ParserError as error:
        raise ValueError(f"`{argument}` has an unclosed quote: {error}") from error


def _has_row_names(cells: pd.DataFrame, width: int, quoted: bool) -> bool:
    """Whether each row starts with a name that the header skips, as from R's ``write.table``."""
    if width not in cells or (cells[width] == "").any() or not cells[0].is_unique:
        return False
    return quoted or cells[0].str.isdecimal().all() or any(cells[0].equals(cells[at]) for at in cells.columns[1:])
