"""Starting loadings: the profiles of clusters of cells."""

import numpy as np
from sklearn.cluster import KMeans
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import randomized_svd

from grnscape._methods.ggeraphf.model import Model
from grnscape._methods.ggeraphf.tuning import START_GENES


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


def principal_scores(model: Model, n_factors: int, rng: np.random.Generator) -> np.ndarray:
    """Return cells × components of the `residuals`, enough to start from for up to `n_factors`."""
    values = residuals(model, most_counted(model, START_GENES))
    left, lengths, _ = randomized_svd(values, n_factors + 2, n_iter=3, random_state=int(rng.integers(2**31)))
    return left * lengths


def most_counted(model: Model, n_genes: int) -> np.ndarray:
    """Return the positions of the genes with the most counts."""
    return np.sort(np.argsort(-model.batch_totals.sum(axis=0), kind="stable")[:n_genes])


def starting_loadings(
    model: Model, scores: np.ndarray, n_factors: int, n_starts: int, rng: np.random.Generator
) -> list[np.ndarray]:
    """Return `n_starts` genes × factors matrices, each from a run of k-means on the cells' principal `scores`."""
    totals, seeds = model.batch_totals.sum(axis=0), np.random.RandomState(rng.integers(2**31))
    points = normalize(scores[:, : n_factors + 2])
    points = points + rng.normal(0, 1e-3, points.shape)  # identical cells would leave clusters empty
    profiles = model.batch_totals / np.maximum(model.batch_totals.sum(axis=1, keepdims=True), 1)
    starts = []
    for _ in range(n_starts):
        members = np.eye(n_factors, dtype=np.float32)[KMeans(n_factors, random_state=seeds).fit_predict(points)]
        expected = profiles.T @ (model.design @ (members * model.depths[:, None]))
        enrichment = (model.counts.T @ members + 1) / (expected + 1)
        starts.append((totals + 1)[:, None] * (enrichment + 0.1) * rng.gamma(50, size=enrichment.shape))
    return starts
