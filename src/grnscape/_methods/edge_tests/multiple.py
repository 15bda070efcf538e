"""From many p-values to few: combining tests, false discovery rates, and genes from their edges."""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtri
from scipy.stats import cauchy, false_discovery_control

from grnscape._math.cells import groups
from grnscape._math.tuning import FALSE_DISCOVERY_RATE
from grnscape._methods.edge_tests.tuning import MIN_NULL_SHARE, POWER, SUPPORTED_SHARE


class Outcome(NamedTuple):
    """One test of each of some edges."""

    effect: np.ndarray
    pvalue: np.ndarray
    error: np.ndarray
    """The standard error of the difference between two halves of the cells, or two conditions."""


def cauchy_combination(pvalues: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Combine each row of dependent p-values into one (Liu and Xie's Cauchy combination)."""
    return cauchy.sf(cauchy.isf(np.clip(pvalues, 1e-300, 0.99)) @ weights)


def budget(support: np.ndarray, n_possible: int) -> np.ndarray:
    """Return each tested edge's share of the error budget.

    Most goes to the edges of the pooled network, by their `support`. Any other edge was picked by a fit to the same
    cells, which favours those that vary by chance, so the rest is spread over all pairs that it could have picked.
    """
    supported = SUPPORTED_SHARE if support.any() else 0
    return supported * support / max(support.sum(), 1e-12) + (1 - supported) / n_possible


def edge_qvalues(pvalues: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Return Benjamini–Hochberg q-values, weighted by `shares` of the budget. None is below its own p-value.

    The weighted share of true nulls is estimated as by Storey, from p-values above a half and pairs left untested.
    """
    if not len(pvalues):
        return pvalues
    null_share = np.clip(2 * (shares.max() + 1 - shares[pvalues <= 0.5].sum()), MIN_NULL_SHARE, 1)
    adjusted = false_discovery_control(np.minimum(null_share * pvalues / (shares * len(shares)), 1))
    return np.maximum(adjusted, pvalues)


def detectable(outcome: Outcome, shares: np.ndarray, qvalues: np.ndarray) -> np.ndarray:
    """Return the change in each edge that would be called four times in five, beside the calls that were made."""
    level = np.minimum(shares * (1 + (qvalues < FALSE_DISCOVERY_RATE).sum()), 1) * FALSE_DISCOVERY_RATE
    return outcome.error * (ndtri(POWER) - ndtri(level / 2))


def gene_pvalues(pvalues: np.ndarray, support: np.ndarray, ends: np.ndarray, n_possible: np.ndarray) -> np.ndarray:
    """Return Simes' p-value, for each gene, that none of its `n_possible` edges changes. `ends` is 2 × edges."""
    combined, genes = np.ones(len(n_possible)), ends.ravel()
    for rows in groups(genes) if len(genes) else []:
        gene, edges = genes[rows[0]], rows % len(pvalues)
        ordered = np.sort(pvalues[edges] / budget(support[edges], n_possible[gene]))
        combined[gene] = min((ordered / np.arange(1, len(edges) + 1)).min(), 1)
    return combined
