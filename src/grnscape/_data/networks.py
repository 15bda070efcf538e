"""Writing a CeSpGRN fit into an AnnData, and reading it back."""

import hashlib
from collections.abc import Iterable
from typing import TYPE_CHECKING, TypeAlias

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

from grnscape._cespgrn.result import Broad, Confidence, Field, Fit
from grnscape._data.modality import same_label, store
from grnscape._data.names import match_names, show
from grnscape._data.slots import FORMAT_VERSION, CespgrnSlots, stored_result
from grnscape._data.tables import read_edges
from grnscape._runtime import require_memory

if TYPE_CHECKING:
    from grnscape._cespgrn.prior import Prior

Edges: TypeAlias = tuple[str, str] | Iterable[tuple[str, str]] | pd.DataFrame


def write_networks(
    adata: AnnData, slots: CespgrnSlots, fit: Fit, genes: np.ndarray, prior: "Prior", params: dict
) -> None:
    """Fill every slot."""
    names, positions, field = adata.var_names[genes].to_numpy(dtype=object), np.flatnonzero(genes), fit.field
    digest = hashlib.sha256("\0".join(names).encode())
    for array in (field.anchors.data, field.mixing.data, field.mixing.indices, mean := field.mean()):
        digest.update(np.ascontiguousarray(array).data)
    fingerprint = digest.hexdigest()[:16]

    width = "bandwidth" if params.get("bandwidths") else "sample_size"
    result = {
        "tool": "cespgrn",
        "format_version": FORMAT_VERSION,
        "fingerprint": fingerprint,
        "genes": names,
        "is_tf": np.zeros(len(names), bool) if prior.is_tf is None else prior.is_tf,
        "edges": _oriented(field.source, field.target, prior.regulates),
        "n_links": count_links(prior),
        "n_anchors": field.anchors.shape[0],
        "networks": sparse.csr_matrix(field.anchors),
        "populations": field.populations,
        "members": fit.members.rename(columns={"width": width}, index=str),
        "params": {name: list(v) if isinstance(v, tuple) else v for name, v in params.items() if v is not None},
    }
    if field.broad is not None:
        result["broad"] = field.broad._asdict()
    if field.confidence is not None:
        result["confidence"] = field.confidence._asdict()
    population = field.populations[field.mixing.indices[field.mixing.indptr[:-1]]]
    columns = {
        slots.converged: fit.converged,
        slots.sample_size: fit.sample_size.astype(np.float32),
        slots.population: pd.Categorical.from_codes(population, np.arange(population.max() + 1).astype(str)),
        slots.fingerprint: same_label(adata, fingerprint),
    }
    matrices = {slots.key: sparse.csr_matrix(field.mixing), slots.embedding: field.embedding()}
    symmetric = _symmetric(mean, positions[field.source], positions[field.target], adata.n_vars)
    store(adata, obs=columns, obsm=matrices, varp={slots.key: symmetric}, uns={slots.key: result})


def count_links(prior: "Prior") -> int:
    """Return the prior's number of paths from a TF to a gene, which tells a refit whether it has the same prior."""
    return 0 if prior.links is None else int(prior.links.nnz)


def write_stability(adata: AnnData, key: str, field: Field, shares: np.ndarray, params: dict) -> None:
    """Store a value for each edge of a refit, whose genes are in the order of ``var``, where a new fit replaces it."""
    places = pd.Index(adata.uns[key]["genes"]).get_indexer(adata.var_names)
    places = places[places >= 0]
    matrix = _symmetric(shares.astype(np.float32), places[field.source], places[field.target], len(places))
    store(adata, uns={key: {**adata.uns[key], "stability": matrix, "stability_params": params}})


def _symmetric(values: np.ndarray, source: np.ndarray, target: np.ndarray, size: int) -> sparse.csr_matrix:
    one_way = sparse.csr_matrix((values, (source, target)), shape=(size, size))
    return one_way + one_way.T


def _oriented(one: np.ndarray, other: np.ndarray, regulates: np.ndarray) -> dict[str, np.ndarray]:
    """Return the stored table of edges. One is directed if the prior allows one way only."""
    forward, backward = regulates[one, other], regulates[other, one]
    source, target = np.where(backward & ~forward, [other, one], [one, other]).astype(np.int32)
    return {"source": source, "target": target, "directed": forward != backward}


def _from_format_1(result: dict) -> dict:
    """Give a table of edges to a fit whose columns were all pairs of genes, in ``np.triu_indices`` order."""
    edges = _oriented(*np.triu_indices(len(result["genes"]), 1), result["regulates"].toarray())
    is_tf = np.asarray(result["is_tf"], bool)
    kept = np.flatnonzero(is_tf[edges["source"]] | is_tf[edges["target"]] | ~is_tf.any())
    return result | {
        "edges": {name: column[kept] for name, column in edges.items()},
        "networks": result["networks"][:, kept],
        "populations": np.zeros(result["networks"].shape[0], int),
    }


class Networks:
    """The stored networks of an AnnData's cells. An edge is a row of their table of edges."""

    def __init__(self, adata: AnnData, key: str) -> None:
        result = stored_result(adata, CespgrnSlots(key), "cespgrn")
        self.result = result = _from_format_1(result) if result["format_version"] == 1 else result
        if not adata.n_obs:
            raise ValueError("The data has no cells.")
        if key not in adata.obsm or adata.obsm[key].shape[1] != result["networks"].shape[0]:
            raise ValueError(f"obsm[{key!r}] is gone or was cut, as by concatenating. Run `tl.cespgrn` again.")
        self.genes = pd.Index(result["genes"], dtype=object)
        self.is_tf = np.asarray(result["is_tf"], bool)
        self.field = Field(
            result["edges"]["source"],
            result["edges"]["target"],
            sparse.csr_array(result["networks"]),
            sparse.csr_array(adata.obsm[key]),
            result["populations"],
            Broad(**result["broad"]) if "broad" in result else None,
            Confidence(**result["confidence"]) if "confidence" in result else None,
        )

    def require_genes(self, adata: AnnData) -> None:
        """Refuse data that has lost some of the fitted genes."""
        if len(lost := self.genes.difference(adata.var_names)):
            raise KeyError(f"The fitted genes {show(lost)} are no longer in the data. Run `tl.cespgrn` again.")

    def weights(self, edges: np.ndarray, cells: np.ndarray | slice = slice(None)) -> np.ndarray:
        """Multiply out `cells` × `edges`. The edge −1, a pair that the fit left out, has no weight."""
        field = self.field.of_cells(cells)
        job = f"A table of {field.mixing.shape[0]:,} cells × {len(edges):,} edges"
        require_memory(4 * field.mixing.shape[0] * len(edges), job, "Ask for fewer `cells` or `edges`.")
        weights = field.weights(edges)
        weights[:, edges < 0] = 0
        return weights

    def name(self, edges: np.ndarray) -> pd.DataFrame:
        """Return ``source``, ``target`` and ``directed``."""
        source, target, directed = (self.result["edges"][name][edges] for name in ("source", "target", "directed"))
        return pd.DataFrame({"source": self.genes[source], "target": self.genes[target], "directed": directed})

    def find(self, edges: Edges) -> tuple[np.ndarray, pd.DataFrame]:
        """Return the edges that are named, in either direction, and those names as ``source`` and ``target``."""
        table = read_edges(edges, "edges")[["source", "target"]] if isinstance(edges, pd.DataFrame) else _table(edges)
        match_names(table.to_numpy().ravel(), pd.DataFrame(index=self.genes), "edges", partial=False, owner="fit")
        source, target = (self.genes.get_indexer(table[end]) for end in table)
        if (loops := source == target).any():
            raise ValueError(f"An edge joins two different genes, but {show(table['source'][loops])} is at both ends.")
        return self.between(source, target), table

    def between(self, one: np.ndarray, other: np.ndarray) -> np.ndarray:
        """Return the edge that joins each pair of genes, given as positions in any order, or −1."""
        rows = _symmetric(
            np.arange(1, len(self.field.source) + 1), self.field.source, self.field.target, len(self.genes)
        )
        return sparse.csr_array(rows)[one, other] - 1 if len(one) else np.zeros(0, int)


def edge_labels(table: pd.DataFrame) -> pd.Index:
    """Return ``source-target`` for each edge. Labels are for people: genes are never read back from them."""
    return pd.Index(table["source"].astype(str) + "-" + table["target"].astype(str))


def _table(edges: Edges) -> pd.DataFrame:
    ends = np.atleast_2d(np.array(edges if isinstance(edges, str) else list(edges), dtype=object))
    if ends.ndim != 2 or ends.shape[1] != 2 or not all(isinstance(end, str) for end in ends.ravel()):
        raise TypeError(f"`edges` must be a pair of genes like ('Pou5f1', 'Nanog'), or a list of pairs. Got {edges!r}.")
    return pd.DataFrame(ends, columns=["source", "target"])
