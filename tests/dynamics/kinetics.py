"""Cells that run through a known network, molecule by molecule: transcription, splicing, translation and decay."""

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy.special import expit

STEP = 0.1


def simulate(n_cells=1000, n_tfs=12, n_targets=30, *, n_steady=10, capture=0.5, seed=0):
    """Return cells with spliced and unspliced counts, a pseudotime, and each cell's true edges.

    The first TF starts a tree of activations among the TFs, three in ten of the targets are repressed, and the last
    genes are steady. Each cell is a run of its own, stopped at a random time. An edge's truth is the change in
    transcription that it makes.
    """
    rng, n_genes = np.random.default_rng(seed), n_tfs + n_targets + n_steady
    above = np.maximum(np.arange(n_tfs - 1) - rng.integers(2, size=n_tfs - 1), 0)
    parent = np.r_[0, above, rng.integers(n_tfs, size=n_targets + n_steady)]
    represses = (np.arange(n_genes) >= n_tfs) & (rng.random(n_genes) < 0.3)
    rate, splicing, decay, turnover = rng.uniform([[15], [1.5], [0.5], [0.5]], [[50], [3], [1], [1]], (4, n_genes))
    half = rng.uniform(0.25, 0.45, n_genes) * (rate / decay)[parent]

    def bound(protein):
        return 1 - 1 / (1 + (protein[:, parent] / half) ** 3)

    unspliced, spliced, protein = np.zeros((3, n_cells, n_genes))
    time = np.sort(rng.uniform(0, 2 * n_tfs, n_cells))
    for now in np.arange(-6, time[-1], STEP):
        u, s, p = (array[np.searchsorted(time, now) :] for array in (unspliced, spliced, protein))
        activity = np.abs(represses - bound(p))
        activity[:, 0], activity[:, -n_steady:] = now > 0, 1
        cut = rng.binomial(u.astype(int), STEP * splicing)
        p += STEP * turnover * (s - p)
        s += cut - rng.binomial(s.astype(int), STEP * decay)
        u += rng.poisson(STEP * rate * (0.01 + activity)) - cut

    seen = np.minimum(capture * rng.lognormal(0, 0.3, (n_cells, 1)), 1)
    u, s = (rng.binomial(counts.astype(int), seen).astype(np.float32) for counts in (unspliced, spliced))
    genes = np.array([f"tf{gene}" if gene < n_tfs else f"gene{gene}" for gene in range(n_genes)])
    return AnnData(
        u + s,
        obs=pd.DataFrame({"pseudotime": time}, index=[f"cell{cell}" for cell in range(n_cells)]),
        var=pd.DataFrame({"is_tf": np.arange(n_genes) < n_tfs}, index=genes),
        layers={"spliced": s, "unspliced": u},
        obsm={"true_edges": (bound(protein).round(1) * np.where(represses, -1, 1))[:, 1:-n_steady]},
        uns={"true_edges": pd.DataFrame({"source": genes[parent], "target": genes})[1:-n_steady]},
    )


def drifting(n_cells=1000, n_genes=40, *, mean_count=20, seed=0):
    """Return cells without any edge, whose genes each switch on or off at a time of their own."""
    rng = np.random.default_rng(seed)
    time, depth = rng.random((n_cells, 1)), rng.lognormal(0, 0.3, (n_cells, 1))
    switch, slope = rng.random(n_genes), rng.choice([-15, 15], n_genes)
    s, u = (
        rng.poisson(share * mean_count * depth * (0.05 + expit(slope * (time + lead - switch)))).astype(np.float32)
        for share, lead in ((1, 0), (0.3, 0.03))
    )
    adata = AnnData(u + s, layers={"spliced": s, "unspliced": u})
    adata.obs["pseudotime"], adata.var["is_tf"] = time[:, 0], np.arange(n_genes) < n_genes // 4
    return adata
