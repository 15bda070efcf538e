"""The ℓ1 and ridge weights of Eq. 5 for each pair of genes."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from grnscape._cespgrn.prior import Prior
from grnscape._cespgrn.settings import Settings

LEVELS = (1.75, 3.0)  # the default penalties, in standard errors of a correlation
MIN_ERROR = 0.005  # more cells do not shrink the bias that counting noise leaves, so the penalty stops falling
HUB_RANGE = (0.8, 1.5)
FULL_RELIEF = 0.001  # at full trust, ℓ1 on a pair with full support over ℓ1 on a pair with none
CONVINCING = 5  # how many times stronger supported pairs must be to earn full trust
MIN_TRUST = 0.1
HARD_CUT = 0.1


def hub_standing(strength: np.ndarray) -> np.ndarray:
    """Return, for each pair, the total strength of its stronger gene's other edges, so that none vouches for itself."""
    totals = strength.sum(axis=1)
    others = totals[:, None] - strength + totals.mean() / 4
    return np.maximum(others, others.T)


@dataclass(frozen=True)
class Penalty:
    """Turns the prior at an anchor into genes × genes weights."""

    prior: Prior
    openness: np.ndarray
    """Anchors × peaks."""
    settings: Settings
    hub_factors: np.ndarray | float = 1.0
    trust: float = 0.0
    """From 0, where the prior leaves ℓ1 alone, to 1."""

    @property
    def levels(self) -> tuple[float, ...]:
        """What the ℓ1 weights of `at` are multiplied by, in `unit`s: one for each member."""
        return self.settings.penalties or LEVELS

    @cached_property
    def is_uniform(self) -> bool:
        """Whether all anchors have the same prior."""
        return bool((self.openness == self.openness[0]).all())

    def unit(self, sample_sizes: np.ndarray) -> np.ndarray:
        """Return what `levels` are measured in: a standard error, unless the penalties were given."""
        return np.ones_like(sample_sizes) if self.settings.penalties else np.maximum(sample_sizes**-0.5, MIN_ERROR)

    def at(self, anchor: int) -> tuple[np.ndarray, np.ndarray]:
        """Return an anchor's relative ℓ1 weights, and its ridge weights β·M.

        With no β, a pair that will not be reported is left out of the model, by an infinite ℓ1 weight.
        """
        settings, support = self.settings, self.prior.support(self.openness[anchor])
        lasso = np.ones_like(support) * self.hub_factors
        if self.trust:  # penalty moves from supported pairs to the rest, so a prior that supports all changes nothing
            tilt, informed = np.exp(support * np.float32(self.trust * np.log(FULL_RELIEF))), self.prior.informed
            lasso *= np.where(informed, tilt / tilt[informed].mean(), 1)
        if settings.beta is None:
            lasso[~self._reported(support)] = np.inf
        ridge = (settings.beta or 0) * (1 - support)
        np.fill_diagonal(lasso, settings.published)
        np.fill_diagonal(ridge, 0)
        return lasso, ridge

    def reported(self, anchor: int) -> np.ndarray:
        """Return genes × genes: the pairs that may have a weight at an anchor."""
        return self._reported(self.prior.support(self.openness[anchor]))

    def for_pilot(self) -> Self:
        """Return the penalty of a first fit to all cells, which knows the TFs but not the links."""
        return replace(self, prior=Prior(self.prior.n_genes, self.prior.is_tf), openness=self.openness[:1])

    def learn_from(self, pilot: np.ndarray) -> Self:
        """Adapt to the genes × genes partial correlations of that first fit."""
        strength = np.square(pilot)
        np.fill_diagonal(strength, 0)
        trust = self._trust(strength)  # trusted links say more about a pair than its genes' other edges do
        hub_factors = 1.0 if self.settings.penalties else self._hub_factors(strength) ** (1 - trust)
        return replace(self, hub_factors=hub_factors, trust=trust)

    def _hub_factors(self, strength: np.ndarray) -> np.ndarray | float:
        """Shift the penalty from pairs with a hub to pairs without, as regulators have many targets."""
        if not strength.any():
            return 1.0
        standing = hub_standing(strength)
        return np.clip((standing / np.median(standing[self.prior.with_tf])) ** -0.5, *HUB_RANGE)

    def _trust(self, strength: np.ndarray) -> float:
        """Trust links as far as RNA, without knowing them, found its edges among the pairs that they support."""
        if not (informed := self.prior.informed).any():
            return 0.0
        support, strength = self.prior.support(self.openness.max(axis=0))[informed], strength[informed]
        inside, outside = (np.average(strength, weights=share + 1e-9) + 1e-9 for share in (support, 1 - support))
        return float(np.clip(np.log(inside / outside) / np.log(CONVINCING), MIN_TRUST, 1))

    def _reported(self, support: np.ndarray) -> np.ndarray:
        return support >= HARD_CUT if self.settings.prior_mode == "hard" else self.prior.with_tf
