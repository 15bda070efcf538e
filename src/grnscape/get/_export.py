"""Networks for other programs."""

import os
from typing import TYPE_CHECKING

import pandas as pd
from anndata import AnnData

from grnscape._input.modality import Data, modality
from grnscape._input.names import Selection
from grnscape._results.factors import Factors
from grnscape._results.networks import Networks
from grnscape.get._networks import network

if TYPE_CHECKING:
    import networkx as nx


def graph(
    data: Data,
    *,
    cells: Selection | None = None,
    groupby: str | None = None,
    group: object = None,
    min_weight: float | None = None,
    key: str = "cespgrn",
    rna_mod: str = "rna",
) -> "nx.Graph":
    """Return a network as a networkx graph.

    Parameters
    ----------
    data
        AnnData or MuData with a network.
    cells
        One cell's name, several names, or a mask. The mean network of all cells by default.
    groupby, group
        An ``obs`` column and one of its values, instead of `cells`.
    min_weight
        Take every edge whose absolute weight is above this, instead of those that can be told from noise.
    key
        The fit's `key_added`. That of a GGeraPHF fit gives its refined network, which all cells share.
    rna_mod
        The RNA modality of a MuData.

    Returns
    -------
    Every fitted gene as a node, with ``is_tf`` and, from GGeraPHF, ``module``. Edges have a signed ``weight``, its
    absolute value ``strength``, ``directed`` and ``qvalue``. If any edge is directed this is a DiGraph, in which
    each of the other edges is one arc whose direction means nothing.
    """
    import networkx as nx

    edges = network(data, cells=cells, groupby=groupby, group=group, min_weight=min_weight, key=key, rna_mod=rna_mod)
    result = nx.DiGraph() if edges["directed"].any() else nx.Graph()
    result.add_nodes_from(_nodes(modality(data, rna_mod), key).to_dict("index").items())
    columns = _with_strength(edges).to_dict("list")
    sources, targets = columns.pop("source"), columns.pop("target")
    rows = (dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True))
    result.add_edges_from(zip(sources, targets, rows, strict=True))
    return result


def write_graphml(
    data: Data,
    path: str | os.PathLike,
    *,
    cells: Selection | None = None,
    groupby: str | None = None,
    group: object = None,
    min_weight: float | None = None,
    key: str = "cespgrn",
    rna_mod: str = "rna",
) -> None:
    """Write the network of :func:`~grnscape.get.graph` as GraphML, which Cytoscape and Gephi open.

    Parameters
    ----------
    data
        AnnData or MuData with a network.
    path
        The file to write.
    cells
        One cell's name, several names, or a mask. The mean network of all cells by default.
    groupby, group
        An ``obs`` column and one of its values, instead of `cells`.
    min_weight
        Take every edge whose absolute weight is above this, instead of those that can be told from noise.
    key
        The fit's `key_added`.
    rna_mod
        The RNA modality of a MuData.
    """
    from grnscape._io import graphml

    edges = network(data, cells=cells, groupby=groupby, group=group, min_weight=min_weight, key=key, rna_mod=rna_mod)
    nodes = _nodes(modality(data, rna_mod), key)
    graphml.write_graphml(os.fspath(path), nodes, _with_strength(edges), directed=edges["directed"].any())


def _nodes(rna: AnnData, key: str) -> pd.DataFrame:
    networks = Networks(rna, key)
    nodes = pd.DataFrame({"is_tf": networks.is_tf}, index=networks.genes)
    if networks.tool == "ggeraphf":
        fitted = Factors(rna, key)
        nodes["module"] = fitted.names[fitted.modules[fitted.modules >= 0]]
    return nodes


def _with_strength(edges: pd.DataFrame) -> pd.DataFrame:
    return edges.assign(strength=edges["weight"].abs())
