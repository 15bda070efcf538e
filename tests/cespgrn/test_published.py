"""The published preset against the authors' program, and τ against its definition."""

import itertools

import numpy as np
import pytest
from scipy import sparse
from scipy.stats import kendalltau

import grnscape as gs
from grnscape._math.cells import Cells
from grnscape._math.geometry import connected_population
from grnscape._math.kernel import Kernel
from grnscape._math.solvers.backend import Backend
from grnscape._math.solvers.descent import Solver
from grnscape._math.solvers.kendall import kendall_tau
from grnscape._methods.cespgrn.neighbourhood import kendall_moments
from grnscape._methods.cespgrn.settings import PRESETS

OFF_DIAGONAL = ~np.eye(12, dtype=bool)


def test_each_stage(golden):
    kernel = Kernel.from_bandwidth(connected_population(golden["coordinates"]), 0.1)
    np.testing.assert_allclose(kernel.weights(), golden["kernel"], atol=1e-6)

    cells = Cells(sparse.csr_array(golden["expression"]), np.arange(12), None, np.zeros(150, int))
    moments = kendall_moments(cells, kernel, PRESETS["published"], Backend())
    np.testing.assert_allclose([moments[j] for j in range(150)], golden["local_correlation"], atol=2e-3)
    smoothed = moments.smooth(kernel.weights())
    np.testing.assert_allclose(smoothed, golden["smoothed_correlation"], atol=1e-3)

    solver, lasso = Solver(12), np.full((12, 12), 0.1, np.float32)
    precisions = [solver.solve(matrix, lasso, 0 * lasso)[0] for matrix in smoothed]
    np.testing.assert_allclose(precisions, golden["precision"], atol=5e-3)


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("partial_correlation", {"bandwidths": 0.1, "penalties": 0.1}),
        ("ensemble", {}),
        ("ensemble_tfs", {"tfs": ["0", "1", "2"]}),
    ],
)
def test_whole_call(golden, golden_input, name, settings, computer):
    gs.tl.cespgrn(golden_input, preset="published", use_rep="coordinates", **computer, **settings)
    errors = np.abs(gs.get.tensor(golden_input) - golden[name])[:, OFF_DIAGONAL]
    assert errors.max() < 0.015
    assert errors.mean() < 5e-4
    assert golden_input.obs["cespgrn_converged"].all()
    assert (golden_input.obsm["cespgrn"] != sparse.eye(150)).nnz == 0


@pytest.mark.parametrize("zeros", ["skip", "discount", "tie"])
@pytest.mark.parametrize("spread", [1, 12], ids=["even", "one cell dominates"])
def test_tau_is_its_definition(zeros, spread):
    rng = np.random.default_rng(spread)
    values, batches = rng.poisson(1.5, (60, 5)).astype(np.float32), rng.integers(2, size=60)
    weights = np.exp(spread * rng.standard_normal(60))
    weights /= weights.sum()
    concordance, total, squares = np.zeros((5, 5)), np.zeros((5, 5)), np.zeros(5)
    for k, other in itertools.permutations(range(60), 2):
        weight = weights[k] * weights[other] * (batches[k] == batches[other])
        detected = (values[k] != 0) & (values[other] != 0)
        signs = np.sign(values[k] - values[other]).astype(float) * (1 if zeros == "tie" else detected)
        concordance += weight * np.outer(signs, signs)
        total += weight * (np.outer(detected, detected) if zeros == "skip" else 1)
        squares += weight * signs**2
    expected = concordance / ((np.sqrt(np.outer(squares, squares)) if zeros == "tie" else total) + 1e-12)
    np.testing.assert_allclose(kendall_tau(values, weights, batches, zeros), expected, atol=1e-4)


def test_ties_give_scipys_tau_b():
    values = np.random.default_rng(0).poisson(1, (80, 2)).astype(np.float32)
    tau = kendall_tau(values, np.full(80, 1 / 80), np.zeros(80, int), "tie")
    assert tau[0, 1] == pytest.approx(kendalltau(*values.T).statistic, abs=1e-5)


def test_counts_are_log_normalised_first(small, fit):
    sc = pytest.importorskip("scanpy")
    settings = {"preset": "published", "bandwidths": 1, "penalties": 0.1, "n_neighbors": 30}
    from_counts = fit(small, **settings)
    sc.pp.normalize_total(small)
    sc.pp.log1p(small)
    assert np.abs(fit(small, **settings) - from_counts).max() < 0.01


def test_the_graph_grows_until_it_connects():
    line = np.arange(10.0)[:, None]
    distances = connected_population(np.vstack([line, line + 100])).distances
    assert distances[0, -1] == pytest.approx(109)
