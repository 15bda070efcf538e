"""Links from peaks to genes and to TFs, stored by name in the ``uns`` of the ATAC modality."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from anndata import AnnData

from grnscape._core.checks import show
from grnscape._input.modality import Data, modality, require_writable, store
from grnscape._input.names import require_unique_genes
from grnscape._results.slots import FORMAT_VERSION, PEAK_GENE, PEAK_TF, require_known_format

REMEDY = "Run `pp.link_peaks` and then `pp.link_motifs`. A fit can instead use RNA alone, with `prior=None`."


@dataclass(frozen=True)
class Links:
    """Both kinds of link, for the peaks that the data still has."""

    peak_gene: pd.DataFrame  # peak, gene and, where known, distance; one row for each pair
    peak_tf: pd.DataFrame  # peak, tf and, after a scan, motif and score; one row for each pair
    located_genes: pd.Index  # for any other gene, the TFs that may regulate it are unknown
    known_tfs: pd.Index  # for any other TF, the genes that it may regulate are unknown


def multiome(mdata: Data, rna_mod: str, atac_mod: str) -> tuple[AnnData, AnnData]:
    """Return the RNA and the ATAC modality, once sure that they can be linked by name."""
    if isinstance(mdata, AnnData):
        raise TypeError('Linking needs genes and peaks. Pass `mudata.MuData({"rna": rna, "atac": atac})`.')
    rna, atac = modality(mdata, rna_mod), modality(mdata, atac_mod, "atac_mod")
    require_unique_genes(rna)
    if len(twice := atac.var_names[atac.var_names.duplicated()].unique()):
        raise ValueError(f"Peak names are duplicated: {show(twice)}. Keep one of each.")
    require_writable(atac)
    return rna, atac


def write_links(atac: AnnData, slot: str, links: pd.DataFrame, **fields: object) -> None:
    """Store a table with each name written once, beside lists of names and parameters."""
    names = [column for column in ("peak", "gene", "tf", "motif") if column in links]
    table = links.astype(dict.fromkeys(names, "category")).reset_index(drop=True)
    for column in names:
        used = table[column].cat.remove_unused_categories()
        table[column] = used.cat.rename_categories(_names(used.cat.categories))
    plain = {key: value.to_numpy(object) if isinstance(value, pd.Index) else value for key, value in fields.items()}
    store(atac, uns={slot: {"format_version": FORMAT_VERSION, "links": table, **plain}})


def linked_peaks(atac: AnnData) -> pd.Index:
    """Return the peaks that `pp.link_peaks` gave a gene, in the order of the data."""
    if PEAK_GENE not in atac.uns:
        raise ValueError("Only peaks that are linked to a gene are scanned. Run `pp.link_peaks` first.")
    return atac.var_names[atac.var_names.isin(_present(atac, PEAK_GENE)["peak"])]


def read_peak_gene(atac: AnnData) -> pd.DataFrame:
    """Return the stored links from peaks to genes, which need no motifs."""
    if PEAK_GENE not in atac.uns:
        raise ValueError("The ATAC peaks are not linked to genes. Run `pp.link_peaks`.")
    return _as_text(_present(atac, PEAK_GENE))


def read_links(atac: AnnData, *, among: Iterable[str] | None = None, published: bool = False) -> Links:
    """Return the stored links or, with `among`, only those to these genes and from these TFs.

    With `published`, the default window of `pp.link_peaks` ends at the start site, as in the paper.
    """
    for slot, kind in ((PEAK_GENE, "genes"), (PEAK_TF, "TFs")):
        if slot not in atac.uns:
            raise ValueError(f"The ATAC peaks are not linked to {kind}. {REMEDY}")
    peak_gene, peak_tf = _present(atac, PEAK_GENE), _present(atac, PEAK_TF)
    if published and (upstream := atac.uns[PEAK_GENE].get("is_upstream")) is not None:
        peak_gene = peak_gene[upstream[atac.uns[PEAK_GENE]["links"].index.isin(peak_gene.index)]]
        if "scanned_peaks" in atac.uns[PEAK_TF]:
            peak_tf = peak_tf[peak_tf["peak"].isin(peak_gene["peak"])]
    located, motifs = _names(atac.uns[PEAK_GENE]["located_genes"]), atac.uns[PEAK_TF]
    if "scanned_peaks" in motifs:
        scanned = _names(motifs["scanned_peaks"])
        if len(new := peak_gene["peak"][~peak_gene["peak"].isin(scanned)].unique()):
            raise ValueError(f"Peaks were linked to genes after the scan for motifs: {show(new)}. {REMEDY}")
        unread = peak_gene["peak"].isin(scanned[~motifs["had_sequence"]])  # these may hold any motif
        located = located[~located.isin(peak_gene["gene"][unread])]
    if among is not None:
        among = list(among)
        peak_gene, peak_tf = peak_gene[peak_gene["gene"].isin(among)], peak_tf[peak_tf["tf"].isin(among)]
    return Links(_as_text(peak_gene), _as_text(peak_tf), located, _names(motifs["known_tfs"]))


def join_paths(peak_gene: pd.DataFrame, peak_tf: pd.DataFrame) -> pd.DataFrame:
    """Return a row for each path from a TF through a peak to a gene, in the order of `peak_gene`."""
    # There may be millions of paths, and merging the tables themselves would copy each column three times.
    tables = {"gene": peak_gene, "tf": peak_tf}
    rows = pd.merge(*(pd.DataFrame({"peak": each["peak"], end: range(len(each))}) for end, each in tables.items()))
    paths = {name: column.array[rows[end]] for end, each in tables.items() for name, column in each.items()}
    first = [name for name in ("tf", "gene", "peak", "distance", "motif", "score") if name in paths]
    return pd.DataFrame(dict.fromkeys(first) | paths, copy=False)


def _present(atac: AnnData, slot: str) -> pd.DataFrame:
    stored = atac.uns[slot]
    require_known_format(stored, f"uns[{slot!r}]")
    links = stored["links"]
    if not (kept := links["peak"].isin(atac.var_names)).any():
        raise ValueError(f"The linked peaks, such as {links['peak'].iloc[0]!r}, were all renamed or removed. {REMEDY}")
    return links[kept]


def _names(values: Iterable[str]) -> pd.Index:
    return pd.Index(np.asarray(values, dtype=object), dtype=object)


def _as_text(links: pd.DataFrame) -> pd.DataFrame:
    return links.astype(dict.fromkeys(links.select_dtypes("category"), object)).reset_index(drop=True)
