"""How far each edge departs from its pooled value at each anchor, by as much as its own evidence bears out.

An edge's course is a Gaussian process over the anchors. Its width and amplitude are averaged over their posterior,
under a prior that is learnt from all edges. So one edge can be flat while the next switches within a few dozen cells.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from grnscape._core.memory import blocks_of
from grnscape._core.tasks import run_tasks
from grnscape._math.geometry import Population
from grnscape._math.kernel import Kernel, local_mean
from grnscape._math.pooled.latent import LatentModel
from grnscape._math.pooled.probes import Probes
from grnscape._math.tuning import EM_STEPS, NEAR, OFF


class Departures(NamedTuple):
    """On the scale of the probes' correlation."""

    mean: np.ndarray
    """For each edge, over the cells that have its genes."""
    local: np.ndarray
    """Anchors × edges: what to add to that."""
    doubt: np.ndarray
    """For each edge: the standard error of `mean` and the posterior spread of `local` together."""
    shares: np.ndarray
    """For each kernel: the share of edges that it suits."""

    def strength(self, edges: slice, lever: np.ndarray) -> np.ndarray:
        """Return anchors × `edges`: each pooled edge's strength as a multiple of its mean, and 0 where it is off."""
        lever = lever[edges]
        ratio = 1 + self.local[:, edges] * lever / (lever**2 + self.doubt[edges] ** 2)
        return np.maximum(ratio - OFF, 0) / (1 - OFF)

    def where_clear(self, edges: slice, offsets: np.ndarray) -> np.ndarray:
        """Return anchors × `edges`: the correlation plus `offsets`, of either sign, and 0 within twice its doubt."""
        values = self.mean[edges] + self.local[:, edges] + offsets
        return values * np.maximum(1 - (2 * self.doubt[edges]) ** 2 / (values**2 + 1e-12), 0)


def probe_moments(
    scores: np.ndarray, model: LatentModel, probes: Probes, population: Population, n_jobs: int | None
) -> np.ndarray:
    """Return 2 × anchors × edges: the sum in each bin of the probes' standardised products, and of their squares.

    Products are taken about local means. Anchors placed by expression would otherwise make a constant edge look strong
    wherever its genes are both high or both low.
    """
    order, (n_edges, width) = np.argsort(population.bins, kind="stable"), probes.left.shape
    maps, means = np.vstack([model.observed_precision, model.gain]), local_mean(population, scores, NEAR)

    def measure(part: slice) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        values = (scores[order[part]] - means[population.bins[order[part]]]).T
        values = np.vstack([values, maps @ values])
        left, right = probes.left @ values, probes.right @ values
        variances = np.array([np.vecdot(left, left), np.vecdot(right, right)])
        anchors, starts = np.unique(population.bins[order[part]], return_index=True)
        left *= right
        return anchors, np.array([np.add.reduceat(terms, starts, axis=1).T for terms in (left, left**2)]), variances

    sums, variances = np.zeros((2, len(population.sizes), n_edges), np.float32), np.zeros((2, n_edges))
    tasks = blocks_of(len(order), min(2 * max(n_edges, width), 30_000))  # long enough for a fast product
    for anchors, part, squares in run_tasks(measure, tasks, n_jobs=n_jobs, label="Probing edges"):
        sums[:, anchors] += part
        variances += squares
    sums /= np.maximum(variances.prod(axis=0) / len(order) ** 2, 1e-24) ** np.array([0.5, 1])[:, None, None]
    return sums


def departures(
    moments: np.ndarray, presence: np.ndarray, lever: np.ndarray, kernels: list[Kernel], n_jobs: int | None
) -> Departures:
    """Smooth `probe_moments`. Anchors × edges `presence`, from 0 to 1, says where an edge's genes can speak for it."""
    sizes = kernels[0].population.sizes.astype(np.float32)[:, None]
    n_cells, (sums, squares) = sizes.sum(), moments
    mean = (presence * sums).sum(axis=0) / np.maximum((presence * sizes).sum(axis=0), 1e-6)
    noise = np.sqrt(np.maximum((presence**2 * squares).sum(axis=0) / n_cells, 0.5))
    whitened = presence * (sums - mean * sizes) / np.sqrt(sizes) / noise

    amplitudes = np.array([1 / 2, 1 / 4, 1 / 8, 1 / 16], np.float32)  # of a change in correlation

    def fit_kernel(kernel: Kernel) -> tuple[np.ndarray, ...]:
        variances, modes = _modes(kernel)
        signal, loadings = np.outer(amplitudes**2, variances), modes.T @ whitened
        shrinkage = signal / (1 + signal)
        return modes, loadings, shrinkage, (shrinkage @ loadings**2 - np.log1p(signal).sum(1)[:, None]) / 2

    fits = list(run_tasks(fit_kernel, kernels, n_jobs=n_jobs, label="Smoothing edges"))
    likelihood = softmax(np.vstack([fit[-1] for fit in fits]), axis=0)

    clarity = np.minimum(lever**2 * n_cells / 36, 1)  # an edge has a full say in the prior from six standard errors
    start = np.repeat([len(kernels) if kernel.is_flat else 1 for kernel in kernels], len(amplitudes))
    prior = start = start / start.sum()
    for _ in range(2 * EM_STEPS):
        prior = prior * (likelihood @ (clarity / (prior @ likelihood))) + start
    posterior = likelihood * prior[:, None] / (prior @ likelihood)

    local, freedom = np.zeros_like(whitened), np.ones(len(mean))
    for (modes, loadings, shrinkage, _), weights in zip(fits, np.split(posterior, len(fits)), strict=True):
        kept = shrinkage.T @ weights.astype(np.float32)
        local += modes @ (kept * loadings)
        freedom += kept.sum(axis=0)
    shares = prior.reshape(len(kernels), -1).sum(axis=1) / prior.sum()
    return Departures(mean, local * noise / np.sqrt(sizes), noise * np.sqrt(freedom / n_cells), shares)


def _modes(kernel: Kernel) -> tuple[np.ndarray, np.ndarray]:
    """Return the variances and the anchors × modes of smoothed white noise, scaled to unit variance in a cell."""
    sizes = kernel.population.sizes.astype(np.float32)
    weights = kernel.weights()
    root = (weights - sizes @ weights / sizes.sum()) * np.sqrt(np.outer(sizes, sizes))
    if kernel.is_flat or np.abs(root).max() < 1e-6:
        return sizes[:0], root[:, :0]
    variances, modes = np.linalg.eigh(root @ root.T)
    kept = variances > 1e-3 * variances[-1]
    return variances[kept] * sizes.sum() / variances.sum(), modes[:, kept]
