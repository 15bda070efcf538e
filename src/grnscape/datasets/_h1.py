"""A small public multiome data set."""

import os
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from grnscape.datasets._download import fetch, from_r, read_rda
from grnscape.datasets._paired import join_modalities

if TYPE_CHECKING:
    from mudata import MuData

COUNTS = (
    "cantinilab/HuMMuS/c1782448484de68b5002c7f174b16695cca399f1/data/chen_dataset.rda",
    "a5cb673bd45424afcd3f62a3e1ca5fd25eaa3f10a1f624c7711fec710a334ffc",
)
PEAK_TF = (
    "cantinilab/HuMMuS/eccb33f793e98b62a489fdbf878b56e39801ff04/a/bipartites/tf_peaks.tsv",
    "6ef536b584a683563fe21cd95cf708da95c594ea74507ce129a0fc95eaa54108",
)


def h1_multiome(*, cache_dir: str | os.PathLike | None = None) -> "MuData":
    """Load 385 human H1 embryonic stem cells, each with 8,595 genes and 36,954 peaks on hg38.

    The SNARE-seq counts are from Chen et al. (2019), as selected in the repository cantinilab/HuMMuS (AGPL-3), which
    also supplies links from peaks to 13 TFs. Most of those are barely detected, so the data suits trying the workflow
    and not drawing conclusions.

    Parameters
    ----------
    cache_dir
        Where downloads are kept. By default the variable ``GRNSCAPE_DATA``, or else the system's cache folder.

    Returns
    -------
    The modalities ``"rna"``, with UMI counts, and ``"atac"``, with 1 for each open peak and ``uns["peak_tf"]`` for
    ``pp.link_motifs``. ``pp.link_peaks`` needs an annotation of hg38 as well.
    """
    assays = read_rda(fetch("h1_multiome", *COUNTS, cache_dir))["chen_dataset"].assays
    rna, atac = from_r(assays["RNA"].counts), from_r(assays["peaks"].counts)
    rna.X.data = np.rint(np.exp2(rna.X.data) - 1)  # the file holds log2(count + 1)
    atac.uns["peak_tf"] = pd.read_csv(fetch("h1_multiome", *PEAK_TF, cache_dir), sep="\t", names=["peak", "tf"])
    return join_modalities(rna, atac)
