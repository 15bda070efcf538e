"""One population's edges at its anchors, before they fade with their genes."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from grnscape._math.cells import groups
from grnscape._math.geometry import Population
from grnscape._math.kernel import Kernel
from grnscape._math.levels import Levels
from grnscape._math.pooled.latent import penalty_level
from grnscape._math.pooled.network import fit_pooled
from grnscape._math.pooled.prior import Prior
from grnscape._math.pooled.residuals import Residuals, unit_diagonal
from grnscape._math.solvers.backend import Backend
from grnscape._math.solvers.descent import partial_correlation
from grnscape._math.solvers.linear import invert
from grnscape._math.solvers.moments import Moments, upper_triangle
from grnscape._math.tuning import FALSE_DISCOVERY_RATE, OFF
from grnscape._methods.cespgrn.departures import departures, probe_moments
from grnscape._methods.cespgrn.ensemble import Scale, solve_ensemble
from grnscape._methods.cespgrn.regional import patchy_qvalues, regional_qvalues
from grnscape._methods.cespgrn.settings import Settings
from grnscape._methods.cespgrn.tuning import BROAD_WEIGHT, RIDGE_PER_GENE


@dataclass(frozen=True)
class Task:
    """All that is known of one population. An edge is a position in the prior's pairs."""

    data: Residuals
    population: Population
    kernels: dict[float, Kernel]
    levels: Levels
    prior: Prior
    openness: np.ndarray
    """Anchors × peaks."""
    spatial: bool
    """Whether the anchors lie in space, and so were placed without the genes."""
    settings: Settings
    backend: Backend

    @cached_property
    def support(self) -> np.ndarray:
        """Genes × genes: how far the prior supports each pair anywhere."""
        return self.prior.support(self.openness.max(axis=0))

    @cached_property
    def trust(self) -> float:
        """How far RNA bears out the prior, from 0 to 1."""
        if self.prior.links is None:
            return 0.0
        return self.prior.trust(self.support, np.maximum(ridged(self.data.correlation) ** 2 - self.data.error**2, 0))

    def presence(self, edges: np.ndarray) -> np.ndarray:
        """Return anchors × `edges`, from 0 to 1: how far both genes are there."""
        first, second = self.prior.ends(edges)
        return self.levels.overall[:, first] * self.levels.overall[:, second]


class Estimate(NamedTuple):
    """The edges that are followed from place to place, and the rest."""

    edges: np.ndarray
    weights: np.ndarray
    """Anchors × `edges`."""
    qvalues: np.ndarray
    """For each of `edges`."""
    broad: np.ndarray | float
    """For all edges: the weight of one that is not followed."""
    converged: np.ndarray
    """For each anchor."""
    penalties: list[Sequence[float]]
    shares: np.ndarray | None = None
    """The penalties and the weight of each kernel."""


def from_departures(task: Task) -> Estimate:
    """Fit one network to all cells, and let each edge depart from it as far as its own evidence goes."""
    data, prior, settings = task.data, task.prior, task.settings
    pooled = fit_pooled(
        data,
        prior,
        task.backend.engine,
        support=task.support,
        trust=task.trust,
        beta=settings.beta,
        penalties=settings.penalties,
        n_jobs=task.backend.n_jobs,
    )
    qvalues, clear = pooled.qvalues, pooled.qvalues < FALSE_DISCOVERY_RATE
    broad, regional = np.zeros(len(clear), np.float32), np.zeros(len(clear), bool)
    if not settings.penalties:  # which ask for a plain lasso
        if settings.prior_mode == "soft":
            broad = _broad_network(task)[prior.pairs]
        # Picking cells by their expression can reverse a strong edge, so only in space may a clear one change sign.
        known = np.where(clear, np.sign(data.correlation[prior.pairs]) if task.spatial else np.nan, 0)
        in_regions = regional_qvalues(data, pooled.model, task.population, prior, known, task.backend.n_jobs)
        regional = in_regions < FALSE_DISCOVERY_RATE
        qvalues = np.where(regional, in_regions, qvalues)

    shared, local = np.flatnonzero(~regional & (clear | (pooled.weights != 0))), np.flatnonzero(regional)
    edges, probes = np.r_[shared, local], pooled.probes(shared, local)
    moments = probe_moments(data.scores, pooled.model, probes, task.population, task.backend.n_jobs)
    kernels = list(task.kernels.values())
    course = departures(moments, task.presence(edges), probes.lever, kernels, task.backend.n_jobs)
    offsets = partial_correlation(pooled.model.observed_precision)[prior.ends(local)] + pooled.weights[local]
    weights = np.hstack(
        [
            (pooled.weights + broad)[shared] * course.strength(slice(len(shared)), probes.lever),
            course.where_clear(slice(len(shared), None), offsets),
        ]
    )
    converged, penalties = np.full(len(weights), pooled.model.converged), [pooled.penalties] * len(task.kernels)
    return Estimate(edges, weights.clip(-1, 1), qvalues[edges], broad, converged, penalties, course.shares)


def from_local_solves(task: Task) -> Estimate:
    """Solve a graphical lasso at every anchor, for each kernel.

    Where expression is a smooth pattern with little noise, each place has a few directions of variation of its own,
    and no network for all places is near enough to depart from.
    """
    data, prior, engine = task.data, task.prior, task.backend.engine
    moments, upper = Moments(len(task.openness), prior.n_genes, engine), upper_triangle(prior.n_genes)
    for anchor, rows in enumerate(groups(task.population.bins)):
        moments.packed[anchor] = (data.scores[rows].T @ data.scores[rows]).take(upper)

    def correlations(weights: np.ndarray) -> np.ndarray:
        floor = np.eye(prior.n_genes, dtype=np.float32) * OFF**2  # so that edges fade where a gene is flat
        return np.array([unit_diagonal(matrix + floor) for matrix in engine.fetch(moments.smooth(weights))])

    level = penalty_level(prior.n_genes, 1)  # the mildest, as there is little noise to keep out
    penalties = [task.settings.penalties or [level / np.median(k.sample_sizes) ** 0.5] for k in task.kernels.values()]
    scales = (Scale(kernel, correlations, own) for kernel, own in zip(task.kernels.values(), penalties, strict=True))
    lasso = prior.relief(task.support, task.trust) * (1 - np.eye(prior.n_genes, dtype=np.float32))
    weights, converged = solve_ensemble(scales, lasso, prior, task.openness, task.settings.beta, task.backend)
    edges = np.flatnonzero(weights.any(axis=0))
    qvalues = patchy_qvalues(data, task.population, prior.pairs)
    qvalues[np.abs(weights).max(axis=0) < data.error[prior.pairs]] = 1
    return Estimate(edges, weights[:, edges], qvalues[edges], 0.0, converged, list(penalties))


def ridged(correlation: np.ndarray) -> np.ndarray:
    """Return partial correlations under a heavy ridge, scaled so that a lone pair keeps its correlation."""
    ridge = np.float32(max(RIDGE_PER_GENE * len(correlation), 1))
    return (1 + ridge) * partial_correlation(invert(correlation + np.diag(np.full(len(correlation), ridge))))


def _broad_network(task: Task) -> np.ndarray:
    """Return faint weights for all pairs, from their correlation across all states.

    Real genes move in large groups, of which a lasso keeps a few. A pair's weight is gathered into the cells that have
    both genes, so that fading it elsewhere leaves its mean as it is.
    """
    levels, sizes = task.levels.relative, task.population.sizes.astype(np.float32)
    overlap = (levels.T * sizes) @ levels / sizes.sum()
    allowed = 1 - task.trust * (1 - task.support)
    return BROAD_WEIGHT * ridged(task.data.overall) * allowed / np.maximum(overlap, OFF)
