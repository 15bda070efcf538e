"""Gene set tests through gseapy.

gseapy changes the case of names and splits them at separators, so it sees only numbered tokens. Genes are positions.
"""

from collections.abc import Iterable, Mapping

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.stats import false_discovery_control

SMALLEST_PVALUE = 1e-5  # each further digit costs more sampling
MIN_NOISE = 0.2  # GSEA's floor under a standard deviation, as a share of the mean


def over_representation(chosen: np.ndarray, sets: Mapping[str, np.ndarray], n_genes: int) -> pd.DataFrame:
    """Test each set by the hypergeometric law. The effect is the log₂ odds ratio, with 0.5 added to each count."""
    import gseapy

    hits = [chosen[np.isin(chosen, genes)] for genes in sets.values()]
    overlap, size = np.array([len(genes) for genes in hits]), np.array([len(genes) for genes in sets.values()])
    pvalues = np.ones(len(sets))  # gseapy leaves out the sets without a hit, which count as tests all the same
    if overlap.any():
        result = gseapy.enrich(_tokens(chosen), _token_sets(sets), background=_tokens(np.arange(n_genes))).res2d
        pvalues[_positions(result["Term"])] = np.minimum(result["P-value"], 1)
    inside = (overlap + 0.5) / (size - overlap + 0.5)
    outside = (len(chosen) - overlap + 0.5) / (n_genes - size - len(chosen) + overlap + 0.5)
    return _table(sets, np.log2(inside / outside), pvalues, false_discovery_control(pvalues), hits)


def ranked_enrichment(scores: np.ndarray, sets: Mapping[str, np.ndarray], seed: int, threads: int) -> pd.DataFrame:
    """Run GSEA on a score for each gene. The effect is the normalised enrichment score."""
    import gseapy

    order = np.argsort(-scores, kind="stable")
    untied = scores[order] - 1e-9 * np.arange(len(order))
    options = {"min_size": 1, "max_size": len(scores), "method": "multilevel", "eps": SMALLEST_PVALUE, "seed": seed}
    result = gseapy.prerank(pd.Series(untied, _tokens(order)), _token_sets(sets), threads=threads, **options).res2d
    result = result.iloc[np.argsort(_positions(result["Term"]))]
    effect = np.nan_to_num(result["NES"].to_numpy(float))
    pvalues = np.nan_to_num(result["NOM p-val"].to_numpy(float), nan=1)
    leading = [_positions(filter(None, genes.split(";"))) for genes in result["Lead_genes"]]
    return _table(sets, effect, pvalues, false_discovery_control(pvalues), leading)


def signal_to_noise(values: sparse.csr_array, members: np.ndarray) -> np.ndarray:
    """Return each gene's difference in mean between `members` and the rest, over the sum of their deviations."""
    sides = np.stack([members, ~members]).astype(np.float64)
    counts = sides.sum(axis=1, keepdims=True)
    mean = sides @ values / counts
    spread = np.sqrt(np.maximum(sides @ values.power(2) - counts * mean**2, 0) / (counts - 1))
    noise = np.maximum(spread, MIN_NOISE * np.abs(mean))
    return (mean[0] - mean[1]) / np.where(noise > 0, noise, MIN_NOISE).sum(axis=0)


def _table(
    sets: Mapping[str, np.ndarray], effect: np.ndarray, pvalues: np.ndarray, qvalues: np.ndarray, hits: list
) -> pd.DataFrame:
    sizes = {"n_hits": [len(genes) for genes in hits], "n_genes": [len(genes) for genes in sets.values()]}
    columns = {"term": list(sets), "effect": effect, "pvalue": pvalues, "qvalue": qvalues, **sizes, "genes": hits}
    return pd.DataFrame(columns).iloc[np.lexsort([-np.abs(effect), pvalues])]


def _tokens(positions: np.ndarray) -> list[str]:
    return [f"N{position}" for position in positions]


def _token_sets(sets: Mapping[str, np.ndarray]) -> dict[str, list[str]]:
    return {f"N{place}": _tokens(genes) for place, genes in enumerate(sets.values())}


def _positions(tokens: Iterable[str]) -> np.ndarray:
    return np.array([int(token[1:]) for token in tokens], np.intp)
