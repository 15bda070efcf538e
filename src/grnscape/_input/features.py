"""Telling genes from the peaks, antibodies and controls that share their matrix."""

import numpy as np
import pandas as pd

from grnscape._core.checks import show

GENES = ("gene expression", "gex", "rna", "gene", "genes")
OTHERS = r"peak|atac|chromatin|antibod|adt|hto|prot(?:ein)?s?$|protein expr|capture|guide|custom|control|codeword"
INTERVAL = r"^(?:.+[:_-]|chr\w+\.)(\d+)[:_.-](\d+)$"
SHORTEST_PEAK = 20  # IGHV4-30-2 is a gene
MOST_KINDS = 20


def are_genes(var: pd.DataFrame) -> np.ndarray:
    """Return a mask of the genes, judged by any column of kinds, such as 10x's ``feature_types``, and by the names."""
    start, end = var.index.astype(str).str.extract(INTERVAL).to_numpy(float, na_value=np.nan).T
    is_other = end - start >= SHORTEST_PEAK
    if len(var) and is_other.all():
        raise ValueError(f"The data holds peaks, such as {show(var.index[:2])}, and no genes. Pass the RNA.")
    if not (is_antibody := var.index.astype(str).str.contains("TotalSeq", case=False)).all():
        is_other |= is_antibody
    for _, column in var.select_dtypes(exclude=["number", "bool"]).items():
        kinds = pd.Index(column.astype(str).unique())
        if len(kinds) <= MOST_KINDS and kinds.str.casefold().isin(GENES).any():
            is_other |= column.astype(str).isin(kinds[kinds.str.contains(OTHERS, case=False, na=False)]).to_numpy()
    return ~is_other
