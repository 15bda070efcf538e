"""GGeraPHF's accuracy, beside plain HPF and trivial baselines.

python benchmarks/ggeraphf_accuracy.py planted|deep|real|types|graph [--data ../shared/data] [--seeds 5]
"""

import argparse
import logging
from pathlib import Path
from unittest.mock import patch

import anndata as ad
import mudata
import numpy as np
import pandas as pd
import scanpy as sc
from scipy import sparse, stats
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_mutual_info_score, adjusted_rand_score, average_precision_score, roc_auc_score

import grnscape as gs
from grnscape._methods.ggeraphf import quality
from grnscape._methods.ggeraphf.model import State

TRAINING_SHARE = 0.8
LABELLED = {  # each file's number of factors, and its labels
    "pbmc.h5ad": (6, "subpop"),
    "myeloid.h5ad": (7, "cell_type"),
    "pancreas.h5ad": (8, "cell_type"),
    "merfish.h5ad": (9, "cell_type"),
    "cortex_multiome.h5mu": (8, "cell_type"),
    "mesc.h5ad": (4, "stage"),
}
simulate = gs.datasets.simulate_regulons


def show(title, rows):
    table = pd.DataFrame(rows)
    summary = table.agg(["mean", "min", "max"]).T if isinstance(rows, list) else table.T
    print(f"\n{title}\n{summary.round(4).to_string()}", flush=True)


def pairs(matrix):
    return sparse.csr_array(matrix).toarray()[np.triu_indices(matrix.shape[0], 1)]


def planted_scores(adata, seed):
    def module_ari(graph, **settings):
        gs.tl.ggeraphf(adata, 5, graph=graph, rng=seed, **settings)
        return adjusted_rand_score(adata.var["true_module"], adata.var["ggeraphf_module"])

    def precision(key):
        return average_precision_score(true, pairs(adata.varp[key]))

    def matched():
        return np.mean(adata.varm["ggeraphf"].argmax(axis=1) == adata.var["ggeraphf_module"].to_numpy())

    true, order = pairs(adata.varp["true_grn"]), np.random.default_rng(seed).permutation(adata.n_vars)
    adata.varp["random"] = adata.varp["input_grn"][order][:, order]
    row = {"ARI plain HPF": module_ari(None), "ARI random graph": module_ari("random"), "ARI auto": module_ari("auto")}
    row |= {"ARI published": module_ari("input_grn", preset="published"), "AP published": precision("ggeraphf")}
    row |= {"ARI default": module_ari("input_grn"), "block is top factor": matched()}
    row |= {"AP chance": true.mean(), "AP input": precision("input_grn"), "AP refined": precision("ggeraphf")}
    row |= {"ARI lift": row["ARI default"] - row["ARI plain HPF"], "AP ratio": row["AP refined"] / row["AP input"]}
    refined = pairs(adata.varp["ggeraphf"])
    for low, high in ((0, 0.05), (0.05, 0.5), (0.5, 1)):
        if (chosen := (low < refined) & (refined <= high)).any():
            row |= {f"stated, {low} to {high}": refined[chosen].mean(), f"true, {low} to {high}": true[chosen].mean()}
    gs.tl.ggeraphf(adata, graph=None, rng=seed)
    return row | {"K chosen": adata.varm["ggeraphf"].shape[1]}


def thinned(adata, seed):
    """Keep a sixth of the molecules, and plant a denser network with the same noise."""
    rng, modules = np.random.default_rng(seed), adata.var["true_module"].to_numpy()
    adata.X.data[:] = rng.binomial(adata.X.data.astype(int), 1 / 6)
    true = rng.random((adata.n_vars,) * 2) < np.where(modules[:, None] == modules, 0.2, 0.007)
    for key, edges in (("true_grn", true), ("input_grn", rng.random(true.shape) < np.where(true, 0.75, 0.05))):
        adata.varp[key] = sparse.csr_array(np.triu(edges, 1) | np.triu(edges, 1).T)
    return adata


def sampler_scores(adata, seed):
    gs.tl.ggeraphf(adata, adata.obsm["true_weights"].shape[1], graph="input_grn", inference="gibbs", rng=seed)
    rates = np.einsum("ckd,gkd->cgd", adata.obsm["ggeraphf_draws"][:200], adata.varm["ggeraphf_draws"])
    low, high = np.quantile(rates, [0.025, 0.975], axis=2, method="weibull")
    true = adata.obsm["true_weights"][:200] @ adata.varm["true_loadings"].T
    rhat = {f"worst R-hat, {name}": values.max() for name, values in adata.uns["ggeraphf"]["rhat"].items()}
    return {"coverage of 95% intervals": np.mean((low < true) & (true < high)), **rhat}


def planted(arguments):
    seeds = range(arguments.seeds)
    if (path := arguments.data / "simulated" / "regulons.h5ad").exists():
        show(path.name, [planted_scores(ad.read_h5ad(path), seed) for seed in seeds])
        show("thinned to 5 counts", [planted_scores(thinned(ad.read_h5ad(path), seed), seed) for seed in seeds])
    show("30 counts a cell", [planted_scores(simulate(rng=seed), seed) for seed in seeds])
    show("5 counts a cell", [planted_scores(simulate(depth=5, degree=15, rng=seed), seed) for seed in seeds])
    show("Gibbs, 30 counts a cell", [sampler_scores(simulate(rng=seed), seed) for seed in seeds[:3]])


def deviance(counts, weights, loadings):
    """Poisson deviance for each count."""
    counts = counts.tocoo()
    values = counts.data.astype(float)
    rates = np.einsum("nk,nk->n", weights[counts.row], loadings[counts.col], dtype=float)
    expected = weights.sum(axis=0, dtype=float) @ loadings.sum(axis=0, dtype=float)
    return 2 * (values @ np.log(values / rates) + expected) / values.sum() - 2


def r_squared(counts, weights, loadings):
    values, weights, loadings = counts.data.astype(float), weights.astype(float), loadings.astype(float)
    fitted = np.vdot(weights.T @ weights, loadings.T @ loadings) - 2 * np.vdot(weights, counts @ loadings)
    return 1 - (values @ values + fitted) / (values @ values - values.sum() ** 2 / np.prod(counts.shape))


def factorise(adata, n_factors, settings):
    """Return W and H. Without `settings`, they are the baseline: depth × mean profile."""
    if settings is None:
        depths, totals = (np.asarray(adata.X.sum(axis=axis), float).reshape(-1, 1) + 0.5 for axis in (1, 0))
        return depths, totals / totals.sum()
    gs.tl.ggeraphf(adata, n_factors, **settings)
    return adata.obsm["X_ggeraphf"], adata.varm["ggeraphf"]


def fit_scores(adata, n_factors, settings):
    """Score a fit to 80% of the molecules on the rest, and a fit to all, which stays in `adata`, on all."""
    training = adata.copy()
    training.X.data[:] = np.random.default_rng(0).binomial(adata.X.data.astype(int), TRAINING_SHARE)
    weights, loadings = factorise(training, n_factors, settings)
    held_out = deviance(adata.X - training.X, weights * (1 / TRAINING_SHARE - 1), loadings)
    return {"R²": r_squared(adata.X, *factorise(adata, n_factors, settings)), "held-out deviance": held_out}


def deep(arguments):
    adata = simulate(2_000, 100, 3, depth=10_000)
    models = {"depth × mean": None, "plain HPF": {"graph": None}, "default": {"graph": "input_grn"}}
    models["published"] = {"graph": "input_grn", "preset": "published"}
    rows = {name: fit_scores(adata, 3, settings) for name, settings in models.items()}
    rows["true rates"] = {"R²": r_squared(adata.X, adata.obsm["true_weights"], adata.varm["true_loadings"])}
    show("2,000 × 100, deep", rows)
    show("Gibbs", {"default": sampler_scores(adata, 0)})


def enrichment(adata, gene_sets):
    """Return factors × sets: Bonferroni-corrected p of the overlap with each module's top 100 genes."""
    sets = {name: genes & set(adata.var_names) for name, genes in gene_sets.items()}
    tops = gs.get.regulons(adata, n_genes=100).groupby("source")["target"].agg(set)
    pvalues = {
        name: [stats.hypergeom.sf(len(top & genes) - 1, adata.n_vars, len(genes), len(top)) for top in tops]
        for name, genes in sets.items()
    }
    return pd.DataFrame(pvalues, tops.index) * len(sets) * len(tops)


def real(arguments):
    lines = (line.split("\t") for line in (arguments.data / "reference" / "hallmark.gmt").read_text().splitlines())
    gene_sets = {name: set(genes) for name, _, *genes in lines}
    models = {"plain HPF": {"graph": None}, "default": {}, "published": {"preset": "published"}}
    for name, n_factors in (("pbmc_ifnb", 8), ("pbmc", 6)):
        adata = ad.read_h5ad(arguments.data / "real" / f"{name}.h5ad")
        rows = {"depth × mean": fit_scores(adata, n_factors, None)}
        for model, settings in models.items():
            row = rows[model] = fit_scores(adata, n_factors, settings)
            pvalues = enrichment(adata, gene_sets)
            row["mean |r|"] = np.abs(pairs(np.corrcoef(adata.obsm["X_ggeraphf"].T))).mean()
            row["enriched sets"] = (pvalues < 0.05).sum().sum()
            if name == "pbmc_ifnb":
                interferon = pvalues["HALLMARK_INTERFERON_ALPHA_RESPONSE"]
                aurocs = [roc_auc_score(adata.obs["condition"] == "stim", s) for s in adata.obsm["ggeraphf_scores"].T]
                row["interferon −log10 p"] = -np.log10(interferon.min())
                row["its AUROC"] = aurocs[int(interferon.idxmin().removeprefix("factor_"))]
                row["best AUROC"] = max(aurocs)
        show(f"{name}, K = {n_factors}", rows)


def read_labelled(folder, name):
    """Return the counts, with the file's labels as ``obs["label"]``."""
    data = (mudata.read_h5mu if name.endswith("h5mu") else ad.read_h5ad)(folder / "real" / name)
    rna = data["rna"] if name.endswith("h5mu") else data
    rna.obs["label"] = rna.obs[LABELLED[name][1]]
    return rna


def principal_components(adata):
    logs = ad.AnnData(adata.X.astype(np.float32))
    sc.pp.normalize_total(logs)
    sc.pp.log1p(logs)
    sc.pp.highly_variable_genes(logs, n_top_genes=min(2_000, logs.n_vars), subset=True)
    return sc.pp.pca(logs.X, 30)


def type_scores(adata, components, n_factors, seed):
    weights, loadings = factorise(adata, n_factors, {"rng": seed})
    found = {
        "top score": adata.obsm["ggeraphf_scores"].argmax(axis=1),
        "most counts": (weights * loadings.sum(axis=0)).argmax(axis=1),
        "k-means": KMeans(n_factors, n_init=10, random_state=seed).fit_predict(components),
    }
    state = State(weights.astype(float), loadings.astype(float), None, None, None, np.nan)
    for constant, value in (("BALANCE", 0), ("BALANCE", 1), ("RESTRAINT", 0)):
        with patch.object(quality, constant, value):
            found[f"{constant} = {value}"] = state.scaled(quality.simplest_scale(state)).weights.argmax(axis=1)
    row = {"factors on top in 1% of cells": np.sum(np.bincount(found["top score"]) > adata.n_obs / 100)}
    if "fasttopics_L" in adata.obsm:
        topics, profiles = np.asarray(adata.obsm["fasttopics_L"]), np.asarray(adata.varm["fasttopics_F"])
        reference = deviance(adata.X, topics * np.asarray(adata.X.sum(axis=1)), profiles)
        row["deviance over fastTopics'"] = deviance(adata.X, weights, loadings) / reference
        found["fastTopics"] = topics.argmax(axis=1)
    for measure, score in (("ARI", adjusted_rand_score), ("AMI", adjusted_mutual_info_score)):
        row |= {f"{measure}, {name}": score(adata.obs["label"], labels) for name, labels in found.items()}
    return row


def types(arguments):
    for name, (n_factors, _) in LABELLED.items():
        adata = read_labelled(arguments.data, name)
        components = principal_components(adata)
        show(name, [type_scores(adata, components, n_factors, seed) for seed in range(arguments.seeds)])


def graph_scores(adata, n_factors, collectri, share, seed):
    """Fit a `share` of the molecules, and score the modules of CollecTRI's genes against a fit to the others.

    The graph of those others' correlations is a positive control: it is known to follow their modules.
    """
    rng, few, rest = np.random.default_rng(seed), adata.copy(), adata.copy()
    few.X.data[:] = rng.binomial(adata.X.data.astype(int), share)
    rest.X = adata.X - few.X
    gs.tl.ggeraphf(rest, n_factors, rng=seed)
    genes = pd.unique(collectri[["source", "target"]].to_numpy().ravel())
    renamed = dict(zip(genes, rng.permutation(genes), strict=True))
    shuffled = collectri.assign(source=collectri["source"].map(renamed), target=collectri["target"].map(renamed))
    few.varp["control"], row = rest.varp["ggeraphf_input"], {}
    for name, edges in {"no graph": None, "CollecTRI": collectri, "shuffled": shuffled, "control": "control"}.items():
        weights, loadings = factorise(few, n_factors, {"graph": edges, "rng": seed})
        row[f"module ARI, {name}"] = adjusted_rand_score(*(fit.var["ggeraphf_module"][genes] for fit in (rest, few)))
        row[f"type ARI, {name}"] = adjusted_rand_score(adata.obs["label"], weights.argmax(axis=1))
        row[f"held-out deviance, {name}"] = deviance(rest.X, weights * (1 / share - 1), loadings)
        row[f"heeded, {name}"] = few.uns["ggeraphf"]["graph_weight"]
    return dict(sorted(row.items())) | {"lead of CollecTRI": row["module ARI, CollecTRI"] - row["module ARI, no graph"]}


def graph(arguments):
    for name, species in (("pbmc.h5ad", "human"), ("myeloid.h5ad", "mouse"), ("pancreas.h5ad", "mouse")):
        adata, (n_factors, _) = read_labelled(arguments.data, name), LABELLED[name]
        adata = adata[:, np.asarray(adata.X.sum(axis=0)).ravel() >= 100].copy()  # the others have no sure module
        edges = gs.datasets.collectri(species, cache_dir=arguments.data / "original")
        edges = edges[edges[["source", "target"]].isin(adata.var_names.tolist()).all(axis=1)]
        for share in (0.1, 0.02):
            rows = [graph_scores(adata, n_factors, edges, share, seed) for seed in range(arguments.seeds)]
            show(f"{name}, {adata.n_vars:,} genes, {len(edges):,} edges, {share:.0%} of the molecules", rows)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (planted, deep, real, types, graph)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    parser.add_argument("--seeds", type=int, default=5)
    arguments = parser.parse_args()
    logging.getLogger("grnscape").setLevel(logging.WARNING)
    parts[arguments.part](arguments)
