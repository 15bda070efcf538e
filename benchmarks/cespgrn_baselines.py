"""Simple methods to set CeSpGRN against. Each returns pairs, or cells × pairs, in ``np.triu_indices`` order."""

import numpy as np
from scipy import sparse
from sklearn.cluster import KMeans
from sklearn.decomposition import PCA
from sklearn.ensemble import RandomForestRegressor

from grnscape._input.truth import read_truth
from grnscape._math.solvers.descent import Solver, partial_correlation

PENALTIES = (0.01, 0.05, 0.1, 0.5)


def log_normalised(adata):
    """Return dense values, log-normalised if they are counts."""
    values = sparse.csr_array(adata.X).toarray().astype(float)
    if (values != values.round()).any():
        return values
    depth = np.maximum(values.sum(axis=1, keepdims=True), 1)
    return np.log1p(values / depth * np.median(depth))


def upper(matrix):
    return matrix[np.triu_indices(len(matrix), 1)]


def true_pairs(adata, name, genes, cells):
    """Cells × the pairs of `upper`."""
    return read_truth(adata, name, genes, cells)[:, upper(np.arange(len(genes) ** 2).reshape(len(genes), -1))]


def correlation(values):
    centred = values - values.mean(axis=0)
    centred /= np.maximum(np.linalg.norm(centred, axis=0), 1e-12)
    matrix = (centred.T @ centred).astype(np.float32)
    np.fill_diagonal(matrix, 1)
    return matrix


def pooled(values, allowed):
    """One graphical lasso on Pearson's correlation, with the published penalties, ridge and cut."""
    sample, ridge = correlation(values), np.float32(0.5) * ~(allowed | np.eye(len(allowed), dtype=bool))
    precisions = [Solver(len(sample)).solve(sample, np.full_like(sample, level), ridge)[0] for level in PENALTIES]
    return upper(np.mean([partial_correlation(precision) for precision in precisions], axis=0) * allowed)


def clusters(adata, values):
    """Five k-means clusters of the positions, or of ten principal components."""
    coordinates = adata.obsm["spatial"] if "spatial" in adata.obsm else PCA(10, random_state=0).fit_transform(values)
    return KMeans(5, n_init=3, random_state=0).fit_predict(coordinates)


def per_cluster(values, allowed, labels):
    return np.array([pooled(values[labels == label], allowed) for label in range(labels.max() + 1)])[labels]


def forest(values, is_regulator):
    """As GENIE3: each gene's random forest on the regulators, with importances summed over both directions."""
    n_genes = values.shape[1]
    importances = np.zeros((n_genes, n_genes))
    for gene in range(n_genes):
        inputs = is_regulator & (np.arange(n_genes) != gene)
        model = RandomForestRegressor(
            50, max_features="sqrt", min_samples_leaf=5, max_samples=min(len(values), 2000), n_jobs=-1, random_state=0
        )
        importances[gene, inputs] = model.fit(values[:, inputs], values[:, gene]).feature_importances_
    return upper(importances + importances.T)
