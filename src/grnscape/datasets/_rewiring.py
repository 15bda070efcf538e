"""A simulator of UMI counts with a known network in every cell."""

from typing import Literal

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

from grnscape._core.checks import require_choice
from grnscape._core.memory import blocks
from grnscape._math.cells import groups

N_TYPES = 4
STEPS = 24  # edges switch on a grid, so that cells share few distinct networks
EDGE_STRENGTH = (1.5, 3.5)
BIOLOGICAL_SPREAD = 0.6  # standard deviation of log expression within a state
DRIFT = 0.3


def simulate_rewiring(
    n_cells: int = 2000,
    n_genes: int = 60,
    *,
    layout: Literal["line", "branches", "plane", "types"] = "line",
    n_tfs: int = 10,
    tfs_per_gene: int = 2,
    n_background: int = 400,
    mean_count: float = 4.0,
    depth_spread: float = 0.4,
    rewired: float = 0.6,
    rng: int | np.random.Generator | None = 0,
) -> AnnData:
    """Simulate Poisson-lognormal UMI counts from a Gaussian graphical model whose edges switch on and off.

    Every gene's mean drifts with the cell's state and cells vary in depth, so genes correlate without an edge too.

    Parameters
    ----------
    n_cells
        Number of cells.
    n_genes
        Number of genes in the network, the TFs included.
    layout
        What the state is: a time on a line, a time on a trunk that splits in two, a position on a plane, or one of
        four types.
    n_tfs
        Number of TFs.
    tfs_per_gene
        Number of TFs that regulate each other gene. 0 gives no edges.
    n_background
        Number of further genes, which drift but have no edges.
    mean_count
        Mean count of a gene in a cell.
    depth_spread
        Standard deviation of log depth.
    rewired
        Share of edges that are on in some states only.
    rng
        Seed or generator.

    Returns
    -------
    Counts in ``X``; ``var["is_tf"]`` and ``var["in_network"]``; and ``obsm["true_edges"]``, cells × edges, which is
    the sign of each edge that is on, with the edges named in ``uns["true_edges"]``. The state is in
    ``obs["pseudotime"]`` (with ``obs["branch"]``), ``obsm["spatial"]`` or ``obs["cell_type"]``.

    Examples
    --------
    >>> simulate_rewiring(100, 20, n_background=0).obsm["true_edges"].shape
    (100, 20)
    """
    require_choice("layout", layout, ["line", "branches", "plane", "types"])
    if not (n_cells > 0 and 0 <= tfs_per_gene <= n_tfs <= n_genes and n_background >= 0):
        raise ValueError("The sizes must satisfy `n_cells` > 0 and 0 ≤ `tfs_per_gene` ≤ `n_tfs` ≤ `n_genes`.")
    if not (mean_count > 0 and depth_spread >= 0 and 0 <= rewired <= 1):
        raise ValueError("`mean_count` must be positive, `depth_spread` at least 0, and `rewired` from 0 to 1.")
    rng = np.random.default_rng(rng)
    states, obs = _draw_states(layout, n_cells, rng)

    targets = np.repeat(np.arange(n_tfs, n_genes), tfs_per_gene)
    sources = rng.random((n_genes - n_tfs, n_tfs)).argsort(axis=1)[:, :tfs_per_gene].ravel()
    signs = rng.choice(np.array([1, -1], np.float32), len(targets), p=[0.7, 0.3])
    grid, cell_states = np.unique(np.round(states * STEPS) / STEPS, axis=0, return_inverse=True)
    switched_on = _switch_edges(grid, cell_states.ravel(), len(targets), rewired, rng)

    # Each edge that is on adds strength · (x_source − sign · x_target)² to the energy, so Θ is positive definite.
    springs = np.zeros((len(targets), n_genes))
    springs[np.arange(len(targets)), sources], springs[np.arange(len(targets)), targets] = 1, -signs
    springs *= np.sqrt(rng.uniform(*EDGE_STRENGTH, (len(targets), 1)))
    latent = np.empty((n_cells, n_genes), np.float32)
    for on, cells in zip(switched_on, groups(cell_states.ravel()), strict=True):
        root = np.linalg.inv(np.linalg.cholesky(np.eye(n_genes) + springs[on].T @ springs[on]))
        latent[cells] = rng.standard_normal((len(cells), n_genes)) @ (root / np.linalg.norm(root, axis=0))

    names = pd.Index([f"gene{gene}" for gene in range(n_genes + n_background)])
    places = np.arange(len(names))
    adata = AnnData(
        _draw_counts(latent, states, n_background, mean_count, depth_spread, rng),
        obs=obs.set_axis([f"cell{cell}" for cell in range(n_cells)]),
        var=pd.DataFrame({"is_tf": places < n_tfs, "in_network": places < n_genes}, index=names),
        obsm={"true_edges": sparse.csr_matrix(switched_on * signs)[cell_states.ravel()]},
        uns={"true_edges": pd.DataFrame({"source": names[sources], "target": names[targets]})},
    )
    if layout == "plane":
        adata.obsm["spatial"] = states
    return adata


def _draw_states(layout: str, n_cells: int, rng: np.random.Generator) -> tuple[np.ndarray, pd.DataFrame]:
    """Return cells × dimensions within the unit cube, and the same as ``obs`` columns."""
    time = rng.random(n_cells)
    if layout == "line":
        return time[:, None], pd.DataFrame({"pseudotime": time})
    if layout == "plane":
        return np.column_stack([time, rng.random(n_cells)]), pd.DataFrame(index=range(n_cells))
    if layout == "types":
        types = rng.integers(N_TYPES, size=n_cells)
        return np.eye(N_TYPES)[types], pd.DataFrame({"cell_type": pd.Categorical([f"type{t}" for t in types])})
    branch, beyond_fork = rng.integers(2, size=n_cells), np.maximum(1.5 * time - 0.5, 0)
    states = np.column_stack([np.minimum(3 * time, 1) / 2, beyond_fork * (branch == 0), beyond_fork * (branch == 1)])
    return states, pd.DataFrame({"pseudotime": time, "branch": pd.Categorical.from_codes(branch, ["A", "B"])})


def _switch_edges(
    grid: np.ndarray, cell_states: np.ndarray, n_edges: int, rewired: float, rng: np.random.Generator
) -> np.ndarray:
    """Return states × edges. A rewired edge is on to one side of a random plane that cuts off 25 to 75% of cells."""
    heights = grid @ rng.standard_normal((grid.shape[1], n_edges))
    sample = np.sort(heights[cell_states[:10_000]], axis=0)
    cuts = sample[(rng.uniform(0.25, 0.75, n_edges) * len(sample)).astype(int), np.arange(n_edges)]
    return (heights >= cuts) | (rng.random(n_edges) >= rewired)


def _draw_counts(
    latent: np.ndarray,
    states: np.ndarray,
    n_background: int,
    mean_count: float,
    depth_spread: float,
    rng: np.random.Generator,
) -> sparse.csr_matrix:
    n_genes = latent.shape[1] + n_background
    waves = np.hstack([np.cos(np.pi * states), 0.5 * np.cos(2 * np.pi * states)]).astype(np.float32)
    drift = rng.normal(0, DRIFT, (waves.shape[1], n_genes)).astype(np.float32)
    level = np.exp(rng.standard_normal(n_genes))
    level *= mean_count / level.mean() / np.exp(waves[:10_000] @ drift + BIOLOGICAL_SPREAD**2 / 2).mean(axis=0)
    depth = rng.lognormal(-(depth_spread**2) / 2, depth_spread, len(latent))
    parts = []
    for cells in blocks(len(latent), 10_000):
        noise = np.hstack([latent[cells], rng.standard_normal((len(depth[cells]), n_background), np.float32)])
        rates = depth[cells, None] * level * np.exp(waves[cells] @ drift + BIOLOGICAL_SPREAD * noise)
        parts.append(sparse.csr_matrix(rng.poisson(rates).astype(np.float32)))
    return sparse.vstack(parts, format="csr")
