"""Average precision of CeSpGRN and of simple methods, on every data set with a known network.

Run ``python benchmarks/cespgrn_accuracy.py [--data FOLDER] [--seed N] [NAME ...]``. It prints a Markdown table.
"""

import argparse
import logging
from functools import partial
from pathlib import Path

import anndata as ad
import cespgrn_baselines as baselines
import mudata as md
import numpy as np

import grnscape as gs

DATA = Path(__file__).parents[2] / "shared" / "data"
N_SCORED = 40
FILES = [
    *(f"simulated/umi_{name}.h5ad" for name in ("sparse", "medium", "deep", "constant", "no_edges")),
    *(f"simulated/{name}" for name in ("umi_multiome.h5mu", "scmultisim.h5mu", "scmultisim_8000.h5ad")),
    *(f"simulated/{name}.h5ad" for name in ("ggm", "sergio", "regulons")),
    "real/mesc.h5ad",
]
SIMULATIONS = {
    "line": {},
    "line_sparse": {"mean_count": 1},
    "line_deep": {"mean_count": 40},
    "line_500": {"n_cells": 500},
    "branches": {"layout": "branches"},
    "plane": {"layout": "plane"},
    "types": {"layout": "types"},
    "no_edges_wide_depth": {"tfs_per_gene": 0, "mean_count": 1, "depth_spread": 0.8},
}


def read(path):
    adata = md.read_h5mu(path)["rna"] if path.suffix == ".h5mu" else ad.read_h5ad(path)
    if "observed" in adata.layers:
        adata.X = adata.layers["observed"]
    if path.stem == "sergio":
        adata.X = np.log1p(adata.X)
    return adata


def compare(adata, *, with_tfs, tf_pairs_only):
    """Return each method's score, and the tracking of both presets."""
    genes = adata.var.get("in_network", np.ones(adata.n_vars, bool))
    genes, truth_name = np.asarray(genes), "true_edges" if "true_edges" in adata.obsm else "true_grn"
    is_tf = adata.var["is_tf"].to_numpy()[genes] if tf_pairs_only else np.ones(genes.sum(), bool)
    scored, regulators = baselines.upper(is_tf | is_tf[:, None]), is_tf | (not with_tfs)
    allowed, cells = regulators | regulators[:, None], np.linspace(0, adata.n_obs - 1, N_SCORED).astype(int)
    truth = baselines.true_pairs(adata, truth_name, adata.var_names[genes], cells).toarray()[:, scored]

    weights, tracking = {}, []
    for preset in ("default", "published"):
        gs.tl.cespgrn(adata, genes=genes, tfs="is_tf" if with_tfs else None, preset=preset)
        weights[preset] = np.array([baselines.upper(network) for network in gs.get.tensor(adata[cells])])
        tracking.append(gs.metrics.evaluate(adata, truth=truth_name)["tracking"] if truth.any() else np.nan)
    everything = baselines.log_normalised(adata)
    values = everything[:, genes]
    weights["pooled"] = baselines.pooled(values, allowed)
    weights["per cluster"] = baselines.per_cluster(values, allowed, baselines.clusters(adata, everything))[cells]
    weights["Pearson"] = baselines.upper(baselines.correlation(values))
    if not truth.any():
        return [*(f"{(np.abs(w[..., scored]) > 0.05).mean():.2%}" for w in weights.values()), "", "", ""]
    weights["forest"], weights["chance"] = baselines.forest(values, regulators), np.zeros(len(scored))
    scores = [gs.metrics.average_precision(w[..., scored], truth) for w in weights.values()]
    shown = [f"**{score:.3f}**" if score == max(scores) else f"{score:.3f}" for score in scores]
    return [*shown, "" if np.isnan(tracking).any() else "{:.2f} / {:.2f}".format(*tracking)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="the data sets to run; all by default")
    parser.add_argument("--data", type=Path, default=DATA, help="the folder of data files; missing ones are skipped")
    parser.add_argument("--seed", type=int, default=2027, help="for the simulations")
    arguments = parser.parse_args()
    logging.getLogger("grnscape").setLevel(logging.WARNING)

    paths = [arguments.data / name for name in FILES]
    loaders = {path.stem: partial(read, path) for path in paths if path.exists()}
    for name, options in SIMULATIONS.items():
        loaders[name] = partial(gs.datasets.simulate_rewiring, rng=arguments.seed, **options)
    print("| Data | TF list | Default | Published | Pooled | Per cluster | Pearson | Forest | Chance | Tracking |")
    print("|---" * 10 + "|")
    for name in arguments.names or loaders:
        adata = loaders[name]()
        for with_tfs in (False, True) if "is_tf" in adata.var else (False,):
            row = compare(adata, with_tfs=with_tfs, tf_pairs_only=with_tfs or name.startswith("scmultisim"))
            print("| " + " | ".join([f"`{name}`", "yes" if with_tfs else "no", *row]) + " |", flush=True)


if __name__ == "__main__":
    main()
