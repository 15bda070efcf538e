"""Storing a network of any method, and reading it back."""

import hashlib
from collections.abc import Iterable
from functools import cached_property

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

from grnscape._core.checks import show
from grnscape._core.logs import logger
from grnscape._core.memory import require_memory
from grnscape._input.assay import Assay
from grnscape._input.names import match_names
from grnscape._io.tables import read_edges
from grnscape._math.pooled.prior import oriented
from grnscape._results.factors import Factors
from grnscape._results.field import Broad, Confidence, Field
from grnscape._results.slots import FORMAT_VERSION, Slots, stored_result

type Edges = tuple[str, str] | Iterable[tuple[str, str]] | pd.DataFrame

# Each tool that leaves a network, and what its weights are. Those of the first two hold both ways.
WEIGHTS = {"cespgrn": "partial correlation", "ggeraphf": "edge probability", "regulons": "weight", "dynamics": "effect"}
COLUMNS = ("source", "target", "directed")


def network_entry(tool: str, field: Field, genes: pd.Index, is_tf: np.ndarray, params: dict) -> dict:
    """Return the entry of ``uns`` that holds all of a network but its cells' mixing."""
    digest = hashlib.sha256("\0".join(genes).encode())
    for array in (field.anchors.data, field.mixing.data, field.mixing.indices, field.mean()):
        digest.update(np.ascontiguousarray(array).data)
    optional = {"broad": field.broad, "confidence": field.confidence}
    return {
        "tool": tool,
        "format_version": FORMAT_VERSION,
        "fingerprint": digest.hexdigest()[:16],
        "genes": genes.to_numpy(dtype=object),
        "is_tf": is_tf,
        "n_cells": field.mixing.shape[0],
        "edges": {name: getattr(field, name) for name in COLUMNS},
        "networks": sparse.csr_matrix(field.anchors),
        "populations": field.populations,
        "params": {name: list(v) if isinstance(v, tuple) else v for name, v in params.items() if v is not None},
        **{name: part._asdict() for name, part in optional.items() if part is not None},
    }


class Networks:
    """The stored networks of an AnnData's cells, by `tool` or by any. An edge is a row of their table of edges."""

    def __init__(self, adata: AnnData, key: str, tool: str | None = None) -> None:
        result = stored_result(adata, Slots(key), *([tool] if tool else WEIGHTS))
        if not adata.n_obs:
            raise ValueError("The data has no cells.")
        self.tool, self.params, self.label = result["tool"], result["params"], WEIGHTS[result["tool"]]
        self.result, self.is_symmetric = result, self.tool in ("cespgrn", "ggeraphf")
        self.is_shared = self.tool in ("regulons", "ggeraphf")  # by all cells, whatever the data
        self.genes, self.is_tf, self.field = (_refined if self.tool == "ggeraphf" else _stored)(adata, key, result)

    def assay(self, adata: AnnData, layer: str | None = None) -> Assay:
        """Return the expression that was fitted, or another `layer`, refusing data that has lost fitted genes."""
        assay = Assay.of_fit(adata, self.result, layer)
        if len(lost := self.genes.difference(assay.names)):
            raise KeyError(f"The fitted genes {show(lost)} are no longer in the data. Run `tl.{self.tool}` again.")
        return assay

    def warn_if_shared(self) -> None:
        """Warn, before groups of cells are compared, if the method gives them all one network."""
        if self.is_shared:
            logger.warning(
                "All cells share the network of `tl.%s`, so groups cannot differ. `tl.drivers` ranks TFs for each "
                "group, and `tl.cespgrn` fits a network for each cell.",
                self.tool,
            )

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
        source, target, directed = (getattr(self.field, name)[edges] for name in COLUMNS)
        return pd.DataFrame({"source": self.genes[source], "target": self.genes[target], "directed": directed})

    def find(self, edges: Edges) -> tuple[np.ndarray, pd.DataFrame]:
        """Return the edges that are named, and those names as ``source`` and ``target``."""
        table = read_edges(edges, "edges")[["source", "target"]] if isinstance(edges, pd.DataFrame) else _table(edges)
        match_names(table.to_numpy().ravel(), pd.DataFrame(index=self.genes), "edges", partial=False, owner="fit")
        source, target = (self.genes.get_indexer(table[end]) for end in table)
        if (loops := source == target).any():
            raise ValueError(f"An edge joins two different genes, but {show(table['source'][loops])} is at both ends.")
        return self.between(source, target), table

    def between(self, one: np.ndarray, other: np.ndarray) -> np.ndarray:
        """Return the edge that joins each pair of genes, given as positions, or −1."""
        return self._numbers[one, other] - 1 if len(one) else one

    @cached_property
    def _numbers(self) -> sparse.csr_array:
        return self.as_matrix(np.arange(1, len(self.field.source) + 1))

    def as_matrix(self, values: np.ndarray) -> sparse.csr_array:
        """Return sources × targets, from a value for each edge."""
        edges, source, target = self.entries(np.arange(len(values)))
        return sparse.csr_array((values[edges], (source, target)), shape=(len(self.genes),) * 2)

    def entries(self, edges: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the places in `edges`, the rows and the columns that they fill in a matrix of sources × targets."""
        source, target = self.field.source[edges], self.field.target[edges]
        mirrored = np.flatnonzero(~self.field.directed[edges] | self.is_symmetric)
        return np.r_[: len(edges), mirrored], np.r_[source, target[mirrored]], np.r_[target, source[mirrored]]


def symmetric(values: np.ndarray, source: np.ndarray, target: np.ndarray, size: int) -> sparse.csr_array:
    """Return genes × genes, with each edge's value on both sides."""
    one_way = sparse.csr_array((values, (source, target)), shape=(size, size))
    return one_way + one_way.T


def over_var(assay: Assay, genes: np.ndarray, matrix: sparse.csr_array) -> sparse.csr_matrix:
    """Spread a matrix over the masked `genes` out for ``varp``. Genes that ``.raw`` alone has are dropped."""
    n_vars = assay.rna.n_vars
    spread = sparse.eye_array(n_vars + 1, n_vars, dtype=matrix.dtype, format="csr")[assay.places[genes]]
    return sparse.csr_matrix(spread.T @ matrix @ spread)


def edge_labels(table: pd.DataFrame) -> pd.Index:
    """Return ``source-target`` for each edge. Labels are for people: genes are never read back from them."""
    return pd.Index(table["source"].astype(str) + "-" + table["target"].astype(str))


def _stored(adata: AnnData, key: str, result: dict) -> tuple[pd.Index, np.ndarray, Field]:
    result = _from_format_1(result) if result["format_version"] == 1 else result
    mixing = np.ones((adata.n_obs, 1), np.float32) if result["networks"].shape[0] == 1 else adata.obsm.get(key)
    if mixing is None or mixing.shape[1] != result["networks"].shape[0]:
        raise ValueError(f"obsm[{key!r}] is gone or was cut, as by concatenating. Run `tl.{result['tool']}` again.")
    field = Field(
        **result["edges"],
        anchors=sparse.csr_array(result["networks"]),
        mixing=sparse.csr_array(mixing),
        populations=result["populations"],
        broad=Broad(**result["broad"]) if "broad" in result else None,
        confidence=Confidence(**result["confidence"]) if "confidence" in result else None,
    )
    return pd.Index(result["genes"], dtype=object), np.asarray(result["is_tf"], bool), field


def _from_format_1(result: dict) -> dict:
    """Give a table of edges to a fit whose columns were all pairs of genes, in ``np.triu_indices`` order."""
    edges = oriented(*np.triu_indices(len(result["genes"]), 1), result["regulates"].toarray())
    is_tf = np.asarray(result["is_tf"], bool)
    kept = np.flatnonzero(is_tf[edges[0]] | is_tf[edges[1]] | ~is_tf.any())
    return result | {
        "edges": {name: column[kept] for name, column in zip(COLUMNS, edges, strict=True)},
        "networks": result["networks"][:, kept],
        "populations": np.zeros(result["networks"].shape[0], int),
    }


def _refined(adata: AnnData, key: str, result: dict) -> tuple[pd.Index, np.ndarray, Field]:
    """Read GGeraPHF's network from ``varp``, over the fitted genes that the data still has."""
    fitted = Factors(adata, key)
    genes = np.flatnonzero(fitted.modules >= 0)
    pairs, names = sparse.triu(fitted.graph(key)[genes][:, genes], 1).tocoo(), fitted.genes[genes]
    is_tf = names.isin(result["genes"][result["regulators"]]) & ~result["regulators"].all()
    return names, is_tf, Field.static([*pairs.coords, np.zeros(pairs.nnz, bool)], pairs.data, adata.n_obs)


def _table(edges: Edges) -> pd.DataFrame:
    ends = np.atleast_2d(np.array(edges if isinstance(edges, str) else list(edges), dtype=object))
    if ends.ndim != 2 or ends.shape[1] != 2 or not all(isinstance(end, str) for end in ends.ravel()):
        raise TypeError(f"`edges` must be a pair of genes like ('Pou5f1', 'Nanog'), or a list of pairs. Got {edges!r}.")
    return pd.DataFrame(ends, columns=["source", "target"])
