"""Reading the results of ``tl.rewiring`` and ``tl.differential``."""

from typing import Literal

import pandas as pd

from grnscape._core.checks import require_choice
from grnscape._input.modality import Data, modality
from grnscape._results.findings import read_finding_table, stored_finding


def rewiring(
    data: Data,
    *,
    level: Literal["edges", "genes"] = "edges",
    group: object = None,
    key: str = "cespgrn",
    rna_mod: str = "rna",
) -> pd.DataFrame:
    """Return the tests of change along pseudotime or across space, most significant first within each group.

    Parameters
    ----------
    data
        AnnData or MuData after :func:`~grnscape.tl.rewiring`.
    level
        A row for each edge, or for each gene.
    group
        One branch or slide. All by default.
    key
        The `key_added` of the fit, or of the test.
    rna_mod
        The RNA modality of a MuData.

    Returns
    -------
    ``source``, ``target``, ``effect``, ``pvalue``, ``qvalue`` and ``directed``, with ``group`` for branches or slides.
    The effect is the range of the partial correlation, on Fisher's z scale. It is negative where the lowest point
    comes later in pseudotime than the highest. Genes have ``gene``, the largest absolute ``effect`` of their edges,
    ``pvalue``, ``qvalue`` and the ``n_edges`` tested.

    Edges also have ``detectable``: the change between two halves of the cells that would be called four times in five.
    A smaller one is not ruled out by a large q-value.
    """
    require_choice("level", level, ["edges", "genes"])
    return read_finding_table(stored_finding(data, modality(data, rna_mod), key, "rewiring"), level, group)


def differential(
    data: Data,
    *,
    level: Literal["edges", "genes"] = "edges",
    group: object = None,
    key: str = "cespgrn",
    rna_mod: str = "rna",
) -> pd.DataFrame:
    """Return the tests between conditions, most significant first within each group.

    Parameters
    ----------
    data
        AnnData or MuData after :func:`~grnscape.tl.differential`.
    level
        A row for each edge, or for each gene.
    group
        One condition. All by default.
    key
        The `key_added` of the fit, or of the test.
    rna_mod
        The RNA modality of a MuData.

    Returns
    -------
    The columns of :func:`~grnscape.get.rewiring`, with ``group``, ``reference``, the ``unit`` of the test, "samples"
    or "cells", and whether samples were ``paired``. An edge's effect is its partial correlation in the group less that
    in the reference, as Fisher's z.
    """
    require_choice("level", level, ["edges", "genes"])
    return read_finding_table(stored_finding(data, modality(data, rna_mod), key, "differential"), level, group)
