"""Ranking genes and edges after ``tl.hubs``."""

from typing import Literal

import numpy as np
import pandas as pd

from grnscape._core.checks import require_count
from grnscape._input.modality import Data, modality
from grnscape._results.findings import join_groups
from grnscape._results.hubs import Hubs
from grnscape._results.summaries import pair_moments


def hubs(
    data: Data,
    *,
    measure: Literal["strength", "n_targets"] = "strength",
    by: Literal["mean", "variance"] = "mean",
    group: object = None,
    key: str = "cespgrn",
    rna_mod: str = "rna",
) -> pd.DataFrame:
    """Rank genes by how connected they are, or by how much that varies between cells.

    Parameters
    ----------
    data
        AnnData or MuData after :func:`~grnscape.tl.hubs`.
    measure
        The total absolute weight of a gene's edges, or their number.
    by
        What to sort by, highest first.
    group
        One group of the `groupby` given to :func:`~grnscape.tl.hubs`. All by default.
    key
        The fit's `key_added`.
    rna_mod
        The RNA modality of a MuData.

    Returns
    -------
    ``gene``, the ``mean`` and ``variance`` over the cells now in the data, ``is_tf`` and, with groups, ``group``.
    """
    return join_groups(Hubs(data, modality(data, rna_mod), key).ranked(measure, by, group))


def variable_edges(
    data: Data, *, n_edges: int | None = None, group: object = None, key: str = "cespgrn", rna_mod: str = "rna"
) -> pd.DataFrame:
    """Rank edges by the variance of their weight between cells. This describes; :func:`~grnscape.tl.rewiring` tests.

    Parameters
    ----------
    data
        AnnData or MuData after :func:`~grnscape.tl.hubs`.
    n_edges
        Most edges to list for each group. By default, all that :func:`network` lists for it.
    group
        One group of the `groupby` given to :func:`~grnscape.tl.hubs`. All by default.
    key
        The fit's `key_added`.
    rna_mod
        The RNA modality of a MuData.

    Returns
    -------
    ``source``, ``target``, ``directed``, the ``mean`` and ``variance`` over the cells now in the data and, with groups,
    ``group``.
    """
    if n_edges is not None:
        require_count("n_edges", n_edges)
    stored, tables = Hubs(data, modality(data, rna_mod), key), {}
    networks = stored.networks
    networks.warn_if_shared()
    for name, rows in stored.groups(group).items():
        field = networks.field.of_cells(rows)
        edges = field.listed(None)
        mean, variance = pair_moments(field.mixing, field.anchors[:, edges])
        variance *= not field.is_static  # which leaves only rounding
        top = np.lexsort([-np.abs(mean), -variance])[:n_edges]
        tables[name] = networks.name(edges[top]).assign(mean=mean[top], variance=variance[top])
    return join_groups(tables)
