"""Data with each kind of structure that can pass for edges, and measures of what a fit made of it."""

import anndata as ad
import numpy as np
import pandas as pd
from scipy import sparse

import grnscape as gs


def counts_of(adata):
    return sparse.csr_array(adata.X).toarray().astype(int)


def with_counts(adata, counts):
    return ad.AnnData(sparse.csr_matrix(counts, dtype=np.float32), adata.obs.copy(), adata.var.copy(), obsm=adata.obsm)


def redrawn(adata, rng, groupby="cell_type"):
    """Keep each cell's depth and each type's mean profile, and draw every gene independently as Poisson."""
    counts = counts_of(adata)
    for rows in adata.obs.groupby(groupby, observed=True).indices.values():
        counts[rows] = rng.poisson(np.outer(counts[rows].sum(axis=1), counts[rows].sum(axis=0) / counts[rows].sum()))
    return with_counts(adata, counts)


def panel(rng, n_cells=2000, n_genes=120, n_types=5, fold=8, spread=0.0):
    """Independent genes in intermixed types of unequal size, each with ten markers that are `fold` times higher."""
    types = rng.choice(n_types, n_cells, p=(shares := 0.6 ** np.arange(n_types)) / shares.sum())
    profiles = rng.lognormal(-0.5, 1, n_genes) * np.where(
        np.arange(n_genes) // 10 == np.arange(n_types)[:, None], fold, 1
    )
    rates = rng.lognormal(0, 0.5, (n_cells, 1)) * profiles[types] * rng.lognormal(0, spread, (n_cells, n_genes))
    obs = pd.DataFrame({"cell_type": pd.Categorical(types.astype(str))}).rename(index=str)
    return ad.AnnData(rng.poisson(rates).astype(np.float32), obs, obsm={"spatial": rng.random((n_cells, 2))})


def intermixed(seed, n_cells=1500, n_genes=30):
    """Two types on one plane, each with its own means and its own network, which changes across the plane."""
    parts = [
        gs.datasets.simulate_rewiring(
            n_cells, n_genes, n_tfs=6, n_background=100, mean_count=10, layout="plane", rng=rng
        )
        for rng in (2 * seed, 2 * seed + 1)
    ]
    adata = ad.concat(parts, label="cell_type", index_unique="-", merge="same")
    adata.obsm["true_edges"] = sparse.block_diag([part.obsm["true_edges"] for part in parts], format="csr")
    adata.uns["true_edges"] = pd.concat([part.uns["true_edges"] for part in parts], ignore_index=True)
    return adata


def flipping(rng, n_cells=2000, n_genes=20):
    """Independent genes on a plane, but the first two correlate by +0.3 on the left and −0.3 on the right."""
    positions, values = rng.random((n_cells, 2)), rng.standard_normal((n_cells, n_genes))
    values[:, 1] = np.where(positions[:, 0] < 0.5, 0.3, -0.3) * values[:, 0] + 0.91**0.5 * values[:, 1]
    return ad.AnnData(values, obsm={"spatial": positions})


def at_two_depths(adata, rng, share=0.2):
    counts = counts_of(adata)
    counts[::2] = rng.binomial(counts[::2], share)
    return with_counts(adata, counts)


def along_the_mix(adata, rng, blur=0.4):
    """Add ``obs["axis"]``, along which nothing changes but the mix of types."""
    types = adata.obs["cell_type"].cat.codes.to_numpy()
    adata.obs["axis"] = rng.random(types.max() + 1)[types] + rng.normal(0, blur, adata.n_obs)
    return adata


def with_broken_edges(adata, genes, rng):
    """Cut `genes` loose in the upper half of a random ``obs["axis"]``, by shuffling them among cells of like depth."""
    counts, axis = counts_of(adata), rng.random(adata.n_obs)
    for rows in adata.obs.groupby("cell_type", observed=True).indices.values():
        rows = rows[axis[rows] > 0.5]
        for alike in np.array_split(rows[counts[rows].sum(axis=1).argsort()], max(len(rows) // 20, 1)):
            block = np.ix_(alike, adata.var_names.get_indexer(genes))
            counts[block] = rng.permuted(counts[block], axis=0)
    broken = with_counts(adata, counts)
    broken.obs["axis"], broken.obs["broken"] = axis, axis > 0.5
    return broken


def on_lacking_genes(cells, network, n_top=100):
    """Count the top edges on a gene that under 1% of `cells`, or under three, have. A negative one needs either."""
    seen = pd.Series((sparse.csr_array(cells.X) > 0).sum(axis=0), cells.var_names)
    top, lacking = network.head(n_top), (seen < 3) | (seen < 0.01 * cells.n_obs)
    source, target = lacking[top["source"]].to_numpy(), lacking[top["target"]].to_numpy()
    return int(np.where(top["weight"] > 0, source | target, source & target).sum())


def on_a_handful(cells, network, n_top=100):
    """Count the top positive edges whose genes are seen together in seven cells or fewer."""
    top = network.head(n_top).query("weight > 0")
    both = (counts_of(cells[:, top["source"].unique()]) > 0), (counts_of(cells[:, top["target"].unique()]) > 0)
    together = both[0][:, pd.factorize(top["source"])[0]] & both[1][:, pd.factorize(top["target"])[0]]
    return int((together.sum(axis=0) <= 7).sum())


def left_when_off(adata):
    """Return the mean size of the switching edges where they are off, over that where they are on."""
    on = sparse.csr_array(adata.obsm["true_edges"]).toarray() != 0
    switching = np.abs(on.mean(axis=0) - 0.5) < 0.4
    sizes = np.abs(gs.get.edges(adata, edges=pd.DataFrame(adata.uns["true_edges"])[switching]).X)
    return sizes[~on[:, switching]].mean() / sizes[on[:, switching]].mean()


def by_type(adata, min_cells=1):
    """Yield the cells of each type."""
    for rows in adata.obs.groupby("cell_type", observed=True).indices.values():
        if len(rows) >= min_cells:
            yield adata[rows]
