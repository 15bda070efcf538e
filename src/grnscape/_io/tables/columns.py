"""Finding the wanted columns of a table, under the headers that different tools give them."""

import json
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import pandas as pd

from grnscape._core.checks import show
from grnscape._io.files import open_bytes
from grnscape._io.tables.text import TITLE_ROWS, parse, read_text
from grnscape._io.tables.values import as_text

type Table = pd.DataFrame | str | os.PathLike
type Layout = Mapping[str, str]  # each column's name, and its `plain` headers with the preferred first

# Headers that several kinds of table share
GENE = "gene genename symbol genesymbol externalgenename hgncsymbol mgisymbol geneshortname"
TF = "tf tfname transcriptionfactor regulator regulatorygene factor"
PEAK = "peak peaks region peakname peakid queryregion"

READERS = {".parquet": pd.read_parquet, ".jsonl": lambda file: pd.json_normalize(list(map(json.loads, file)))}


def plain(header: object) -> str:
    """Spell a header in lower-case letters and digits."""
    return re.sub(r"[\W_]", "", str(header).casefold())


def find(headers: Iterable[object], wanted: str) -> list[int]:
    """Return the positions of the `wanted` headers, in their order of preference."""
    spelled = [plain(header) for header in headers]
    return [spelled.index(word) for word in wanted.split() if word in spelled]


def fits(headers: Iterable[object], layout: Layout) -> bool:
    """Whether every column of the layout is there."""
    return all(find(headers, wanted) for wanted in layout.values())


def load_table(
    table: Table, argument: str, layouts: Sequence[Layout], needed: str, unheaded: Mapping[str, str] | None = None
) -> tuple[pd.DataFrame, Layout]:
    """Return a whole table, counting its index as a column, and the first of the `layouts` that it fits.

    `needed` names the usual columns, for a refusal. `unheaded` has the header that a tool leaves out, by a pattern for
    its first rows with tabs between their cells.
    """
    if isinstance(table, str | os.PathLike) and (read := READERS.get(suffix := Path(table).suffix.lower())):
        with open_bytes(table, suffix) as file:
            table = read(file)
    elif isinstance(table, str | os.PathLike):
        table = parse(read_text(table), argument, lambda row: any(fits(row, layout) for layout in layouts))
    if not isinstance(table, pd.DataFrame):
        raise TypeError(f"`{argument}` must be a DataFrame or a file's path, not {type(table).__name__}.")
    table = table.set_axis(table.columns.get_level_values(-1), axis=1)
    if any(table.index.names) and set(table.index.names).isdisjoint(table.columns):
        table = table.reset_index()
    if pd.api.types.is_integer_dtype(table.columns):
        table = _supply_header(table, unheaded or {}, f"`{argument}` needs a header with the columns {needed}.")
    for layout in layouts:
        if fits(table.columns, layout):
            return table, layout
    raise ValueError(f"`{argument}` needs the columns {needed}. It has {show(table.columns, 20)}.")


def take(table: pd.DataFrame, argument: str, required: Layout, optional: Layout | None = None) -> pd.DataFrame:
    """Return the wanted columns as trimmed text under their own names, without blank rows."""
    found = {name: find(table.columns, wanted) for name, wanted in {**required, **(optional or {})}.items()}
    text = pd.DataFrame({name: as_text(table.iloc[:, at[0]]) for name, at in found.items() if at})
    text = text[(text != "").any(axis=1)]
    for name in required:
        if (empty := text[name] == "").any():
            row = text[empty].iloc[0].tolist()
            raise ValueError(f"`{argument}` has no {name} in the row {row}. Fill or remove it.")
    if text.empty:
        raise ValueError(f"`{argument}` has no rows.")
    return text.reset_index(drop=True)


def _supply_header(cells: pd.DataFrame, unheaded: Mapping[str, str], refusal: str) -> pd.DataFrame:
    rows = ["\t".join(row).strip() for row in cells.head(1000).apply(as_text).to_numpy()]
    titles = next((number for number, row in enumerate(rows[:TITLE_ROWS]) if "\t" in row), 0)
    for pattern, header in unheaded.items():
        if re.match(pattern, "\n".join([*rows[titles:], ""])):
            return cells.iloc[titles:].rename(columns=dict(zip(cells.columns, header.split(), strict=False)))
    raise ValueError(f"{refusal} It starts {[row[:200] for row in rows[titles:][:2]]}.")
