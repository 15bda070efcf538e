"""q-values against SciPy, and against planted nulls."""

import numpy as np
import pytest
from scipy.special import ndtr
from scipy.stats import false_discovery_control

from grnscape._methods.edge_tests.multiple import budget, edge_qvalues, gene_pvalues

N_GENES, N_PAIRS = 30, 435
ALL = np.arange(N_PAIRS)


def outcome(rng, n_changed, n_supported=60):
    scores = rng.normal(size=N_PAIRS) + 3 * (n_changed > ALL)
    return 2 * ndtr(-np.abs(scores)), (n_supported > ALL) * rng.uniform(0.2, 1, N_PAIRS)


def qvalues(pvalues, support):
    return edge_qvalues(pvalues, budget(support, N_PAIRS))


def test_without_a_pooled_network_they_are_storeys():
    pvalues, support = outcome(np.random.default_rng(0), 100, n_supported=0)
    null_share = (1 + (pvalues > 0.5).sum()) / (N_PAIRS / 2)
    expected = np.maximum(null_share * false_discovery_control(pvalues), pvalues)
    np.testing.assert_allclose(qvalues(pvalues, support), expected)


@pytest.mark.parametrize("n_changed", [0, 10, 40])
def test_the_false_discovery_rate_holds(n_changed):
    rng = np.random.default_rng(n_changed)
    calls = np.array([qvalues(*outcome(rng, n_changed)) < 0.05 for _ in range(600)])
    assert 0.015 < np.mean(calls[:, n_changed:].sum(axis=1) / np.maximum(calls.sum(axis=1), 1)) < 0.07


def test_gene_pvalues_are_uniform_under_the_null():
    rng, ends = np.random.default_rng(0), np.array(np.triu_indices(N_GENES, 1))
    pvalues = np.array([gene_pvalues(*outcome(rng, 0), ends, np.full(N_GENES, N_GENES - 1)) for _ in range(300)])
    assert np.mean(pvalues < 0.05) == pytest.approx(0.05, abs=0.012)
