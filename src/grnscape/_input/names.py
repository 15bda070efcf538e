"""Matching the names that users give to the names in their data."""

import os
from collections.abc import Iterable

import numpy as np
import pandas as pd
from anndata import AnnData

from grnscape._core.checks import show
from grnscape._core.logs import logger
from grnscape._input.modality import Data, annotated
from grnscape._io.files import is_file
from grnscape._io.tables import read_names

type Selection = str | os.PathLike | Iterable[str] | Iterable[bool]

CASE_MISMATCH = 5  # another case matching this many times more genes means another species' spelling


def require_unique_genes(adata: AnnData) -> None:
    """Refuse duplicate gene names, naming them."""
    require_unique(adata.var_names)


def require_unique(genes: pd.Index) -> None:
    """Refuse duplicates among these names of genes."""
    if len(twice := genes[genes.duplicated()].unique()):
        remedy = "`var_names = var_names.astype(str)` and " if isinstance(genes, pd.CategoricalIndex) else ""
        raise ValueError(f"Gene names are duplicated: {show(twice)}. Call {remedy}`var_names_make_unique()` first.")


def spelling_hint(names: pd.Index, table: pd.DataFrame) -> str:
    """Say what would make `names` match the index of `table`: another case, or one of its columns."""
    alike = table.index[table.index.str.casefold().isin(names.str.casefold())]
    if len(alike):
        return f"In another case they would match {show(alike)}; case is never folded, so rename them."
    for column in table.columns:
        if table[column].isin(names).any() and table[column].nunique() > len(table) / 2:
            return (
                f"They match the column {column!r}. Fit genes with `gene_symbols={column!r}`, or make that the index "
                "after `.astype(str)`."
            )
    return f"Its names are like {show(table.index[:3])}."


def match_names(
    names: Iterable[str], table: pd.DataFrame, argument: str, *, partial: bool, owner: str = "data"
) -> np.ndarray:
    """Return a mask over the rows of `table` (``var`` or ``obs``) that `names` names.

    With `partial`, names that the data lacks are logged, unless none match or far more would in another case.
    Without it they are refused.
    """
    wanted = pd.Index([str(name) for name in names], dtype=object).unique()
    if wanted.empty:
        raise ValueError(f"`{argument}` is empty.")
    lost = wanted[~wanted.isin(table.index)]
    if len(lost) and not (partial and is_same_spelling(wanted, table.index)):
        raise KeyError(f"`{argument}` has names that the {owner} lacks: {show(lost)}. {spelling_hint(lost, table)}")
    if len(lost):
        logger.info("`%s`: %d of %d names are not in the data: %s.", argument, len(lost), len(wanted), show(lost))
    return table.index.isin(wanted)


def is_same_spelling(wanted: pd.Index, known: pd.Index) -> bool:
    """Whether some names match, and not by chance: mouse and human share a few, such as C3."""
    alike = known.str.casefold().isin(wanted.str.casefold())
    return alike.sum() < CASE_MISMATCH * known.isin(wanted).sum()


def select(
    selection: Selection, table: pd.DataFrame, argument: str, *, partial: bool = False, aliases: Iterable[pd.Index] = ()
) -> np.ndarray:
    """Return a mask over the rows of `table` from one name or several, a file or table, a mask or a boolean column.

    Each of `aliases` gives every row another name.
    """
    spellings = [table.index, *aliases]

    def match(names: pd.Index) -> np.ndarray:
        for alias in spellings[1:]:
            others = names[names.isin(alias) & ~names.isin(table.index)]
            names = names[~names.isin(others)].append(table.index[alias.isin(others)])
        return match_names(names, table, argument, partial=partial)

    if isinstance(selection, str) and selection in table.columns:
        selection = table[selection]
    elif isinstance(selection, str) and any(selection in names for names in spellings):
        selection = [selection]
    elif isinstance(selection, str) and not is_file(selection):
        hint = spelling_hint(pd.Index([selection]), table)
        raise KeyError(f"`{argument}={selection!r}` is not a name, a column or a file. {hint}")
    elif isinstance(selection, str | os.PathLike | pd.DataFrame):
        selection = read_names(selection, argument, table.index.append(spellings[1:]))
    if not isinstance(selection, Iterable):
        raise TypeError(f"`{argument}` must be names, a boolean mask or a column's name, not {type(selection)}.")
    values = selection if isinstance(selection, pd.Series) else pd.Series(list(selection))
    if pd.api.types.is_numeric_dtype(values) and not pd.api.types.is_bool_dtype(values):
        raise TypeError(f"`{argument}` must be names or a mask of True and False, not numbers like {values.iloc[0]}.")
    if pd.api.types.infer_dtype(values) != "boolean":
        return match(pd.Index(values, dtype=object))
    values = values.astype("boolean").fillna(False).astype(bool)
    if not pd.api.types.is_integer_dtype(values.index) and not values.index.equals(table.index):
        if not table.index.is_unique:
            raise ValueError(f"`{argument}` is in another order than the data, whose names are not unique.")
        return match(values.index[values])
    if len(values) != len(table):
        raise ValueError(f"The mask `{argument}` has {len(values)} entries, and the data has {len(table)}.")
    if not values.any():
        raise ValueError(f"The mask `{argument}` selects nothing.")
    return values.to_numpy()


def select_cells(cells: Selection | None, data: Data, rna: AnnData) -> np.ndarray:
    """Return positions among the RNA cells. Names keep their order."""
    if cells is None:
        return np.arange(rna.n_obs)
    data = annotated(data, rna)
    if isinstance(cells, str) and cells not in rna.obs:
        cells = [cells] if cells in rna.obs_names else data.obs.get(cells, cells)
    if data is not rna and isinstance(cells, pd.Series) and pd.api.types.infer_dtype(cells) == "boolean":
        cells = cells[~cells.index.isin(data.obs_names.difference(rna.obs_names))]  # cells of other modalities alone
    if not isinstance(cells, str | os.PathLike | pd.Series) and isinstance(cells, Iterable):
        cells = pd.Series(list(cells))
        if pd.api.types.is_bool_dtype(cells) and not data.obs_names.equals(rna.obs_names):
            raise ValueError("The MuData and its RNA order cells differently. Pass `cells` as names or a Series.")
    mask = select(cells, rna.obs, "cells")
    if isinstance(cells, pd.Series) and pd.api.types.infer_dtype(cells.astype(object)) == "string":
        if (named := rna.obs_names[mask]).has_duplicates:
            raise ValueError(
                f"Several cells are named {show(named[named.duplicated()].unique())}. "
                "Pass a mask as `cells`, or call `obs_names_make_unique()`."
            )
        return rna.obs_names.get_indexer_for(cells.astype(object))
    return np.flatnonzero(mask)
