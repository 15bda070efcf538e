"""What is known beforehand: which genes are TFs, and which genes they regulate."""

import os
import re
from typing import Literal

import pandas as pd

from grnscape._core.checks import require_choice
from grnscape.datasets._download import fetch

TFS = "aertslab/pySCENIC/06bafba412792f6efa5a552a23bb221cc3bdea1b/resources"
TF_FILES = {
    "human": ("lambert2018.txt", "373b64d3dbc058a7388b795b396cd28dddbf79480ad1cb21ec9fa7a8fc93c27d"),
    "mouse": ("mm_mgi_tfs.txt", "69a5e70c0fcf16443e2c6dc77735c5b5118964f3caa6e03eead2b6e9cfce1870"),
    "fly": ("allTFs_dmel.txt", "ddf0dc4384b98c27a0923780283f8ea5aedbbba8084809a3b6384529d90cd021"),
}
# Mouse TFs that the human list cannot vouch for, since the human gene has another name or there is none.
NO_HUMAN_NAMESAKE = re.compile(
    r"Trp(53|63|73)|Nr1h5|Hsf3|Mterf1[ab]"
    r"|(Zfp|Zfy|Zkscan|Zscan)\d+[a-z]?"  # zinc fingers
    r"|(Cphx|Duxbl|Duxf|Obox|Rhox|Tgif2lx)\d+|Msx3|Nkx2-9|Prrxl1"  # homeoboxes
)

COLLECTRI = "YDaiLab/scRegulate/de8efa5e24a2297c22636ba682aad69281bf630c/priors"
COLLECTRI_FILES = {
    "human": ("collectri_human_net.csv", "5313506f33f38c7d7ed402292feec435a75b9849c982d890b75e530a44b18b8e"),
    "mouse": ("collectri_mouse_net.csv", "b5714c231abb9de06a343d4be531c20ce0f4d0a9c7e88ce0a473ea2aab15c9a8"),
}
# The mouse table spells some families as in human, which matches no mouse annotation.
MOUSE_PREFIXES = {r"^Tp(?=53|63|73)": "Trp", r"^Ca(?=\d+$)": "Car", r"^Znf(?=\d)": "Zfp"}
MOUSE_EXCEPTIONS = {
    "Znf8": "Zfp128", "Znf32": "Zfp637", "Znf76": "Zfp523", "Znf250": "Zfp647", "Znf322": "Zfp322a",
    "Znf436": "Zfp46", "Znf569": "Zfp74", "DSCC1": "Dscc1", "NARS1": "Nars1",
}  # fmt: skip


def tfs(species: Literal["human", "mouse", "fly"], *, cache_dir: str | os.PathLike | None = None) -> list[str]:
    """Load the names of a species' transcription factors, for the argument ``tfs`` of ``tl.cespgrn``.

    The lists are from the repository aertslab/pySCENIC (GPL-3). The human one is that of Lambert et al. (2018).

    pySCENIC's mouse list holds many genes that are no TFs, such as Magoh and Rps4x. So a mouse gene is kept only if
    the human list has its name in upper case, or if it is a TF without a human namesake: Trp53, Trp63, Trp73, the Zfp
    zinc fingers, and rodent families such as Obox and Rhox. Nothing is added, so some TFs are missing, such as Satb2
    and Neurod6. The fly list is as published, with some genes that bind no DNA.

    Parameters
    ----------
    species
        "human", "mouse" or "fly".
    cache_dir
        Where downloads are kept. By default the variable ``GRNSCAPE_DATA``, or else the system's cache folder.

    Returns
    -------
    Sorted gene symbols: 1,639 for human, 1,160 for mouse and 815 for fly. Older data may know a gene by another
    name, as Sfpi1 for Spi1.
    """
    require_choice("species", species, TF_FILES)
    names = read_tf_list(species, cache_dir)
    if species == "mouse":
        human = {name.upper() for name in read_tf_list("human", cache_dir)}
        names = {name for name in names if name.upper() in human or NO_HUMAN_NAMESAKE.fullmatch(name)}
    return sorted(names)


def read_tf_list(species: str, cache_dir: str | os.PathLike | None) -> set[str]:
    """Return a list as published, but for the spaces that follow some names."""
    name, sha256 = TF_FILES[species]
    return set(fetch("tfs", f"{TFS}/{name}", sha256, cache_dir).read_text(encoding="utf-8").split())


def collectri(species: Literal["human", "mouse"], *, cache_dir: str | os.PathLike | None = None) -> pd.DataFrame:
    """Load CollecTRI, signed edges from the literature, for the argument ``prior`` of ``tl.cespgrn`` or for decoupler.

    The network is from Müller-Dott et al. (2023), as copied in the repository YDaiLab/scRegulate. The databases that
    it draws on have licences of their own: check them before commercial use or redistribution.

    The sources include cofactors that :func:`tfs` lacks, and some regulate themselves. Two human sources, "AP1" and
    "NFKB", are complexes. decoupler scores them, and a prior skips them, as it does any name that the data lacks.
    Their members, such as JUN and RELA, have edges of their own.

    The mouse file spells some genes as in human. The families Tp53, Znf and Ca get their mouse symbols here, as in
    Trp53, Zfp143 and Car1. A few other targets keep such a name, as Kitlg for Kitl.

    Parameters
    ----------
    species
        "human" or "mouse".
    cache_dir
        Where downloads are kept. By default the variable ``GRNSCAPE_DATA``, or else the system's cache folder.

    Returns
    -------
    A row for each edge, 43,178 for human and 38,665 for mouse, with ``source``, ``target`` and ``weight``, which is 1
    for activation and −1 for repression.
    """
    require_choice("species", species, COLLECTRI_FILES)
    name, sha256 = COLLECTRI_FILES[species]
    path = fetch("collectri", f"{COLLECTRI}/{name}", sha256, cache_dir)
    edges = pd.read_csv(path, usecols=["source", "target", "weight"], dtype={"weight": float})
    if species == "mouse":
        for end in ("source", "target"):
            edges[end] = edges[end].replace(MOUSE_EXCEPTIONS).replace(MOUSE_PREFIXES, regex=True)
    return edges
