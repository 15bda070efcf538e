"""Calibration and power of ``tl.rewiring`` and ``tl.differential``, beside two naive tests.

python benchmarks/findings_calibration.py {rewiring,differential} [--seeds 5] [--first-seed 100]
"""

import argparse
import logging
import sys
from pathlib import Path

import anndata as ad
import numpy as np
import pandas as pd
import scanpy as sc
from scipy import sparse, stats

import grnscape as gs

ROOT = Path(__file__).parents[1]
SHARED = ROOT.parent / "shared" / "data" / "simulated"
sys.path.insert(0, str(ROOT / "tests"))

from findings.planted import donors, drop_out, fit, pair_set, recall_and_precision, switching, thin  # noqa: E402


def log_normalised(adata):
    logged = ad.AnnData(sparse.csr_matrix(adata.X, dtype=np.float32, copy=True), var=adata.var)
    sc.pp.normalize_total(logged)
    sc.pp.log1p(logged)
    return logged


def with_dpt(adata, genes):
    """Replace the true time by a diffusion pseudotime of `genes`."""
    logged = log_normalised(adata)[:, genes].copy()
    sc.pp.pca(logged, 20)
    sc.pp.neighbors(logged)
    logged.uns["iroot"] = adata.obs["pseudotime"].argmin()
    sc.tl.diffmap(logged)
    sc.tl.dpt(logged)
    adata.obs["pseudotime"] = logged.obs["dpt_pseudotime"].to_numpy()
    return adata


def on_a_plane(adata):
    """Lay the cells out so that time runs obliquely across a square."""
    square = np.column_stack([adata.obs.pop("pseudotime").rank(pct=True), np.random.default_rng(0).random(adata.n_obs)])
    adata.obsm["spatial"] = square @ [[0.8, 0.6], [-0.6, 0.8]]
    return adata


def naive_tests(adata, position):
    """Correlate position with the fitted weights, and with each cell's product of the two genes' z-scores."""
    edges = gs.get.edges(adata)
    scores = pd.DataFrame(stats.zscore(log_normalised(adata).X.toarray()), columns=adata.var_names)
    products = scores[edges.var["source"]].to_numpy() * scores[edges.var["target"]].to_numpy()
    for name, values in (("weights", edges.X), ("products", products)):
        pvalues = np.nan_to_num([stats.pearsonr(axis[:, None], values).pvalue for axis in position.T], nan=1)
        pvalues = np.minimum(pvalues.min(axis=0) * len(pvalues), 1)
        yield name, edges.var.assign(pvalue=pvalues, qvalue=stats.false_discovery_control(pvalues))


def score(case, adata, table, position, truth):
    n_genes = len(adata.uns["cespgrn"]["genes"])
    for test, result in [("grnscape", table), *naive_tests(adata, position)]:
        recall, precision = recall_and_precision(result, truth) if truth else (np.nan, np.nan)
        called = (result["qvalue"] < 0.05).sum() / (n_genes * (n_genes - 1) / 2)
        shares = {"pairs q<.05": called, "p<.05": (result["pvalue"] < 0.05).mean(), "recall": recall}
        yield {"case": case, "test": test, **shares, "precision": precision if called else np.nan}


def rewiring_cases(seeds):
    if SHARED.is_dir():
        for name in ("umi_constant", "umi_medium"):
            adata = ad.read_h5ad(SHARED / f"{name}.h5ad")
            yield name, adata.copy()
            yield f"{name}, in space", on_a_plane(adata.copy())
            yield f"{name}, DPT of all genes", with_dpt(adata.copy(), slice(None))
            yield f"{name}, DPT of fitted genes", with_dpt(adata, adata.var["in_network"].to_numpy())
    for seed in seeds:

        def simulate(seed=seed, **options):
            return gs.datasets.simulate_rewiring(**{"mean_count": 5, "rng": seed} | options)

        yield "constant", simulate(rewired=0)
        yield "constant, DPT of fitted genes", with_dpt(simulate(rewired=0), slice(60))
        yield "constant, in space", simulate(rewired=0, layout="plane")
        adata = simulate(rewired=0, mean_count=15)
        yield "constant, genes fade", thin(adata, adata.obs["pseudotime"], np.random.default_rng(seed))
        adata = simulate(rewired=0, mean_count=15)
        yield "constant, dropout rises", drop_out(adata, 0.8 * adata.obs["pseudotime"], np.random.default_rng(seed))
        adata = simulate(rewired=0, mean_count=15, layout="plane")
        yield (
            "constant, genes off at a border",
            thin(adata, adata.obsm["spatial"][:, 0] > 0.45, np.random.default_rng(seed), 1000),
        )
        for n_cells in (2000, 4000):
            yield f"rewired, {n_cells} cells", simulate(n_cells=n_cells)
            yield f"rewired, {n_cells} cells in space", simulate(n_cells=n_cells, layout="plane")


def rewiring(seeds):
    for case, adata in rewiring_cases(seeds):
        spatial = "spatial" in adata.obsm
        gs.tl.rewiring(fit(adata), along="spatial" if spatial else "pseudotime")
        position = adata.obsm["spatial"] if spatial else adata.obs[["pseudotime"]].to_numpy(float)
        yield from score(case, adata, gs.get.rewiring(adata), position, switching(adata))


def differential(seeds):
    for seed in seeds:
        faded = donors(seed)
        cases = {
            "donors only": donors(seed),
            "very different donors only": donors(seed, spread=0.8),
            "donors only, paired": donors(seed, paired=True),
            "donors only, genes fade": thin(faded, faded.obs["condition"] == "b", np.random.default_rng(seed), 10),
            "10 edges lost": donors(seed, n_lost=10),
            "10 weak edges lost": donors(seed, n_lost=10, slope=0.35),
            "10 edges lost, paired": donors(seed, n_lost=10, paired=True),
        }
        for case, adata in cases.items():
            gs.tl.differential(fit(adata), "condition", sample_key="donor")
            table, truth = gs.get.differential(adata), adata.uns["true_edges"]
            position = adata.obs[["condition"]].eq("b").to_numpy(float)
            yield from score(case, adata, table, position, pair_set(truth[truth["lost"]]))
            if not truth["lost"].any():
                real = table[[frozenset(pair) in pair_set(truth) for pair in table[["source", "target"]].to_numpy()]]
                yield {"case": case, "test": "grnscape, true edges only", "p<.05": (real["pvalue"] < 0.05).mean()}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tool", choices=["rewiring", "differential"])
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--first-seed", type=int, default=100)
    arguments = parser.parse_args()
    logging.getLogger("grnscape").setLevel(logging.WARNING)
    run = {"rewiring": rewiring, "differential": differential}[arguments.tool]
    rows = pd.DataFrame(run(range(arguments.first_seed, arguments.first_seed + arguments.seeds)))
    grouped = rows.groupby(["case", "test"], sort=False)
    print((100 * grouped.mean().assign(worst=grouped["pairs q<.05"].max())).round(2).to_string())
