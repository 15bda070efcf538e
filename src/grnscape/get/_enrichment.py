"""Reading the result of ``tl.enrich``."""

from typing import Literal

import numpy as np
import pandas as pd

from grnscape._input.modality import Data, modality
from grnscape._results.findings import read_finding_table, rows_of_group, stored_enrichment


def enrichment(
    data: Data,
    *,
    of: Literal["hubs", "modules", "factors"] | None = None,
    group: object = None,
    key: str | None = None,
    rna_mod: str = "rna",
) -> pd.DataFrame:
    """Return the tested gene sets, most significant first within each group.

    Parameters
    ----------
    data
        AnnData or MuData after :func:`~grnscape.tl.enrich`.
    of
        Which result, if there are several.
    group
        One group of cells, or one module or factor, such as "factor_0". All by default.
    key
        The `key_added` of the fit or of the test, if there are several.
    rna_mod
        The RNA modality of a MuData.

    Returns
    -------
    ``term``, ``effect``, ``pvalue``, ``qvalue``, ``n_hits``, the set's ``n_genes`` among those fitted, any ``group``,
    and a list of the hit ``genes``. For hubs and modules the effect is the log₂ odds ratio. For factors it is the
    normalised enrichment score, and the hits are the leading edge.
    """
    result = stored_enrichment(data, modality(data, rna_mod), of, key)
    terms, hits = (read_finding_table(result, name) for name in ("terms", "hits"))
    terms["genes"] = [genes.tolist() for genes in np.split(hits["gene"].to_numpy(), terms["n_hits"].cumsum()[:-1])]
    return rows_of_group(terms, group)
