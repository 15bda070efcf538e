"""Counts and a noisy graph with planted modules."""

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

from grnscape._core.memory import blocks_of, require_memory

OFF_MODULE = 0.05  # a gene's mean loading on other factors, relative to its own
BETWEEN_MODULES = 1 / 30  # density of true edges between modules, relative to within


def simulate_regulons(
    n_cells: int = 1_000,
    n_genes: int = 300,
    n_modules: int = 5,
    *,
    depth: float = 30,
    degree: float = 5,
    recall: float = 0.75,
    precision: float = 0.42,
    rng: int | np.random.Generator = 0,
) -> AnnData:
    """Simulate Poisson counts from gene modules, with a true network and a corrupted copy of it.

    Each group of cells mainly uses one factor, and each module of genes mainly loads on one. True edges lie mostly
    within modules. The copy loses some of them and gains false ones at random.

    Parameters
    ----------
    n_cells, n_genes, n_modules
        The size. There are as many factors and groups of cells as modules.
    depth
        Mean total count of a cell.
    degree
        Mean number of true edges at a gene.
    recall
        Share of the true edges that the copy keeps.
    precision
        Share of the copy's edges that are true.
    rng
        Seed or generator.

    Returns
    -------
    Counts in ``X``, with ``obs["true_group"]``, ``var["true_module"]``, ``varp["true_grn"]`` and its copy
    ``varp["input_grn"]``. The Poisson rates are ``obsm["true_weights"] @ varm["true_loadings"].T``.

    Examples
    --------
    >>> simulate_regulons(100, 50, 2).shape
    (100, 50)
    """
    if not 1 <= n_modules <= min(n_cells, n_genes // 2):
        raise ValueError("`n_modules` must be at least 1, with a cell and two genes for each module.")
    if not (depth > 0 and degree >= 0 and 0 <= recall <= 1 and 0 < precision <= 1):
        raise ValueError("`depth` must be positive, `degree` not negative, and `recall` and `precision` shares.")
    require_memory(16 * n_cells * min(depth, n_genes), "The simulation", "Lower `n_cells` or `depth`.")
    rng = np.random.default_rng(rng)
    groups, modules = (rng.permutation(size) % n_modules for size in (n_cells, n_genes))
    own = np.eye(n_modules)
    weights = rng.gamma(0.3 + 2 * n_modules * own[groups]) * rng.lognormal(0, 0.3, (n_cells, 1))
    loadings = (own[modules] + rng.gamma(1, OFF_MODULE, (n_genes, n_modules))) * rng.lognormal(0, 1, (n_genes, 1))
    loadings /= loadings.sum(axis=0)
    weights *= depth * n_cells / weights.sum()
    parts = blocks_of(n_cells, 2 * n_genes)
    counts = [sparse.csr_matrix(rng.poisson(weights[rows] @ loadings.T).astype(np.float32)) for rows in parts]
    true, noisy = _networks(modules, degree, recall, precision, rng)
    return AnnData(
        sparse.vstack(counts, format="csr"),
        obs=pd.DataFrame({"true_group": pd.Categorical(groups)}, index=[f"cell{cell}" for cell in range(n_cells)]),
        var=pd.DataFrame({"true_module": modules}, index=[f"gene{gene}" for gene in range(n_genes)]),
        obsm={"true_weights": weights},
        varm={"true_loadings": loadings},
        varp={"true_grn": true, "input_grn": noisy},
    )


def _networks(
    modules: np.ndarray, degree: float, recall: float, precision: float, rng: np.random.Generator
) -> tuple[sparse.csr_matrix, sparse.csr_matrix]:
    n_genes, sizes = len(modules), np.bincount(modules)
    within = degree * n_genes / (sizes @ (sizes - 1) + BETWEEN_MODULES * (sizes @ (n_genes - sizes)))
    false = degree * recall * (1 / precision - 1) / max(n_genes - 1 - degree, 1)
    true, noisy = [], []
    for rows in blocks_of(n_genes, 2 * n_genes):
        chances = np.where(modules[rows, None] == modules, within, within * BETWEEN_MODULES)
        edges = rng.random(chances.shape) < chances
        true.append(sparse.csr_matrix(edges))
        noisy.append(sparse.csr_matrix(rng.random(chances.shape) < np.where(edges, recall, false)))
    first, second = (sparse.triu(sparse.vstack(parts), 1, "csr").astype(np.float32) for parts in (true, noisy))
    return first + first.T, second + second.T
