"""Which cells a test compares: positions along a path or in space, and conditions with their samples."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from anndata import AnnData

from grnscape._core.checks import show
from grnscape._core.logs import logger
from grnscape._input.design import read_labels, read_time
from grnscape._input.modality import Data
from grnscape._input.space import read_positions
from grnscape._methods.edge_tests.tuning import MIN_CELLS, MIN_REGION


def read_paths(
    data: Data, rna: AnnData, along: str, groupby: str | None, spatial_key: str, library_key: str | None
) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """Return each cell's coordinates, and a mask of the cells to test for each branch or slide."""
    if along == "spatial":
        coordinates = read_positions(data, rna, spatial_key, library_key)
    else:
        coordinates = read_time(data, rna, along)[:, None]
    labels = read_labels(data, rna, groupby)
    placed = np.isfinite(coordinates).all(axis=1) & ~labels.isna()
    if not placed.all():
        logger.warning("Left out %d of %d cells with no finite %r or no group.", (~placed).sum(), len(placed), along)
    masks = {name: placed & (labels == name) for name in labels.categories}
    usable = {n: m for n, m in masks.items() if m.sum() >= MIN_CELLS and np.ptp(coordinates[m], axis=0).any()}
    need = f"at least {MIN_CELLS} cells that differ in {along!r}"
    if not usable:
        raise ValueError(f"A test needs {need}, and {'no group has' if groupby else 'the data lacks'} them.")
    if len(usable) < len(masks):
        logger.warning("Left out %s: a test needs %s.", show(name for name in masks if name not in usable), need)
    return coordinates, usable


@dataclass(frozen=True)
class Design:
    """Units, each of which is the cells of one sample in one condition."""

    units: np.ndarray
    """Each cell's unit, or -1."""
    samples: np.ndarray
    """Each unit's sample, as a number."""
    contrasts: dict[str, tuple[np.ndarray, np.ndarray]]
    """For each condition, its units and those it is compared with."""
    reference: str


def read_design(
    data: Data, rna: AnnData, groupby: str, sample_key: str | None, reference: object, paired: bool | None
) -> Design:
    """Read conditions and samples, leaving out units that are too small for a correlation."""
    conditions, samples = read_labels(data, rna, groupby), read_labels(data, rna, sample_key)
    cells = pd.DataFrame({"condition": conditions, "sample": samples})
    sizes = cells.groupby(["condition", "sample"], observed=True).size()
    kept = sizes.index[sizes >= MIN_REGION]
    units = kept.get_indexer(pd.MultiIndex.from_frame(cells))
    condition, sample = (kept.get_level_values(level).to_numpy(dtype=object) for level in cells)
    names = list(dict.fromkeys(condition))
    enough = f"at least {MIN_REGION} cells" + (f" in a sample of obs[{sample_key!r}]" if sample_key else "")
    if len(names) < 2:
        raise ValueError(f"obs[{groupby!r}] needs two groups with {enough}, and has {len(names)}.")
    if reference is not None and str(reference) not in names:
        raise KeyError(f"`reference` must be a group of obs[{groupby!r}] with {enough}: one of {names}.")
    if (units < 0).any():
        logger.warning("Left out %d of %d cells with no label, or not among %s.", (units < 0).sum(), len(units), enough)

    baseline = str(reference) if reference is not None else names[0] if len(names) == 2 else None
    contrasts = {
        name: (
            np.flatnonzero(condition == name),
            np.flatnonzero(condition != name if baseline is None else condition == baseline),
        )
        for name in names
        if name != baseline
    }
    if sample_key is not None:
        replicated = {name: sides for name, sides in contrasts.items() if min(len({*sample[s]}) for s in sides) > 1}
        need = f"two samples of obs[{sample_key!r}] on each side, with at least {MIN_REGION} cells each"
        if not replicated:
            raise ValueError(f"A comparison needs {need}. Without `sample_key`, cells are the unit.")
        if len(replicated) < len(contrasts):
            logger.warning(
                "Left out %s: a comparison needs %s.", show(sorted(contrasts.keys() - replicated.keys())), need
            )
        contrasts = replicated
    if paired and (sample_key is None or any({*sample[a]} != {*sample[b]} for a, b in contrasts.values())):
        raise ValueError(
            f"`paired=True` needs a `sample_key` whose samples each have {MIN_REGION} cells on both sides."
        )
    return Design(units, kept.codes[1].astype(np.intp), contrasts, "rest" if baseline is None else baseline)
