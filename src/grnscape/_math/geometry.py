"""Where networks are solved, and how far apart those places are along the data.

An anchor stands for the bin of cells nearest to it. A population is a set of cells that a neighbour graph connects.
"""

import bisect
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.cluster.hierarchy import fcluster, leaves_list, linkage
from scipy.sparse.csgraph import connected_components, dijkstra
from scipy.spatial.distance import cdist, squareform
from sklearn.cluster import KMeans, kmeans_plusplus
from sklearn.neighbors import NearestNeighbors

from grnscape._core.memory import blocks
from grnscape._math.cells import groups
from grnscape._math.tuning import LLOYD_STEPS, MIXED_ANCHORS, SMALLEST_GROUP, TRAINING_CELLS

PUBLISHED_NEIGHBOURS = 4


@dataclass(frozen=True)
class Population:
    """Cells that may borrow from one another."""

    rows: np.ndarray
    """Which cells these are."""
    coordinates: np.ndarray
    """Cells × dimensions."""
    centres: np.ndarray
    """Anchors × dimensions."""
    bins: np.ndarray
    """Each cell's anchor."""
    distances: np.ndarray
    """Anchors × anchors, geodesic."""

    @cached_property
    def sizes(self) -> np.ndarray:
        """The number of cells in each anchor's bin."""
        return np.bincount(self.bins).astype(np.float64)

    @cached_property
    def binning(self) -> sparse.csr_array:
        """Anchors × cells: sums over each anchor's bin."""
        return sparse.csr_array((np.ones(len(self.bins), np.float32), (self.bins, np.arange(len(self.bins)))))

    @property
    def solves_every_cell(self) -> bool:
        """Whether each cell is its own anchor."""
        return np.array_equal(self.bins, np.arange(len(self.bins)))

    @cached_property
    def _tree(self) -> np.ndarray:
        return linkage(squareform(self.distances, checks=False), "ward")

    def regions(self, count: int) -> list[np.ndarray]:
        """Return the rows of the cells in each of up to `count` compact regions."""
        return groups(fcluster(self._tree, count, "maxclust")[self.bins] if count > 1 else 0 * self.bins)

    @cached_property
    def tour(self) -> np.ndarray:
        """The anchors in an order that keeps neighbours together, for warm starts."""
        if len(self.centres) == 1:
            return np.zeros(1, int)
        return leaves_list(linkage(squareform(self.distances, checks=False), "average"))

    @cached_property
    def mixing(self) -> sparse.csr_array:
        """Cells × anchors: weights on each cell's nearest anchors, falling smoothly to zero at the next one."""
        if self.solves_every_cell:
            return sparse.eye_array(len(self.bins), dtype=np.float32, format="csr")
        distances, anchors = nearest(self.centres, self.coordinates, MIXED_ANCHORS + 1)
        weights = 1.001 - (distances / np.maximum(distances[:, -1:], 1e-300)) ** 2
        weights, anchors = weights[:, :MIXED_ANCHORS], anchors[:, :MIXED_ANCHORS]
        weights /= weights.sum(axis=1, keepdims=True)
        return _rows_to_sparse(weights.astype(np.float32), anchors, len(self.centres))

    @cached_property
    def median_distance(self) -> float:
        """Between anchors."""
        return float(np.median(self.distances))

    def nearest_cells(self, count: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the distances and indices, anchors × `count`, of the cells nearest to each anchor."""
        if not self.solves_every_cell:
            return nearest(self.coordinates, self.centres, count)
        cells = _smallest(self.distances, count)
        return np.take_along_axis(self.distances, cells, axis=1), cells


def connected_population(coordinates: np.ndarray) -> Population:
    """Join each cell to its 4 nearest, or as many more as connect the graph, as the published program does."""
    n_cells = len(coordinates)
    straight = cdist(coordinates, coordinates)

    def graph(count: int) -> sparse.csr_array:
        ends = _smallest(straight, count + 1)  # one is the cell itself
        return _rows_to_sparse(np.take_along_axis(straight, ends, axis=1), ends, n_cells)

    def connects(count: int) -> bool:
        return connected_components(graph(count), directed=False, return_labels=False) == 1

    enough = PUBLISHED_NEIGHBOURS
    while not connects(enough):
        enough *= 2
    count = bisect.bisect_left(range(enough), True, lo=PUBLISHED_NEIGHBOURS, key=connects)
    cells = np.arange(n_cells)
    joined = graph(count)
    for rows in blocks(n_cells, 256):  # Ctrl-C is heard between calls
        straight[rows] = dijkstra(joined, directed=False, indices=cells[rows])
    return Population(cells, coordinates, coordinates, cells, straight)


def anchored_populations(coordinates: np.ndarray, n_anchors: int, rng: np.random.Generator) -> list[Population]:
    """Bin the cells around at most `n_anchors` anchors, and split them where their neighbour graph falls apart.

    Two anchors are linked if a cell of one has a neighbour in the other, so no cells × cells array is needed.
    """
    sample = _sample(len(coordinates), n_anchors, rng)
    points, first, copies = np.unique(coordinates[sample], axis=0, return_index=True, return_inverse=True)
    centres, bins = _place_anchors(coordinates, points, n_anchors, rng)

    # Copies of a point are linked to its first, and would otherwise be each other's only neighbours.
    point_bins = bins[sample[first]]
    neighbours = nearest(points, points, SMALLEST_GROUP + 1)[1]
    starts = np.concatenate([np.repeat(point_bins, neighbours.shape[1]), bins[sample]])
    ends = np.concatenate([point_bins[neighbours].ravel(), point_bins[copies.ravel()]])
    graph = sparse.csr_array((np.ones(len(starts)), (starts, ends)), shape=(len(centres),) * 2)
    starts, ends = graph.nonzero()
    graph.data = np.linalg.norm(centres[starts] - centres[ends], axis=1)

    labels = connected_components(graph, directed=False)[1]
    return [
        Population(
            rows,
            coordinates[rows],
            centres[anchors],
            np.searchsorted(anchors, bins[rows]),
            dijkstra(graph, directed=False, indices=anchors)[:, anchors],
        )
        for anchors, rows in zip(groups(labels), groups(labels[bins]), strict=True)
    ]


def straight_population(
    rows: np.ndarray, coordinates: np.ndarray, n_anchors: int, rng: np.random.Generator
) -> Population:
    """Bin cells around at most `n_anchors` anchors, with distances as the crow flies, so that nothing falls apart."""
    points = np.unique(coordinates[_sample(len(rows), n_anchors, rng)], axis=0)
    centres, bins = _place_anchors(coordinates, points, n_anchors, rng)
    return Population(rows, coordinates, centres, bins, cdist(centres, centres))


def _sample(n_cells: int, n_anchors: int, rng: np.random.Generator) -> np.ndarray:
    return rng.permutation(n_cells)[: max(TRAINING_CELLS, SMALLEST_GROUP * n_anchors)]


def _place_anchors(
    coordinates: np.ndarray, points: np.ndarray, n_anchors: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Return k-means centres of `points`, and each cell's bin. Seeding by distance gives a rare group its own."""
    if n_anchors >= len(coordinates):
        return coordinates, np.arange(len(coordinates))
    count, seed = min(n_anchors, len(points)), int(rng.integers(2**31))
    seeds, _ = kmeans_plusplus(points, count, n_local_trials=2, random_state=seed)
    centres = KMeans(count, init=seeds, max_iter=LLOYD_STEPS).fit(points).cluster_centers_
    used, bins = np.unique(nearest(centres, coordinates, 1)[1].ravel(), return_inverse=True)
    return centres[used], bins


def nearest(points: np.ndarray, queries: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the distances and indices, queries × `count`, of the `points` nearest to each query."""
    return NearestNeighbors(n_neighbors=min(count, len(points))).fit(points).kneighbors(queries)


def _smallest(distances: np.ndarray, count: int) -> np.ndarray:
    """Return the columns of the `count` least values in each row, sorting those alone. Ties go to the first."""
    count = min(count, distances.shape[1])
    columns = np.empty((len(distances), count), np.intp)
    for row, values in enumerate(distances):
        candidates = np.flatnonzero(values <= np.partition(values, count - 1)[count - 1])
        columns[row] = candidates[np.argsort(values[candidates], kind="stable")[:count]]
    return columns


def _rows_to_sparse(values: np.ndarray, columns: np.ndarray, width: int) -> sparse.csr_array:
    """Return a CSR matrix with the same number of entries in each row. Zeros are kept, as edges of no length."""
    starts = np.arange(0, values.size + 1, values.shape[1], dtype=np.int32)
    return sparse.csr_array((values.ravel(), columns.astype(np.int32).ravel(), starts), shape=(len(values), width))
