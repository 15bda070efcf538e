"""Sorted blood cells, for GGeraPHF."""

import os

import numpy as np
import pandas as pd
from anndata import AnnData
from anndata.utils import make_index_unique
from scipy import sparse

from grnscape.datasets._download import fetch, read_rda

SOURCE = "stephenslab/fastTopics/8406f5f4de379e7ff8b43ecfee93cca42a8e7a57/data/pbmc_facs.RData"
SHA256 = "90ae0879b8c7ba4d456f9a0d1be964213b0dda6788a7b05b48d867b9f76f2946"


def pbmc(*, cache_dir: str | os.PathLike | None = None) -> AnnData:
    """Load sorted human blood cells: 3,774 cells × 16,791 genes.

    The counts are from Zheng et al. (2017), as selected in the repository stephenslab/fastTopics (BSD-2-Clause).

    Parameters
    ----------
    cache_dir
        Where downloads are kept. By default the variable ``GRNSCAPE_DATA``, or else the system's cache folder.

    Returns
    -------
    UMI counts in ``X``, ten sorted types in ``obs["cell_type"]`` and five broader ones in ``obs["subpop"]``.
    fastTopics' six topics are in ``obsm["fasttopics_L"]`` and ``varm["fasttopics_F"]``; their product, times each
    cell's total, is an expected count.
    """
    content = read_rda(fetch("pbmc", SOURCE, SHA256, cache_dir))["pbmc_facs"]
    counts, samples, genes, topics = (content[name] for name in ("counts", "samples", "genes", "fit"))
    cells = pd.Index(np.asarray(counts.Dimnames[0], str))
    labels = {"cell_type": samples["celltype"], "subpop": samples["subpop"]}
    return AnnData(
        sparse.csc_matrix((counts.x, counts.i, counts.p), shape=tuple(counts.Dim), dtype=np.float32).tocsr(),
        obs=pd.DataFrame({name: pd.Categorical(np.asarray(values, str)) for name, values in labels.items()}, cells),
        var=pd.DataFrame(
            {"ensembl": np.asarray(genes["ensembl"], str)},
            make_index_unique(pd.Index(np.asarray(genes["symbol"], str))),
        ),
        obsm={"fasttopics_L": np.asarray(topics["L"], np.float32)},
        varm={"fasttopics_F": np.asarray(topics["F"], np.float32)},
    )
