"""Cell states: principal components of expression."""

from typing import NamedTuple

import numpy as np
from sklearn.utils.extmath import randomized_svd

from grnscape._core.memory import blocks
from grnscape._core.tasks import run_tasks
from grnscape._math.cells import Cells, groups
from grnscape._math.tuning import N_COMPONENTS, NOISE_MARGIN, TRAINING_CELLS

CELLS_PER_TASK = 20_000


class States(NamedTuple):
    """Denoised principal components, cells × components."""

    overall: np.ndarray
    """From all genes: the space in which the kernel measures distance."""
    outside: np.ndarray
    """From the genes that are not fitted: drift which cannot be the fitted genes acting on one another."""
    unfitted_share: np.ndarray
    """For each of `outside`: how much an unfitted gene follows it, as a share of how much a fitted gene does."""


def principal_components(cells: Cells) -> np.ndarray:
    """Return the published program's coordinates: 20 principal components of the log-normalised values."""
    values = _centre(cells.normalised().toarray().astype(np.float64), cells.batches)
    return values @ np.linalg.eigh(values.T @ values).eigenvectors[:, -N_COMPONENTS:]


def denoised_states(cells: Cells, rng: np.random.Generator, n_jobs: int | None) -> States:
    """Return the components of standardised expression that rise above noise, each shrunk by its share of noise."""
    training = np.sort(rng.permutation(len(cells))[:TRAINING_CELLS])
    values = _centre(cells.normalised(training).toarray(), cells.batches[training])
    spread = values.std(axis=0)
    varies = spread > 1e-4 * spread.max()
    scale = np.divide(1, spread, out=np.zeros_like(spread), where=varies)
    values *= scale

    outside = varies.copy()
    outside[cells.fitted] = False
    overall_axes, outside_axes = (_signal_axes(values, genes, rng) for genes in (varies, outside))
    if not overall_axes.size:  # no structure, so any direction serves
        overall_axes = rng.standard_normal((len(scale), 1), np.float32)
    axes = np.hstack([overall_axes, outside_axes]) * scale[:, None]
    loadings = np.square(values.T @ (values @ outside_axes))
    share = _capped_ratio(loadings, outside, varies & ~outside)
    tasks = blocks(len(cells), CELLS_PER_TASK)
    parts = run_tasks(lambda rows: cells.normalised(rows) @ axes, tasks, n_jobs=n_jobs, label="Placing cells")
    overall, drift = np.hsplit(_centre(np.vstack(list(parts)), cells.batches), [overall_axes.shape[1]])
    return States(overall, drift, share)


def noise_edge(n_genes: int, n_cells: int) -> float:
    """Return the largest eigenvalue of the correlation of independent genes (Marchenko and Pastur)."""
    return (1 + np.sqrt(n_genes / n_cells)) ** 2


def _signal_axes(values: np.ndarray, genes: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return genes × components: the weighted axes of `genes` whose variance independent noise cannot reach."""
    axes = np.zeros((len(genes), 0), np.float32)
    if not genes.any():
        return axes
    seed = int(rng.integers(2**31))
    _, singular, directions = randomized_svd(values.compress(genes, axis=1), N_COMPONENTS, n_iter=5, random_state=seed)
    variance, noise = singular**2 / len(values), noise_edge(genes.sum(), len(values))
    signal = variance > NOISE_MARGIN * noise
    axes = np.zeros((len(genes), signal.sum()), np.float32)
    axes[genes] = directions[signal].T * (1 - noise / variance[signal])
    return axes


def _capped_ratio(values: np.ndarray, some: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Return each column's mean over `some` rows divided by its mean over `others`, up to 1."""
    one, other = (values[rows].sum(axis=0) / max(rows.sum(), 1) for rows in (some, others))
    return (one / np.maximum(one, other)).astype(np.float32)


def _centre(values: np.ndarray, batches: np.ndarray) -> np.ndarray:
    """Subtract each batch's mean, in place."""
    for rows in groups(batches) if batches.any() else [slice(None)]:  # which copies nothing
        values[rows] -= values[rows].mean(axis=0, dtype=np.float64).astype(values.dtype)
    return values
