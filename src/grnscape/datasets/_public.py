"""The data sets of the CeSpGRN paper."""

import os

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

from grnscape.datasets._download import fetch

MESC = "PeterZZQ/CeSpGRN/2fb222f8a26edf1bdae14a95b1491543f0aaa4e8/data/mESC"
MESC_FILES = {
    "counts_96.csv": "bb511aa075f82dce97f6d5b61bcac19aecfb4f26a379aa64dee9dc2df7e2d121",
    "anno.csv": "39c342c63b5ff4b36437561a8e775d55da1b81471045077d67bd8978d16040e3",
    "GRN_96.csv": "3385356a0a1f5ed3a87a2ceaece1d1b7c9271d124eb78d5a1775e443d477a432",
}
MESC_TFS = ["Esrrb", "Etv5", "Nanog", "Nr5a2", "Otx2", "Pou5f1", "Sall4", "Sox2", "Stat3", "Tcf7"]

DROSOPHILA = "rajewsky-lab/novosparc/a3c9f3d76e59c7a601cfcd0e211630e2458d79a3/novosparc/datasets/bdtnp"
DROSOPHILA_FILES = {
    "dge.txt": "54f92f3e20e392f23b39b87d5b8d19a2158fed761f1ce7a0a5b7fb4ec176d388",
    "geometry.txt": "7db4e560581020bf647df915d39941f8ec3d472c351883aeff836d7aa6069762",
}


def mesc(*, cache_dir: str | os.PathLike | None = None) -> AnnData:
    """Load mouse embryonic stem cells before and after the withdrawal of LIF: 2,717 cells × 96 genes.

    The counts are from Klein et al. (2015) and the network from Zhou et al. (2007), as selected in the repository
    PeterZZQ/CeSpGRN (GPL-3).

    Parameters
    ----------
    cache_dir
        Where downloads are kept. By default the variable ``GRNSCAPE_DATA``, or else the system's cache folder.

    Returns
    -------
    UMI counts in ``X``, ``obs["stage"]``, ``var["is_tf"]``, and a network from the literature in ``varp["true_grn"]``.
    """
    counts, labels, network = (
        pd.read_csv(fetch("mesc", f"{MESC}/{name}", sha256, cache_dir), index_col=0)
        for name, sha256 in MESC_FILES.items()
    )
    stages, genes = labels.loc[counts.index, "label"], counts.columns
    return AnnData(
        sparse.csr_matrix(counts.to_numpy(np.float32)),
        obs=pd.DataFrame({"stage": pd.Categorical(stages, stages.unique(), ordered=True)}, index=counts.index),
        var=pd.DataFrame({"is_tf": genes.isin(MESC_TFS)}, index=genes),
        varp={"true_grn": sparse.csr_matrix(network.loc[genes, genes].to_numpy(np.float32))},
    )


def drosophila(*, cache_dir: str | os.PathLike | None = None) -> AnnData:
    """Load half of a Drosophila embryo: 3,039 cells × 84 genes, with positions in three dimensions.

    The atlas is the Berkeley Drosophila Transcription Network Project's, as used by Karaiskos et al. (2017), from the
    repository rajewsky-lab/novosparc (BSD-3-Clause).

    Parameters
    ----------
    cache_dir
        Where downloads are kept. By default the variable ``GRNSCAPE_DATA``, or else the system's cache folder.

    Returns
    -------
    Staining intensities, which are not counts, in ``X``, and positions in ``obsm["spatial"]``. The third runs from
    dorsal to ventral, since maps are drawn from the top down.
    """
    levels, geometry = (
        pd.read_csv(fetch("drosophila", f"{DROSOPHILA}/{name}", sha256, cache_dir), sep=r"\s+")
        for name, sha256 in DROSOPHILA_FILES.items()
    )
    return AnnData(
        levels.to_numpy(np.float32),
        obs=pd.DataFrame(index=[f"cell_{cell}" for cell in range(len(levels))]),
        var=pd.DataFrame(index=levels.columns),
        obsm={"spatial": geometry.to_numpy()[: len(levels)] * [1, 1, -1]},  # the later rows are the embryo's other half
    )
