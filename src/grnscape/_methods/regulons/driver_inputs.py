"""What ``tl.drivers`` compares: for each group, some cells and a value for each of them."""

import numpy as np
from anndata import AnnData
from scipy.stats import rankdata

from grnscape._core.logs import logger
from grnscape._input.design import read_labels, read_time
from grnscape._input.modality import Data
from grnscape._math.cells import groups
from grnscape._results.factors import FactorChoice, Factors, holds_factors

type Contrasts = dict[str, tuple[np.ndarray, np.ndarray]]


def read_contrasts(data: Data, rna: AnnData, groupby: str | None, along: str | None) -> Contrasts:
    """Set each group against the rest, or take its cells in order of time, from 0 to 1. In space, take them alone."""
    labels = read_labels(data, rna, groupby)
    if len(labels.categories) > max(rna.n_obs / 2, 2):
        raise ValueError(f"obs[{groupby!r}] gives most cells a group of their own. Pass a number as `along` instead.")
    time = np.zeros(rna.n_obs) if along in (None, "spatial") else read_time(data, rna, str(along))
    rows = np.flatnonzero(np.isfinite(time) & ~labels.isna())
    if len(rows) < rna.n_obs:
        logger.warning("Left out %d of %d cells with no label or no finite time.", rna.n_obs - len(rows), rna.n_obs)
    masks = {name: labels[rows] == name for name in labels[rows].remove_unused_categories().categories}
    if along is None:
        return {name: (rows, mask.astype(float)) for name, mask in masks.items()}
    return {name: (rows[mask], rankdata(time[rows[mask]]) / mask.sum()) for name, mask in masks.items()}


def read_factors(rna: AnnData, factors: FactorChoice) -> tuple[Contrasts, dict]:
    """Take each chosen factor's share of the cells. Return also which fit they are from."""
    is_key = isinstance(factors, str) and (holds_factors(rna, factors) or not factors.startswith("factor_"))
    fitted = Factors(rna, str(factors) if is_key else "ggeraphf")
    scores = fitted.scores(None if is_key or factors is True else factors)
    contrasts = {str(name): (np.arange(rna.n_obs), column.to_numpy(float)) for name, column in scores.items()}
    return contrasts, {"factors": fitted.slots.key, "factors_fit": fitted.result["fingerprint"]}


def require_within_batches(contrasts: Contrasts, batches: np.ndarray, batch_key: str) -> None:
    """Refuse a comparison between whole batches, whose differences the activities no longer have."""
    for name, (rows, values) in contrasts.items():
        if not any(np.ptp(values[part]) for part in groups(batches[rows])):
            raise ValueError(
                f"{name or 'Time'!r} differs only between the batches of obs[{batch_key!r}], whose differences "
                "`tl.regulons` took out. Run that without `batch_key`, and name the samples here with `sample_key`."
            )
