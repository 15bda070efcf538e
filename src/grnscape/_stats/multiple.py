"""From many p-values to few: combining tests, false discovery rates, and genes from their edges."""

from typing import NamedTuple

import numpy as np
from scipy.stats import cauchy, false_discovery_control


class Outcome(NamedTuple):
    """One test of each of some pairs of genes."""

    effect: np.ndarray
    pvalue: np.ndarray
    supported: np.ndarray
    """For all pairs, tested or not: whether the pooled network has the edge."""


def cauchy_combination(pvalues: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Combine each row of dependent p-values into one (Liu and Xie's Cauchy combination)."""
    return cauchy.sf(cauchy.isf(np.clip(pvalues, 1e-300, 0.99)) @ weights)


def edge_qvalues(outcome: Outcome, pairs: np.ndarray, possible: np.ndarray) -> np.ndarray:
    """Return weighted Benjamini–Hochberg q-values for `pairs`. None is below its own p-value.

    The tested `pairs` were picked from the `possible` ones by a fit to the same cells, which favours those that vary
    by chance. So all possible pairs count as tests. Half of the weight goes to the edges of the pooled network, which
    says nothing about change.
    """
    favoured = outcome.supported & possible
    weights = (1 + favoured * possible.sum() / max(favoured.sum(), 1)) / (1 + favoured.any())
    adjusted = np.ones(len(possible))
    adjusted[pairs] = np.minimum(outcome.pvalue / weights[pairs], 1)
    adjusted[possible] = false_discovery_control(adjusted[possible])
    return np.maximum(adjusted[pairs], outcome.pvalue)


def gene_pvalues(outcome: Outcome, pairs: np.ndarray, possible: np.ndarray, n_genes: int) -> np.ndarray:
    """Return Simes' p-value, for each gene, that none of its possible edges changes. Weights are as for edges."""
    first, second = np.triu_indices(n_genes, 1)
    favoured = outcome.supported & possible
    pvalues, weights = np.full((n_genes, n_genes), np.inf), np.zeros((n_genes, n_genes))
    pvalues[first[pairs], second[pairs]] = pvalues[second[pairs], first[pairs]] = outcome.pvalue
    for family in (possible, favoured):
        members = np.zeros((n_genes, n_genes))
        members[first, second] = members[second, first] = family
        weights += members / np.maximum(members.sum(axis=1, keepdims=True), 1)
    weights /= np.maximum(weights.sum(axis=1, keepdims=True), 1)
    ordered = np.sort(np.divide(pvalues, weights, out=np.full_like(pvalues, np.inf), where=weights > 0), axis=1)
    return np.minimum((ordered / np.arange(1, n_genes + 1)).min(axis=1), 1)
