"""A graphical lasso of the expression behind the counting noise, fitted by expectation–maximisation.

A gene's score is f·z + √(1 − f²)·noise, where z follows the graphical model and f is the gene's fidelity. Conditioning
on a noisy regulator would leave its targets linked; conditioning on its z does not.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg.lapack import spotrf, spotri
from scipy.special import ndtri

from grnscape._core.logs import progress
from grnscape._math import tuning
from grnscape._math.pooled.residuals import unit_diagonal
from grnscape._math.solvers.descent import TOLERANCE, partial_correlation
from grnscape._math.solvers.engine import Solve


@dataclass(frozen=True)
class LatentModel:
    """The fitted model. All matrices are genes × genes."""

    precision: np.ndarray
    """Θ, of z."""
    fidelity: np.ndarray
    converged: bool = True

    @cached_property
    def partial(self) -> np.ndarray:
        """The partial correlations of z, with a zero diagonal."""
        partial = partial_correlation(self.precision)
        np.fill_diagonal(partial, 0)
        return partial

    @cached_property
    def fidelities(self) -> np.ndarray:
        """The factor by which noise shrinks each correlation."""
        return np.outer(self.fidelity, self.fidelity)

    @cached_property
    def weights(self) -> np.ndarray:
        """The partial correlations as the counts show them."""
        return self.partial * self.fidelities

    @cached_property
    def covariance(self) -> np.ndarray:
        """Of z."""
        return np.linalg.inv(self.precision)

    @cached_property
    def observed_precision(self) -> np.ndarray:
        """Of the noisy scores. A row maps a cell's scores to what the other genes leave unexplained of one gene."""
        return np.linalg.inv(self.covariance * self.fidelities + np.diag(1 - self.fidelity**2))

    @cached_property
    def gain(self) -> np.ndarray:
        """A row maps a cell's scores to the expectation of one gene's z."""
        return (self.covariance * self.fidelity) @ self.observed_precision


def fidelity_of(noise: np.ndarray, n_cells: int) -> np.ndarray:
    """Return each gene's f from its share of counting `noise`. With few cells for each gene, less of it is trusted."""
    separable = max(1 - len(noise) / n_cells, 0)
    return np.sqrt(np.clip(1 - separable * noise, *tuning.RELIABILITY_RANGE), dtype=np.float32)


def penalty_level(n_genes: int, n_pairs: int) -> float:
    """Return the penalty, in standard errors, at which noise gives each gene about one edge among `n_pairs`."""
    return -float(ndtri(min(n_genes / 4 / n_pairs, 0.05)))


def fit_latent(
    correlation: np.ndarray, fidelity: np.ndarray, penalty: np.ndarray, ridge: np.ndarray, solve: Solve, *, hubs: float
) -> LatentModel:
    """Fit a model to the scores' `correlation`, with an ℓ1 `penalty` for each pair on that same scale.

    Regulators have many targets, so each step shifts penalty from pairs with a hub to the rest, to the power `hubs`.
    """
    penalty = penalty * (1 - np.eye(len(penalty), dtype=np.float32))
    shrinkage, sharpness = np.outer(fidelity, fidelity), fidelity**2 / (1 - fidelity**2)
    strong, typical = np.abs(correlation) > penalty, float(np.median(penalty.diagonal(1)))
    latent = previous = correlation
    lasso, partial = penalty * np.sqrt(shrinkage), np.ones_like(penalty)
    with progress("Fitting the network", tuning.EM_STEPS) as step:
        for count in range(tuning.EM_STEPS):
            precision, converged = solve(latent, lasso, ridge)
            model = LatentModel(precision, fidelity, converged)
            if not converged or np.abs(partial - (partial := model.partial)).max() < 2 * TOLERANCE:
                break
            doubt = _invert(precision + np.diag(sharpness))  # the covariance of z given the scores
            gain = doubt * (sharpness / fidelity)
            expected = gain @ correlation @ gain.T
            expected = unit_diagonal(doubt + (expected + expected.T) / 2)
            # Nesterov's momentum, without which the edges of a noisy gene take three times the steps.
            latent, previous = expected + np.float32(count / (count + 3)) * (expected - previous), expected
            if spotrf(latent, clean=False)[1]:
                latent = expected
            lasso = penalty * shrinkage
            if hubs:  # edges that entered only by the shift do not feed it
                standing = _hub_standing(np.abs(model.partial) * strong, typical)
                lasso *= np.maximum(np.median(standing) / standing, tuning.HUB_RELIEF) ** np.float32(hubs)
            step()
    return model


def _hub_standing(strength: np.ndarray, penalty: float) -> np.ndarray:
    """Return, for each pair, the total strength of its stronger gene's other edges, so that none vouches for itself."""
    others = strength.sum(axis=1)[:, None] - strength
    return np.maximum(others, others.T) + tuning.HUB_BASELINE * penalty


def _invert(matrix: np.ndarray) -> np.ndarray:
    factor, failed = spotrf(matrix)
    if failed:
        return np.linalg.inv(matrix)
    upper = spotri(factor)[0]
    return upper + np.triu(upper, 1).T
