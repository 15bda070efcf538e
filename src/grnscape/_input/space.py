"""The coordinates that the kernel is built on, and the slides that it must not cross."""

import itertools

import numpy as np
import pandas as pd
from anndata import AnnData

from grnscape._core.checks import require_choice, show
from grnscape._input.modality import Data, obs_column, obsm_array

SLIDE_COLUMNS = ("library_id", "slice", "section")


def choose_kernel(data: Data, rna: AnnData, kernel: str, use_rep: str | None, spatial_key: str) -> str:
    """Resolve "auto": spatial where there are positions, unless `use_rep` asks for a space of expression."""
    require_choice("kernel", kernel, ["auto", "expression", "spatial"])
    if kernel == "spatial" and use_rep is not None:
        raise ValueError("`use_rep` is for the expression kernel. Name the positions with `spatial_key`.")
    if kernel != "auto":
        return kernel
    has_positions = spatial_key != "spatial" or spatial_key in rna.obsm or spatial_key in data.obsm
    return "spatial" if has_positions and use_rep is None else "expression"


def read_positions(data: Data, rna: AnnData, spatial_key: str, library_key: str | None) -> np.ndarray:
    """Return the cells' positions, refusing slides that lie on top of one another with no `library_key`."""
    positions = obsm_array(data, rna, spatial_key)
    if library_key is not None:
        return positions
    libraries = [name for name, entry in rna.uns.get("spatial", {}).items() if isinstance(entry, dict)]
    columns = {name: obs_column(data, rna, name) for name in dict.fromkeys([*rna.obs, *data.obs])}
    naming = [name for name, column in columns.items() if libraries and set(map(str, column.unique())) <= {*libraries}]
    if len(libraries) > 1 and not naming:
        raise ValueError(
            f"uns['spatial'] names several slides ({show(libraries)}), whose positions may overlap. "
            "Pass the obs column that tells them apart as `library_key`."
        )
    for name in [*naming, *(name for name in SLIDE_COLUMNS if name in columns)]:
        if pair := _overlapping_slides(positions, columns[name]):
            raise ValueError(
                f"The slides {show(pair)} in obs[{name!r}] overlap in obsm[{spatial_key!r}]. "
                f"Pass `library_key={name!r}` or, if they are parts of one tissue, rename that column."
            )
    return positions


def _overlapping_slides(positions: np.ndarray, slides: pd.Series) -> tuple[object, object] | None:
    grouped = pd.DataFrame(positions).groupby(slides.to_numpy())
    low, high = grouped.min(), grouped.max()
    for a, b in itertools.combinations(range(len(low)), 2):
        if (low.to_numpy()[[a, b]].max(axis=0) <= high.to_numpy()[[a, b]].min(axis=0)).all():
            return low.index[a], low.index[b]
    return None
