"""What tells earlier from later."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from grnscape._math.cells import Cells
from grnscape._methods.dynamics import tuning


class Splicing(NamedTuple):
    """Cells × fitted genes, divided by depth and without a logarithm."""

    spliced: np.ndarray
    unspliced: np.ndarray

    def motion(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the centred spliced RNA and its velocity, both in standard deviations of the former.

        The velocity is how far the unspliced RNA, scaled to the same mean, is ahead. It is 0 for a gene without any.
        """
        mature, nascent = self.spliced.mean(axis=0), self.unspliced.mean(axis=0)
        velocity = (self.unspliced * (mature / np.maximum(nascent, 1e-12)) - self.spliced) * (nascent > 0)
        spread = np.maximum(self.spliced.std(axis=0), 1e-6)
        return (self.spliced - mature) / spread, velocity / spread


@dataclass(frozen=True)
class Course:
    """Cells, with a time, with spliced and unspliced RNA, or with both."""

    cells: Cells
    time: np.ndarray | None
    """NaN for a cell that takes no part in the regression."""
    branches: np.ndarray
    """Each cell's branch, as a number."""
    splicing: Splicing | None

    def take(self, rows: np.ndarray) -> Self:
        """Return some of the cells."""
        splicing = self.splicing and Splicing(*(layer[rows] for layer in self.splicing))
        time = None if self.time is None else self.time[rows]
        return type(self)(self.cells.take(rows), time, self.branches[rows], splicing)

    def levels(self) -> tuple[np.ndarray, np.ndarray]:
        """Return cells × fitted genes twice, on a log scale: as they act, and as they are being transcribed."""
        if self.splicing is None:
            values = self.cells.normalised()[:, self.cells.fitted].toarray()
            return values, values
        spliced, unspliced = self.splicing
        return np.log1p(spliced), np.log1p(unspliced + tuning.SPLICED_SHARE * spliced)

    def canonical_order(self) -> np.ndarray:
        """Order the cells by their content, so that the order they came in changes nothing."""
        marks = [self.branches, *([] if self.time is None else [self.time])]
        marks += [layer.sum(axis=1) for layer in self.splicing or ()]
        return replace(self.cells, coordinates=np.column_stack(marks)).canonical_order()
