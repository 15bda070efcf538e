import numpy as np
import pytest
from scipy.stats import false_discovery_control
from sklearn.covariance import graphical_lasso

from grnscape._core.tasks import threads
from grnscape._math.pooled.confidence import shared_qvalues
from grnscape._math.pooled.latent import LatentModel
from grnscape._math.solvers import descent as solver
from grnscape._math.solvers import linear
from grnscape._math.solvers.backend import Backend
from grnscape._math.solvers.descent import Solver


def correlation(seed, n_cells=200, n_genes=20):
    rng = np.random.default_rng(seed)
    mixing = np.eye(n_genes) + rng.normal(size=(n_genes, n_genes)) * (rng.random((n_genes, n_genes)) < 0.1)
    return np.corrcoef((rng.normal(size=(n_cells, n_genes)) @ mixing).T).astype(np.float32)


def plain_admm(sample, lasso, ridge, n_iterations):
    """Return the partial correlations of Eq. 5, in float64 and with a step of 1."""
    exact, dual = np.eye(len(sample)), np.zeros(sample.shape)
    for _ in range(n_iterations):
        values, vectors = np.linalg.eigh(exact - dual - sample)
        pull = (vectors * (values + np.sqrt(values**2 + 4)) / 2) @ vectors.T + dual
        exact = (pull - pull.clip(-lasso, lasso)) / (1 + 2 * ridge)
        dual = pull - exact
    return solver.partial_correlation(exact)


@pytest.fixture
def engine(computer):
    return Backend.choose(**computer, client=None, n_jobs=1).engine


def solve(engine, problems):
    precisions, converged = engine.solve(*(engine.put(np.array(part)) for part in zip(*problems, strict=True)))
    return list(zip(engine.fetch(precisions), converged, strict=True))


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("n_cells", [12, 200], ids=["singular", "full rank"])
def test_the_answer_is_optimal(engine, seed, n_cells):
    """Zero lies in the subgradient of Eq. 5, with uneven ℓ1 weights, a ridge, and pairs left out."""
    rng = np.random.default_rng(seed)
    upper = np.triu(rng.uniform(0.05, 0.2, (20, 20)), 1)
    lasso, ridge = (upper + upper.T).astype(np.float32), np.zeros((20, 20), np.float32)
    ridge[10:, 10:], lasso[:3, 3:6], lasso[3:6, :3] = 0.5 * (1 - np.eye(10)), np.inf, np.inf
    problems = [
        (correlation(seed + 10 * k, n_cells), lasso, ridge) for k in range(3)
    ]  # unlike, so warm starts are poor

    for (sample, *_), (precision, converged) in zip(problems, solve(engine, problems), strict=True):
        assert converged
        assert np.linalg.eigvalsh(precision)[0] > 0
        gradient = sample - np.linalg.inv(precision.astype(float)) + 2 * ridge * precision
        active = precision != 0
        assert np.abs(gradient[active] + lasso[active] * np.sign(precision[active])).max() < 5e-3
        assert (np.abs(gradient[~active]) < lasso[~active] + 5e-3).all()


@pytest.mark.parametrize("penalty", [0.02, 0.1, 0.4])
def test_agrees_with_scikit_learn(engine, penalty):
    sample, lasso = correlation(0), (1 - np.eye(20)).astype(np.float32)
    expected = graphical_lasso(sample.astype(float), penalty, tol=1e-7, enet_tol=1e-9, max_iter=1000)[1]
    [(precision, _)] = solve(engine, [(sample, penalty * lasso, 0 * lasso)])
    np.testing.assert_allclose(precision, expected, atol=5e-3, rtol=3e-3)


@pytest.mark.parametrize("penalty", [0.003, 0.1])
def test_one_factor_in_more_genes_than_cells(engine, penalty):
    """The largest eigenvalue is then thousands of times the least of the answer."""
    rng = np.random.default_rng(0)
    sample = np.corrcoef((rng.normal(size=(60, 150)) + 2 * rng.normal(size=(60, 1))).T).astype(np.float32)
    lasso, ridge = np.full_like(sample, penalty), 0.5 * (1 - np.eye(150, dtype=np.float32))
    [(precision, converged)] = solve(engine, [(sample, lasso, ridge)])
    assert converged
    expected = plain_admm(sample, lasso, ridge, 300)
    np.testing.assert_allclose(solver.partial_correlation(precision), expected, atol=5e-3)


def test_a_tiny_penalty_on_fewer_cells_than_genes_converges(engine):
    lasso = np.float32(1e-3 * (1 - np.eye(60)))
    answers = solve(engine, [(correlation(seed, 30, 60), lasso, 0 * lasso) for seed in range(2)])
    assert all(converged for _, converged in answers)


@pytest.mark.parametrize("beta", [0.01, 0.5, 10])
def test_a_ridge_on_very_few_cells_converges(engine, beta):
    """The ridge then holds the slopes, and its pull depends on the diagonal that they set."""
    off_diagonal = 1 - np.eye(20, dtype=np.float32)
    problems = [(correlation(seed, 4), 0.01 * off_diagonal, beta * off_diagonal) for seed in range(3)]
    for problem, (precision, converged) in zip(problems, solve(engine, problems), strict=True):
        assert converged
        np.testing.assert_allclose(solver.partial_correlation(precision), plain_admm(*problem, 2000), atol=1e-3)


def sparse_precision(n_genes, degree):
    rng = np.random.default_rng(0)
    upper = np.triu(rng.normal(size=(n_genes, n_genes)) * (rng.random((n_genes, n_genes)) < degree / n_genes), 1)
    return np.float32(upper + upper.T + np.diag(0.5 + np.abs(upper + upper.T).sum(axis=1)))


def test_a_sparse_answer_among_many_genes_is_optimal():
    """Few genes can then move in a column, which descent treats apart."""
    sample = -solver.partial_correlation(np.linalg.inv(sparse_precision(203, 3)))
    lasso = np.float32(0.1 * (1 - np.eye(203)))
    precision, converged = Solver(203).solve(sample, lasso, 0 * lasso)
    assert converged
    np.testing.assert_allclose(precision, graphical_lasso(sample.astype(float), 0.1, enet_tol=1e-9)[1], atol=5e-3)


@pytest.mark.parametrize(("degree", "sweeps"), [(3, 50), (3, 1), (60, 50)], ids=["sparse", "unsettled", "dense"])
def test_the_sandwich_is_exact_on_any_threads(degree, sweeps, monkeypatch):
    monkeypatch.setattr(linear, "MAX_SWEEPS", sweeps)
    matrix, middle = sparse_precision(300, degree), correlation(0, n_genes=300)
    with threads(1) as mapper:
        inverse, answer = np.linalg.inv(matrix), linear.sandwich(matrix, middle, mapper)
    np.testing.assert_allclose(answer, inverse @ middle @ inverse, atol=5e-4)
    with threads(3) as mapper:
        np.testing.assert_array_equal(linear.sandwich(matrix, middle, mapper), answer)


def test_the_latent_model_agrees_with_its_definition():
    precision, f = sparse_precision(40, 4), np.linspace(0.1, 0.97, 40, dtype=np.float32) ** 0.5
    model, covariance = LatentModel(precision, f), np.linalg.inv(precision.astype(float))
    observed = np.linalg.inv(covariance * np.outer(f, f) + np.diag(1 - f**2))
    np.testing.assert_allclose(model.observed_precision, observed, atol=1e-4)
    np.testing.assert_allclose(model.gain, covariance * f @ observed, atol=1e-4)


@pytest.mark.parametrize("share", [0.5, 1])
def test_qvalues_agree_with_scipy(share):
    pvalues = np.random.default_rng(0).random(500).round(2) ** 4 * 2
    expected = np.minimum(false_discovery_control(np.minimum(pvalues, 1)) / share, 1)
    np.testing.assert_allclose(shared_qvalues(pvalues, share), expected)


def test_an_impossible_problem_is_reported_and_finite():
    indefinite = np.float32([[1, 0.9, -0.9], [0.9, 1, 0.9], [-0.9, 0.9, 1]])
    lasso = np.float32(0.01 * (1 - np.eye(3)))
    precision, converged = Solver(3).solve(indefinite, lasso, 0 * lasso)
    assert not converged
    assert (np.abs(np.triu(solver.partial_correlation(precision), 1)) < 1).all()


def test_cells_whose_solves_fail_are_flagged(small, fit, monkeypatch, caplog):
    monkeypatch.setattr(solver, "TOLERANCE", -1.0)
    fit(small, genes=small.var_names[:4], n_anchors=4)
    assert not small.obs["cespgrn_converged"].any()
    assert "did not converge for 400 cells" in caplog.text
