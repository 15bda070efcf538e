"""Marrow progenitors along two lineages."""

import os

import numpy as np
import pandas as pd
from anndata import AnnData

from grnscape.datasets._download import fetch, from_r, read_rda

FILES = {
    "counts": (
        "statOmics/tradeSeq/f506305f6250284dc6c9f01af0a96c4fb9286688/data/counts.rda",
        "518c40d23964b7ddb71e8af3a00fe4f55931d402677b0b8614521fef6c191283",
    ),
    "celltype": (
        "statOmics/tradeSeq/02a9050674d8f0c0ebae8688fa9326dd76360d7d/data/celltype.rda",
        "caddbfd93b3012af784ae54773c373ff64adf735949f8236187ea6ae71761db9",
    ),
    "crv": (
        "statOmics/tradeSeq/02a9050674d8f0c0ebae8688fa9326dd76360d7d/data/crv.rda",
        "85a96575d06247f5c22d2622a05cb75e241f7c014e93d2c6c15593cecdc14099",
    ),
}


def myeloid(*, cache_dir: str | os.PathLike | None = None) -> AnnData:
    """Load mouse marrow progenitors that split into an erythroid and a myeloid lineage: 2,660 cells × 3,004 genes.

    The counts are from Paul et al. (2015), as selected in the repository statOmics/tradeSeq (MIT), which also supplies
    the cell types and a fit by Slingshot. The gene Sfpi1 has its current name, Spi1, as in :func:`tfs`.
    The labels are the source's: most of its "Basophils" have the markers of early monocytes.

    Parameters
    ----------
    cache_dir
        Where downloads are kept. By default the variable ``GRNSCAPE_DATA``, or else the system's cache folder.

    Returns
    -------
    UMI counts in ``X``, seven types in ``obs["cell_type"]``, and ``obsm["X_umap"]``. ``obs["weight_erythroid"]`` and
    ``obs["weight_myeloid"]`` say from 0 to 1 how far a cell belongs to each lineage; before the fork both are 1.
    ``obs["pseudotime"]`` is the mean of its times along the two, under those weights, and ``obs["lineage"]`` names
    the one that weighs more.
    """
    counts, types, fit = (read_rda(fetch("myeloid", *pin, cache_dir))[name] for name, pin in FILES.items())
    curves = fit.curves["curve2"], fit.curves["curve1"]
    times, weights = (np.array([curve[field] for curve in curves]) for field in ("lambda", "w"))
    adata = from_r(counts)
    adata.var = adata.var.rename(index={"Sfpi1": "Spi1"})
    adata.obs["cell_type"] = pd.Categorical(types)
    adata.obs["pseudotime"] = np.average(times, axis=0, weights=weights)
    adata.obs["weight_erythroid"], adata.obs["weight_myeloid"] = weights
    adata.obs["lineage"] = pd.Categorical(np.where(weights[0] > weights[1], "erythroid", "myeloid"))
    adata.obsm["X_umap"] = np.array(fit.reducedDim)
    return adata
