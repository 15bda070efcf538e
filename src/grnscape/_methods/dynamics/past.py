"""Each cell's past: cells × cells weights that average over the cells which show it one step earlier."""

import numpy as np
from scipy import sparse
from scipy.stats import rankdata

from grnscape._core.memory import blocks_of
from grnscape._math.cells import groups
from grnscape._math.geometry import nearest
from grnscape._methods.dynamics import tuning


def past_in_time(states: np.ndarray, time: np.ndarray, branches: np.ndarray) -> sparse.csr_array:
    """Link each cell to those most like it in the step before, on its own branch.

    A branch's first step looks to the earlier cells of the other branches. Where there are none, it looks to itself.
    """
    size = _step_size(len(time))
    count, links = min(tuning.N_EARLIER, size // tuning.CHOICE), []
    for branch in groups(branches):
        steps = [branch[step] for step in groups((rankdata(time[branch], "min") - 1) // size)]
        before = np.flatnonzero(time < time[branch].min())
        for step, earlier in zip(steps, [before if len(before) >= size else steps[0], *steps], strict=False):
            links.append((step, earlier[nearest(states[earlier], states[step], count)[1]]))
    return _averaging(links, len(time))


def past_by_velocity(states: np.ndarray, levels: np.ndarray, velocity: np.ndarray) -> sparse.csr_array:
    """Link each cell to the neighbours that its neighbourhood's velocity points away from.

    `levels` and `velocity` are cells × genes, on one scale.
    """
    cells, count = np.arange(len(states)), min(tuning.N_EARLIER, _step_size(len(states)))
    near = nearest(states, states, tuning.CHOICE * count + 1)[1]
    velocity, links = _averaging([(cells, near[:, :count])], len(cells)) @ velocity, []
    for rows in blocks_of(len(cells), near.shape[1] * levels.shape[1]):
        moves = levels[rows, None] - levels[near[rows, 1:]]
        cosines = np.vecdot(moves, velocity[rows, None]) / np.sqrt(np.vecdot(moves, moves) + 1e-12)
        behind = np.argsort(-cosines, axis=1, kind="stable")[:, :count]
        links.append((cells[rows], np.take_along_axis(near[rows, 1:], behind, axis=1)))
    return _averaging(links, len(cells))


def _step_size(n_cells: int) -> int:
    return max(n_cells // tuning.N_STEPS, 2 * tuning.CHOICE)


def _averaging(links: list[tuple[np.ndarray, np.ndarray]], n_cells: int) -> sparse.csr_array:
    """Return cells × cells, from pairs of some cells and a row of other cells for each."""
    rows = np.concatenate([np.repeat(cells, others.shape[1]) for cells, others in links])
    columns = np.concatenate([others.ravel() for _, others in links])
    return sparse.csr_array((1 / np.bincount(rows)[rows].astype(np.float32), (rows, columns)), shape=(n_cells,) * 2)
