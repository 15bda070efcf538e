"""Reading a known network."""

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

from grnscape._data.names import show


def pair_index(one: np.ndarray, other: np.ndarray, n_genes: int) -> np.ndarray:
    """Return the positions in ``np.triu_indices(n_genes, 1)`` of pairs of different genes, given in any order."""
    low, high = np.minimum(one, other).astype(np.int64), np.maximum(one, other)
    return low * (2 * n_genes - low - 1) // 2 + high - low - 1


def read_truth(adata: AnnData, name: str, genes: pd.Index, cells: np.ndarray) -> sparse.csr_array:
    """Return `cells` × pairs of `genes`: True where an edge is on, in either direction."""
    n_genes = adata.n_vars
    if name in adata.obsm and name in adata.uns:
        states, edges = sparse.coo_array(adata.obsm[name][cells]), adata.uns[name]
        source, target = (genes.get_indexer(edges[end])[states.col] for end in ("source", "target"))
    elif name in adata.obsm and np.prod(adata.obsm[name].shape[1:]) == n_genes**2:
        if list(adata.var_names[adata.var_names.isin(genes)]) != list(genes):
            raise ValueError(
                f"The genes were reordered after the fit, so they no longer name the axes of obsm[{name!r}]."
            )
        states = sparse.coo_array(adata.obsm[name][cells].reshape(len(cells), -1))
        source, target = genes.get_indexer(adata.var_names)[np.array(np.divmod(states.col, n_genes))]
    elif name in adata.varp:
        if len(lost := genes.difference(adata.var_names)):
            raise KeyError(f"varp[{name!r}] has lost the fitted genes {show(lost)}. Score the fit before subsetting.")
        network = sparse.coo_array(adata.varp[name])
        states = sparse.coo_array(np.tile(network.data, (len(cells), 1)))
        source, target = genes.get_indexer(adata.var_names)[np.array(network.coords)[:, states.col]]
    else:
        raise KeyError(f"No truth {name!r}: it must be in varp, or in obsm with its edges in uns or as genes × genes.")
    kept = (source >= 0) & (target >= 0) & (source != target) & (states.data != 0)
    places = states.row[kept], pair_index(source[kept], target[kept], len(genes))
    return sparse.csr_array((np.ones(kept.sum(), bool), places), shape=(len(cells), len(genes) * (len(genes) - 1) // 2))
