"""From many p-values to few: combining tests, false discovery rates, and genes from their edges."""

from typing import NamedTuple

import numpy as np
from scipy.stats import cauchy, false_discovery_control

SUPPORTED_SHARE = 0.9  # of the error budget, for the edges of the pooled network
MIN_NULL_SHARE = 0.5  # tests depend on one another, so a lower estimate is not trusted


class Outcome(NamedTuple):
    """One test of each of some pairs of genes."""

    effect: np.ndarray
    pvalue: np.ndarray
    support: np.ndarray
    """For all pairs, tested or not: how clearly the pooled network has the edge, from 0 to 1."""


def cauchy_combination(pvalues: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Combine each row of dependent p-values into one (Liu and Xie's Cauchy combination)."""
    return cauchy.sf(cauchy.isf(np.clip(pvalues, 1e-300, 0.99)) @ weights)


def edge_qvalues(outcome: Outcome, pairs: np.ndarray, possible: np.ndarray) -> np.ndarray:
    """Return weighted Benjamini–Hochberg q-values for `pairs`. None is below its own p-value.

    The tested `pairs` were picked from the `possible` ones by a fit to the same cells, which favours those that vary
    by chance. So all possible pairs count as tests. Most of the weight goes to the edges of the pooled network, which
    says nothing about change. The weighted share of true nulls is estimated as by Storey, from p-values above a half.
    """
    weights, adjusted = _weights(outcome.support, possible), np.ones(len(possible))
    adjusted[pairs] = outcome.pvalue
    null_share = np.clip(2 * (weights.max() + weights[adjusted > 0.5].sum()), MIN_NULL_SHARE, 1)
    adjusted[pairs] = np.minimum(null_share * outcome.pvalue / (weights[pairs] * possible.sum()), 1)
    adjusted[possible] = false_discovery_control(adjusted[possible])
    return np.maximum(adjusted[pairs], outcome.pvalue)


def gene_pvalues(outcome: Outcome, pairs: np.ndarray, possible: np.ndarray, n_genes: int) -> np.ndarray:
    """Return Simes' p-value, for each gene, that none of its possible edges changes. Weights are as for edges."""
    upper = np.triu_indices(n_genes, 1)

    def square(by_pair: np.ndarray) -> np.ndarray:
        matrix = np.zeros((n_genes, n_genes))
        matrix[upper] = matrix.T[upper] = by_pair
        return matrix

    pvalues = np.full(len(possible), np.inf)
    pvalues[pairs] = outcome.pvalue
    pvalues, weights = square(pvalues), _weights(square(outcome.support), square(possible))
    ordered = np.sort(np.divide(pvalues, weights, out=np.full_like(pvalues, np.inf), where=weights > 0), axis=1)
    return np.minimum((ordered / np.arange(1, n_genes + 1)).min(axis=1), 1)


def _weights(support: np.ndarray, possible: np.ndarray) -> np.ndarray:
    """Return each test's share of the error budget, which sums to 1 along the last axis."""

    def shares(values: np.ndarray) -> np.ndarray:
        return values / np.maximum(values.sum(axis=-1, keepdims=True), 1e-12)

    return shares((1 - SUPPORTED_SHARE) * shares(possible) + SUPPORTED_SHARE * shares(support * possible))
