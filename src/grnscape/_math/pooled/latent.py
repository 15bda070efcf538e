"""A graphical lasso of the expression behind the counting noise, fitted by expectation–maximisation.

A gene's score is f·z + √(1 − f²)·noise, where z follows the graphical model and f is the gene's fidelity. Conditioning
on a noisy regulator would leave its targets linked; conditioning on its z does not.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import ndtri

from grnscape._core.logs import progress
from grnscape._core.tasks import threads
from grnscape._math import tuning
from grnscape._math.solvers.descent import TOLERANCE, partial_correlation
from grnscape._math.solvers.engine import Array, Engine
from grnscape._math.solvers.linear import invert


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
    def weights(self) -> np.ndarray:
        """The partial correlations as the counts show them."""
        return self.partial * np.outer(self.fidelity, self.fidelity)

    @cached_property
    def covariance(self) -> np.ndarray:
        """Of z."""
        return invert(self.precision)

    @cached_property
    def doubt(self) -> np.ndarray:
        """The covariance of z given the scores."""
        return invert(self.precision + np.diag(self.fidelity**2 / (1 - self.fidelity**2)))

    @cached_property
    def gain(self) -> np.ndarray:
        """A row maps a cell's scores to the expectation of one gene's z."""
        return self.doubt * (self.fidelity / (1 - self.fidelity**2))

    @cached_property
    def observed_precision(self) -> np.ndarray:
        """Of the noisy scores. A row maps a cell's scores to what the other genes leave unexplained of one gene."""
        noise = 1 - self.fidelity**2
        return np.diag(1 / noise) - (self.fidelity / noise)[:, None] * self.gain  # Woodbury's identity


def fidelity_of(noise: np.ndarray, n_cells: int) -> np.ndarray:
    """Return each gene's f from its share of counting `noise`. With few cells for each gene, less of it is trusted."""
    separable = max(1 - len(noise) / n_cells, 0)
    return np.sqrt(np.clip(1 - separable * noise, *tuning.RELIABILITY_RANGE), dtype=np.float32)


def penalty_level(n_genes: int, n_pairs: int) -> float:
    """Return the penalty, in standard errors, at which noise gives each gene about one edge among `n_pairs`."""
    return -float(ndtri(min(n_genes / 4 / n_pairs, 0.05)))


def fit_latent(
    correlation: np.ndarray,
    fidelity: np.ndarray,
    penalty: np.ndarray,
    ridge: np.ndarray,
    engine: Engine,
    *,
    hubs: float,
    n_jobs: int | None,
) -> LatentModel:
    """Fit a model to the scores' `correlation`, with an ℓ1 `penalty` for each pair on that same scale.

    Regulators have many targets, so each step shifts penalty from pairs with a hub to the rest, to the power `hubs`.
    The matrices stay on the `engine`'s device through all steps.
    """
    xp, solve, typical = engine.xp, engine.solver(len(fidelity)), float(np.median(penalty.diagonal(1)))
    penalty = penalty * (1 - np.eye(len(penalty), dtype=np.float32))
    latent, f, penalty, ridge = map(engine.put, (correlation, fidelity, penalty, ridge))
    strong, sharpness = (abs(latent) > penalty) ^ (xp.diag(f) > 0), f**2 / (1 - f**2)
    evidence, previous, partial = latent * xp.outer(sharpness / f, sharpness / f), latent, xp.ones_like(latent)
    lasso, penalty = penalty * xp.outer(f, f) ** 0.5, penalty * xp.outer(f, f)
    with progress("Fitting the network", tuning.EM_STEPS) as step, threads(engine.count_threads(n_jobs)) as mapper:
        for count in range(tuning.EM_STEPS):
            precision, converged = solve(latent, lasso, ridge)
            settled = abs(partial - (partial := partial_correlation(precision))).max() < 2 * TOLERANCE
            if settled or not converged or count == tuning.EM_STEPS - 1:
                break
            # Given the scores, z has the precision A, and so the second moment A⁻¹ (A + evidence) A⁻¹.
            posterior = precision + xp.diag(sharpness)
            expected = engine.sandwich(posterior, posterior + evidence, mapper)
            expected = -partial_correlation(expected + expected.T)  # which scales it to a unit diagonal
            # Nesterov's momentum, without which the edges of a noisy gene take three times the steps.
            latent, previous = expected + count / (count + 3) * (expected - previous), expected
            if not engine.is_positive_definite(latent):
                latent = expected
            lasso = penalty
            if hubs:  # edges that entered only by the shift do not feed it
                standing = _hub_standing(abs(partial) * strong, typical, engine)
                lasso = penalty * (xp.median(standing) / standing).clip(min=tuning.HUB_RELIEF) ** float(hubs)
            step()
    return LatentModel(engine.fetch(precision), fidelity, converged)


def _hub_standing(strength: Array, penalty: float, engine: Engine) -> Array:
    """Return, for each pair, the total strength of its stronger gene's other edges, so that none vouches for itself."""
    others = strength.sum(1)[:, None] - strength
    return engine.xp.maximum(others, others.T) + tuning.HUB_BASELINE * penalty
