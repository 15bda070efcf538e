"""The TFs that a motif stands for, by its header or by a table of names."""

import re
from collections.abc import Mapping

import pandas as pd

from grnscape._io.tables.columns import GENE, TF, Table, find, load_table
from grnscape._io.tables.values import as_text

type MotifNames = Table | Mapping[str, str]

DECORATIONS = [
    r"[._]?\bMA\d{4}\.\d+[._]?|\(var\.\d+\)",  # JASPAR
    r"\.H\d\d[A-Z]+\..*",  # HOCOMOCO
    r"^[A-Z]\$",  # TRANSFAC
    r"^[a-z_]+__",  # cisTarget
    r"^(MEME|STREME|DREME)-\d+$",
]
HOMER = re.compile(r"[A-Z]+\s+(([^(/+,\s]+)\S*/\S*)")  # the consensus, then "Sox2(HMG)/experiment/Homer"
HOCOMOCO_SYMBOLS = "autogenesymbol masterlistinfospecieshumangenesymbol masterlistinfospeciesmousegenesymbol"
NAMES = {
    "motif": "motif motifid model matrixid curateduniprotid uniprotid name id",
    "tf": f"{HOCOMOCO_SYMBOLS} {TF} {GENE}",
}


def name_and_tfs(header: str) -> tuple[str, tuple[str, ...]]:
    """Read a header: an identifier and, maybe, the name of its TF."""
    if homer := HOMER.match(header):
        return homer[1], tuple(homer[2].split(":"))
    words = re.sub(r"\swidth\s*=.*", "", header).split()[:2]
    labels = [re.sub("|".join(DECORATIONS), "", word).partition("_")[0] for word in words]
    label = re.sub(r"^\((.*)\)$", r"\1", labels[-1] or labels[0] or words[0])  # CIS-BP brackets an inferred TF
    return words[0], tuple(split_dimer(label))


def split_dimer(name: str) -> list[str]:
    """Return the TFs of ``FOS::JUN`` or ``FOS+JUN``, or the one TF of any other name."""
    return [tf.strip() for tf in re.split(r"::|\+", name)]


def read_motif_names(names: MotifNames, genes: pd.Index) -> dict[str, list[str]]:
    """Return the genes of each motif or protein. Of several columns of symbols, that with most `genes` counts."""
    if isinstance(names, Mapping):
        names = pd.DataFrame(names.items(), columns=list(NAMES)).explode("tf")
    table, _ = load_table(names, "motif_names", [NAMES], "motif and tf")
    motifs, symbols = ([as_text(table.iloc[:, at]) for at in find(table.columns, words)] for words in NAMES.values())
    tfs = max(symbols, key=lambda column: column.isin(genes).sum()).str.split(r"\s*(?:::|[;,])\s*")
    pairs = pd.DataFrame({"motif": motifs[0].str.replace("_(HUMAN|MOUSE)$", "", regex=True), "tf": tfs}).explode("tf")
    return pairs[pairs["tf"] != ""].groupby("motif")["tf"].agg(list).to_dict()
