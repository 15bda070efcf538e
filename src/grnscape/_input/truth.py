"""Reading a known network."""

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

from grnscape._core.checks import show


def read_truth(
    adata: AnnData,
    name: str,
    genes: pd.Index,
    cells: np.ndarray,
    *,
    directed: bool = False,
    names: pd.Index | None = None,
) -> sparse.csr_array:
    """Return `cells` × (source · number of `genes` + target): True where an edge is on.

    Unless `directed`, the gene that comes first counts as the source. `names` stand in for ``var_names``.
    """
    n_genes, names = adata.n_vars, adata.var_names if names is None else names
    if name in adata.obsm and name in adata.uns:
        states, edges = sparse.coo_array(adata.obsm[name][cells]), adata.uns[name]
        source, target = (genes.get_indexer(edges[end])[states.col] for end in ("source", "target"))
    elif name in adata.obsm and np.prod(adata.obsm[name].shape[1:]) == n_genes**2:
        if list(names[names.isin(genes)]) != list(genes):
            raise ValueError(
                f"The genes were reordered after the fit, so they no longer name the axes of obsm[{name!r}]."
            )
        states = sparse.coo_array(adata.obsm[name][cells].reshape(len(cells), -1))
        source, target = genes.get_indexer(names)[np.array(np.divmod(states.col, n_genes))]
    elif name in adata.varp:
        if len(lost := genes.difference(names)):
            raise KeyError(f"varp[{name!r}] has lost the fitted genes {show(lost)}. Score the fit before subsetting.")
        network = sparse.coo_array(adata.varp[name])
        states = sparse.coo_array(network.data[None])
        source, target = genes.get_indexer(names)[np.array(network.coords)[:, states.col]]
    else:
        raise KeyError(f"No truth {name!r}: it must be in varp, or in obsm with its edges in uns or as genes × genes.")
    kept = (source >= 0) & (target >= 0) & (source != target) & (states.data != 0)
    ends = np.array([source[kept], target[kept]], np.int64)
    places = (
        states.row[kept],
        np.ravel_multi_index(tuple(ends if directed else np.sort(ends, axis=0)), (len(genes),) * 2),
    )
    truth = sparse.csr_array((np.ones(kept.sum(), bool), places), shape=(states.shape[0], len(genes) ** 2))
    return truth if truth.shape[0] == len(cells) else truth[np.zeros(len(cells), int)]
