"""Lists of genes, TFs or cells."""

import os
import re
from collections.abc import Iterable

import pandas as pd

from grnscape._core.checks import show
from grnscape._core.logs import logger
from grnscape._io.tables.columns import GENE, TF, find, fits, plain
from grnscape._io.tables.edges import ENDS, SYMBOLS
from grnscape._io.tables.text import SEPARATORS, TITLE_ROWS, parse, read_text
from grnscape._io.tables.values import FLAGS, NO, as_flags, as_text

GENES = f"{GENE} genes name"
TFS = f"{TF} tfs {SYMBOLS['source']} {ENDS['source']}"
IS_TF = "istf isatf istranscriptionfactor isregulator"
VECTOR = "x v1 0"  # the headers under which R and pandas save a vector


def read_names(path: str | os.PathLike, argument: str = "tfs", known: Iterable[str] = ()) -> list[str]:
    """Return a file's column of names under its header or, without one, its first column or its only line.

    The names that the data has, `known`, settle which column is meant, and whether ``TF`` is a header or transferrin.
    For the argument ``tfs``, a column of TFs comes before one of genes, and rows that are marked as no TF are left out.
    """
    known, for_tfs = set(known), argument == "tfs"
    table = _parse(re.sub(r"(?m)^#.*\n", "", read_text(path)), argument, known - {"TF"} if for_tfs else known)
    if for_tfs:
        table = _only_tfs(table)
    if pd.api.types.is_integer_dtype(table.columns):
        return _first_column(table, argument, known)
    named = find(table.columns, f"{TFS} {GENES} {VECTOR}" if for_tfs else f"{GENES} {TFS} {VECTOR}")
    if for_tfs and (find(table.columns, TF) or fits(table.columns, {"source": TFS, "target": "target targetgene"})):
        table, named = table.iloc[:, find(table.columns, TFS)], []  # never their targets, even if no TF is known
    columns = [table.iloc[:, at] for at in [*named, *range(table.shape[1])]]
    return list(filter(None, next((column for column in columns if column.isin(known).any()), columns[0])))


def _parse(text: str, argument: str, known: set[str]) -> pd.DataFrame:
    """Return trimmed cells. A header is no only line, and holds or follows no known name, but for transferrin."""
    lines = text.strip("\n").split("\n", TITLE_ROWS)[:TITLE_ROWS]

    def is_header(row: list[str]) -> bool:
        words = set(row) - {""}
        headers = f"{GENES} {TFS} {IS_TF} target {VECTOR if len(words) == 1 else ''}"
        return len(lines) > 1 and bool(find(words - known, headers)) and known.isdisjoint(words - {"TF"})

    titles = next((at for at, line in enumerate(lines) if known.intersection(re.split('[\t;,|"]', line))), TITLE_ROWS)
    separators = SEPARATORS.strip(" ") if any(" " in name for name in known) else SEPARATORS
    cells = parse(text.lstrip("\n"), argument, is_header, titles, separators)
    return pd.concat([as_text(column) for _, column in cells.items()], axis=1)


def _first_column(cells: pd.DataFrame, argument: str, known: set[str]) -> list[str]:
    """Return the only row, or else each row's first name, after any row numbers."""
    rows = [names for row in cells.to_numpy() if (names := list(filter(None, row)))]
    if len(rows) == 1:
        return rows[0]
    numbered = all(len(row) > 1 and row[0].isdecimal() and row[0] not in known for row in rows)
    names = [row[numbered] for row in rows]
    if lost := sorted(known.intersection(cells.to_numpy().ravel()).difference(names)):
        logger.warning("`%s` has no header, so only its first column counts. That leaves out %s.", argument, show(lost))
    return names


def _only_tfs(table: pd.DataFrame) -> pd.DataFrame:
    """Return the rows that a column such as Lambert's "Is TF?" accepts, without that column."""
    flags = table.loc[:, [name != "" and _is_yes_or_no(column) for name, column in table.items()]]
    if marks := [part.iloc[:, at] for part, words in ((table, IS_TF), (flags, TF)) for at in find(part.columns, words)]:
        column = marks[0]
        is_tf = as_flags(column.replace("NA", ""), "tfs", blank=False)
        logger.info("`tfs`: %d of %d rows are marked as TFs under %r.", is_tf.sum(), len(table), column.name)
        return table[is_tf].drop(columns=column.name)
    doubts = [name for name, column in flags.items() if column.str.casefold().isin(NO).any() and column.nunique() > 1]
    remedy = "If one says which rows are TFs, name it 'is_tf'. Otherwise remove them."
    if any(re.search("tf|transcriptionfactor", plain(name)) for name in doubts):
        raise ValueError(f"`tfs` has yes and no under {show(doubts)}. {remedy}")
    if doubts:
        logger.warning("Every row of `tfs` is taken for a TF, despite a no under %s. %s", show(doubts), remedy)
    return table


def _is_yes_or_no(column: pd.Series) -> bool:
    return column[column != ""].str.casefold().isin(FLAGS).mean() > 0.9
