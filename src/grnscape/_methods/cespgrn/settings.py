"""The settings of the pipeline, and the two presets."""

from dataclasses import dataclass, replace
from numbers import Integral, Real
from typing import Any, Self

import numpy as np

from grnscape._core.checks import require_choice
from grnscape._math.geometry import Population
from grnscape._math.kernel import Kernel
from grnscape._math.tuning import NEAR

ZEROS = ("tie", "skip", "discount")
PRIOR_MODES = ("soft", "hard")


@dataclass(frozen=True)
class Settings:
    """How to fit. ``tl.cespgrn`` describes each field; None leaves the choice to the data."""

    preset: str
    prior_mode: str
    zeros: str
    beta: float | None = None
    sample_sizes: tuple[float, ...] | None = None
    bandwidths: tuple[float, ...] | None = None
    penalties: tuple[float, ...] | None = None
    n_neighbors: int | None = None
    n_anchors: int | None = None

    def __post_init__(self) -> None:
        require_choice("zeros", self.zeros, ZEROS)
        require_choice("prior_mode", self.prior_mode, PRIOR_MODES)
        for name, least in (("n_neighbors", 2), ("n_anchors", 1)):
            if (value := getattr(self, name)) is not None and not (isinstance(value, Integral) and int(value) >= least):
                raise ValueError(f"`{name}` must be a whole number of at least {least}, not {value!r}.")
        if self.beta is not None and not (isinstance(self.beta, Real) and 0 <= self.beta < np.inf):
            raise ValueError(f"`beta` must be a finite number of at least 0, not {self.beta!r}.")
        if self.sample_sizes and self.bandwidths:
            raise ValueError("`sample_sizes` and `bandwidths` both set the kernel's widths. Give one of them.")
        if self.sample_sizes and min(self.sample_sizes) < 2:
            raise ValueError(f"`sample_sizes` are numbers of cells, at least 2. Got {list(self.sample_sizes)}.")

    @property
    def estimator(self) -> str:
        """Which module fits: neighbours are the published estimator's alone."""
        return "default" if self.n_neighbors is None else "published"

    def override(self, **given: Any) -> Self:
        """Return these settings with every argument that is not None put in."""
        given = {name: value for name, value in given.items() if value is not None}
        for name in given.keys() & {"sample_sizes", "bandwidths", "penalties"}:
            given[name] = _positive_numbers(given[name], name)
        if "sample_sizes" in given:
            given.setdefault("bandwidths", None)
        if given.get("zeros", "tie") != "tie":  # only Kendall's τ, over pairs of neighbours, can leave zeros out
            given.setdefault("n_neighbors", PRESETS["published"].n_neighbors)
        if "n_neighbors" in given:  # the published estimator chooses neither of these itself
            given = {"penalties": PRESETS["published"].penalties, "beta": PRESETS["published"].beta} | given
        return replace(self, **given)


def _positive_numbers(values: Any, name: str) -> tuple[float, ...]:
    numbers = np.ravel(values)
    if not numbers.size or numbers.dtype.kind not in "iuf" or not (np.isfinite(numbers) & (numbers > 0)).all():
        raise ValueError(f"`{name}` must be one or more positive numbers, not {values!r}.")
    return tuple(map(float, numbers))


PRESETS = {
    "default": Settings("default", prior_mode="soft", zeros="tie"),
    "published": Settings(
        "published",
        prior_mode="hard",
        zeros="skip",
        beta=0.5,
        bandwidths=(0.01, 0.1, 1.0, 10.0),
        penalties=(0.01, 0.05, 0.1, 0.5),
        n_neighbors=100,
    ),
}


def choose_kernels(population: Population, settings: Settings) -> dict[float, Kernel]:
    """Return a kernel for each width asked for, or else for all cells, half of them, and thirds down to a few dozen."""
    if settings.bandwidths:
        return {width: Kernel.from_bandwidth(population, width) for width in settings.bandwidths}
    n_cells, finest = population.sizes.sum(), max(NEAR, 2 * population.sizes.mean())
    ladder = [n_cells, *(n_cells / 2 / 3 ** np.arange(np.floor(np.log(n_cells / 2 / finest) / np.log(3) + 1.5)))]
    return {float(size): Kernel.from_sample_size(population, size) for size in settings.sample_sizes or ladder}
