"""CeSpGRN from cells to networks: slides, then populations, then scales."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from sklearn.utils.extmath import randomized_svd
from threadpoolctl import threadpool_limits

from grnscape._cespgrn.cells import Cells, groups
from grnscape._cespgrn.embedding import denoised_states, principal_components
from grnscape._cespgrn.ensemble import Ensemble, Scale
from grnscape._cespgrn.geometry import Population, anchored_populations, connected_population
from grnscape._cespgrn.kendall import KendallCorrelation
from grnscape._cespgrn.kernel import Kernel, sample_size_ladder
from grnscape._cespgrn.penalty import LEVELS, PILOT_LEVEL, Penalty
from grnscape._cespgrn.prior import Prior
from grnscape._cespgrn.scores import ScoreCorrelation
from grnscape._cespgrn.settings import Settings
from grnscape._cespgrn.size import count_anchors
from grnscape._cespgrn.solver import partial_correlation
from grnscape._cespgrn.stacking import stack
from grnscape._runtime import progress

EMBEDDING_SIZE = 30


@dataclass(frozen=True)
class Fit:
    """Networks at anchors, and how each cell mixes them."""

    networks: sparse.csr_array
    """Anchors × pairs of genes, in ``np.triu_indices(n_genes, 1)`` order."""
    mixing: sparse.csr_array
    """Cells × anchors."""
    converged: np.ndarray
    """For each cell."""
    sample_size: np.ndarray
    """For each cell: the weighted geometric mean over members."""
    population: np.ndarray
    """For each cell."""
    members: list[tuple[int, float, float, float]]
    """Population, kernel width, penalty level and weight of each member."""

    def embedding(self) -> np.ndarray:
        """Return cells × components, whose distances approximate those between the cells' networks."""
        used = self.networks[:, np.flatnonzero(np.bincount(self.networks.indices))]
        anchors = np.zeros((used.shape[0], EMBEDDING_SIZE), np.float32)
        if used.nnz:
            with threadpool_limits(1):
                left, singular, _ = randomized_svd(used, EMBEDDING_SIZE, n_iter=2, random_state=0)
            anchors[:, : len(singular)] = left * singular
        cells = self.mixing @ anchors
        return cells - cells.mean(axis=0)


def fit(cells: Cells, slides: np.ndarray, prior: Prior, settings: Settings, *, seed: int, n_jobs: int | None) -> Fit:
    """Fit each population of each slide alone, and join the results."""
    rows, parts = [], []
    with threadpool_limits(1), progress("Slides", len(groups(slides))) as step:
        for slide in groups(slides):
            n_anchors = count_anchors(len(slide), len(cells), len(cells.fitted), settings)
            for members, part in _fit_slide(cells.take(slide), n_anchors, prior, settings, seed, n_jobs):
                rows.append(slide[members])
                parts.append(part)
            step()
    return _join(parts, np.argsort(np.concatenate(rows)))


def _fit_slide(
    cells: Cells, n_anchors: int, prior: Prior, settings: Settings, seed: int, n_jobs: int | None
) -> Iterator[tuple[np.ndarray, Fit]]:
    """Yield the rows and the fit of each population."""
    order, rng = cells.canonical_order(), np.random.default_rng(seed)
    cells = cells.take(order)
    overall, outside = denoised_states(cells, rng, n_jobs)
    coordinates = cells.coordinates
    if coordinates is None:
        coordinates = principal_components(cells) if settings.published else overall.astype(np.float64)
    if settings.published and n_anchors == len(cells):
        populations = [connected_population(coordinates)]
    else:
        populations = anchored_populations(coordinates, n_anchors, rng)
    with progress("Populations", len(populations)) as step:
        for population in populations:
            rows = population.rows
            yield order[rows], _fit_population(cells.take(rows), outside[rows], population, prior, settings, n_jobs)
            step()


def _fit_population(
    cells: Cells, outside: np.ndarray, population: Population, prior: Prior, settings: Settings, n_jobs: int | None
) -> Fit:
    """Weigh the members, solve them at each anchor and average them."""
    n_genes = len(cells.fitted)
    widths = settings.bandwidths or settings.sample_sizes or sample_size_ladder(population)
    make_kernel = Kernel.from_bandwidth if settings.bandwidths else Kernel.from_sample_size
    kernels = [make_kernel(population, width) for width in widths]
    levels = np.array(settings.penalties or LEVELS)
    penalty = Penalty.from_prior(prior, n_genes, settings)
    weights = np.full((len(kernels), len(levels)), 1 / (len(kernels) * len(levels)))

    if settings.n_neighbors is None:
        scores = ScoreCorrelation(cells, outside, population, n_jobs)
        if penalty.in_standard_errors:
            pooled = Scale(Kernel.from_sample_size(population, np.inf), scores, penalty)
            pilot = next(pooled.solve(np.zeros(1, int), [PILOT_LEVEL]))
            penalty = penalty.favouring_hubs(partial_correlation(pilot.precision))
        scales = [Scale(kernel, scores, penalty) for kernel in kernels]
        weights, activity = stack(scales, levels.tolist(), scores, n_jobs), scores.activity
    else:
        estimator = settings.n_neighbors, settings.zeros, n_jobs
        scales = (Scale(kernel, KendallCorrelation(cells, kernel, *estimator), penalty) for kernel in kernels)
        activity = np.ones((len(population.sizes), n_genes), np.float32)

    ensemble = Ensemble(len(population.sizes), n_genes)
    for place, (scale, weight) in enumerate(zip(scales, weights, strict=True), 1):
        if weight.any():
            ensemble.add(scale, levels[weight > 0], weight[weight > 0], n_jobs, f"Solving scale {place}/{len(widths)}")

    first, second = np.triu_indices(n_genes, 1)
    reported = True if prior.is_tf is None else prior.is_tf[first] | prior.is_tf[second]
    for network, active in zip(ensemble.networks, activity, strict=True):
        network *= active[first] * active[second] * reported
    mixing = population.mixing
    return Fit(
        sparse.csr_array(ensemble.networks),
        mixing,
        converged=mixing @ ~ensemble.converged == 0,
        sample_size=np.exp(mixing @ ensemble.log_sample_size),
        population=np.zeros(len(cells), int),
        members=[(0, widths[i], levels[j], weight) for (i, j), weight in np.ndenumerate(weights)],
    )


def _join(parts: list[Fit], order: np.ndarray) -> Fit:
    """Stack the populations' fits, with the cells put back in `order`."""
    mixing = sparse.block_diag([part.mixing for part in parts], format="csr")[order]
    networks = sparse.vstack([part.networks for part in parts], format="csr")
    if mixing.nnz == mixing.shape[0] == mixing.shape[1]:  # every cell was solved, so row i shall be cell i
        networks, mixing = networks[mixing.indices], sparse.eye_array(len(order), dtype=np.float32, format="csr")
    mixing.sort_indices()
    return Fit(
        networks,
        mixing,
        converged=np.concatenate([part.converged for part in parts])[order],
        sample_size=np.concatenate([part.sample_size for part in parts])[order],
        population=np.repeat(np.arange(len(parts)), [len(part.population) for part in parts])[order],
        members=[(place, *member[1:]) for place, part in enumerate(parts) for member in part.members],
    )
