"""Clusters of cells within which a gene's mean counts as constant, and the types that they fall into."""

from dataclasses import dataclass

import numpy as np

from grnscape._cespgrn import tuning
from grnscape._cespgrn.geometry import LLOYD_STEPS, nearest
from grnscape._cespgrn.scores import condition_out

GAUSSIAN_SHARE = 2 / np.pi  # of a Gaussian's variance, what cutting it in half explains


@dataclass(frozen=True)
class Cluster:
    """Some cells, and the two halves that they divide into if any."""

    rows: np.ndarray
    halves: tuple["Cluster", ...] = ()
    gap: bool = False
    """Whether the halves are kinds of their own, rather than parts of a continuum."""

    def leaves(self) -> list[np.ndarray]:
        """Return the rows of each cluster that is not divided."""
        return [rows for half in self.halves for rows in half.leaves()] or [self.rows]

    def among(self, rows: np.ndarray) -> "Cluster":
        """Return the same clusters with only some of the cells."""
        halves = [half for half in (half.among(rows) for half in self.halves) if len(half.rows)]
        if len(halves) == 1:
            return halves[0]
        return Cluster(
            np.concatenate([h.rows for h in halves] or [self.rows[np.isin(self.rows, rows)]]), (*halves,), self.gap
        )


def divide(states: np.ndarray, scores: np.ndarray, depth: np.ndarray) -> Cluster:
    """Halve cells × components `states` again and again, down to neighbourhoods, and further at a gap.

    A split is undone if the genes' `scores`, given the `depth` covariates, differ across it no more than noise would.
    Halving a uniform type would take out part of its noise, and leave its markers anticorrelated.
    """
    smallest = max(tuning.NEIGHBOURHOOD, len(states) / tuning.MAX_CLUSTERS)

    def grow(rows: np.ndarray) -> Cluster:
        if len(rows) < tuning.SMALLEST_GROUP:
            return Cluster(rows)
        side, explained = _halve(states[rows])
        if not explained or (len(rows) < smallest and explained < tuning.GAP):
            return Cluster(rows)
        halves = grow(rows[side]), grow(rows[~side])
        if any(half.halves for half in halves) or _differ(scores[rows], depth[rows], side):
            return Cluster(rows, halves, explained >= tuning.GAP)
        return Cluster(rows)

    return grow(np.arange(len(states)))


def intermixed_types(tree: Cluster, positions: np.ndarray) -> list[np.ndarray]:
    """Return the rows of each type that a kernel over `positions` could not keep apart from the others.

    Halves are types if there is a gap between or in them, and their cells are neighbours at least a quarter as often
    as by chance.
    """

    def split(cluster: Cluster) -> list[np.ndarray]:
        if not cluster.halves:
            return [cluster.rows]
        one, other = (sorted(split(half), key=len) for half in cluster.halves)
        if (cluster.gap or len(one + other) > 2) and _intermixed([half.rows for half in cluster.halves], positions):
            return one + other
        return [*one[:-1], *other[:-1], np.concatenate([one[-1], other[-1]])]

    *types, largest = sorted(split(tree), key=len)
    few = [rows for rows in types if len(rows) <= tuning.SMALLEST_GROUP]
    return [*types[len(few) :], np.concatenate([largest, *few])]


def _halve(points: np.ndarray) -> tuple[np.ndarray, float]:
    """Return the sides of two-means, and the share of variance that they explain along the line between the means."""
    points = points - points.mean(axis=0)
    along = points @ np.linalg.eigh(points.T @ points).eigenvectors[:, -1]
    side = along > 0
    for _ in range(2 * LLOYD_STEPS):
        if side.all() or not side.any():
            return side, 0.0
        one = side.astype(points.dtype) @ points / side.sum()
        other = -one * side.sum() / (~side).sum()
        along = points @ (one - other)
        side = along > (one + other) @ (one - other) / 2
    return side, float(_explained(along[:, None], side)[0])


def _explained(values: np.ndarray, side: np.ndarray) -> np.ndarray:
    """Return the share of each centred column's variance that lies between the two sides."""
    contrast = (side - side.mean()).astype(values.dtype)
    return (contrast @ values) ** 2 / np.maximum(np.square(values).sum(axis=0) * (contrast @ contrast), 1e-6)


def _differ(scores: np.ndarray, depth: np.ndarray, side: np.ndarray) -> bool:
    scores -= scores.mean(axis=0)
    condition_out(scores, depth)
    shares = _explained(scores, side)
    noise = (1 + np.sqrt((scores.std(axis=0) > 1e-3).sum() / len(scores))) ** 2
    return bool(shares.sum() > tuning.NOISE_MARGIN * GAUSSIAN_SHARE * noise)


def _intermixed(halves: list[np.ndarray], positions: np.ndarray) -> bool:
    points, side = positions[np.concatenate(halves)], np.repeat([0, 1], list(map(len, halves)))
    sample = slice(None, None, max(len(points) // tuning.TRAINING_CELLS, 1))
    neighbours = nearest(points, points[sample], tuning.MIXED_ANCHORS + 1)[1][:, 1:]
    return bool((side[neighbours] != side[sample, None]).mean() > side.var() / 2)
