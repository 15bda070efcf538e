"""Blood cells in two conditions."""

import os

import anndata as ad
from anndata import AnnData

from grnscape.datasets._download import fetch, from_r, read_rda

SOURCE = "immunogenomics/harmony/df19af23ae0639bd6ea2da63898f973f08c85862/data/pbmc_stim.RData"
SHA256 = "d85a18ce8ec9dcb4ac86c8e195ed53ff893c5952a7d6bf70035a17856c9dc0ef"


def pbmc_ifnb(*, cache_dir: str | os.PathLike | None = None) -> AnnData:
    """Load human blood cells with and without interferon-β: 2,000 cells × 9,015 genes.

    The counts are from Kang et al. (2018), as selected in the repository immunogenomics/harmony (GPL-3).

    Parameters
    ----------
    cache_dir
        Where downloads are kept. By default the variable ``GRNSCAPE_DATA``, or else the system's cache folder.

    Returns
    -------
    UMI counts in ``X``, and ``obs["condition"]``, which is "ctrl" or "stim" for 1,000 cells each.
    """
    content = read_rda(fetch("pbmc_ifnb", SOURCE, SHA256, cache_dir))
    parts = {condition: from_r(content[f"pbmc.{condition}"]) for condition in ("ctrl", "stim")}
    for condition, part in parts.items():
        part.obs_names = f"{condition}_" + part.obs_names
    return ad.concat(parts, label="condition")
