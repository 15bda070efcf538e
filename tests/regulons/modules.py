"""Counts with planted regulons."""

import anndata as ad
import numpy as np
import pandas as pd
from scipy import sparse

TFS = ["tf0", "tf1", "tf2", "idle"]
TRUTH = pd.DataFrame(
    [(f"tf{tf}", f"g{20 * tf + place}", -1.0 if place < 4 else 1.0) for tf in range(3) for place in range(20)],
    columns=["source", "target", "weight"],
)


def planted(seed=0, n_cells=800, coupling=(0.8, 0.8, 0.8), strength=0.6):
    """Three TFs with 20 targets each. `coupling` is how far a TF's own RNA follows its activity."""
    rng = np.random.default_rng(seed)
    obs = pd.DataFrame({"time": rng.random(n_cells), "donor": rng.integers(8, size=n_cells).astype(str)})
    obs["type"], positions = np.where(rng.random(n_cells) < 0.4, "a", "b"), rng.random((n_cells, 2))
    causes = np.c_[2.0 * (obs["type"] == "a") - 0.8, 3.4 * obs["time"] - 1.7, 1.4 * np.sin(6 * positions[:, 0])]
    activity = 0.8 * causes + 0.6 * rng.standard_normal(causes.shape)
    logs = 0.3 * rng.standard_normal((n_cells, 304))
    logs[:, :3] += activity * coupling
    logs[:, 4:64] += strength * np.repeat(activity, 20, axis=1) * TRUTH["weight"].to_numpy()
    means = np.r_[np.full(64, 2.0), rng.lognormal(0, 1.2, 240)]
    counts = rng.poisson(rng.lognormal(0, 0.4, (n_cells, 1)) * means * np.exp(logs))
    var = pd.DataFrame(index=[*TFS, *(f"g{number}" for number in range(300))])
    obsm = {"spatial": positions, "activity": activity}
    return ad.AnnData(sparse.csr_matrix(counts, dtype=np.float32), obs.rename(index=str), var, obsm=obsm)


def independent(seed, n_cells=1500, n_genes=600):
    """Mostly rare genes, at depths that span a hundredfold."""
    rng = np.random.default_rng(seed)
    counts = rng.poisson(np.outer(rng.lognormal(0, 1.1, n_cells), rng.lognormal(-2.5, 1.8, n_genes)))
    return ad.AnnData(sparse.csr_matrix(counts, dtype=np.float32))


def pairs(table):
    return set(zip(table["source"], table["target"], strict=True))
