"""Small multiome objects and files, and slow but plain answers to compare with."""

import itertools

import numpy as np
import pandas as pd
from anndata import AnnData

from grnscape.datasets._paired import join_modalities

COMPLEMENT = str.maketrans("ACGT", "TGCA")


def multiome(genes, peaks, n_cells=4):
    obs = pd.DataFrame(index=[f"cell{cell}" for cell in range(n_cells)])
    parts = (
        AnnData(np.ones((n_cells, len(names)), np.float32), obs=obs, var=pd.DataFrame(index=names))
        for names in (list(genes), list(peaks))
    )
    return join_modalities(*parts)


def sites(*rows):
    return pd.DataFrame(rows, columns=["gene", "chrom", "tss", "strand"])


def stored(mdata, end):
    return mdata["atac"].uns[f"grnscape_peak_{end}"]["links"]


def pairs(mdata, end):
    return set(stored(mdata, end)[["peak", end]].itertuples(index=False, name=None))


def gtf_line(chrom, feature, start, end, strand, attributes):
    return f"{chrom}\ttest\t{feature}\t{start}\t{end}\t.\t{strand}\t.\t{attributes}\n"


def counts_of(word):
    return 100.0 * np.array([[base == letter for base in "ACGT"] for letter in word])


def jaspar(**words):
    """A motif for each word. In a name, "__" stands for "::"."""
    return "".join(
        f">MA{number:04d}.1\t{name.replace('__', '::')}\n"
        + "".join(f"{b} [ {' '.join(map(str, row))} ]\n" for b, row in zip("ACGT", counts_of(word).T, strict=True))
        for number, (name, word) in enumerate(words.items())
    )


def reverse_complement(sequence):
    return sequence.translate(COMPLEMENT)[::-1]


def plain_log_odds(counts):
    return np.log2((counts + 0.2) / (counts.sum(axis=1, keepdims=True) + 0.8) / 0.25)


def plain_best_score(sequence, scores):
    """The best sum of `scores` over the windows of both strands that hold A, C, G and T alone."""
    best, width = -np.inf, len(scores)
    for strand in (sequence.upper(), reverse_complement(sequence.upper())):
        codes = np.array(["ACGT".find(base) for base in strand], int)
        if len(codes) >= width:
            windows = np.lib.stride_tricks.sliding_window_view(codes, width)
            windows = windows[(windows >= 0).all(axis=1)]
            best = scores[np.arange(width), windows].sum(axis=1).max(initial=best)
    return best


def plain_threshold(scores, pvalue):
    """The least score that at most `pvalue` of all words reach, by listing them; or else the best score."""
    totals = np.sort([sum(word) for word in itertools.product(*scores)])
    shares = 1 - np.searchsorted(totals, totals) / len(totals)
    return totals[shares <= pvalue].min(initial=totals[-1])
