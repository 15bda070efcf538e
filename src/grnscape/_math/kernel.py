"""Gaussian kernels over geodesic distance (Eq. 3)."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from grnscape._math.geometry import Population

NEGLIGIBLE = 1e-20  # smaller weights would only reach float32's slow subnormal range


@dataclass(frozen=True)
class Kernel:
    """At anchor a, a cell at distance d has a weight proportional to ``exp(−d² / widths[a])``."""

    population: Population
    widths: np.ndarray

    @classmethod
    def from_bandwidth(cls, population: Population, bandwidth: float) -> Self:
        """Follow the published program, where D / max(D) has the width ``0.5 · bandwidth · median(D / max(D))``."""
        distances = population.distances
        width = 0.5 * bandwidth * population.median_distance * distances.max()
        return cls(population, np.full(len(distances), max(width, 1e-300)))

    @classmethod
    def from_sample_size(cls, population: Population, sample_size: float) -> Self:
        """Give each anchor the width at which its effective number of cells is `sample_size`, by bisection."""
        sizes, reach = population.sizes, population.distances.max() ** 2
        if sample_size >= sizes.sum() or reach == 0:
            return cls(population, np.full(len(sizes), np.inf))
        squares = (population.distances**2 / reach).astype(np.float32)
        log_width, cells = np.full(len(sizes), -10.0, np.float32), sizes.astype(np.float32)
        for step in 0.5 ** np.arange(-3, 9, dtype=np.float32):
            weights = np.exp(np.maximum(squares * -np.exp(-log_width)[:, None], -30))
            log_width += np.where((weights @ cells) ** 2 > sample_size * (weights**2 @ cells), -step, step)
        return cls(population, np.exp(log_width.astype(np.float64)) * reach)

    @property
    def is_flat(self) -> bool:
        """Whether all cells weigh the same at every anchor: the pooled scale."""
        return bool(np.isinf(self.widths).all())

    def decay(self, distances: np.ndarray, anchors: np.ndarray | slice = slice(None)) -> np.ndarray:
        """Return weights at `distances` from `anchors`, a row for each, relative to the nearest in the row."""
        squares = distances**2
        with np.errstate(over="ignore"):
            weights = np.exp((squares.min(axis=1, keepdims=True) - squares) / self.widths[anchors, None])
        return np.where(weights > NEGLIGIBLE, weights, 0)

    def weights(self, anchors: np.ndarray | slice = slice(None)) -> np.ndarray:
        """Return `anchors` × all anchors: the weight of one cell in each bin, summing to 1 over cells."""
        weights = self.decay(self.population.distances[anchors], anchors)
        return (weights / (weights @ self.population.sizes)[:, None]).astype(np.float32)

    @cached_property
    def sample_sizes(self) -> np.ndarray:
        """Kish's effective number of cells at each anchor."""
        return 1 / (np.square(self.weights(), dtype=np.float64) @ self.population.sizes)


def local_mean(population: Population, values: np.ndarray, sample_size: float) -> np.ndarray:
    """Return anchors × columns: the mean of cells × columns `values` over about `sample_size` cells."""
    return Kernel.from_sample_size(population, sample_size).weights() @ (population.binning @ values)
