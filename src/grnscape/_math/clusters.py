"""Clusters of cells within which a gene's mean counts as constant, and the types that they fall into."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from grnscape._math import tuning
from grnscape._math.embedding import States, noise_edge
from grnscape._math.geometry import nearest
from grnscape._math.scores import condition_out

GAUSSIAN_SHARE = 2 / np.pi  # of a Gaussian's variance, what cutting it in half explains


@dataclass(frozen=True)
class Cluster:
    """Some cells, and the two halves that they divide into if any."""

    rows: np.ndarray
    halves: tuple[Cluster, ...] = ()
    gap: bool = False
    """Whether the halves are kinds of their own, rather than parts of a continuum."""

    def leaves(self) -> list[np.ndarray]:
        """Return the rows of each cluster that is not divided."""
        return [rows for half in self.halves for rows in half.leaves()] or [self.rows]

    def among(self, rows: np.ndarray) -> Cluster:
        """Return the same clusters with only some of the cells."""
        halves = [half for half in (half.among(rows) for half in self.halves) if len(half.rows)]
        if len(halves) == 1:
            return halves[0]
        return Cluster(
            np.concatenate([h.rows for h in halves] or [self.rows[np.isin(self.rows, rows)]]), (*halves,), self.gap
        )


def divide(states: States, scores: np.ndarray, depth: np.ndarray) -> Cluster:
    """Halve the cells by their states again and again, down to neighbourhoods, and further at a gap.

    Cutting across an edge would remove it. So cells are never cut along a bell-shaped axis of the fitted genes alone,
    and a cut is undone unless their `scores`, given the `depth` covariates, differ across it in more than two genes.
    """
    smallest = max(tuning.NEIGHBOURHOOD, len(scores) / tuning.MAX_CLUSTERS)

    def grow(rows: np.ndarray) -> Cluster:
        if len(rows) < tuning.SMALLEST_GROUP:
            return Cluster(rows)
        for side, explained in _halvings(states.overall[rows], tuning.AXES_TRIED if len(rows) >= smallest else 1):
            gap, bell = explained >= tuning.GAP, abs(explained - GAUSSIAN_SHARE) < tuning.BELL
            if gap or (explained and len(rows) >= smallest and (not bell or _moves(states.outside[rows], side))):
                halves = grow(rows[side]), grow(rows[~side])
                if any(half.halves for half in halves) or _differ(scores[rows], depth[rows], side):
                    return Cluster(rows, halves, gap)
                break
        return Cluster(rows)

    return grow(np.arange(len(scores)))


def assign(tree: Cluster, states: States) -> np.ndarray:
    """Return the leaf with the nearest centre to each cell. An early cut may have gone through a type."""
    centres = np.array([states.overall[rows].mean(axis=0) for rows in tree.leaves()])
    return nearest(centres, states.overall, 1)[1].ravel()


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


def _halvings(points: np.ndarray, count: int) -> Iterator[tuple[np.ndarray, float]]:
    """Halve the points along their widest axis, and then without it, as types may lie across a bell-shaped one."""
    points = points - points.mean(axis=0)
    points = points @ np.linalg.eigh(points.T @ points).eigenvectors[:, ::-1]
    return (_halve(points[:, axis:]) for axis in range(min(count, points.shape[1])))


def _halve(points: np.ndarray) -> tuple[np.ndarray, float]:
    """Return the sides of two-means, and the share of variance that they explain along the line between the means."""
    side = points[:, 0] > 0
    for _ in range(2 * tuning.LLOYD_STEPS):
        if side.all() or not side.any():
            return side, 0.0
        along = points @ (side.astype(points.dtype) @ points / len(points))
        side = along > (along[side].mean() + along[~side].mean()) / 2
    return side, float(_explained(along[:, None], side)[0])


def _moves(outside: np.ndarray, side: np.ndarray) -> bool:
    """Whether the unfitted genes differ between the sides by more than the variance of one gene."""
    outside = outside - outside.mean(axis=0)
    return bool(_explained(outside, side) @ outside.var(axis=0) > 1)


def _explained(values: np.ndarray, side: np.ndarray) -> np.ndarray:
    """Return the share of each centred column's variance that lies between the two sides."""
    contrast = (side - side.mean()).astype(values.dtype)
    return (contrast @ values) ** 2 / np.maximum(np.square(values).sum(axis=0) * (contrast @ contrast), 1e-6)


def _differ(scores: np.ndarray, depth: np.ndarray, side: np.ndarray) -> bool:
    scores -= scores.mean(axis=0)
    condition_out(scores, depth)
    shares = np.sort(_explained(scores, side))[:-2]
    noise = noise_edge(int((scores.std(axis=0) > 1e-3).sum()), len(scores))
    return bool(shares.sum() > tuning.NOISE_MARGIN * GAUSSIAN_SHARE * noise)


def _intermixed(halves: list[np.ndarray], positions: np.ndarray) -> bool:
    points, side = positions[np.concatenate(halves)], np.repeat([0, 1], list(map(len, halves)))
    sample = slice(None, None, max(len(points) // tuning.TRAINING_CELLS, 1))
    neighbours = nearest(points, points[sample], tuning.MIXED_ANCHORS + 1)[1][:, 1:]
    return bool((side[neighbours] != side[sample, None]).mean() > side.var() / 2)
