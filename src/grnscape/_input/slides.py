"""Finding slides that lie on top of one another, from the positions and any column of ``obs``.

Cells and spots take up room, so on one slide none lies much closer to another than is usual. Where only cells with
different labels do, the labels are slides. Where those keep their distance too, they are parts of one tissue.
"""

import re
from collections.abc import Collection, Iterator, Mapping
from enum import IntEnum

import numpy as np
import pandas as pd
from scipy.spatial import KDTree
from scipy.special import bdtr, pdtr

ALWAYS_SLIDES = ("library_id", "slice", "section")
SLIDES = re.compile(r"sample|batch|fov|orig.?ident|region|slide|librar|section|slice|replicate|image|roi$", re.I)
TYPES = re.compile(r"cell.?(type|class|state)|cluster|leiden|louvain|annot|population|_converged$", re.I)
GRID = re.compile(r"(^|_)(row|col|column|x|y)$", re.I)  # these show that slides overlap, but do not name them
SMALLEST_SLIDE = 10
MOST_SLIDES = 200  # the largest stand for all
MOST_CELLS = 4000
NEIGHBOURS = 64
SHARED_AREA = 0.25  # adjacent fields share a margin
MIXED = 0.2
CLOSE = 0.8  # of the spacing; a second grid always comes within 0.71 of the first
SCARCE = 0.25
CHANCE = 1e-6


class Overlap(IntEnum):
    """How sure it is that a column's labels are overlapping slides."""

    POSSIBLE = 1
    LIKELY = 2
    SURE = 3


def overlapping_slides(
    positions: np.ndarray, columns: Mapping[str, pd.Series], known: Collection[str] = (), likely: str | None = None
) -> Iterator[tuple[Overlap, str, pd.Index]]:
    """Yield each column that may tell overlapping slides apart, with two of them.

    The `known` columns name slides, and the `likely` one counts as if it were called "sample".
    """
    tissue, least = None, 2 * SMALLEST_SLIDE
    for name, column in columns.items():
        is_known, is_named = name in (*known, *ALWAYS_SLIDES), name == likely or bool(SLIDES.search(str(name)))
        if not is_known and (len(column) < least or (TYPES.search(str(name)) and not is_named)):
            continue
        codes, labels = pd.factorize(column.astype(str) if column.dtype == object else column, use_na_sentinel=False)
        if len(labels) < 2 or not (is_known or len(labels) * SMALLEST_SLIDE <= len(codes)):
            continue
        if not len(pair := _sharing_area(positions, codes, 0 if is_known else SHARED_AREA)):
            continue
        if is_known:
            yield Overlap.SURE, name, labels[pair]
            continue
        tissue = tissue or _Neighbours(positions)
        if not tissue.are_mixed(codes) or tissue.keep_apart(codes):
            continue
        if tissue.collide(codes) and not _are_lines(positions, codes):
            yield Overlap.SURE, name, labels[pair]
        elif is_named:
            yield Overlap.LIKELY, name, labels[pair]
        elif np.count_nonzero(np.diff(codes)) < len(labels) and column.dtype != bool:  # as concatenating leaves them
            yield Overlap.POSSIBLE, name, labels[pair]


def _sharing_area(positions: np.ndarray, codes: np.ndarray, share: float) -> np.ndarray:
    """Return the first two labels whose bounding boxes have at least this share of the smaller in common."""
    largest = np.sort(np.argsort(-np.bincount(codes), kind="stable")[:MOST_SLIDES])
    grouped = pd.DataFrame(positions).groupby(codes)
    low, high = grouped.min().to_numpy()[largest], grouped.max().to_numpy()[largest]
    common, sides = np.minimum(high[:, None], high) - np.maximum(low[:, None], low), high - low
    shares = np.divide(common, sides, out=np.ones_like(common), where=sides > 0).prod(axis=2)
    overlap = (common >= 0).all(axis=2) & (np.maximum(shares, shares.T) >= share)
    return largest[np.argwhere(np.triu(overlap, 1))[:1].ravel()]


def _are_lines(positions: np.ndarray, codes: np.ndarray) -> bool:
    """Whether the commonest label is a line, as a column of Visium's staggered grid is."""
    points = positions[codes == np.bincount(codes).argmax()]
    spread = np.linalg.svd(points - points.mean(axis=0), compute_uv=False)
    return len(spread) > 1 and bool(spread[1] < 0.02 * spread[0])


class _Neighbours:
    """The nearest cells of a sample of cells."""

    def __init__(self, positions: np.ndarray) -> None:
        self.cells = np.random.default_rng(0).permutation(len(positions))[:MOST_CELLS]
        count = min(NEIGHBOURS, len(positions) // 2)
        distances, others = KDTree(positions).query(positions[self.cells], count + 1)
        order = np.argsort(others == self.cells[:, None], axis=1, kind="stable")[:, :count]  # without the cell itself
        self.distances, self.others = (np.take_along_axis(array, order, axis=1) for array in (distances, others))
        self.dimensions = np.count_nonzero(np.ptp(positions, axis=0))

    def are_mixed(self, codes: np.ndarray) -> bool:
        """Whether many cells of some label lie next to a cell of another."""
        own, sizes = codes[self.cells], np.bincount(codes[self.cells])
        strangers = np.bincount(own, codes[self.others[:, 0]] != own)
        return bool((strangers > MIXED * sizes)[sizes >= np.minimum(SMALLEST_SLIDE, sizes.max())].any())

    def keep_apart(self, codes: np.ndarray) -> bool:
        """Whether cells of different labels come close far less often than points thrown at random would."""
        across, close = self._compare(codes)
        reach = np.maximum(self.distances[:, -1], close or 1)
        expected = across.sum(axis=1) @ (close / reach) ** self.dimensions
        found = (across & (self.distances <= close)).sum()
        return bool(found < SCARCE * expected and pdtr(found // 2, expected / 2) < CHANCE)

    def collide(self, codes: np.ndarray) -> bool:
        """Whether cells that come close share a label far less often than other neighbours do."""
        across, close = self._compare(codes)
        is_close = self.distances <= close
        usual = np.sum((np.bincount(codes) / len(codes)) ** 2) if is_close.all() else 1 - across[~is_close].mean()
        found, total = (is_close & ~across).sum(), is_close.sum()
        return bool(found < SCARCE * usual * total and bdtr(found // 2, total // 2, usual) < CHANCE)

    def _compare(self, codes: np.ndarray) -> tuple[np.ndarray, float]:
        """Return which neighbours have another label, and a distance within which few have the cell's own."""
        across = codes[self.others] != codes[self.cells, None]
        spacing = np.sort(np.where(across, self.distances[:, -1:], self.distances).min(axis=1))
        return across, CLOSE * spacing[max(len(spacing) // 50, SMALLEST_SLIDE)]
