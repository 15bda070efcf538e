"""Putting RNA and ATAC into one MuData."""

from typing import TYPE_CHECKING

from anndata import AnnData

if TYPE_CHECKING:
    from mudata import MuData


def join_modalities(rna: AnnData, atac: AnnData) -> "MuData":
    """Return a MuData. Importing mudata waits until one is needed."""
    from mudata import MuData

    return MuData({"rna": rna, "atac": atac})
