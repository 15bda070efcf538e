"""Reading GGeraPHF's input graph, in any of its forms."""

import os

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

from grnscape._core.logs import logger
from grnscape._core.memory import blocks_of
from grnscape._input.names import match_names
from grnscape._io.files import is_file
from grnscape._io.tables import read_edges
from grnscape._math.cells import log_normalise, typical_depth
from grnscape._math.genes import is_expressed, most_variable, summarise_genes
from grnscape._methods.ggeraphf.inputs import Counts
from grnscape._methods.ggeraphf.network import strongest_edges
from grnscape._methods.ggeraphf.pipeline import GraphSource
from grnscape._results.priors import names_regulons, read_prior_edges
from grnscape._results.slots import is_result

type GraphInput = str | os.PathLike | pd.DataFrame | None

VARIABLE_GENES = 3_000
REGULATOR_SHARE = 0.5  # a directed graph with fewer sources than this share of its genes is read as TF to target


def read_weights(adata: AnnData, graph: GraphInput) -> sparse.csr_array | None:
    """Return the absolute weights as sources × targets, over all of ``var``. None and "auto" give None."""
    if graph is None or (isinstance(graph, str) and graph == "auto"):
        return None
    if isinstance(graph, str) and graph in adata.varp:
        weights = sparse.coo_array(adata.varp[graph].astype(np.float64))
        return _from_entries(weights.row, weights.col, weights.data, adata.n_vars)
    graph = read_prior_edges(adata, str(graph), "graph") if names_regulons(adata, graph) else graph
    if isinstance(graph, str) and not is_file(graph):
        raise KeyError(f"`graph={graph!r}` is neither 'auto', a file, nor a key of varp, which has {list(adata.varp)}.")
    if not isinstance(graph, str | os.PathLike | pd.DataFrame):
        raise TypeError(
            f"`graph` must be a varp key, an edge table or a DataFrame labelled by genes, not {type(graph).__name__}. "
            "Put a bare matrix in varp and pass its key."
        )
    edges = _melted(graph) if _is_matrix(graph) else read_edges(graph, "graph")
    match_names(pd.unique(edges[["source", "target"]].to_numpy().ravel()), adata.var, "graph", partial=True)
    sources, targets = (adata.var_names.get_indexer(edges[end]) for end in ("source", "target"))
    values = edges["weight"].to_numpy() if "weight" in edges else np.ones(len(edges))
    known = (sources >= 0) & (targets >= 0)
    return _from_entries(sources[known], targets[known], values[known], adata.n_vars)


def fitted_tfs(adata: AnnData, graph: GraphInput, weights: sparse.csr_array) -> np.ndarray | None:
    """Return the TFs of the CeSpGRN fit that `graph` names, if it left out the pairs without one."""
    result = adata.uns.get(graph) if isinstance(graph, str) else None
    if not is_result(result, "cespgrn"):
        return None
    is_tf = adata.var_names.isin(np.asarray(result["genes"])[result["is_tf"]])
    return is_tf if is_tf.any() and not weights[~is_tf][:, ~is_tf].nnz else None


def given_graph(weights: sparse.csr_array, genes: np.ndarray, is_tf: np.ndarray | None) -> GraphSource:
    """Make an undirected 0/1 graph of `genes`, which are positions, from the pairs that have a regulator."""
    weights = weights[genes][:, genes]
    symmetric = weights.maximum(weights.T).tocoo()
    if is_tf is not None:
        regulators = is_tf[genes]
    elif (regulators := np.diff(weights.indptr) > 0).sum() >= REGULATOR_SHARE * len(np.unique(symmetric.row)):
        regulators[:] = True
    offered = symmetric.nnz // 2
    symmetric.data *= regulators[symmetric.row] | regulators[symmetric.col]
    symmetric.eliminate_zeros()
    if not symmetric.nnz:
        raise ValueError(
            f"`graph` has no edge between two fitted genes{'' if is_tf is None else ' of which one is in `tfs`'}. "
            "Fit more `genes`, or pass `graph=None`."
        )
    adjacency = strongest_edges(symmetric.tocsr())
    if adjacency.nnz // 2 < offered:
        kept = "the strongest" if is_tf is None else "the strongest with a TF"
        logger.info("`graph`: kept %d of %d edges, %s.", adjacency.nnz // 2, offered, kept)
    return GraphSource(regulators, adjacency)


def correlation_source(counts: Counts, is_tf: np.ndarray | None) -> GraphSource:
    """Choose the genes whose correlations make the graph: the most variable, and the expressed TFs."""
    matrix, n_genes = counts.matrix, len(counts.genes)
    regulators = np.ones(n_genes, bool) if is_tf is None else is_tf[counts.genes]
    if n_genes <= VARIABLE_GENES:
        return GraphSource(regulators, genes=np.arange(n_genes))
    depth = matrix @ np.ones(n_genes, np.float32)
    target = typical_depth(depth)
    summary = summarise_genes(log_normalise(matrix[rows], depth[rows], target) for rows in blocks_of(*matrix.shape))
    genes = most_variable(summary, VARIABLE_GENES)
    if is_tf is not None:
        genes |= regulators & is_expressed(summary)
    if not (genes & regulators).any():
        raise ValueError("No regulator is detected in 1% of cells, so there is no graph to make. Pass `graph=None`.")
    logger.info("Fitting all %d genes, with a graph of %d variable genes and TFs.", n_genes, genes.sum())
    return GraphSource(regulators, genes=np.flatnonzero(genes))


def _is_matrix(graph: object) -> bool:
    """Whether `graph` is a table of numbers with names down its side, unlike an edge table."""
    return (
        isinstance(graph, pd.DataFrame)
        and pd.api.types.infer_dtype(graph.index) in ("string", "categorical")
        and all(map(pd.api.types.is_numeric_dtype, graph.dtypes))
    )


def _melted(matrix: pd.DataFrame) -> pd.DataFrame:
    values = matrix.to_numpy(np.float64)
    rows, columns = np.nonzero(values)
    if not len(rows):
        raise ValueError("`graph` has no edges. Pass `graph=None` to fit without one.")
    sources, targets = matrix.index.astype(str)[rows], matrix.columns.astype(str)[columns]
    return pd.DataFrame({"source": sources, "target": targets, "weight": values[rows, columns]})


def _from_entries(sources: np.ndarray, targets: np.ndarray, values: np.ndarray, n_genes: int) -> sparse.csr_array:
    """Drop loops and zeros, and keep the strongest of repeated edges."""
    real = (sources != targets) & (values != 0)
    if not np.isfinite(values[real]).all():
        raise ValueError("`graph` has NaN or inf among its weights. Set absent edges to 0.")
    strongest = pd.Series(np.abs(values[real])).groupby(sources[real].astype(np.int64) * n_genes + targets[real]).max()
    return sparse.csr_array((strongest.to_numpy(), np.divmod(strongest.index.to_numpy(), n_genes)), (n_genes, n_genes))
