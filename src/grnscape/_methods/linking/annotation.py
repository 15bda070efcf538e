"""From each kind of annotation that `pp.link_peaks` takes to links, named as in the data."""

import os

import pandas as pd
from anndata import AnnData

from grnscape._core.checks import show
from grnscape._input.names import is_same_spelling
from grnscape._io import gtf
from grnscape._io.tables import Table, as_numbers, as_positions, has_columns, load_table, read_table
from grnscape._math.intervals import peaks_near
from grnscape._methods.linking.peaks import PEAK_HEADERS, match_genes, match_links, peak_intervals

GENE_HEADERS = ["genename", "symbol", "genesymbol", "target", "targetgene"]
SITES = {
    "gene": GENE_HEADERS,
    "chrom": ["chr", "chromosome", "seqnames", "seqname", "chromosomescaffoldname"],
    "tss": ["transcriptionstartsite", "transcriptionstartsitetss"],
    "strand": [],
}
READY = {"peak": PEAK_HEADERS, "gene": GENE_HEADERS}
CELL_RANGER: dict[str, list[str]] = {"distance": [], "peak_type": []}
IS_FORWARD = {"+": True, "1": True, "+1": True, "1.0": True, "-": False, "−": False, "-1": False, "-1.0": False}


def link_annotation(
    annotation: Table | None, rna: AnnData, atac: AnnData, upstream: int, downstream: int
) -> tuple[pd.DataFrame, pd.Series]:
    """Return links (``peak``, ``gene`` and, where known, ``distance``), and the genes that the annotation covers."""
    if annotation is None:
        annotation = atac.uns.get("atac", {}).get("peak_annotation")
    if annotation is None:
        raise ValueError("muon stored no peak annotation in this data. Pass a GTF or a table as `annotation`.")
    if isinstance(annotation, str | os.PathLike) and gtf.is_gtf(annotation):
        sites = gtf.read_sites(annotation)
        sites["gene"] = _name_genes(sites["gene"], sites["gene_id"], rna)
        return _link_sites(sites, atac, upstream, downstream)
    table = load_table(annotation, "annotation", SITES, READY)
    if not has_columns(table.columns, READY):
        return _link_sites(_read_sites(table, rna), atac, upstream, downstream)
    if has_columns(table.columns, CELL_RANGER):
        return _link_cell_ranger(table, rna, atac, upstream, downstream)
    links = read_table(table, "annotation", READY)
    genes = match_genes(links["gene"], rna, "annotation")
    return match_links(links, genes, atac, "annotation"), genes


def _read_sites(table: pd.DataFrame, rna: AnnData) -> pd.DataFrame:
    sites = read_table(table, "annotation", SITES)
    tss, forward = as_positions(sites["tss"], "annotation"), sites["strand"].map(IS_FORWARD)
    if (bad := forward.isna()).any():
        raise ValueError(f"`annotation` has the row {sites[bad].iloc[0].tolist()}. Give + or - as the strand.")
    return sites.assign(gene=match_genes(sites["gene"], rna, "annotation"), tss=tss, forward=forward)


def _link_sites(sites: pd.DataFrame, atac: AnnData, upstream: int, downstream: int) -> tuple[pd.DataFrame, pd.Series]:
    sites = sites.dropna(subset="gene")
    links = peaks_near(peak_intervals(atac.var_names), sites, upstream, downstream)
    if links.empty:
        starts = [f"{site.chrom}:{site.tss}" for site in sites.head(2).itertuples()]
        raise ValueError(
            f"No peak lies in the window of any gene. The peaks are like {show(atac.var_names[:2])} and the start "
            f"sites like {show(starts)}. Use an annotation of the same genome, with the same chromosome names."
        )
    return links, sites["gene"]


def _link_cell_ranger(
    table: pd.DataFrame, rna: AnnData, atac: AnnData, upstream: int, downstream: int
) -> tuple[pd.DataFrame, pd.Series]:
    """Apply the window to the signed distances of the annotation that muon keeps."""
    links = read_table(table, "annotation", {"peak": PEAK_HEADERS}, {"gene": GENE_HEADERS, "distance": []})
    links = links[links["gene"] != ""]  # intergenic peaks
    links = links.assign(distance=as_numbers(links["distance"], "annotation").astype("int64"))
    genes = _name_genes(links["gene"], links["gene"], rna)
    if not (near := links["distance"].between(-upstream, downstream)).any():
        raise ValueError("No peak of `annotation` lies in the window of its gene. Raise `upstream` or `downstream`.")
    return match_links(links[near], genes[near], atac, "annotation"), genes


def _name_genes(symbols: pd.Series, identifiers: pd.Series, rna: AnnData) -> pd.Series:
    """Match by identifier where the RNA has one, since symbols change between releases and some are shared."""
    known = rna.var["gene_ids"].astype(str) if "gene_ids" in rna.var else rna.var_names.to_series()
    names = dict(zip(_unversioned(known), rna.var_names, strict=True))
    identifiers = _unversioned(identifiers)
    if not is_same_spelling(pd.Index(identifiers), pd.Index([*names])):
        return match_genes(symbols, rna, "annotation")
    by_identifier = identifiers.map(names)
    by_symbol = symbols.where(symbols.isin(rna.var_names) & ~symbols.isin(by_identifier))
    return by_identifier.where(by_identifier.notna(), by_symbol).rename("gene")


def _unversioned(identifiers: pd.Series) -> pd.Series:
    return identifiers.str.replace(r"^(ENS[A-Z]*\d+)\.\d+$", r"\1", regex=True)
