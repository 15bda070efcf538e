"""Peak names as intervals, and the peaks near each transcription start site (TSS).

Peaks are 0-based and half-open, as in BED. A TSS is 1-based, as in a GTF.
"""

import re

import numpy as np
import pandas as pd

PEAK_NAME = re.compile(r"(.+)[:_-](\d{1,18})[:_-](\d{1,18})")
HUMAN = {f"NC_{number:06d}": str(name) for number, name in enumerate([*range(1, 23), "X", "Y"], start=1)}
MOUSE = {f"NC_{number:06d}": str(name) for number, name in enumerate([*range(1, 20), "X", "Y"], start=67)}
ALIASES = HUMAN | MOUSE | {"NC_012920": "MT", "NC_005089": "MT", "M": "MT"}


def plain_chromosome(name: str) -> str:
    """Spell a chromosome as Ensembl does, so that ``chr1``, ``1`` and ``NC_000001.11`` compare equal."""
    name = re.sub("^chr", "", name, flags=re.IGNORECASE).replace("-", "_")  # Seurat turns "_" into "-"
    return ALIASES.get(name.partition(".")[0], name)


def plain_chromosomes(names: pd.Series) -> pd.Series:
    """Apply `plain_chromosome` to a column."""
    return names.map({name: plain_chromosome(name) for name in names.unique()})


def parse_peaks(names: pd.Index) -> pd.DataFrame:
    """Return ``chrom``, ``start`` and ``end``, indexed by name, for those names that spell an interval."""
    matches = ((name, PEAK_NAME.fullmatch(name.replace(",", ""))) for name in names.tolist())
    rows = [(name, m[1], int(m[2]), int(m[3])) for name, m in matches if m]
    peaks = pd.DataFrame(rows, columns=["peak", "chrom", "start", "end"]).set_index("peak")
    peaks["chrom"] = plain_chromosomes(peaks["chrom"])
    return peaks[peaks["start"] < peaks["end"]]


def peaks_near(peaks: pd.DataFrame, sites: pd.DataFrame, upstream: int, downstream: int) -> pd.DataFrame:
    """Return ``peak``, ``gene`` and ``distance`` for each peak with a base in the window of a gene's TSS.

    `sites` has ``gene``, ``chrom``, ``tss`` and ``forward``. The window is the TSS, `upstream` bases before it and
    `downstream` after it. The distance is to the peak's nearest base, negative upstream, from the gene's nearest TSS.
    """
    tss, forward = sites["tss"].to_numpy(np.int64) - 1, sites["forward"].to_numpy(bool)
    first, last = tss - np.where(forward, upstream, downstream), tss + np.where(forward, downstream, upstream)
    starts, ends = peaks["start"].to_numpy(), peaks["end"].to_numpy()
    peaks_on = peaks.groupby("chrom").indices
    pairs = [np.empty((2, 0), np.int64)]
    for chrom, here in sites.groupby(plain_chromosomes(sites["chrom"])).indices.items():
        if (there := peaks_on.get(chrom)) is not None:
            peak, site = _overlaps(starts[there], ends[there] - 1, first[here], last[here])
            pairs.append(np.stack([there[peak], here[site]]))
    peak, site = np.hstack(pairs)
    distance = (np.clip(tss[site], starts[peak], ends[peak] - 1) - tss[site]) * np.where(forward[site], 1, -1)
    codes, genes = pd.factorize(sites["gene"])
    links = pd.DataFrame({"peak": peak, "gene": codes[site], "distance": distance})
    links = links.iloc[np.lexsort([distance, np.abs(distance), peak])].drop_duplicates(["peak", "gene"])
    return links.assign(peak=peaks.index[links["peak"]], gene=genes[links["gene"]])


def _overlaps(
    first: np.ndarray, last: np.ndarray, other_first: np.ndarray, other_last: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the positions of all overlapping pairs of closed intervals: one of the two starts within the other."""
    inner, other_outer = _within(first, other_first, other_last)
    other_inner, outer = _within(other_first, first + 1, last)
    return np.concatenate([inner, outer]), np.concatenate([other_outer, other_inner])


def _within(points: np.ndarray, first: np.ndarray, last: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the positions of each point and each closed interval that holds it."""
    order = np.argsort(points)
    low = np.searchsorted(points[order], first)
    counts = np.searchsorted(points[order], last, side="right") - low
    ranks = np.arange(counts.sum()) + np.repeat(low + counts - np.cumsum(counts), counts)
    return order[ranks], np.repeat(np.arange(len(first)), counts)
