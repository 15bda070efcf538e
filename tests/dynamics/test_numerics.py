"""Each step against a plain version in float64."""

import numpy as np
import pytest

from grnscape._methods.dynamics import tuning
from grnscape._methods.dynamics.direction import leads, orient
from grnscape._methods.dynamics.effects import Effects, ridge, standardised
from grnscape._methods.dynamics.past import past_by_velocity, past_in_time


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_ridge_equals_one_regression_for_each_gene(rng):
    values, tfs = standardised(rng.normal(size=(200, 6)) @ rng.normal(size=(6, 6))), np.array([1, 2, 4])
    found = ridge(values[:, tfs].astype(np.float32), values.astype(np.float32), tfs)
    for gene, response in enumerate(values.T):
        others = values[:, tfs[tfs != gene]]
        hat = np.linalg.solve(others.T @ others + tuning.RIDGE * 3 * np.eye(others.shape[1]), others.T)
        np.testing.assert_allclose(found.slopes[tfs != gene, gene], hat @ response, atol=1e-5)
        if gene not in tfs:
            errors = np.std(response - others @ hat @ response) * np.linalg.norm(hat, axis=1)
            np.testing.assert_allclose(found.errors[:, gene], errors, rtol=1e-3)


def test_a_lead_is_the_swept_area_in_standard_errors(rng):
    levels, changes = rng.normal(size=(2, 100, 3))
    areas = levels[:, 0] * changes[:, 2] - levels[:, 2] * changes[:, 0]
    lead = leads(levels, changes)
    assert lead[0, 2] == pytest.approx(areas.sum() / np.linalg.norm(areas))
    np.testing.assert_array_equal(lead, -lead.T)


@pytest.mark.parametrize(
    ("forward", "backward", "lead", "expected"),
    [
        (0.4, 0.2, 5, [(0, 1, True, 0.4)]),
        (0.4, 0.2, -5, [(1, 0, True, 0.2)]),
        (-0.4, -0.2, -5, [(0, 1, True, -0.4)]),
        (0.4, -0.2, 5, [(0, 1, True, 0.4), (1, 0, True, -0.2)]),
        (0.5, 0.25, 1, [(0, 1, False, 0.375)]),
    ],
    ids=["activation", "reversed", "repression", "negative feedback", "no lead"],
)
def test_the_lead_decides_the_arrows(forward, backward, lead, expected):
    effects = Effects(np.array([[0, forward], [backward, 0]]), np.ones((2, 2)))
    assert list(zip(*orient(effects, np.array([[0, lead], [-lead, 0]]), np.arange(2))[:4], strict=True)) == expected


def test_the_past_is_earlier_and_on_the_own_branch_or_the_trunk(rng):
    time = rng.random(600)
    branches = np.where(time < 0.4, 0, rng.integers(1, 3, 600))
    past = past_in_time(time[:, None], time, branches)
    cells, earlier = past.nonzero()
    np.testing.assert_allclose(past.sum(axis=1), 1, rtol=1e-6)
    assert (time[earlier] < time[cells])[time[cells] > 0.05].all()
    assert (branches[earlier] == branches[cells])[time[cells] > 0.55].all()
    assert (branches[earlier] == 0)[(time[cells] > 0.4) & (time[cells] < 0.41)].mean() > 0.8


def test_cells_of_one_stage_look_to_the_stage_before(rng):
    stages = rng.integers(4, size=300)
    cells, earlier = past_in_time(rng.random((300, 2)), stages, 0 * stages).nonzero()
    np.testing.assert_array_equal(stages[earlier], np.maximum(stages[cells] - 1, 0))


def test_the_past_lies_against_the_velocity(rng):
    places = rng.normal(size=(300, 2))
    moves = places - past_by_velocity(places, places, np.tile([1.0, 0], (300, 1))) @ places
    assert np.mean(moves[:, 0] > 0) > 0.95
