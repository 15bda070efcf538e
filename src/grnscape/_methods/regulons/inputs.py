"""What ``tl.regulons`` reads: the prior, the TFs, and the cells in blocks."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse

from grnscape._core.checks import show
from grnscape._core.logs import logger
from grnscape._input.assay import Assay
from grnscape._input.expression import Expression
from grnscape._input.modality import Data
from grnscape._input.names import Selection, match_names
from grnscape._math.cells import typical_depth
from grnscape._math.genes import MIN_DETECTED
from grnscape._math.solvers.backend import Backend
from grnscape._methods.regulons.passes import Block, Standardised, covariate_basis
from grnscape._methods.regulons.tuning import MIN_CELLS, PSEUDO_DEPTH
from grnscape._results.chromatin import weighed
from grnscape._results.links import read_links
from grnscape._results.priors import PriorSource, is_auto, linked_atac, read_prior_edges

CELLS_PER_TASK = (1_000, 10_000)


def read_prior(data: Data, assay: Assay, prior: PriorSource, atac_mod: str) -> sparse.csr_array | None:
    """Return sources × targets over all genes, with a mean size of 1."""
    rna = assay.named(by_id=is_auto(prior))  # links name genes as ``var_names`` does
    names, atac = rna.var_names, linked_atac(data, atac_mod) if is_auto(prior) else None
    if prior is None or (is_auto(prior) and atac is None):
        return None
    if atac is not None:
        links = read_links(atac)
        peaks = pd.Index(links.peak_gene["peak"].unique())
        match_names(links.peak_tf["tf"].unique(), rna.var, "the links' TFs", partial=True)
        binding = _matrix(links.peak_tf["tf"], links.peak_tf["peak"], names, peaks)
        near = weighed(links.peak_gene, assay, atac)
        weights = binding @ _matrix(near["peak"], near["gene"], peaks, names, near["weight"].to_numpy())
        weights.data = np.minimum(weights.data, 1)  # as in CeSpGRN, a pair's peaks add up to full support
    else:
        edges = read_prior_edges(rna, prior, "prior")
        edges = (
            edges.assign(weight=edges.get("weight", 1.0)).groupby(["source", "target"], as_index=False)["weight"].mean()
        )
        weights = _matrix(edges["source"], edges["target"], names, names, edges["weight"].to_numpy())
    weights.eliminate_zeros()
    if not weights.nnz:
        raise ValueError("No edge of the prior joins two of the data's genes. Pass `prior=None`.")
    return (weights / np.abs(weights.data).mean()).astype(np.float32)


def read_tfs(assay: Assay, tfs: Selection | None, prior: sparse.csr_array | None) -> np.ndarray:
    """Return a mask of the TFs, which by default are the prior's sources."""
    if tfs is not None:
        return assay.select(tfs, "tfs", partial=True)
    if prior is None:
        raise ValueError(
            "Name the TFs with `tfs`, such as `datasets.tfs('human')`, or pass a `prior` with edges from them."
        )
    return np.diff(prior.indptr) > 0


def standardise(expression: Expression, batches: np.ndarray, backend: Backend) -> Standardised:
    """Measure the genes. Without counts, the number of genes detected stands in for depth."""
    depth = expression.depth
    if depth is None:
        depth = np.concatenate([np.diff(block.indptr) for block in expression.normalised_blocks()])
    else:  # dividing in full would make an outlier of every count in a very shallow cell
        expression.depth = depth + PSEUDO_DEPTH * typical_depth(depth)
    tasks = _Blocks(expression, covariate_basis(depth, batches))
    return Standardised.of(
        lambda function, label: backend.run(function, tasks, label), backend.engine, tasks.basis, batches
    )


def expressed(
    names: pd.Index, data: Standardised, is_tf: np.ndarray, genes: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the positions of the TFs that are seen often enough, and a mask of them and of such `genes`."""
    usable = (data.detected * data.n_cells > np.clip(MIN_DETECTED * data.n_cells, 3, MIN_CELLS) - 0.5) & (
        data.scale > 0
    )
    if not (is_tf & usable).any():
        raise ValueError(f"None of the TFs ({show(names[is_tf])}) varies, and is seen in 1% of the cells or in 20.")
    if (fitted := usable & (genes | is_tf)).sum() < 2:
        raise ValueError("None of `genes` varies, and is seen in 1% of the cells or in 20.")
    logger.info("Fitting %d TFs to %d genes.", (is_tf & usable).sum(), fitted.sum())
    return np.flatnonzero(is_tf & usable), fitted


@dataclass(frozen=True)
class _Blocks:
    """The cells, read again for each pass. The blocks do not depend on who computes them."""

    expression: Expression
    basis: sparse.csr_array

    @property
    def size(self) -> int:
        return int(np.clip(self.basis.shape[0] // 32, *CELLS_PER_TASK))

    def __len__(self) -> int:
        return -(-self.basis.shape[0] // self.size)

    def __iter__(self) -> Iterator[Block]:
        parts, start, n_cells = [], 0, self.basis.shape[0]
        for part in self.expression.normalised_blocks():
            parts.append(part)
            while 0 < (size := min(self.size, n_cells - start)) <= sum(part.shape[0] for part in parts):
                held = sparse.vstack(parts, format="csr")
                yield Block(held[:size], self.basis[start : start + size])
                parts, start = [held[size:]], start + size


def _matrix(
    rows: pd.Series, columns: pd.Series, row_names: pd.Index, column_names: pd.Index, values: np.ndarray | float = 1.0
) -> sparse.csr_array:
    places = np.array([row_names.get_indexer(rows), column_names.get_indexer(columns)])
    known = (places >= 0).all(axis=0)
    entries = np.broadcast_to(values, known.shape)[known], tuple(places[:, known])
    return sparse.csr_array(entries, shape=(len(row_names), len(column_names)))
