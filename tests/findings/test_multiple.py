"""q-values against SciPy, and against planted nulls."""

import numpy as np
import pytest
from scipy.special import ndtr
from scipy.stats import false_discovery_control

from grnscape._stats.multiple import Outcome, edge_qvalues, gene_pvalues

N_GENES, N_PAIRS = 30, 435
ALL, POSSIBLE = np.arange(N_PAIRS), np.ones(N_PAIRS, bool)


def outcome(rng, n_changed, n_supported=60):
    scores = rng.normal(size=N_PAIRS) + 3 * (n_changed > ALL)
    return Outcome(scores, 2 * ndtr(-np.abs(scores)), (n_supported > ALL) * rng.uniform(0.2, 1, N_PAIRS))


def test_without_a_pooled_network_they_are_storeys():
    tests = outcome(np.random.default_rng(0), 100, n_supported=0)
    null_share = (1 + (tests.pvalue > 0.5).sum()) / (N_PAIRS / 2)
    expected = np.maximum(null_share * false_discovery_control(tests.pvalue), tests.pvalue)
    np.testing.assert_allclose(edge_qvalues(tests, ALL, POSSIBLE), expected)


@pytest.mark.parametrize("n_changed", [0, 10, 40])
def test_the_false_discovery_rate_holds(n_changed):
    rng = np.random.default_rng(n_changed)
    calls = np.array([edge_qvalues(outcome(rng, n_changed), ALL, POSSIBLE) < 0.05 for _ in range(600)])
    assert 0.015 < np.mean(calls[:, n_changed:].sum(axis=1) / np.maximum(calls.sum(axis=1), 1)) < 0.07


def test_gene_pvalues_are_uniform_under_the_null():
    rng = np.random.default_rng(0)
    pvalues = np.array([gene_pvalues(outcome(rng, 0), ALL, POSSIBLE, N_GENES) for _ in range(300)])
    assert np.mean(pvalues < 0.05) == pytest.approx(0.05, abs=0.012)
