"""Whether an edge differs between two conditions."""

import numpy as np
from scipy.special import ndtr, softmax
from sklearn.preprocessing import normalize

from grnscape._math.cells import groups
from grnscape._methods.edge_tests.deviations import Evidence, Observations
from grnscape._methods.edge_tests.multiple import Outcome
from grnscape._methods.edge_tests.tuning import EM_STEPS, MIN_LIKENESS, PSEUDO_EDGES, SCALES


def unit_evidence(observations: Observations, units: np.ndarray) -> Evidence:
    """Return a row for each unit. Means are taken among cells of like state, so a new mix of states is no new edge."""
    units = units[observations.order]
    members = [rows for rows in groups(units) if units[rows[0]] >= 0]
    states = np.column_stack([observations.states.outside, np.zeros(len(units))])
    return observations.evidence(members, states, within_states=False)


def unit_profiles(observations: Observations, units: np.ndarray) -> np.ndarray:
    """Return units × genes: mean normalised expression."""
    units, values = units[observations.order], observations.cells.normalised()
    return np.array([values[rows].mean(axis=0) for rows in groups(units) if units[rows[0]] >= 0])


def compare_cells(evidence: Evidence, case: np.ndarray, control: np.ndarray) -> Outcome:
    """Compare two sets of regions, with the cell as the unit."""
    effect, variance, doubt = _subtract(_pool(evidence, [case]), _pool(evidence, [control]))
    error = np.sqrt(variance + doubt**2)
    return Outcome(effect[0], 2 * ndtr(-np.abs(effect / error))[0], error[0])


def are_paired(profiles: np.ndarray, case: np.ndarray, control: np.ndarray, samples: np.ndarray) -> bool:
    """Whether the same samples lie on both sides, judged by units × genes mean expression as well as by name.

    Each must differ from the others on its side as its namesake does on the other. "rep1" of two conditions does not.
    """
    if set(samples[case]) != set(samples[control]):
        return False
    sides = [
        np.array([profiles[side[rows]].mean(axis=0) for rows in groups(samples[side])]) for side in (case, control)
    ]
    one, other = (normalize(normalize(side - side.mean(axis=0), axis=0)) for side in sides)
    likeness = one @ other.T
    return bool((likeness.argmax(axis=1) == np.arange(len(one))).all() and likeness.diagonal().mean() > MIN_LIKENESS)


def compare_samples(
    evidence: Evidence,
    case: np.ndarray,
    control: np.ndarray,
    samples: np.ndarray,
    pooled_edge: np.ndarray,
    paired: bool,
) -> Outcome:
    """Compare two sets of regions over `samples`, with variances moderated apart for edges of the pooled network."""
    sides = [_pool(evidence, [side[rows] for rows in groups(samples[side])]) for side in (case, control)]
    if paired:
        sides = [_subtract(*sides)]
    freedom = sum(side.shape[1] - 1 for side in sides)

    # The spread between samples only sets their weights here. Each edge's own scatter gives its standard error.
    scatter = np.sum([(s.shape[1] - 1) * (s[0].var(axis=0, ddof=1) - s[1].mean(axis=0)) for s in sides], axis=0)
    families = [family for family in (pooled_edge, ~pooled_edge) if family.any()]  # real edges vary more than the rest
    between = sum(family * np.maximum(scatter[family] / freedom, 0).mean() for family in families)
    effect, unscaled, sampling, squares, doubt = np.zeros((5, evidence.deviation.shape[1]))
    for sign, (deviations, variances, doubts) in zip((1, -1), sides, strict=False):
        weights = 1 / (variances + between)
        shares = weights / weights.sum(axis=0)
        mean = (shares * deviations).sum(axis=0)
        effect += sign * mean
        doubt += sign * (shares * doubts).sum(axis=0)
        unscaled += 1 / weights.sum(axis=0)
        sampling += (shares**2 * variances).sum(axis=0)
        squares += (weights * (deviations - mean) ** 2).sum(axis=0)

    beliefs = np.empty((len(effect), len(SCALES)))
    for family in families:
        beliefs[family] = scale_posterior(squares[family], freedom)
    variances = np.maximum(SCALES * unscaled[:, None], sampling[:, None]) + doubt[:, None] ** 2
    pvalues = np.vecdot(beliefs, 2 * ndtr(-np.abs(effect)[:, None] / np.sqrt(variances)))
    return Outcome(effect, np.minimum(pvalues, 1), np.vecdot(beliefs, np.sqrt(variances)))


def scale_posterior(squares: np.ndarray, freedom: int) -> np.ndarray:
    """Return edges × `SCALES`: the probability of each variance, given an edge's sum of `squares` between samples.

    The prior is learnt from all edges with no assumed shape, so those that vary much between donors borrow little from
    the rest. With few edges it stays flat in the logarithm, which gives Student's test.
    """
    likelihood = softmax(-0.5 * (squares[:, None] / SCALES + freedom * np.log(SCALES)), axis=1)
    prior = np.ones(len(SCALES))
    for _ in range(EM_STEPS):
        prior = prior * (likelihood.T @ (1 / (likelihood @ prior))) + PSEUDO_EDGES / len(SCALES)
    return likelihood * prior / (likelihood @ prior)[:, None]


def _pool(evidence: Evidence, sets: list[np.ndarray]) -> np.ndarray:
    """Return 3 × sets × pairs: each set's mean deviation, its variance, and the error that dropouts may leave."""
    pooled = np.empty((3, len(sets), evidence.deviation.shape[1]))
    for place, rows in enumerate(sets):
        precision = 1 / evidence.variance[rows]
        terms = evidence.deviation[rows], evidence.dropout[rows]
        pooled[1, place] = 1 / precision.sum(axis=0)
        pooled[[0, 2], place] = (precision * terms).sum(axis=1) * pooled[1, place]
    return pooled


def _subtract(case: np.ndarray, control: np.ndarray) -> np.ndarray:
    difference = case - control
    difference[1] = case[1] + control[1]
    return difference
