"""Matching the peaks and genes that a table names to those of the data."""

import pandas as pd
from anndata import AnnData

from grnscape._data.names import show, spelling_hint
from grnscape._genome.intervals import parse_peaks
from grnscape._runtime import logger

PEAK_HEADERS = ["peaks", "region", "peakname", "peakid"]


def peak_intervals(names: pd.Index) -> pd.DataFrame:
    """Return the interval of each peak, refusing names that spell none."""
    peaks = parse_peaks(names)
    if len(peaks) < len(names):
        raise ValueError(
            f"Peak names must be intervals such as 'chr1:100-200', unlike {show(names[~names.isin(peaks.index)])}. "
            "Rename or remove them, or pass ready links."
        )
    return peaks


def match_genes(names: pd.Series, rna: AnnData, argument: str, *, ignore_case: bool = False) -> pd.Series:
    """Return each name as the RNA spells it, or NaN. No match at all is refused."""
    spellings = {gene: gene for gene in rna.var_names}
    if ignore_case:
        alike = rna.var_names.groupby(rna.var_names.str.casefold())
        for name in set(names).difference(spellings):
            if len(genes := alike.get(name.casefold(), [])) > 1:
                raise ValueError(f"Without case, {name!r} in `{argument}` could be any of {show(genes)}. Rename it.")
            if len(genes):
                spellings[name] = genes[0]
    matched = names.map(spellings)
    if matched.isna().all():
        given = pd.Index(names.unique())
        raise KeyError(f"The RNA has none of the genes in `{argument}`: {show(given)}. {spelling_hint(given, rna.var)}")
    return matched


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
            logger.info(
                "`%s`: %d of %d %s are not in the data: %s.", argument, len(lost), given.nunique(), kind, show(lost)
            )
    kept = links.assign(peak=peaks, **{end: genes}).dropna(subset=["peak", end]).drop_duplicates(["peak", end])
    if kept.empty:
        raise ValueError(f"No row of `{argument}` has both its peak and its {end} in the data. Is it for other data?")
    return kept
