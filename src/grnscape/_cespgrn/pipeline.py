"""CeSpGRN from cells to networks: slides, then populations, then scales."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy import sparse
from sklearn.utils.extmath import randomized_svd
from threadpoolctl import threadpool_limits

from grnscape._cespgrn.backend import Backend
from grnscape._cespgrn.cells import Cells, groups
from grnscape._cespgrn.embedding import denoised_states, principal_components
from grnscape._cespgrn.ensemble import Ensemble, Scale
from grnscape._cespgrn.geometry import Population, anchored_populations, connected_population
from grnscape._cespgrn.kernel import Kernel, sample_size_ladder
from grnscape._cespgrn.neighbourhood import NeighbourhoodCorrelation
from grnscape._cespgrn.penalty import Penalty
from grnscape._cespgrn.prior import Prior, own_openness, pooled_openness
from grnscape._cespgrn.score_correlation import ScoreCorrelation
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
    members: list[tuple[int, float, float, float, float]]
    """Population, kernel width, penalty level, trust in the prior, and weight of each member."""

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


def fit(cells: Cells, slides: np.ndarray, prior: Prior, settings: Settings, *, seed: int, backend: Backend) -> Fit:
    """Fit each population of each slide alone, and join the results."""
    rows, parts = [], []
    with threadpool_limits(1), progress("Slides", len(groups(slides))) as step:
        for slide in groups(slides):
            n_anchors = count_anchors(len(slide), len(cells), len(cells.fitted), settings)
            for members, part in _fit_slide(cells.take(slide), n_anchors, prior, settings, seed, backend):
                rows.append(slide[members])
                parts.append(part)
            step()
    return _join(parts, np.argsort(np.concatenate(rows)))


def _fit_slide(
    cells: Cells, n_anchors: int, prior: Prior, settings: Settings, seed: int, backend: Backend
) -> Iterator[tuple[np.ndarray, Fit]]:
    """Yield the rows and the fit of each population."""
    order, rng = cells.canonical_order(), np.random.default_rng(seed)
    cells = cells.take(order)
    overall, outside = denoised_states(cells, rng, backend.n_jobs)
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
            yield order[rows], _fit_population(cells.take(rows), outside[rows], population, prior, settings, backend)
            step()


def _fit_population(
    cells: Cells, outside: np.ndarray, population: Population, prior: Prior, settings: Settings, backend: Backend
) -> Fit:
    """Weigh the members, solve them at each anchor and average them."""
    widths = settings.bandwidths or settings.sample_sizes or sample_size_ladder(population)
    make_kernel = Kernel.from_bandwidth if settings.bandwidths else Kernel.from_sample_size
    kernels = [make_kernel(population, width) for width in widths]
    scores = cache(lambda: ScoreCorrelation(cells, outside, population, backend))
    if settings.published:
        penalty = Penalty(prior, own_openness(cells, population), settings)
    else:
        penalty = _adapt(Penalty(prior, pooled_openness(cells, population), settings), scores(), population)

    scales: Iterable[Scale]
    if settings.n_neighbors is None:
        scales = [Scale(kernel, scores(), penalty) for kernel in kernels]
        weights, activity = stack(scales, scores(), backend), scores().activity
    else:  # one at a time, as each holds a matrix for every anchor
        estimator = settings.n_neighbors, settings.zeros, backend
        scales = (Scale(kernel, NeighbourhoodCorrelation(cells, kernel, *estimator), penalty) for kernel in kernels)
        weights = np.full((len(kernels), len(penalty.levels)), 1 / (len(kernels) * len(penalty.levels)))
        activity = np.ones((len(population.sizes), prior.n_genes), np.float32)

    ensemble = Ensemble(len(population.sizes), prior.n_genes)
    for place, (scale, weight) in enumerate(zip(scales, weights, strict=True), 1):
        if weight.any():
            ensemble.add(scale, weight, backend, f"Solving scale {place}/{len(widths)}")
    first, second = np.triu_indices(prior.n_genes, 1)
    for anchor, active in enumerate(activity):
        ensemble.networks[anchor] *= (penalty.reported(anchor) * active * active[:, None])[first, second]

    return Fit(
        sparse.csr_array(ensemble.networks),
        population.mixing,
        converged=population.mixing @ ~ensemble.converged == 0,
        sample_size=np.exp(population.mixing @ ensemble.log_sample_size),
        population=np.zeros(len(cells), int),
        members=[(0, widths[i], penalty.levels[j], penalty.trust, w) for (i, j), w in np.ndenumerate(weights)],
    )


def _adapt(penalty: Penalty, scores: ScoreCorrelation, population: Population) -> Penalty:
    """Let `penalty` learn from one network for all cells, fitted with a penalty of one standard error."""
    pooled = Scale(Kernel.from_sample_size(population, np.inf), scores, penalty.for_pilot())
    level = len(population.rows) ** -0.5 if penalty.settings.penalties else 1.0
    [pilot] = pooled.solve(np.zeros(1, int), [level])
    return penalty.learn_from(partial_correlation(scores.moments.engine.fetch(pilot.precisions)[0]))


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
