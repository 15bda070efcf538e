"""What GGeraPHF reads: raw counts, and an earlier fit."""

from dataclasses import dataclass
from itertools import accumulate

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

from grnscape._core.checks import show
from grnscape._core.logs import logger
from grnscape._core.memory import require_memory
from grnscape._input.assay import Assay
from grnscape._input.matrix import are_counts
from grnscape._methods.ggeraphf.model import State
from grnscape._results.factors import Factors


@dataclass(frozen=True)
class Counts:
    """A float32 CSR `matrix` of the `cells` and `genes` at these positions in the assay.

    Both are sorted by name, so that their order in the data changes nothing.
    """

    matrix: sparse.csr_array
    cells: np.ndarray
    genes: np.ndarray
    names: pd.Index
    places: np.ndarray
    """The genes' positions in ``var``."""


def genes_in_var(assay: Assay, chosen: np.ndarray | None) -> np.ndarray:
    """Return a mask of the genes to fit. ``varm`` has no place for those that ``.raw`` alone has."""
    in_var = assay.places >= 0
    if len(lost := assay.names[~in_var if chosen is None else chosen & ~in_var]):
        if chosen is not None or not in_var.any():
            raise ValueError(f"Only `.raw` has {show(lost)}, and loadings go in varm. Fit `adata.raw.to_adata()`.")
        logger.warning("Left out %d genes that only `.raw` has. `adata.raw.to_adata()` keeps them.", len(lost))
    return in_var if chosen is None else chosen


def with_graph(assay: Assay, graph: object) -> AnnData:
    """Return the genes to match `graph` against, with the entry of ``varp`` that it names."""
    named, varp = assay.named(), assay.rna.varp
    if isinstance(graph, str) and graph != "auto":
        pick = sparse.eye_array(assay.rna.n_vars + 1, assay.rna.n_vars, format="csr")[assay.places]
        for key in {graph} & {*varp} or varp:  # the refusal of an unknown key lists the others
            named.varp[key] = pick @ sparse.csr_array(varp[key].astype(np.float64)) @ pick.T
    return named


def read_counts(assay: Assay, genes: np.ndarray, *, fractional: bool) -> Counts:
    """Read the masked `genes` in two passes, one to check and one to copy, so that only one copy is ever held."""
    cells = np.argsort(assay.rna.obs_names.to_numpy(), kind="stable")
    columns = np.flatnonzero(genes)[np.argsort(assay.names[genes].to_numpy())]
    lengths = []
    for block in assay.blocks():
        if block.data.min(initial=0) < 0 or not (fractional or are_counts(block.data)):
            raise ValueError(_not_counts(assay, negative=block.data.min() < 0))
        lengths.append(np.diff((block if genes.all() else block[:, columns]).indptr))
    if not (total := sum(int(part.sum()) for part in lengths)):
        raise ValueError(f"{assay.label} has no counts in these cells and genes.")
    require_memory(8 * total, f"Holding {total:,} non-zero counts", "Fit fewer `genes` or cells.")

    index = np.int32 if total < 2**31 else np.int64
    indptr = np.append(0, np.concatenate(lengths)[cells].cumsum()).astype(index)
    starts = indptr[np.argsort(cells)]
    values, indices = np.empty(total, np.float32), np.empty(total, index)
    for first, block in zip(accumulate(map(len, lengths), initial=0), assay.blocks(), strict=False):
        block = block.tocsc()[:, columns].tocsr()  # by way of columns, each row comes out sorted
        places = np.repeat(starts[first : first + block.shape[0]] - block.indptr[:-1], np.diff(block.indptr))
        places += np.arange(block.nnz, dtype=index)
        values[places], indices[places] = block.data, block.indices
    matrix = sparse.csr_array((values, indices, indptr), shape=(len(cells), len(columns)))
    return Counts(matrix, cells, columns, assay.names[columns], assay.places[columns])


def _not_counts(assay: Assay, *, negative: bool) -> str:
    remedy = assay.where_counts()
    if negative:
        return f"GGeraPHF needs raw counts, and {assay.label} has negative values, as after scaling. {remedy}"
    return (
        f"GGeraPHF needs raw counts, and {assay.label} has fractions, as after normalising. {remedy} "
        "If they are counts corrected for ambient RNA, pass `fractional=True`."
    )


def fitted_state(fitted: Factors, cells: np.ndarray | slice, genes: np.ndarray, batches: pd.Index) -> State:
    """Return the posterior means at these positions. A batch that was not fitted has no effect."""
    effects, known = np.ones((len(batches), len(genes))), pd.Index(fitted.result["batches"]).get_indexer(batches)
    if fitted.slots.batch_effects in fitted.adata.varm:
        effects[known >= 0] = fitted.get("varm", fitted.slots.batch_effects)[genes].T[known[known >= 0]]
    return State(
        fitted.get("obsm", fitted.slots.embedding)[cells].astype(np.float64),
        fitted.get("varm", fitted.slots.key)[genes].astype(np.float64),
        effects,
        fitted.result["memberships"][fitted.rows(fitted.genes[genes])],
        fitted.result.get("edge_rates", np.full((len(fitted.names),) * 2, np.nan)),
        fitted.result.get("rho", np.nan),
    )
