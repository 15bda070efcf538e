"""Calibration and power of ``tl.rewiring`` and ``tl.differential``, beside two naive tests.

python benchmarks/findings_calibration.py {rewiring,differential,ablation} [--seeds 5] [--first-seed 100]
"""

import argparse
import sys
from itertools import chain
from pathlib import Path

import anndata as ad
import numpy as np
import pandas as pd
import scanpy as sc
from ablating import constants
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
    edges = gs.get.edges(adata, min_weight=0)
    scores = pd.DataFrame(stats.zscore(log_normalised(adata).X.toarray()), columns=adata.var_names)
    products = scores[edges.var["source"]].to_numpy() * scores[edges.var["target"]].to_numpy()
    for name, values in (("weights", edges.X), ("products", products)):
        pvalues = np.nan_to_num([stats.pearsonr(axis[:, None], values).pvalue for axis in position.T], nan=1)
        pvalues = np.minimum(pvalues.min(axis=0) * len(pvalues), 1)
        yield name, edges.var.assign(pvalue=pvalues, qvalue=stats.false_discovery_control(pvalues))


def score(case, adata, position, table, truth):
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


def run_test(adata):
    """Return the table of the test that suits a case, and the edges that truly change."""
    if "donor" in adata.obs:
        gs.tl.differential(adata, "condition", sample_key="donor")
        return gs.get.differential(adata), pair_set(adata.uns["true_edges"].query("lost"))
    gs.tl.rewiring(adata, along="spatial" if "spatial" in adata.obsm else "pseudotime")
    return gs.get.rewiring(adata), switching(adata)


def rewiring(seeds):
    for case, adata in rewiring_cases(seeds):
        position = adata.obsm["spatial"] if "spatial" in adata.obsm else adata.obs[["pseudotime"]].to_numpy(float)
        yield from score(case, fit(adata), position, *run_test(adata))


def differential_cases(seeds):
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
        yield from cases.items()


def differential(seeds):
    for case, adata in differential_cases(seeds):
        yield from score(case, fit(adata), adata.obs[["condition"]].eq("b").to_numpy(float), *run_test(adata))


def ablation(seeds):
    """Print the calls where nothing changes, summed over seeds, and the percentage of changes found."""
    without = {
        "nothing": {},
        "tail scatter": {"TAIL_SCATTER": 0},
        "surplus zeros": {"surplus_zeros": lambda counts: np.zeros(counts.shape[1], np.float32)},
    }
    rows = []
    for case, adata in chain(rewiring_cases(seeds), differential_cases(seeds)):
        if not case.startswith("umi") and "4000" not in case:
            run_test(fit(adata))
            for step, values in without.items():
                with constants("methods.edge_tests", **values):
                    table, truth = run_test(adata)
                found = 100 * recall_and_precision(table, truth)[0] / len(seeds)
                rows.append(
                    {"case": case, "without": step, "value": found if truth else (table["qvalue"] < 0.05).sum()}
                )
    print(pd.DataFrame(rows).pivot_table("value", "case", "without", "sum", sort=False).round().to_string())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tool", choices=["rewiring", "differential", "ablation"])
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--first-seed", type=int, default=100)
    arguments = parser.parse_args()
    if rows := globals()[arguments.tool](range(arguments.first_seed, arguments.first_seed + arguments.seeds)):
        grouped = pd.DataFrame(rows).groupby(["case", "test"], sort=False)
        print((100 * grouped.mean().assign(worst=grouped["pairs q<.05"].max())).round(2).to_string())
