"""The coordinates that the kernel is built on, and the slides that it must not cross."""

import numpy as np
import pandas as pd
from anndata import AnnData

from grnscape._core.checks import require_choice, show
from grnscape._core.logs import logger
from grnscape._input.design import read_codes
from grnscape._input.modality import Data, annotated, obs_column, obsm_array
from grnscape._input.slides import GRID, Overlap, overlapping_slides


def choose_kernel(data: Data, rna: AnnData, kernel: str, use_rep: str | None, spatial_key: str) -> str:
    """Resolve "auto": spatial where there are positions, unless `use_rep` asks for a space of expression."""
    require_choice("kernel", kernel, ["auto", "expression", "spatial"])
    if kernel == "spatial" and use_rep is not None:
        raise ValueError("`use_rep` is for the expression kernel. Name the positions with `spatial_key`.")
    if kernel != "auto":
        return kernel
    has_positions = spatial_key != "spatial" or spatial_key in rna.obsm or spatial_key in annotated(data, rna).obsm
    if not has_positions and use_rep is None and "spatialdata_attrs" in rna.uns:
        logger.warning("The table has no obsm['spatial'], so positions are not used. See `spatialdata.get_centroids`.")
    return "spatial" if has_positions and use_rep is None else "expression"


def read_positions(data: Data, rna: AnnData, spatial_key: str, library_key: str | None) -> np.ndarray:
    """Return the cells' positions, refusing slides that lie on top of one another with no `library_key`."""
    positions, columns = obsm_array(data, rna, spatial_key), _columns(data, rna)
    if library_key is not None:
        _warn_within_slides(positions, read_codes(data, rna, library_key), columns, library_key)
        return positions
    known = list(library_columns(data, rna))
    if len(names := libraries(rna)) > 1 and not known:
        raise ValueError(
            f"uns['spatial'] names several slides ({show(names)}), whose positions may overlap. "
            "Pass the obs column that tells them apart as `library_key`."
        )
    region_key = rna.uns.get("spatialdata_attrs", {}).get("region_key")
    if found := list(overlapping_slides(positions, columns, known, region_key)):
        overlap = max(each[0] for each in found)
        slides = [each for each in found if not GRID.search(str(each[1]))]
        if not slides and overlap is Overlap.SURE:
            raise ValueError(
                f"Spots lie on top of one another in obsm[{spatial_key!r}], as on several slides. Pass a column of obs "
                "that tells the slides apart as `library_key`."
            )
        _, name, pair = max(slides or found, key=lambda each: (each[0], columns[each[1]].nunique()))
        fact = f"{show(pair)} in obs[{name!r}] overlap in obsm[{spatial_key!r}]"
        if overlap > Overlap.POSSIBLE:
            raise ValueError(
                f"The slides {fact}. Pass `library_key={name!r}` or, if they are parts of one tissue, a `library_key` "
                "that gives all cells one label."
            )
        logger.warning("%s, and are taken for one tissue. If they are slides, pass `library_key=%r`.", fact, name)
    return positions


def libraries(rna: AnnData) -> dict[str, dict]:
    """Return each slide's entry of ``uns["spatial"]``, as scanpy and squidpy store it."""
    return {name: entry for name, entry in rna.uns.get("spatial", {}).items() if isinstance(entry, dict)}


def library_columns(data: Data, rna: AnnData) -> dict[str, pd.Series]:
    """Return the columns that name each cell's entry of ``uns["spatial"]``."""
    if not (names := {*libraries(rna)}):
        return {}
    return {name: column for name, column in _columns(data, rna).items() if {*map(str, column.unique())} <= names}


def _columns(data: Data, rna: AnnData) -> dict[str, pd.Series]:
    return {name: obs_column(data, rna, name) for name in dict.fromkeys([*rna.obs, *annotated(data, rna).obs])}


def _warn_within_slides(positions: np.ndarray, slides: np.ndarray, columns: dict[str, pd.Series], key: str) -> None:
    """Warn if `key` is too coarse, as a condition with several slides is. Its largest group stands for all."""
    rows = slides == np.bincount(slides).argmax()
    for overlap, name, pair in overlapping_slides(positions[rows], {n: c[rows] for n, c in columns.items()}):
        if overlap is Overlap.SURE:
            logger.warning(
                "%s in obs[%r] overlap, and `library_key=%r` takes them for one slide.", show(pair), name, key
            )
            return
