"""Lists of genes, TFs or cells."""

import re
from collections.abc import Iterable
from itertools import takewhile

import pandas as pd

from grnscape._core.checks import show
from grnscape._core.logs import logger
from grnscape._io.tables.columns import GENE, TF, Table, find, fits, plain
from grnscape._io.tables.edges import ENDS, SYMBOLS
from grnscape._io.tables.text import SEPARATORS, TITLE_ROWS, likely_separators, parse, read_text, split
from grnscape._io.tables.values import FLAGS, NO, as_flags, as_text

GENES = f"{GENE} genes name"
TFS = f"{TF} tfs {SYMBOLS['source']} {ENDS['source']}"
IS_TF = "istf isatf istranscriptionfactor isregulator"
KINDS = ("tf", "tfs", "transcriptionfactor", "regulator")  # what a column of kinds calls a TF
VECTOR = "x v1 0"  # the headers under which R and pandas save a vector


def read_names(source: Table, argument: str = "tfs", known: Iterable[str] = ()) -> list[str]:
    """Return a table's column of names under its header or, without one, its first column or its only line.

    The names that the data has, `known`, settle which column is meant, and whether ``TF`` is a header or transferrin.
    For the argument ``tfs``, a column of TFs comes before one of genes, and rows that are marked as no TF are left out.
    """
    known, for_tfs = set(known), argument == "tfs"
    if isinstance(source, pd.DataFrame):
        text = source.to_csv(sep="\t", index_label=source.index.name or "name", lineterminator="\n")
    else:
        text = re.sub(r"(?m)^(#.*|[\t,; ]*)\n", "", read_text(source))
    separators = SEPARATORS.strip(" ") if any(" " in name for name in known) else SEPARATORS
    if text.count("\n") <= 1:
        return list(filter(None, split(text, likely_separators(text, separators)[0])))
    table = _parse(text, argument, known - {"TF"} if for_tfs else known, separators)
    if for_tfs:
        table = _only_tfs(_of_kind_tf(table, known))
    if pd.api.types.is_integer_dtype(table.columns):
        return _first_column(table, argument, known)
    named = find(table.columns, f"{TFS} {GENES} {VECTOR}" if for_tfs else f"{GENES} {TFS} {VECTOR}")
    if for_tfs and (find(table.columns, TF) or fits(table.columns, {"source": TFS, "target": "target targetgene"})):
        table, named = table.iloc[:, find(table.columns, TFS)], []  # never their targets, even if no TF is known
    columns = [table.iloc[:, at] for at in [*named, *range(table.shape[1])]]
    return list(filter(None, next((column for column in columns if column.isin(known).any()), columns[0])))


def _parse(text: str, argument: str, known: set[str], separators: str) -> pd.DataFrame:
    """Return trimmed cells. No known name comes before a header, nor is one."""

    def is_header(row: list[str]) -> bool:
        words = set(takewhile(lambda word: word == "TF" or word not in known, row)) - known
        headers = f"{GENES} {TFS} {IS_TF} target {VECTOR if not any(row[:-1]) else ''}"
        return bool(find(words, headers))

    lines = text.split("\n", TITLE_ROWS)[:TITLE_ROWS]
    titles = next((at for at, line in enumerate(lines) if known.intersection(re.split('[\t;,|"]', line))), TITLE_ROWS)
    cells = parse(text, argument, is_header, titles, separators)
    return pd.concat([as_text(column) for _, column in cells.items()], axis=1)


def _first_column(cells: pd.DataFrame, argument: str, known: set[str]) -> list[str]:
    """Return each row's first name, after any row numbers."""
    rows = [names for row in cells.to_numpy() if (names := list(filter(None, row)))]
    numbered = all(len(row) > 1 and row[0].isdecimal() and row[0] not in known for row in rows)
    names = [row[numbered] for row in rows]
    if lost := sorted(known.intersection(cells.to_numpy().ravel()).difference(names)):
        logger.warning("`%s` has no header, so only its first column counts. That leaves out %s.", argument, show(lost))
    return names


def _of_kind_tf(table: pd.DataFrame, known: set[str]) -> pd.DataFrame:
    """Return the rows that a column of kinds calls "TF", without that column."""
    has_genes, targets = table.isin(known - {"TF"}).any().to_numpy(), find(table.columns, ENDS["target"])
    for at, (name, column) in enumerate(table.items()):
        is_tf = column.map(plain).isin(KINDS)
        if is_tf.any() and has_genes.any() and not has_genes[at] and at not in targets and not find(table, IS_TF):
            logger.info("`tfs`: only the rows with %r count.", column[is_tf].iloc[0])
            return table[is_tf].drop(columns=name)
    return table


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
