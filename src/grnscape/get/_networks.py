"""Reading networks."""

import numpy as np
import pandas as pd
from anndata import AnnData
from anndata.utils import make_index_unique

from grnscape._core.memory import require_memory
from grnscape._input.design import read_cells
from grnscape._input.modality import Data, modality, with_cells_of
from grnscape._input.names import Selection, select_cells
from grnscape._results.networks import Edges, Networks, edge_labels


def tensor(data: Data, *, cells: Selection | None = None, key: str = "cespgrn", rna_mod: str = "rna") -> np.ndarray:
    """Return every cell's network as one array.

    Parameters
    ----------
    data
        AnnData or MuData with a network.
    cells
        Names, which keep their order, or a mask. All cells by default.
    key
        The fit's `key_added`.
    rna_mod
        The RNA modality of a MuData.

    Returns
    -------
    Weights, cells × sources × targets, with the genes of ``uns[key]["genes"]`` and a zero diagonal.
    An array that would not fit in memory is refused.
    """
    rna = modality(data, rna_mod)
    networks, rows = Networks(rna, key), select_cells(cells, data, rna)
    shape = len(rows), len(networks.genes), len(networks.genes)
    job = "A tensor of {:,} cells × {:,} × {:,} genes".format(*shape)
    require_memory(6.0 * np.prod(shape, dtype=float), job, "Ask for fewer `cells`, or use `get.edges`.")
    pairs = np.flatnonzero(networks.field.of_cells(rows).weighted())
    places, source, target = networks.entries(pairs)
    result = np.zeros(shape, np.float32)
    for network, weights in zip(result, networks.weights(pairs, rows), strict=True):
        network[source, target] = weights[places]
    return result


def edges(
    data: Data,
    edges: Edges | None = None,
    *,
    cells: Selection | None = None,
    min_weight: float | None = None,
    key: str = "cespgrn",
    rna_mod: str = "rna",
) -> AnnData:
    """Return edge weights as an AnnData of cells × edges, which scanpy and squidpy can draw.

    Neighbouring cells share their weights, so a test on them finds differences that are not there. Use
    :func:`~grnscape.tl.rewiring` or :func:`~grnscape.tl.differential`.

    Parameters
    ----------
    data
        AnnData or MuData with a network.
    edges
        A pair of genes, a list of pairs, or a table with ``source`` and ``target``. By default, those that
        :func:`network` lists for the cells.
    cells
        Names, which keep their order, or a mask. All cells by default.
    min_weight
        Without `edges`: take every edge whose absolute mean weight is above this, sure or not.
    key
        The fit's `key_added`.
    rna_mod
        The RNA modality of a MuData.

    Returns
    -------
    Weights in ``X``; ``source``, ``target`` and ``directed`` in ``var``; and copies of the cells' ``obs``,
    dense ``obsm``, colours and images. Where the method gives all cells one network, ``X`` is one read-only row,
    repeated.
    """
    rna = modality(data, rna_mod)
    networks, rows = Networks(rna, key), select_cells(cells, data, rna)
    if edges is None:
        var = networks.name(pairs := networks.field.of_cells(rows).listed(min_weight))
    else:
        pairs, asked = networks.find(edges)
        var = networks.name(pairs).mask(pd.Series(pairs < 0), asked.assign(directed=False), axis=0)
    if networks.is_shared:
        weights = np.broadcast_to(networks.weights(pairs, rows[:1]), (len(rows), len(pairs)))
    else:
        weights = networks.weights(pairs, rows)
    return with_cells_of(data, rna, weights, var.set_axis(make_index_unique(edge_labels(var))), rows)


def network(
    data: Data,
    *,
    cells: Selection | None = None,
    groupby: str | None = None,
    group: object = None,
    min_weight: float | None = None,
    key: str = "cespgrn",
    rna_mod: str = "rna",
) -> pd.DataFrame:
    """Return the network of one cell, or the mean network of a group or of all cells.

    Parameters
    ----------
    data
        AnnData or MuData with a network.
    cells
        One cell's name, several names, or a mask.
    groupby, group
        An ``obs`` column and one or more of its values, instead of `cells`.
    min_weight
        By default, only edges that can be told from noise are listed: those with a q-value below 0.05. A number lists
        every edge whose absolute weight is above it instead, so 0 gives all.
    key
        The fit's `key_added`.
    rna_mod
        The RNA modality of a MuData.

    Returns
    -------
    ``source``, ``target``, ``weight``, ``directed`` and ``qvalue``, strongest first. Where `directed` is False, the
    order of the two genes means nothing. The q-value is 1 for an edge that is off in these cells. The published
    estimator has no q-values, and lists all its edges. After :func:`~grnscape.tl.stability` there is a column
    ``stability`` too.
    """
    rna = modality(data, rna_mod)
    networks = Networks(rna, key)
    field = networks.field.of_cells(read_cells(data, rna, cells, groupby, group))
    weights = field.mean(pairs := field.listed(min_weight))
    order = np.argsort(-np.abs(weights), kind="stable")[: np.count_nonzero(weights)]
    table = networks.name(pairs := pairs[order]).assign(weight=weights[order])[
        ["source", "target", "weight", "directed"]
    ]
    if (qvalues := field.qvalues()) is not None:
        table["qvalue"] = qvalues[pairs]
    for name in networks.result:
        if f"{name}_params" in networks.result:  # from `tl.stability`
            table[name] = networks.result[name].toarray()[field.source[pairs], field.target[pairs]]
    return table
