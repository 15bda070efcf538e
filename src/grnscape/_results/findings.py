"""Storing what is found in a fit, and reading it back only while it still describes the data."""

import hashlib
from collections.abc import Mapping

import numpy as np
import pandas as pd
from anndata import AnnData
from numpy.typing import ArrayLike

from grnscape._input.design import read_labels, read_time
from grnscape._input.modality import Data, annotated, store
from grnscape._results.slots import (
    FORMAT_VERSION,
    FindingSlots,
    Slots,
    has_changed,
    is_result,
    missing_result,
    require_known_format,
    results_of,
    stored_result,
)


def finding_key(adata: AnnData, tool: str, key: str, key_added: str | None = None) -> str:
    """Return where in ``uns`` to write, refusing a place that holds something else."""
    name = Slots(FindingSlots(key).of(tool) if key_added is None else key_added).key
    if name in adata.uns and not is_result(adata.uns[name], tool):
        raise ValueError(f"uns[{name!r}] already holds something else. Remove it, or choose another key.")
    return name


def finding(data: Data, adata: AnnData, tool: str, key: str, params: dict, **tables: pd.DataFrame) -> dict:
    """Return an entry for ``uns`` with `tables`, tied to the fit under `key`, to these cells and to their labels."""
    return {
        "tool": tool,
        "format_version": FORMAT_VERSION,
        "fit": {"key": key, "tool": adata.uns[key]["tool"], "fingerprint": adata.uns[key]["fingerprint"]},
        "cells": _digest_cells(adata),
        **_digest_labels(data, adata, params),
        "params": {name: value for name, value in params.items() if value is not None},
        **{name: _storable(table) for name, table in tables.items()},
    }


def write_finding(
    data: Data, adata: AnnData, name: str, tool: str, key: str, params: dict, **tables: pd.DataFrame
) -> None:
    """Store a `finding` as ``uns[name]``."""
    store(adata, uns={name: finding(data, adata, tool, key, params, **tables)})


def stored_finding(data: Data, adata: AnnData, key: str, tool: str, *, same_cells: bool = True) -> dict:
    """Return what `find_finding` finds, once sure that its fit, its cells and their labels are still the data's."""
    if (result := find_finding(adata, key, tool)) is None:
        raise missing_result(adata, key, tool)
    require_known_format(result, f"The result of `tl.{tool}`")
    fit = result["fit"]
    if stored_result(adata, Slots(fit["key"]), fit["tool"])["fingerprint"] != fit["fingerprint"]:
        raise ValueError(f"uns[{fit['key']!r}] was fitted again after `tl.{tool}`. Run `tl.{tool}` again.")
    if same_cells and result["cells"] != _digest_cells(adata):
        raise ValueError(f"`tl.{tool}` ran on other cells than these, as before subsetting. Run it again.")
    for name, digest in _digest_labels(data, adata, result["params"] if same_cells else {}).items():
        if has_changed(result, name, digest):
            column = result["params"][name.removesuffix("_digest")]
            raise ValueError(f"obs[{column!r}] was changed after `tl.{tool}`. Run it again.")
    return result


def find_finding(adata: AnnData, key: str, tool: str) -> dict | None:
    """Return the result of `tool` that is stored under `key`, or that belongs to the fit under `key`, unchecked."""
    results = results_of(adata, tool)
    return results.get(key, results.get(FindingSlots(key).of(tool)))


def stored_enrichment(data: Data, adata: AnnData, of: str | None, key: str | None) -> dict:
    """Return the one result of ``tl.enrich`` that `of` and `key` leave."""
    results = results_of(adata, "enrich")
    names = [
        name
        for name, result in results.items()
        if of in (None, result["params"]["of"]) and key in (None, name, result["fit"]["key"])
    ]
    if len(names) != 1:
        remedy = f"Pass `of`, or one of {list(results)} as `key`." if results else "Run `tl.enrich` first."
        raise KeyError(f"{len(names) or 'No'} results of `tl.enrich` match. {remedy}")
    return stored_finding(data, adata, names[0], "enrich", same_cells=results[names[0]]["params"]["of"] != "modules")


def read_finding_table(result: dict, name: str, group: object = None) -> pd.DataFrame:
    """Return a copy of a stored table, or the rows of one group."""
    return rows_of_group(result[name].astype(dict.fromkeys(result[name].select_dtypes("category"), object)), group)


def rows_of_group(table: pd.DataFrame, group: object) -> pd.DataFrame:
    """Return the rows of one group, or all for None."""
    if group is not None:
        parts = split_groups(table)
        table = parts[choose_groups(list(parts), group)[0]]
    return table.reset_index(drop=True)


def choose_groups(known: list[str], group: object) -> list[str]:
    """Return the one group asked for, as text, or all for None."""
    if group is not None and str(group) not in known:
        raise KeyError(f"No group {group!r} in this result. It has {[name for name in known if name] or 'no groups'}.")
    return known if group is None else [str(group)]


def join_groups(tables: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    """Stack each group's table under a ``group`` column, which the lone group "" of all cells does without."""
    parts = [table if list(tables) == [""] else table.assign(group=name) for name, table in tables.items()]
    return pd.concat(parts, ignore_index=True)


def split_groups(table: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """Undo `join_groups`."""
    return dict(list(table.groupby("group", sort=False))) if "group" in table else {"": table}


def _digest_cells(adata: AnnData) -> str:
    return _digest(pd.util.hash_array(adata.obs_names.to_numpy(dtype=object), categorize=False))


def _digest_labels(data: Data, adata: AnnData, params: dict) -> dict[str, str]:
    """Return a digest of each column that `params` names, while the data has it."""
    readers = {"groupby": read_labels, "sample_key": read_labels, "along": read_time}
    return {
        f"{name}_digest": _digest(pd.util.hash_pandas_object(pd.Series(read(data, adata, column), adata.obs_names)))
        for name, read in readers.items()
        if (column := params.get(name, "spatial")) in (*adata.obs, *annotated(data, adata).obs) and column != "spatial"
    }


def _digest(hashes: ArrayLike) -> str:
    return hashlib.sha256(np.sort(hashes).tobytes()).hexdigest()[:16]


def _storable(table: pd.DataFrame) -> pd.DataFrame:
    """Text becomes categories, which are small."""
    text = [name for name, column in table.items() if not pd.api.types.is_numeric_dtype(column)]
    return table.astype(dict.fromkeys(text, "category")).reset_index(drop=True)
