"""From each kind of annotation that `pp.link_peaks` takes to links, named as in the data."""

import logging

import pandas as pd
from anndata import AnnData

from grnscape._core.checks import show
from grnscape._core.logs import logger
from grnscape._input.names import is_same_spelling
from grnscape._io.annotations import read_annotation
from grnscape._io.tables import Table
from grnscape._math.intervals import peaks_near
from grnscape._methods.linking.assembly import require_one_assembly
from grnscape._methods.linking.peaks import match_genes, match_links, peak_intervals


def link_annotation(
    annotation: Table | None, rna: AnnData, atac: AnnData, upstream: int, downstream: int | None, check_assembly: bool
) -> tuple[pd.DataFrame, pd.Series]:
    """Return links (``peak``, ``gene`` and, where known, ``distance``), and the genes that the annotation covers.

    Links in the default window, which has no `downstream` given, also have ``is_upstream``.
    """
    if annotation is None:
        annotation = atac.uns.get("atac", {}).get("peak_annotation")
    if annotation is None:
        raise ValueError("muon stored no peak annotation in this data. Pass a GTF or a table as `annotation`.")
    if (rows := read_annotation(annotation)).empty:
        raise ValueError("`annotation` has no gene with a strand or a peak.")
    genes = _name_genes(rows["gene"], rows.pop("gene_id"), rna)
    if "peak" not in rows:
        peaks = peak_intervals(atac.var_names)
        if check_assembly:
            require_one_assembly(peaks, rows)
        return _link_sites(peaks, rows.assign(gene=genes).dropna(subset="gene"), upstream, downstream), genes
    if "distance" in rows:
        rows = _within_window(rows, upstream, downstream or 0)
    return match_links(rows, genes[rows.index], atac, "annotation"), genes


def _link_sites(peaks: pd.DataFrame, sites: pd.DataFrame, upstream: int, downstream: int | None) -> pd.DataFrame:
    if (links := peaks_near(peaks, sites, upstream, upstream if downstream is None else downstream)).empty:
        starts = [f"{site.chrom}:{site.tss}" for site in sites.head(2).itertuples()]
        raise ValueError(
            f"No peak lies in the window of any gene. The peaks are like {show(peaks.index[:2])} and the start "
            f"sites like {show(starts)}. Use an annotation of the same genome, with the same chromosome names."
        )
    if downstream is None:  # the sign of `distance` does not tell, where a gene has several start sites
        before = peaks_near(peaks, sites, upstream, 0).set_index(["peak", "gene"]).index
        links["is_upstream"] = links.set_index(["peak", "gene"]).index.isin(before)
    return links


def _within_window(links: pd.DataFrame, upstream: int, downstream: int) -> pd.DataFrame:
    """Apply the window to Cell Ranger's signed distances."""
    if in_bodies := links["distance"].isna().sum():
        logger.log(
            logging.WARNING if downstream else logging.INFO,  # without `downstream`, none of them is wanted
            "Cell Ranger gives no distance for %d peaks in a gene's body, so they are left out. A GTF places them.",
            in_bodies,
        )
    if not (near := links["distance"].between(-upstream, downstream)).any():
        raise ValueError("No peak of `annotation` lies in the window of its gene. Raise `upstream`, or pass a GTF.")
    return links[near].astype({"distance": "int64"})


def _name_genes(symbols: pd.Series, identifiers: pd.Series, rna: AnnData) -> pd.Series:
    """Match by identifier where the RNA has one, since symbols change between releases and some are shared."""
    names = dict(zip(_unversioned(rna.var["gene_ids"].astype(str)), rna.var_names, strict=True))
    identifiers = _unversioned(identifiers)
    if not is_same_spelling(pd.Index(identifiers.unique()), pd.Index([*names])):
        return match_genes(symbols, rna, "annotation")
    by_identifier = identifiers.map(names)
    by_symbol = symbols.where(symbols.isin(rna.var_names) & ~symbols.isin(by_identifier))
    return by_identifier.where(by_identifier.notna(), by_symbol).rename("gene")


def _unversioned(identifiers: pd.Series) -> pd.Series:
    return identifiers.str.replace(r"^(ENS[A-Z]*\d+)\.\d+$", r"\1", regex=True)
