"""AnnData, MuData and SpatialData behind one door."""

import sys
import warnings
from collections.abc import Mapping
from copy import deepcopy
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from anndata import AnnData, ImplicitModificationWarning

if TYPE_CHECKING:
    from mudata import MuData
    from spatialdata import SpatialData

type Data = AnnData | MuData | SpatialData


def modality(data: Data, name: str, argument: str = "rna_mod") -> AnnData:
    """Return an AnnData itself, the modality `name` of a MuData, or that table of a SpatialData."""
    if isinstance(data, AnnData):
        parts = {name: data}
    elif _is_a(data, "mudata", "MuData"):
        parts = data.mod
    elif _is_a(data, "spatialdata", "SpatialData"):
        parts = data.tables
        if name == "rna" and name not in parts and len(parts):
            name = next(iter(parts)) if len(parts) == 1 else "table" if "table" in parts else name
    else:
        raise TypeError(f"`data` must be an AnnData, a MuData or a SpatialData, not {type(data).__name__}.")
    if name not in parts:
        raise KeyError(f"No modality {name!r}. Pass one of {list(parts)} as `{argument}`.")
    adata = parts[name]
    if not isinstance(adata.obs, pd.DataFrame) or not isinstance(adata.var, pd.DataFrame):
        raise TypeError(
            "This AnnData was read lazily, so its annotation and results are on disk. Call `.to_memory()` on it, "
            "or leave just the matrix on disk with `anndata.read_h5ad(..., backed='r')`."
        )
    return adata


def annotated(data: Data, rna: AnnData) -> Data:
    """Return what else may hold columns and maps of the RNA cells: their MuData, or else the RNA itself."""
    return data if _is_a(data, "mudata", "MuData") else rna


def _is_a(data: object, package: str, name: str) -> bool:
    """Check a type without importing its package, which must be loaded if `data` is one."""
    return isinstance(data, getattr(sys.modules.get(package), name, ()))


def joint_rows(data: Data, rna: AnnData) -> np.ndarray | slice:
    """Return where the RNA cells are among a MuData's own."""
    if (data := annotated(data, rna)).obs_names.equals(rna.obs_names):
        return slice(None)
    if not data.obs_names.is_unique or not rna.obs_names.isin(data.obs_names).all():
        raise ValueError(
            "The MuData's cell names are duplicated, or not those of its modalities. Fix them and call `update()`."
        )
    return data.obs_names.get_indexer(rna.obs_names)


def obs_column(data: Data, rna: AnnData, name: str) -> pd.Series:
    """Return a column for the RNA cells, from their own ``obs`` or, joined by name, from the MuData's."""
    if name in rna.obs:
        return rna.obs[name]
    if name in (data := annotated(data, rna)).obs:
        return data.obs[name].iloc[joint_rows(data, rna)]
    raise KeyError(f"No column {name!r} in obs. It has {list(rna.obs.columns.union(data.obs.columns, sort=False))}.")


def same_label(adata: AnnData, label: str) -> pd.Categorical:
    """Return a column that gives every cell one label."""
    return pd.Categorical.from_codes(np.zeros(adata.n_obs, int), [label])


def obs_groups(data: Data, rna: AnnData, name: str) -> pd.Categorical:
    """Return a column that gives every cell a group."""
    groups = pd.Categorical(obs_column(data, rna, name)).remove_unused_categories()
    if (missing := groups.isna()).any():
        raise ValueError(
            f"obs[{name!r}] is missing for {missing.sum()} cells, such as {rna.obs_names[missing][0]!r}. "
            "Label or remove them."
        )
    return groups


def obsm_array(data: Data, rna: AnnData, name: str) -> np.ndarray:
    """Return finite coordinates for the RNA cells, from their own ``obsm`` or, joined by name, from the MuData's."""
    if name in rna.obsm:
        values = rna.obsm[name]
    elif name in (data := annotated(data, rna)).obsm:
        values = np.asarray(data.obsm[name])[joint_rows(data, rna)]
    else:
        raise KeyError(f"No {name!r} in obsm. It has {list(dict.fromkeys([*rna.obsm, *data.obsm]))}.")
    try:
        coordinates = np.asarray(values, dtype=np.float64).reshape(rna.n_obs, -1)
    except (TypeError, ValueError) as error:
        raise TypeError(f"obsm[{name!r}] must be a dense array of numbers.") from error
    if (bad := ~np.isfinite(coordinates).all(axis=1)).any():
        raise ValueError(
            f"obsm[{name!r}] has NaN or inf in {bad.sum()} cells, such as {rna.obs_names[bad][0]!r}. Remove them."
        )
    return coordinates


def with_cells_of(data: Data, rna: AnnData, values: Any, var: pd.DataFrame, rows: np.ndarray | slice) -> AnnData:
    """Return new `values` of some RNA cells, with copies of their ``obs``, their maps, colours and images."""
    data = annotated(data, rna)
    obs, obsm, uns = rna.obs, dict(rna.obsm), {**data.uns, **rna.uns}
    if data is not rna:  # muon keeps clusters and embeddings of all modalities on the MuData
        joint = joint_rows(data, rna)
        obs = data.obs.iloc[joint].assign(**obs)
        maps = {name: array for name, array in data.obsm.items() if name.startswith(("X_", "spatial"))}
        obsm = {name: np.asarray(array)[joint] for name, array in maps.items() if name not in data.mod} | obsm
    return AnnData(
        values,
        obs=obs.iloc[rows].copy(),
        var=var,
        obsm={name: np.array(array[rows]) for name, array in obsm.items() if isinstance(array, np.ndarray)},
        uns={name: deepcopy(entry) for name, entry in uns.items() if name == "spatial" or name.endswith("_colors")},
    )


def writable(data: Data, rna_mod: str, copy: bool) -> tuple[Data, AnnData]:
    """Return the object that a tool is to write into, and its RNA."""
    rna = modality(data, rna_mod)
    if copy and _is_a(data, "spatialdata", "SpatialData"):  # it has no `copy`, and its images are large and only read
        elements = {kind: dict(getattr(data, kind)) for kind in ("images", "labels", "points", "shapes")}
        tables = {name: table.copy() for name, table in data.tables.items()}
        data = type(data)(**elements, tables=tables, attrs=deepcopy(data.attrs))
    elif copy:
        data = rna.to_memory(copy=True) if data is rna and rna.isbacked else data.copy()
    require_writable(rna := modality(data, rna_mod))
    return data, rna


def require_writable(adata: AnnData) -> None:
    """Refuse, before any work, the one kind of AnnData that cannot take a result."""
    if adata.is_view and adata.isbacked:
        raise ValueError("A view of a backed file cannot hold results. Call `.to_memory()` on it first.")


def store(adata: AnnData, **slots: Mapping[str, object]) -> None:
    """Write entries into the named slots, all or none. An entry of None is removed.

    A view becomes an object of its own first, so that its parent is left alone.
    """
    if adata.is_view:
        with warnings.catch_warnings(action="ignore", category=ImplicitModificationWarning):
            adata.obs = adata.obs.copy()
    places = {slot: getattr(adata, slot) for slot in slots}
    before = {slot: {name: places[slot].get(name) for name in entries} for slot, entries in slots.items()}
    try:
        _assign(places, slots)
    except BaseException:  # Ctrl-C too
        _assign(places, before)
        raise


def _assign(places: dict[str, Any], slots: Mapping[str, Mapping[str, object]]) -> None:
    for slot, entries in slots.items():
        for name, value in entries.items():
            if value is not None:
                places[slot][name] = value
            elif name in places[slot]:
                del places[slot][name]
