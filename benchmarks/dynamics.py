"""Accuracy, direction and false edges of ``tl.dynamics``, beside simple methods.

Run ``python benchmarks/dynamics.py [--data FOLDER] [--ablate | --time]``. It prints Markdown tables.
"""

import argparse
import sys
import time
from pathlib import Path

import anndata as ad
import numpy as np
import pandas as pd
from ablating import constants
from scipy import sparse
from sklearn.decomposition import PCA
from sklearn.neighbors import NearestNeighbors

import grnscape as gs
from grnscape._input.assay import Assay
from grnscape._input.expression import expression_levels
from grnscape._methods.dynamics import tuning

ROOT = Path(__file__).parents[1]
IN_TIME, KEY = {"along": "pseudotime"}, {"key": "dynamics"}
ABLATIONS = [
    {"N_STEPS": 20},
    {"N_STEPS": 100},
    {"N_EARLIER": 2},
    {"CHOICE": 2},
    {"LAGS": (1,)},
    {"LAGS": (4,)},
    {"OWN_SHARE": 0},
    {"OWN_SHARE": 1},
    {"RIDGE": 0.1},
    {"RIDGE_CELLS": np.inf},
    {"SPLICED_SHARE": 0},
    {"LEAD_ERRORS": np.inf},
    {"CELLS_PER_ANCHOR": 200},
]


def kinetics():
    """The simulators of the tests."""
    sys.path.insert(0, str(ROOT / "tests" / "dynamics"))
    import kinetics

    return kinetics


def simulations(folder):
    names = "dyngen_bifurcating", "boolode_bifurcating", "boolode_cycle"
    sets = {name: ad.read_h5ad(folder / "simulated" / f"{name}.h5ad") for name in names}
    dyngen = sets[names[0]]
    del dyngen.layers["protein"]
    sets["dyngen, odd runs"] = dyngen[dyngen.obs["simulation"] % 2 == 1].copy()
    sets["dyngen, a fifth of the counts"] = thin = dyngen.copy()
    for layer in ("spliced", "unspliced"):
        thin.layers[layer] = np.random.default_rng(0).binomial(dense(thin.layers[layer]).astype(int), 0.2)
    thin.X = thin.layers["spliced"] + thin.layers["unspliced"]
    return sets | {"own kinetics": kinetics().simulate(1500, 20, 50, seed=1)}


def real(folder):
    """Yield the name, the data and the settings. The TFs are those also in Lambert's census."""
    census = (folder / "original" / "tfs" / "lambert2018.txt").read_text().split()
    for name, settings in {"pancreas": {}, "myeloid": IN_TIME}.items():
        adata = ad.read_h5ad(folder / "real" / f"{name}.h5ad")
        adata.var["is_tf"] &= adata.var_names.str.upper().isin(census)
        yield name, adata, settings


def dense(values):
    return values.toarray() if sparse.issparse(values) else np.asarray(values)


def fit(adata, *, layers=True, tfs="is_tf", **settings):
    adata = adata.copy()
    if not layers:
        adata.layers.pop("unspliced", None)
    gs.tl.dynamics(adata, tfs=tfs, n_jobs=1, **settings)
    return adata


def scored_cells(adata):
    return np.linspace(0, adata.n_obs - 1, 100).astype(int)


def tensor(adata, key="dynamics"):
    return gs.get.tensor(adata, cells=adata.obs_names[scored_cells(adata)], key=key)


def precision(adata, weights):
    """Over ordered pairs from a TF. An edge is true in a cell above a tenth of the median edge's largest size."""
    sizes, true = np.abs(dense(adata.obsm["true_edges"])), np.zeros((100, adata.n_vars, adata.n_vars), bool)
    source, target = (adata.var_names.get_indexer(adata.uns["true_edges"][end]) for end in ("source", "target"))
    true[:, source, target] = sizes[scored_cells(adata)] > 0.1 * np.median(sizes.max(axis=0))
    pairs = adata.var["is_tf"].to_numpy()[:, None] & ~np.eye(adata.n_vars, dtype=bool)
    return f"{gs.metrics.average_precision(np.broadcast_to(weights, true.shape)[:, pairs], true[:, pairs]):.3f}"


def baselines(adata):
    """A gene's level is its mean among 50 neighbours, over half its level where it is expressed, capped at 1."""
    values = expression_levels(Assay(adata), np.arange(adata.n_vars)).toarray()
    states = PCA(min(20, adata.n_vars), svd_solver="full").fit_transform(values)
    local = values[NearestNeighbors(n_neighbors=50).fit(states).kneighbors(states)[1]].mean(axis=1)
    level = np.minimum(2 * local * local.sum(axis=0) / np.square(local).sum(axis=0), 1)[scored_cells(adata)]
    cespgrn = tensor(gs.tl.cespgrn(adata, tfs="is_tf", n_jobs=1, copy=True), "cespgrn")
    scores = {"Chance": precision(adata, 0)}
    for name, weights in {"Pearson": np.corrcoef(values.T), "`tl.cespgrn`": cespgrn}.items():
        scores[name] = precision(adata, weights)
        scores[f"{name} × the source's level"] = precision(adata, weights * level[:, :, None])
        scores[f"{name} × both levels"] = precision(adata, weights * level[:, :, None] * level[:, None])
    return scores


def variants(adata):
    """Yield the name and the fit of each way to give the order of the cells."""
    times = adata.obs["pseudotime"]
    adata.obs["shuffled"] = np.random.default_rng(0).permutation(times)
    adata.obs["blurred"] = times + np.random.default_rng(0).normal(0, 0.05 * np.ptp(times), len(times))
    adata.obs["stage"] = pd.qcut(times, 6).cat.rename_categories(str)
    yield "default", fit(adata, **IN_TIME)
    yield "no list of TFs", fit(adata, tfs=None, **IN_TIME)
    if "unspliced" in adata.layers:
        yield "layers alone", fit(adata)
        yield "time alone", fit(adata, layers=False, **IN_TIME)
    yield "time alone, blurred by 5% of its range", fit(adata, layers=False, along="blurred")
    yield "time alone, in six stages", fit(adata, layers=False, along="stage")
    yield "time alone, shuffled", fit(adata, layers=False, along="shuffled")


def pairs_of(table):
    return set(zip(table["source"], table["target"], strict=True))


def directions(adata):
    """Right / wrong / neither, of the true one-way edges whose ends may both be sources."""
    true, drawn = pairs_of(adata.uns["true_edges"]), gs.get.network(adata, min_weight=0, **KEY).query("directed")
    is_tf, arrows = adata.uns["dynamics"]["is_tf"], pairs_of(drawn)
    sources = set(adata.var_names[is_tf | ~is_tf.any()])
    votes = [(e in arrows) - (e[::-1] in arrows) for e in true if set(e) <= sources and e[::-1] not in true]
    return " / ".join(str(votes.count(vote)) for vote in (1, -1, 0))


def listed(adata):
    table, true = gs.get.network(adata, **KEY), pairs_of(adata.uns["true_edges"])
    rows = table[["source", "target", "directed"]].itertuples(index=False)
    hits = sum((one, other) in true or (not directed and (other, one) in true) for one, other, directed in rows)
    return {"Listed": len(table), "Listed and true": hits, "True": len(true)}


def redrawn(adata):
    """Keep each cell's depth and each type's mean profile, and draw every gene independently."""
    adata, rng = adata.copy(), np.random.default_rng(0)

    def draw(counts):
        counts = dense(counts).astype(float)
        for rows in adata.obs.groupby("cell_type", observed=True).indices.values():
            counts[rows] = rng.poisson(np.outer(counts[rows].sum(1), counts[rows].sum(0) / counts[rows].sum()))
        return counts

    adata.X = draw(adata.X)
    if "unspliced" in adata.layers:
        adata.layers.update(spliced=adata.X, unspliced=draw(adata.layers["unspliced"]))
    return adata


def without_edges(folder):
    for name, adata, settings in real(folder):
        yield f"{name}, redrawn", redrawn(adata), settings
    yield "umi_no_edges", ad.read_h5ad(folder / "simulated" / "umi_no_edges.h5ad"), IN_TIME
    for n_genes in (10, 40, 200):
        drifting = kinetics().drifting(2000, n_genes, seed=1)
        drifting.obs["pseudotime"] += np.random.default_rng(0).normal(0, 0.05, 2000)
        yield f"{n_genes} drifting genes, blurred time", drifting, IN_TIME
        yield f"{n_genes} drifting genes, layers alone", drifting, {}


def known_edges(adata, folder):
    """Average precision over chance, for CollecTRI's edges from the TFs that have any."""
    known = pd.read_csv(folder / "original" / "collectri" / "collectri_mouse_net.csv").query("source != target")
    genes = pd.Index(adata.uns["dynamics"]["genes"])
    ends, true = np.array([genes.get_indexer(known[end]) for end in ("source", "target")]), np.zeros([len(genes)] * 2)
    true[*ends[:, (ends >= 0).all(axis=0)]] = 1
    rows, weights = true.any(axis=1) & adata.uns["dynamics"]["is_tf"], adata[:, genes].varp["dynamics"].toarray()
    return f"{gs.metrics.average_precision(weights[rows].ravel(), true[rows].ravel()) / true[rows].mean():.2f}"


def show(title, columns):
    table = pd.DataFrame(columns).reindex(max(columns.values(), key=len)).fillna("")
    rows = [[title, *table], ["---"] * (1 + table.shape[1]), *table.itertuples()]
    print(*("| " + " | ".join(map(str, row)) + " |" for row in rows), "", sep="\n", flush=True)


def accuracy(folder):
    scores, arrows, lists = {}, {}, {}
    for name, adata in simulations(folder).items():
        fits = dict(variants(adata))
        scores[name] = baselines(adata) | {f"`tl.dynamics`, {k}": precision(adata, tensor(v)) for k, v in fits.items()}
        arrows[name], lists[name] = {how: directions(each) for how, each in fits.items()}, listed(fits["default"])
    show("Average precision", scores)
    show("Right / wrong / neither", arrows)
    show("`get.network`", lists)
    nulls = list(without_edges(folder))
    counts = {
        label: {name: len(gs.get.network(fit(adata, tfs=tfs, **settings), **KEY)) for name, adata, settings in nulls}
        for label, tfs in {"With TFs": "is_tf", "All genes as sources": None}.items()
    }
    show("Edges listed where there are none", counts)


def ablate(folder):
    sets, real_sets, columns = simulations(folder), list(real(folder)), {}
    runs = [(name, adata, IN_TIME) for name, adata in sets.items() if "," not in name]
    runs.append(("dyngen, layers alone", sets["dyngen_bifurcating"], {}))
    runs.append(("own kinetics, 10,000 cells", kinetics().simulate(10_000, 12, 25, seed=1), IN_TIME))
    for change in [{"RIDGE": tuning.RIDGE}, *ABLATIONS]:
        label = "{} = {}".format(*next(iter(change.items()))) if columns else "Default"
        with constants("methods.dynamics", **change):
            for name, adata, settings in runs:
                columns.setdefault(name, {})[label] = precision(adata, tensor(fit(adata, **settings)))
            for name, adata, settings in real_sets:
                columns.setdefault(name, {})[label] = known_edges(fit(adata, **settings), folder)
    show("Change", columns)


def times(folder):
    def best(tool, adata, **settings):
        seconds = []
        for _ in range(3):  # the first run may compile
            start = time.process_time()
            tool(adata, n_jobs=1, **settings)
            seconds.append(time.process_time() - start)
        return f"{min(seconds):.1f}"

    columns = {
        f"{name}{', with TFs' if tfs else ''}": {
            "`tl.dynamics`": best(gs.tl.dynamics, adata, tfs=tfs, **settings),
            "`tl.cespgrn`": best(gs.tl.cespgrn, adata, tfs=tfs),
        }
        for name, adata, settings in real(folder)
        for tfs in ("is_tf", None)
    }
    show("CPU seconds on one thread", columns)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=ROOT.parent / "shared" / "data")
    parser.add_argument("--ablate", dest="run", action="store_const", const=ablate, default=accuracy)
    parser.add_argument("--time", dest="run", action="store_const", const=times, default=accuracy)
    arguments = parser.parse_args()
    arguments.run(arguments.data)
