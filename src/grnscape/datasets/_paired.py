"""Putting RNA and ATAC into one MuData."""

import warnings
from typing import TYPE_CHECKING

from anndata import AnnData

if TYPE_CHECKING:
    from mudata import MuData


def join_modalities(rna: AnnData, atac: AnnData) -> "MuData":
    """Return a MuData, without mudata 0.3's notice of a coming default that makes no difference here."""
    from mudata import MuData

    with warnings.catch_warnings(action="ignore", category=FutureWarning):
        return MuData({"rna": rna, "atac": atac})
