"""How far each TF's activity follows a group, a time, a factor or space, and whether samples agree on that."""

from typing import NamedTuple

import numpy as np
from scipy import sparse, stats

from grnscape._core.memory import blocks_of
from grnscape._math.cells import groups
from grnscape._math.geometry import nearest
from grnscape._methods.regulons.tuning import SPATIAL_NEIGHBOURS


class Ranking(NamedTuple):
    """For each TF."""

    score: np.ndarray
    pvalue: np.ndarray | None = None


def along(activities: np.ndarray, rows: np.ndarray, values: np.ndarray, samples: np.ndarray | None) -> Ranking | None:
    """Return the slope of activity on the `values` of the cells in `rows`. For a mask it is the difference in means.

    With `samples`, each gives its own slope if most of them can, and else its mean. None means too few of them.
    """
    if samples is None:
        return Ranking(_weighted_sums(activities, [(rows, _slope_weights(values))])[0])
    parts = groups(samples[rows])
    varied = [part for part in parts if np.ptp(values[part]) > 0]
    if len(varied) >= max(2, sum(values[part].max() > values.min() for part in parts) / 2):
        return _across(_weighted_sums(activities, [(rows[part], _slope_weights(values[part])) for part in varied]))

    if is_mask := len(np.unique(values)) == 2:
        parts = [part[side] for part in parts for side in groups(values[part])]
    means = _weighted_sums(activities, [(rows[part], np.full(len(part), 1 / len(part))) for part in parts])
    levels = np.array([values[part].mean() for part in parts])
    if is_mask:
        sides = [means[side] for side in groups(values[[part[0] for part in parts]])]
        pvalues = stats.ttest_ind(*sides, equal_var=False).pvalue if min(map(len, sides)) > 1 else None
    else:
        pvalues = stats.pearsonr(levels[:, None], means).pvalue if len(parts) > 2 else None
    return None if pvalues is None else Ranking(_slope_weights(levels) @ means, pvalues)


def in_space(
    activities: np.ndarray, rows: np.ndarray, positions: np.ndarray, slides: np.ndarray, samples: np.ndarray | None
) -> Ranking | None:
    """Return the part of each activity's standard deviation that a cell shares with its neighbours on its slide."""
    units = np.zeros(len(rows), int) if samples is None else samples[rows]
    shared = []
    for unit in groups(units):
        parts = [rows[unit][part] for part in groups(slides[rows[unit]]) if len(part) > SPATIAL_NEIGHBOURS]
        if parts:
            shared.append(
                sum(_neighbour_products(activities, part, positions) for part in parts) / sum(map(len, parts))
            )
    if len(shared) < (1 if samples is None else 2):
        return None
    pvalues = None if samples is None else _across(np.array(shared)).pvalue
    return Ranking(np.sqrt(np.maximum(np.mean(shared, axis=0), 0)), pvalues)


def _neighbour_products(activities: np.ndarray, rows: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """Return the sum over cells of their centred activity times that of their neighbours."""
    found = nearest(positions[rows], positions[rows], SPATIAL_NEIGHBOURS + 1)[1]
    others = found != np.arange(len(rows))[:, None]
    shares = (others / others.sum(axis=1, keepdims=True)).astype(np.float32).ravel()
    means = sparse.csr_array(
        (shares, (np.repeat(np.arange(len(rows)), found.shape[1]), found.ravel())), (len(rows),) * 2
    )
    sums = np.zeros(activities.shape[1])
    for tfs in blocks_of(len(sums), len(rows)):
        values = activities[rows, tfs]
        values -= values.mean(axis=0, dtype=np.float64).astype(np.float32)
        sums[tfs] = (values * (means @ values)).sum(axis=0, dtype=np.float64)
    return sums


def _slope_weights(values: np.ndarray) -> np.ndarray:
    centred = values - values.mean()
    return centred / (centred @ centred)


def _weighted_sums(activities: np.ndarray, sums: list[tuple[np.ndarray, np.ndarray]]) -> np.ndarray:
    """Return sums × TFs, from each one's rows and weights, without a copy of the activities."""
    rows, weights = map(np.concatenate, zip(*sums, strict=True))
    starts = np.cumsum([0, *(len(part) for part, _ in sums)])
    matrix = sparse.csr_array((weights.astype(activities.dtype), rows, starts), shape=(len(sums), len(activities)))
    return (matrix @ activities).astype(np.float64)


def _across(estimates: np.ndarray) -> Ranking:
    return Ranking(estimates.mean(axis=0), stats.ttest_1samp(estimates, 0).pvalue)
