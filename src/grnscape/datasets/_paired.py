"""Putting RNA and ATAC into one MuData."""

import warnings
from typing import TYPE_CHECKING

from anndata import AnnData

if TYPE_CHECKING:
    from mudata import MuData


def join_modalities(rna: AnnData, atac: AnnData) -> "MuData":
    """Return a MuData whose annotations stay in their modalities, whichever mudata is installed."""
    import mudata

    with warnings.catch_warnings(action="ignore", category=FutureWarning), mudata.set_options(pull_on_update=False):
        return mudata.MuData({"rna": rna, "atac": atac})
