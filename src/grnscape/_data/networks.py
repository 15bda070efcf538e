"""Writing a CeSpGRN fit into an AnnData, and reading it back."""

import hashlib
from collections.abc import Iterable
from typing import TYPE_CHECKING, TypeAlias

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

from grnscape._data.matrix import VALUES_PER_BLOCK
from grnscape._data.modality import same_label, store
from grnscape._data.names import match_names, show
from grnscape._data.slots import FORMAT_VERSION, CespgrnSlots, stored_result
from grnscape._data.tables import read_edges
from grnscape._runtime import blocks, require_memory

if TYPE_CHECKING:
    from grnscape._cespgrn.pipeline import Fit
    from grnscape._cespgrn.prior import Prior

Edges: TypeAlias = tuple[str, str] | Iterable[tuple[str, str]] | pd.DataFrame


def write_networks(
    adata: AnnData, slots: CespgrnSlots, fit: "Fit", genes: np.ndarray, prior: "Prior", params: dict
) -> None:
    """Fill every slot."""
    names, positions = adata.var_names[genes].to_numpy(dtype=object), np.flatnonzero(genes)
    digest = hashlib.sha256("\0".join(names).encode())
    for array in (fit.networks.data, fit.mixing.data, fit.mixing.indices):
        digest.update(np.ascontiguousarray(array).data)
    fingerprint = digest.hexdigest()[:16]

    mean = np.asarray(fit.mixing.mean(axis=0), np.float32) @ fit.networks
    width = "bandwidth" if params.get("bandwidths") else "sample_size"
    result = {
        "tool": "cespgrn",
        "format_version": FORMAT_VERSION,
        "fingerprint": fingerprint,
        "genes": names,
        "is_tf": np.zeros(len(names), bool) if prior.is_tf is None else prior.is_tf,
        "regulates": sparse.csr_matrix(prior.regulates),
        "n_links": count_links(prior),
        "n_anchors": fit.networks.shape[0],
        "networks": sparse.csr_matrix(fit.networks),
        "members": pd.DataFrame(fit.members, columns=["population", width, "penalty", "trust", "weight"]).rename(
            index=str
        ),
        "params": {name: list(v) if isinstance(v, tuple) else v for name, v in params.items() if v is not None},
    }
    columns = {
        slots.converged: fit.converged,
        slots.sample_size: fit.sample_size.astype(np.float32),
        slots.population: pd.Categorical.from_codes(fit.population, np.arange(fit.population.max() + 1).astype(str)),
        slots.fingerprint: same_label(adata, fingerprint),
    }
    matrices = {slots.key: sparse.csr_matrix(fit.mixing), slots.embedding: fit.embedding()}
    symmetric = _symmetric(mean, positions, adata.n_vars)
    store(adata, obs=columns, obsm=matrices, varp={slots.key: symmetric}, uns={slots.key: result})


def count_links(prior: "Prior") -> int:
    """Return the prior's number of paths from a TF to a gene, which tells a refit whether it has the same prior."""
    return 0 if prior.links is None else int(prior.links.nnz)


def write_stability(adata: AnnData, key: str, shares: np.ndarray, params: dict) -> None:
    """Store a value for each pair of fitted genes, given in the order of ``var``, where a new fit replaces it."""
    places = pd.Index(adata.uns[key]["genes"]).get_indexer(adata.var_names)
    matrix = _symmetric(shares.astype(np.float32), places[places >= 0], places.max() + 1)
    store(adata, uns={key: {**adata.uns[key], "stability": matrix, "stability_params": params}})


def _symmetric(values: np.ndarray, genes: np.ndarray, size: int) -> sparse.csr_matrix:
    """Return `size` × `size`, with a value for each pair of the positions `genes`."""
    first, second = (genes[ends[values != 0]] for ends in np.triu_indices(len(genes), 1))
    upper = sparse.csr_matrix((values[values != 0], (first, second)), shape=(size, size))
    return upper + upper.T


class Networks:
    """The stored networks of an AnnData's cells. A pair is a position in ``np.triu_indices(n_genes, 1)``."""

    def __init__(self, adata: AnnData, key: str) -> None:
        self.result = stored_result(adata, CespgrnSlots(key), "cespgrn")
        if not adata.n_obs:
            raise ValueError("The data has no cells.")
        self.genes = pd.Index(self.result["genes"], dtype=object)
        self.is_tf = np.asarray(self.result["is_tf"], bool)
        self.anchors = sparse.csr_array(self.result["networks"])
        if key not in adata.obsm or adata.obsm[key].shape[1] != self.anchors.shape[0]:
            raise ValueError(f"obsm[{key!r}] is gone or was cut, as by concatenating. Run `tl.cespgrn` again.")
        self.mixing = sparse.csr_array(adata.obsm[key])
        self.first, self.second = np.triu_indices(len(self.genes), 1)

    def require_genes(self, adata: AnnData) -> None:
        """Refuse data that has lost some of the fitted genes."""
        if len(lost := self.genes.difference(adata.var_names)):
            raise KeyError(f"The fitted genes {show(lost)} are no longer in the data. Run `tl.cespgrn` again.")

    def mean(self, cells: np.ndarray | slice = slice(None)) -> np.ndarray:
        """Return each pair's mean weight over `cells`."""
        return np.asarray(self.mixing[cells].mean(axis=0, dtype=np.float64), np.float32) @ self.anchors

    def present(self, cells: np.ndarray | slice = slice(None)) -> np.ndarray:
        """Return the pairs that have a weight in any of `cells`."""
        anchors = np.unique(self.mixing[cells].indices)
        return np.flatnonzero(np.bincount(self.anchors[anchors].indices))

    def with_tf(self) -> np.ndarray:
        """Return a mask of the pairs that have a TF, or of all if no TF is known."""
        return self.is_tf[self.first] | self.is_tf[self.second] | ~self.is_tf.any()

    def weights(self, pairs: np.ndarray, cells: np.ndarray | slice = slice(None)) -> np.ndarray:
        """Multiply out `cells` × `pairs`."""
        mixing = self.mixing[cells]
        job = f"A table of {mixing.shape[0]:,} cells × {len(pairs):,} edges"
        require_memory(4 * mixing.shape[0] * len(pairs), job, "Ask for fewer `cells` or `edges`.")
        used = np.unique(mixing.indices)
        mixing, anchors = mixing[:, used], self.anchors[used][:, pairs].toarray()
        weights = np.empty((mixing.shape[0], len(pairs)), np.float32)
        for rows in blocks(len(weights), VALUES_PER_BLOCK // max(len(pairs), 1)):
            weights[rows] = mixing[rows] @ anchors
        return weights

    def name(self, pairs: np.ndarray) -> pd.DataFrame:
        """Return ``source``, ``target`` and ``directed``. An edge is directed if the prior allows one way only."""
        first, second = self.first[pairs], self.second[pairs]
        regulates = self.result["regulates"].toarray()
        forward, backward = regulates[first, second], regulates[second, first]
        swap = backward & ~forward
        source, target = self.genes[np.where(swap, second, first)], self.genes[np.where(swap, first, second)]
        return pd.DataFrame({"source": source, "target": target, "directed": forward != backward})

    def find(self, edges: Edges) -> tuple[np.ndarray, pd.DataFrame]:
        """Return the pairs that `edges` names, in either direction, and those names as ``source`` and ``target``."""
        table = read_edges(edges, "edges")[["source", "target"]] if isinstance(edges, pd.DataFrame) else _table(edges)
        match_names(table.to_numpy().ravel(), pd.DataFrame(index=self.genes), "edges", partial=False, owner="fit")
        source, target = (self.genes.get_indexer(table[end]) for end in table)
        if (loops := source == target).any():
            raise ValueError(f"An edge joins two different genes, but {show(table['source'][loops])} is at both ends.")
        return pair_index(source, target, len(self.genes)), table


def pair_index(one: np.ndarray, other: np.ndarray, n_genes: int) -> np.ndarray:
    """Return the positions in ``np.triu_indices(n_genes, 1)`` of pairs of different genes, given in any order."""
    low, high = np.minimum(one, other).astype(np.int64), np.maximum(one, other)
    return low * (2 * n_genes - low - 1) // 2 + high - low - 1


def edge_labels(table: pd.DataFrame) -> pd.Index:
    """Return ``source-target`` for each edge. Labels are for people: genes are never read back from them."""
    return pd.Index(table["source"].astype(str) + "-" + table["target"].astype(str))


def _table(edges: Edges) -> pd.DataFrame:
    ends = np.atleast_2d(np.array(edges if isinstance(edges, str) else list(edges), dtype=object))
    if ends.ndim != 2 or ends.shape[1] != 2 or not all(isinstance(end, str) for end in ends.ravel()):
        raise TypeError(f"`edges` must be a pair of genes like ('Pou5f1', 'Nanog'), or a list of pairs. Got {edges!r}.")
    return pd.DataFrame(ends, columns=["source", "target"])
