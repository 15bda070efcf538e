"""Reading the labels of cells: groups, batches and time."""

import numpy as np
import pandas as pd
from anndata import AnnData

from grnscape._core.checks import show
from grnscape._input.modality import Data, obs_column, obs_groups, same_label
from grnscape._input.names import Selection, select_cells


def read_labels(data: Data, rna: AnnData, column: str | None) -> pd.Categorical:
    """Return a column's groups as text, in their own order. Without a column, all cells have the label ""."""
    if column is None:
        return same_label(rna, "")
    return pd.Categorical(obs_column(data, rna, column)).remove_unused_categories().rename_categories(str)


def read_time(data: Data, rna: AnnData, column: str) -> np.ndarray:
    """Return a column of numbers, or the order of its ordered categories, with NaN for missing."""
    time = obs_column(data, rna, column)
    if isinstance(time.dtype, pd.CategoricalDtype) and time.cat.ordered:
        time = time.cat.codes.where(time.notna())
    if not pd.api.types.is_numeric_dtype(time):
        raise TypeError(
            f"obs[{column!r}] must hold numbers or ordered categories to serve as pseudotime, not {time.dtype}. "
            "To compare groups, pass it as `groupby` to `tl.differential` or `tl.drivers`."
        )
    return time.to_numpy(dtype=float, na_value=np.nan)


def read_batches(data: Data, rna: AnnData, batch_key: str | None) -> pd.Categorical:
    """Return each cell's batch as text. Without `batch_key`, all cells share one."""
    labels = np.full(rna.n_obs, "") if batch_key is None else obs_groups(data, rna, batch_key).astype(str)
    return pd.Categorical(labels)


def read_codes(data: Data, rna: AnnData, column: str | None) -> np.ndarray:
    """Return each cell's group as a number. Without a column, all cells share one."""
    return np.zeros(rna.n_obs, np.intp) if column is None else obs_groups(data, rna, column).codes.astype(np.intp)


def read_cells(data: Data, rna: AnnData, cells: Selection | None, groupby: str | None, group: object) -> np.ndarray:
    """Return the positions of `cells` or of a `group`, and else of all."""
    if (groupby is None) != (group is None) or (groupby is not None and cells is not None):
        raise ValueError("Give either `cells`, or `groupby` together with `group`.")
    return select_cells(cells if groupby is None else read_group(data, rna, groupby, group), data, rna)


def read_group(data: Data, rna: AnnData, groupby: str, group: object) -> pd.Series:
    """Return a mask of the cells with one label, or with any of a list."""
    column, wanted = obs_column(data, rna, groupby), np.ravel(np.array(group, dtype=object))
    known = column.dropna().unique().tolist()
    unknown = [label for label in wanted if label not in known and str(label) not in map(str, known)]
    if unknown or not len(wanted):
        raise KeyError(f"No cell has {show(unknown) or group} in obs[{groupby!r}]. It has {known[:20]}.")
    return column.isin(wanted) | column.astype(str).isin(map(str, wanted))
