"""Data with a known answer for the tests of edges, and scores against it."""

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

import grnscape as gs


def fit(adata, **options):
    gs.tl.cespgrn(adata, genes="in_network", **options)
    return adata


def thin(adata, position, rng, fold=30):
    """Let a third of the network's genes lose counts, up to `fold` times, as `position` goes from 0 to 1."""
    counts = adata.X.toarray().astype(int)
    genes = np.flatnonzero(adata.var["in_network"])[::3]
    counts[:, genes] = rng.binomial(counts[:, genes], (float(fold) ** -np.asarray(position, float))[:, None])
    adata.X = sparse.csr_matrix(counts.astype(np.float32))
    return adata


def drop_out(adata, chance, rng):
    """Set half of the network's genes to zero with each cell's `chance`."""
    counts, genes = adata.X.toarray(), np.flatnonzero(adata.var["in_network"])[::2]
    counts[:, genes] *= rng.random((adata.n_obs, len(genes))) > np.asarray(chance)[:, None]
    adata.X = sparse.csr_matrix(counts)
    return adata


def pair_set(table):
    return set(map(frozenset, zip(table["source"], table["target"], strict=True)))


def switching(adata):
    on = adata.obsm["true_edges"].toarray() != 0
    return pair_set(adata.uns["true_edges"][on.any(axis=0) & ~on.all(axis=0)])


def recall_and_precision(table, truth):
    calls = pair_set(table[table["qvalue"] < 0.05])
    return len(calls & truth) / max(len(truth), 1), len(calls & truth) / max(len(calls), 1)


def donors(seed, *, n_cells=400, n_genes=60, n_lost=0, slope=0.7, spread=0.25, paired=False):
    """Four samples of UMI counts in each of two conditions, of which "b" lacks `n_lost` edges.

    Each target is the sum of two TFs times about `slope`, plus noise. Donors differ in means, depth and every slope.
    """
    rng = np.random.default_rng(seed)
    n_tfs, n_all = n_genes // 6, n_genes + 100
    targets = np.repeat(np.arange(n_tfs, n_genes), 2)
    sources = rng.random((n_genes - n_tfs, n_tfs)).argsort(axis=1)[:, :2].ravel()
    slopes = slope * rng.uniform(0.7, 1.3, len(targets)) * rng.choice([1, -1], len(targets), p=[0.7, 0.3])
    slopes = slopes * rng.lognormal(0, spread, (8, len(targets)))
    levels = rng.normal(1, 1, n_all) + rng.normal(0, 0.3, (8, n_all)) + rng.normal(0, 0.3, (8, 1))
    lost = rng.permutation(len(targets)) < n_lost
    parts, obs = [], []
    for sample, condition in enumerate("aaaabbbb"):
        donor, size = sample % 4 if paired else sample, int(n_cells * rng.uniform(0.4, 1.6))
        effects = np.eye(n_all)
        effects[sources, targets] = slopes[donor] * ~(lost & (condition == "b"))
        latent = rng.standard_normal((size, n_all)) @ (effects / np.linalg.norm(effects, axis=0))
        parts.append(rng.poisson(np.exp(levels[donor] + 0.6 * latent + rng.normal(0, 0.4, (size, 1)))))
        obs += [(condition, f"donor{donor}")] * size
    names = np.array([f"gene{gene}" for gene in range(n_all)])
    return AnnData(
        sparse.csr_matrix(np.vstack(parts).astype(np.float32)),
        obs=pd.DataFrame(obs, columns=["condition", "donor"]).rename(index=str).astype("category"),
        var=pd.DataFrame({"in_network": np.arange(n_all) < n_genes}, index=names),
        uns={"true_edges": pd.DataFrame({"source": names[sources], "target": names[targets], "lost": lost})},
    )
