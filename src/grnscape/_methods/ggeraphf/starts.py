"""Starting loadings: profiles of clusters of cells, and communities of the graph."""

import warnings

import numpy as np
from scipy import sparse
from scipy.cluster.hierarchy import cut_tree, ward
from scipy.cluster.vq import kmeans2

from grnscape._methods.ggeraphf.model import Model

MOST_GENES = 1_500
POWER_STEPS = 4
OVERSPLIT = 5


def residuals(model: Model, genes: np.ndarray) -> np.ndarray:
    """Cells × `genes`, float32: Pearson residuals from each batch's mean profile, clipped against outliers."""
    totals = model.batch_totals
    profiles = (totals[:, genes] / np.maximum(totals.sum(axis=1, keepdims=True), 1)).astype(np.float32)
    expected = profiles[model.batches]
    expected *= model.depths[:, None].astype(np.float32)
    values = model.counts[:, genes].toarray()
    values -= expected
    expected *= 1 + expected / 100  # a little overdispersion, so that the deepest genes do not rule
    values /= np.sqrt(expected + 1e-9, out=expected)
    limit = max(np.sqrt(len(values) / 30), 3)
    return values.clip(-limit, limit, out=values)


def starting_loadings(model: Model, n_factors: int, n_starts: int, rng: np.random.Generator) -> list[np.ndarray]:
    """Return `n_starts` genes × factors matrices from the cells, and one from the graph if that is tied to H."""
    totals = model.batch_totals.sum(axis=0)
    values = residuals(model, np.argsort(-totals, kind="stable")[:MOST_GENES])
    points = _principal_components(values, n_factors + 2, POWER_STEPS, rng)
    average = (totals + 1)[:, None] / (totals + 1).sum()
    starts = []
    for start in range(n_starts):
        members = _clusters(points, n_factors, rng, merge=start % 2 == 0)
        expected = model.batch_totals.T @ (
            (model.design @ (members * model.depths[:, None])) / (model.design @ model.depths + 1e-9)[:, None]
        )
        enrichment = (model.counts.T @ members + 1) / (expected + 1)
        starts.append(average * (enrichment + 0.1) * rng.gamma(50, size=enrichment.shape))
    if model.graph and not model.published:
        members = _clusters(_graph_layout(model.graph.adjacency, n_factors, rng), n_factors, rng, merge=True)
        members *= model.graph.propensities[:, None] > 0
        starts.append(average * (members + 0.1) * rng.gamma(50, size=members.shape))
    return starts


def _principal_components(
    matrix: np.ndarray | sparse.csr_array, rank: int, n_steps: int, rng: np.random.Generator
) -> np.ndarray:
    """Return the rows' leading coordinates, roughly, by subspace iteration."""
    points = matrix @ rng.standard_normal((matrix.shape[1], rank + 6), np.float32)
    for _ in range(n_steps):
        points = matrix @ np.linalg.qr(matrix.T @ points).Q
    left, lengths, _ = np.linalg.svd(points, full_matrices=False)
    return (left * lengths)[:, :rank]


def _graph_layout(adjacency: sparse.csr_array, rank: int, rng: np.random.Generator) -> np.ndarray:
    """Embed genes by the regularised, normalised adjacency, shifted so that communities lead."""
    degrees = np.diff(adjacency.indptr)
    scale = sparse.diags_array((degrees + degrees.mean()) ** -0.5)
    lazy = scale @ adjacency @ scale + 0.3 * sparse.eye_array(len(degrees))
    return _principal_components(lazy, rank, 4 * POWER_STEPS, rng)


def _clusters(points: np.ndarray, n_clusters: int, rng: np.random.Generator, *, merge: bool) -> np.ndarray:
    """Rows × clusters, one-hot, by k-means on directions.

    With `merge`, it starts from several times as many clusters joined by Ward's rule, and seldom misses a group.
    Without, the results vary more.
    """
    points = points + 1e-6 * rng.standard_normal(points.shape)  # identical rows would leave k-means++ no choice
    points /= np.linalg.norm(points, axis=1, keepdims=True)
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # an empty cluster starts from the mean
        if merge:
            centres, _ = kmeans2(points, min(OVERSPLIT * n_clusters, len(points)), minit="points", seed=rng)
            joined = np.eye(n_clusters)[cut_tree(ward(centres), n_clusters).ravel()]
            _, labels = kmeans2(points, joined.T @ centres / joined.sum(axis=0)[:, None], minit="matrix")
        else:
            _, labels = kmeans2(points, n_clusters, minit="++", seed=rng)
    return np.eye(n_clusters, dtype=np.float32)[labels]
