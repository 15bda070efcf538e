"""The ℓ1 and ridge weights of Eq. 5 for each pair of genes."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from grnscape._cespgrn.prior import Prior
from grnscape._cespgrn.settings import Settings

LEVELS = (1.75, 3.0)  # the default penalties, in standard errors of a correlation
PILOT_LEVEL = 1.0
HUB_RANGE = (0.8, 1.5)


@dataclass(frozen=True)
class Penalty:
    """Turns a penalty level into genes × genes weights."""

    lasso: np.ndarray
    """The ℓ1 weight of each pair at level 1; infinite for a pair that is not fitted."""
    ridge: np.ndarray
    """β·M."""
    in_standard_errors: bool
    """Whether a level is divided by the root of the sample size, or is λ itself."""

    @classmethod
    def from_prior(cls, prior: Prior, n_genes: int, settings: Settings) -> Self:
        """Pairs without a TF get the ridge β or, with no β, are left out of the model."""
        lasso, ridge = np.ones((n_genes, n_genes), np.float32), np.zeros((n_genes, n_genes), np.float32)
        if prior.is_tf is not None:
            without_tf = ~(prior.is_tf | prior.is_tf[:, None])
            if settings.beta is None:
                lasso[without_tf] = np.inf
            else:
                ridge[without_tf] = settings.beta
        np.fill_diagonal(lasso, settings.published)
        np.fill_diagonal(ridge, 0)
        return cls(lasso, ridge, in_standard_errors=settings.penalties is None)

    def at(self, anchor: int, level: float, sample_size: float) -> tuple[np.ndarray, np.ndarray]:
        """Return the ℓ1 and ridge weights at an anchor."""
        return self.lasso * np.float32(level / np.sqrt(sample_size) if self.in_standard_errors else level), self.ridge

    def favouring_hubs(self, network: np.ndarray) -> Self:
        """Shift the penalty from pairs with a hub to pairs without, as regulators have many targets.

        A gene's standing comes from its other edges in the genes × genes `network`, so no edge vouches for itself.
        """
        strength = np.square(network)
        np.fill_diagonal(strength, 0)
        if not strength.any():
            return self
        totals = strength.sum(axis=1)
        others = totals[:, None] - strength + totals.mean() / 4
        standing = np.maximum(others, others.T)
        standing /= np.median(standing[np.isfinite(self.lasso)])
        return replace(self, lasso=self.lasso * np.clip(standing**-0.5, *HUB_RANGE))
