"""Linking peaks to the TFs that may bind them."""

from grnscape._data.links import PEAK_TF, multiome, write_links
from grnscape._data.modality import Data
from grnscape._data.peaks import PEAK_HEADERS, match_genes, match_links
from grnscape._data.tables import Table, read_table


def link_motifs(mdata: Data, *, table: Table, rna_mod: str = "rna", atac_mod: str = "atac") -> None:
    """Link peaks to TFs, from a table with the columns ``peak`` and ``tf``."""
    rna, atac = multiome(mdata, rna_mod, atac_mod)
    links = read_table(table, "table", {"peak": PEAK_HEADERS, "tf": []})
    tfs = match_genes(links["tf"], rna, "table")
    write_links(atac, PEAK_TF, match_links(links, tfs, atac, "table"), known_tfs=rna.var_names[rna.var_names.isin(tfs)])
