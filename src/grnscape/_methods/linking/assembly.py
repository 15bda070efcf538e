"""Telling whether peaks and start sites come from one assembly.

Open chromatin gathers at promoters. On its own assembly, a start site lies in a peak many times more often than a place
some kilobases away does. On another assembly the two are alike.
"""

import numpy as np
import pandas as pd

from grnscape._math.intervals import peaks_near, plain_chromosomes

SHIFTS = (-43_300, -29_100, -17_900, -11_700, 11_700, 17_900, 29_100, 43_300)  # to places that stand for chance
ENRICHMENT = 3  # 5 to 37 in real data; it leaves room for the stretches where two assemblies agree
EXCESS = 0.05  # the share of sites above chance that also passes, where peaks are too dense for such enrichment
ENOUGH_BY_CHANCE = 10
ENOUGH_PAIRS = 2e7  # of peaks and sites, at which even shallow data covers dozens of sites


def require_one_assembly(peaks: pd.DataFrame, sites: pd.DataFrame) -> None:
    """Refuse start sites that lie in peaks about as often as by chance, where the data is enough to tell."""
    sites = sites[plain_chromosomes(sites["chrom"]).isin(peaks["chrom"])].drop_duplicates(["chrom", "tss"])
    sites = sites.assign(gene=range(len(sites)))
    covered, *shifted = (
        peaks_near(peaks, sites.assign(tss=sites["tss"] + shift), 0, 0)["gene"].nunique() for shift in (0, *SHIFTS)
    )
    chance = np.median(shifted)
    too_few = chance < ENOUGH_BY_CHANCE and len(peaks) * len(sites) < ENOUGH_PAIRS
    tiled = chance > len(sites) / 2
    promoters_removed = chance >= ENOUGH_BY_CHANCE and covered < chance / 4
    enriched = covered > min(ENRICHMENT * (chance + 1), chance + EXCESS * len(sites))
    if not (too_few or tiled or promoters_removed or enriched):
        raise ValueError(
            f"The peaks and `annotation` seem to be of different assemblies, such as hg19 and hg38. Peaks cover "
            f"{covered:,} of {len(sites):,} start sites, and chance alone gives {chance:,.0f}. Use the annotation of "
            "the assembly that the peaks were called on. If this is it, pass `check_assembly=False`."
        )
