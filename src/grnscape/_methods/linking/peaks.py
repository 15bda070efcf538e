"""Matching the peaks and genes that a table names to those of the data."""

import pandas as pd
from anndata import AnnData

from grnscape._core.checks import show
from grnscape._core.logs import logger
from grnscape._input.assay import Assay
from grnscape._input.names import is_same_spelling, spelling_hint
from grnscape._math.intervals import parse_peaks


def peak_intervals(names: pd.Index) -> pd.DataFrame:
    """Return the interval of each peak, refusing names that spell none."""
    peaks = parse_peaks(names)
    if len(peaks) < len(names):
        raise ValueError(
            f"Peak names must be intervals such as 'chr1:100-200', unlike {show(names[~names.isin(peaks.index)])}. "
            "Rename or remove them, or pass ready links."
        )
    return peaks


def named_genes(rna: AnnData, gene_symbols: str | None) -> tuple[AnnData, pd.Series]:
    """Return the genes under the names that files use, and by those names their ``var_names``, which links store."""
    genes = (assay := Assay(rna, gene_symbols=gene_symbols)).named()
    genes.var = genes.var.assign(gene_ids=genes.var.get("gene_ids", assay.ids))
    return genes, pd.Series(assay.ids, assay.names)


def match_genes(names: pd.Series, rna: AnnData, argument: str) -> pd.Series:
    """Return each name that the RNA has, or NaN. Names that match by chance alone, or not at all, are refused."""
    if not is_same_spelling(given := pd.Index(names.unique()), rna.var_names):
        lost = given[~given.isin(rna.var_names)]
        share = "none" if len(lost) == len(given) else "few"
        raise KeyError(
            f"The RNA has {share} of the genes in `{argument}`: it lacks {show(lost)}. {spelling_hint(lost, rna.var)}"
        )
    return names.where(names.isin(rna.var_names))


def match_peaks(names: pd.Series, atac: AnnData, argument: str) -> pd.Series:
    """Return each name as the ATAC spells that interval, or NaN. No match at all is refused."""
    matched = names.where(names.isin(atac.var_names))
    if len(others := parse_peaks(pd.Index(names[matched.isna()].unique()))):
        own = parse_peaks(atac.var_names).drop_duplicates().reset_index(names="own")
        respelled = others.reset_index().merge(own).set_index("peak")["own"]
        matched = matched.where(matched.notna(), names.map(respelled).astype(object))
    if matched.isna().all():
        raise KeyError(
            f"`{argument}` has peaks like {show(names.unique()[:2])}, and the data has none of them: its peaks are "
            f"like {show(atac.var_names[:2])}. Both must come from one set of peaks, with the same start and end."
        )
    return matched


def match_links(links: pd.DataFrame, genes: pd.Series, atac: AnnData, argument: str) -> pd.DataFrame:
    """Return the distinct links with both ends in the data. `genes` is the second column after `match_genes`."""
    end, peaks = str(genes.name), match_peaks(links["peak"], atac, argument)
    for kind, given, matched in (("peaks", links["peak"], peaks), ("genes", links[end], genes)):
        if len(lost := given[matched.isna()].unique()):
            logger.warning(
                "`%s`: %d of %d %s are not in the data: %s.", argument, len(lost), given.nunique(), kind, show(lost)
            )
    kept = links.assign(peak=peaks, **{end: genes}).dropna(subset=["peak", end]).drop_duplicates(["peak", end])
    if kept.empty:
        raise ValueError(f"No row of `{argument}` has both its peak and its {end} in the data. Is it for other data?")
    return kept
