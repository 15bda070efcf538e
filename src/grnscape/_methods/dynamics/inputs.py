"""Everything that ``tl.dynamics`` reads from the data, checked before any fitting."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from anndata import AnnData

from grnscape._core.checks import show
from grnscape._core.logs import logger
from grnscape._core.memory import require_memory
from grnscape._input.assay import Assay
from grnscape._input.design import read_labels, read_time
from grnscape._input.expression import Expression
from grnscape._input.matrix import layer_names
from grnscape._input.modality import Data
from grnscape._input.names import Selection
from grnscape._math.cells import typical_depth
from grnscape._methods.dynamics.course import Course, Splicing

MIN_CELLS = 50


class Problem(NamedTuple):
    """The arrays to fit."""

    course: Course
    genes: np.ndarray
    """The positions of the fitted genes in the assay, sorted by name so that the order of ``var`` changes nothing."""
    is_tf: np.ndarray
    """For each of those. All False without a list of TFs."""


def read_problem(
    data: Data,
    assay: Assay,
    *,
    along: str | None,
    branch_key: str | None,
    genes: Selection | None,
    tfs: Selection | None,
    counts: bool | None,
) -> Problem:
    """Read and check the input, the cheap parts first."""
    rna = assay.rna
    is_spliced = set(Splicing._fields) <= set(layer_names(rna))
    if along is None and not is_spliced:
        raise ValueError(
            "A direction needs a time, or the layers 'spliced' and 'unspliced', and the data has the layers "
            f"{layer_names(rna)}. Compute a pseudotime, as with `scanpy.tl.dpt`, and pass its column as `along`; or "
            "count spliced and unspliced reads, as with velocyto, kb-python or alevin-fry."
        )
    if rna.n_obs < MIN_CELLS:
        raise ValueError(f"A direction needs at least {MIN_CELLS} cells, and the data has {rna.n_obs}.")
    time, branches = _read_path(data, rna, along, branch_key)
    chosen = None if genes is None else assay.select(genes, "genes")
    is_tf = None if tfs is None else assay.select(tfs, "tfs", partial=True)

    expression = Expression(assay, counts=counts, undo_normalisation=True)
    chosen, context = expression.choose_genes(chosen, is_tf)
    if is_spliced and (lost := chosen & (assay.places < 0)).any():
        logger.warning("Left out genes of `.raw` that the layers lack: %s.", show(assay.names[lost]))
        chosen = chosen & ~lost
    if (n_genes := chosen.sum()) < 2:
        raise ValueError(f"A network needs at least 2 `genes`, and there are {n_genes} to fit.")
    if is_tf is not None and not (is_tf & chosen).any():
        raise ValueError("None of the `tfs` is among the fitted genes. Add them to `genes`.")
    job = f"Fitting {rna.n_obs:,} cells × {n_genes:,} genes"
    require_memory(50.0 * n_genes * (rna.n_obs + 4 * n_genes), job, "Fit fewer `genes`.")

    order = np.flatnonzero(chosen)[assay.names[chosen].argsort()]
    cells = expression.cells(assay.names[order], context, np.zeros(rna.n_obs, np.intp))
    layers = (_read_layer(Assay(rna, name), assay.places[order]) for name in Splicing._fields)
    course = Course(cells, time, branches, Splicing(*layers) if is_spliced else None)
    return Problem(course, order, np.zeros(n_genes, bool) if is_tf is None else is_tf[order])


def _read_path(
    data: Data, rna: AnnData, along: str | None, branch_key: str | None
) -> tuple[np.ndarray | None, np.ndarray]:
    """Return each cell's time, which is NaN without a branch, and its branch."""
    branches = read_labels(data, rna, branch_key).codes
    if along is None:
        if branch_key is not None:
            raise ValueError("`branch_key` names the branches of a pseudotime. Pass that as `along`.")
        return None, branches
    time = read_time(data, rna, along)
    placed = np.isfinite(time) & (branches >= 0)
    if placed.sum() < MIN_CELLS or not np.ptp(time[placed]):
        raise ValueError(
            f"A direction needs at least {MIN_CELLS} cells that differ in {along!r}. {placed.sum()} have a time and a "
            f"branch, with {len(np.unique(time[placed]))} distinct times."
        )
    if not placed.all():
        logger.warning(
            "%d of %d cells have no finite %r or no branch. They get the networks of the cells that they resemble.",
            *((~placed).sum(), len(placed), along),
        )
    return np.where(placed, time, np.nan), branches


def _read_layer(layer: Assay, places: np.ndarray) -> np.ndarray:
    """Return cells × the genes at these `places` in ``var``, divided by the layer's own depth if it holds counts."""
    expression = Expression(layer, counts=None, undo_normalisation=True)
    values, depth = expression.columns(pd.Index(layer.places).get_indexer(places)).toarray(), expression.depth
    if expression.has_negatives or not values.any():
        fault = "has negative values" if expression.has_negatives else "is empty for the fitted genes"
        raise ValueError(f"{layer.label} {fault}. Restore its counts, or delete it and pass a time as `along`.")
    if depth is not None:
        values *= (typical_depth(depth) / np.where(depth > 0, depth, 1))[:, None]
    return values
