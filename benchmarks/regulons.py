"""``tl.regulons`` and ``tl.drivers`` on real cells, beside simple baselines, and their speed.

Run ``python benchmarks/regulons.py [--seed N] [SECTION ...]``. It prints Markdown tables, and public files download on
first use. ``speed`` needs the variable RUSTSCENIC to name a Python that has that peer. ``scale`` writes 8 GB to the
temporary folder, and runs only when it is named.
"""

import os
import resource
import subprocess
import tempfile
import time
from contextlib import nullcontext
from functools import cache
from itertools import product
from pathlib import Path
from unittest.mock import patch

import anndata as ad
import cespgrn_baselines as baselines
import decoupler as dc
import h5py
import numpy as np
import pandas as pd
import real_data as real
from ablating import constants
from scipy import sparse, stats
from sklearn.metrics import balanced_accuracy_score
from sklearn.model_selection import cross_val_predict
from sklearn.neighbors import KNeighborsClassifier

import grnscape as gs
from grnscape._methods.regulons.passes import Standardised

KNOWN = {
    "pbmc": {" B": "PAX5 SPIB EBF1", "NK": "TBX21 EOMES", " T|Memory": "LEF1 TCF7", "CD14": "SPI1 CEBPB"},
    "pbmc_ifnb": {"stim": "STAT1 STAT2 IRF7 IRF9"},
    "myeloid": {"Erythrocyte": "Klf1 Gata1", "Monocytes": "Irf8 Spi1", "Neutrophils": "Cebpe Gfi1 Cebpa"},
}
PEER = """
import sys, time, numpy as np, rustscenic
data = np.load(sys.argv[1])
start = time.perf_counter()
rustscenic.grn.infer((data["values"], data["genes"].tolist()), data["tfs"].tolist())
print(time.perf_counter() - start)
"""
collectri = cache(gs.datasets.collectri)


def fit(name, adata, *, prior=False):
    species = real.PUBLIC[name]
    return gs.tl.regulons(adata, tfs=gs.datasets.tfs(species), prior=collectri(species) if prior else None, copy=True)


def weights(adata, change=None):
    """Sources × targets. `change` makes the prior from CollecTRI's edges among these genes."""
    edges = collectri(adata.uns["species"])
    edges = edges[edges[["source", "target"]].isin(list(adata.var_names)).all(axis=1)]
    fitted = gs.tl.regulons(
        adata, tfs="is_tf", prior=change(edges, adata) if change and len(edges) else None, copy=True
    )
    table = gs.get.network(fitted, key="regulons", min_weight=0)
    places = tuple(adata.var_names.get_indexer(table[end]) for end in ("source", "target"))
    return sparse.coo_array((table["weight"], places), shape=(adata.n_vars,) * 2).toarray()


def truth():
    """Against independent truths: average precision over chance."""
    rng = np.random.default_rng(real.options.seed)
    priors = {
        "RNA alone": None,
        "With CollecTRI": lambda edges, _: edges,
        "With its column of targets shuffled": lambda edges, _: edges.assign(target=rng.permutation(edges["target"])),
        "With random targets": lambda edges, adata: edges.assign(target=rng.choice(adata.var_names, len(edges))),
    }
    for label, change in priors.items():
        yield {"Method": label, **real.against_truths(lambda adata, change=change: weights(adata, change))}
    yield {"Method": "Pearson", **real.against_truths(lambda a: baselines.correlation(baselines.log_normalised(a)))}


def top_pairs(name, adata, genes):
    table = gs.get.network(fit(name, adata[:, genes]), key="regulons").head(1000)
    return set(zip(table["source"], table["target"], strict=True))


def top_correlations(name, adata, genes):
    values = pd.DataFrame(baselines.log_normalised(adata), columns=adata.var_names).loc[:, genes]
    scores = (values - values.mean()) / values.std().clip(lower=1e-9)
    table = (scores.filter(gs.datasets.tfs(real.PUBLIC[name])).T @ scores).abs().stack()
    return set(table[table.index.get_level_values(0) != table.index.get_level_values(1)].nlargest(1000).index)


def shared_by_halves(top, least):
    adata = real.load("pbmc_ifnb")
    genes = (sparse.csr_array(adata.X) > 0).mean(axis=0) >= least
    halves = np.array_split(np.random.default_rng(real.options.seed).permutation(adata.n_obs), 2)
    return f"{len(set.intersection(*(top('pbmc_ifnb', adata[rows], genes) for rows in halves))) / 1000:.0%}"


def halves():
    """Of the top 1,000 edges, those that two halves of `pbmc_ifnb` share."""
    for label, least in {"All": 0, "Seen in 5% of cells": 0.05}.items():
        shares = {"Regulons": shared_by_halves(top_pairs, least), "Pearson": shared_by_halves(top_correlations, least)}
        yield {"Genes": label, **shares}


def noise():
    """TFs that get a regulon where every gene is drawn independently, at the real depths."""
    for name in KNOWN:
        adata = real.load(name).copy()
        adata.obs["all"] = "cells"
        redrawn = real.faults.redrawn(adata, np.random.default_rng(real.options.seed), "all")
        cases = {"Real": (adata, False), "Redrawn": (redrawn, False), "Redrawn, with CollecTRI": (redrawn, True)}
        sizes = {label: gs.get.activity(fit(name, a, prior=p)).var["n_targets"] for label, (a, p) in cases.items()}
        yield {"Data": name, **{label: f"{(n > 0).sum()} of {len(n)}" for label, n in sizes.items()}}


def ranks(name, activity):
    """The rank of each known regulator, by its group's mean less that of the rest. One that is missing is last."""
    for group, tfs in KNOWN[name].items():
        members = real.load(name).obs["cell_type"].str.contains(group).to_numpy()
        order = (activity[~members].mean() - activity[members].mean()).rank()
        yield from (order.get(tf, len(order)) for tf in tfs.split())


def baseline_scores(name, method):
    adata, species = real.load(name), real.PUBLIC[name]
    values = pd.DataFrame(baselines.log_normalised(adata), adata.obs_names, adata.var_names)
    if method == "ulm":
        return dc.mt.ulm(values, collectri(species))[0].filter(gs.datasets.tfs(species))
    values = values.filter(gs.datasets.tfs(species))
    return (values / values.std()).dropna(axis=1)


def summarise(score):
    found = {name: list(ranks(name, score(name))) for name in KNOWN}
    every = np.concatenate(list(found.values()))
    medians = {name: f"{np.median(each):g}" for name, each in (found | {"All": every}).items()}
    return {**medians, "In the top 15": f"{(every <= 15).sum()} of {len(every)}"}


def activity(prior):
    return lambda name: gs.get.activity(fit(name, real.load(name), prior=prior)).to_df()


def drivers():
    """The median rank of known regulators among all TFs."""
    methods = {
        "With CollecTRI": activity(True),
        "RNA alone": activity(False),
        "The TF's own expression": lambda name: baseline_scores(name, "own"),
        "decoupler's ULM with CollecTRI": lambda name: baseline_scores(name, "ulm"),
    }
    for label, score in methods.items():
        yield {"Method": label, **summarise(score)}


def depth():
    """Activities: how well they tell types apart, and the largest shift that thinning half of the cells makes."""
    corrections = {"Like genes'": nullcontext(), "Its own": patch.object(Standardised, "sparing_types", lambda z: z)}
    for name, (label, correction) in product(KNOWN, corrections.items()):
        adata, rng = real.load(name).copy(), np.random.default_rng(real.options.seed)
        types, thinned = adata.obs["cell_type"], rng.random(adata.n_obs) < 0.5
        with correction:
            guesses = cross_val_predict(KNeighborsClassifier(15), fit(name, adata).obsm["X_regulons"], types)
            shares = np.repeat(np.where(thinned, 0.4, 1), np.diff(adata.X.indptr))
            adata.X.data[:] = rng.binomial(adata.X.data.astype(int), shares)
            scores = stats.zscore(fit(name, adata).obsm["X_regulons"])
        shift = np.abs(scores[thinned].mean(axis=0) - scores[~thinned].mean(axis=0)).max()
        row = {"Data": name, "A gene loses": f"{label} course along depth"}
        yield row | {"Types told apart": balanced_accuracy_score(types, guesses), "Shift by thinning": float(shift)}


def calibration():
    """TFs with p < 0.05 under random labels, as a mean over 50 draws of eight pseudo-samples."""
    rng = np.random.default_rng(real.options.seed)
    for name in KNOWN:
        adata, shares = fit(name, real.load(name), prior=True), []
        types = adata.obs["cell_type"].cat.codes.to_numpy()
        for _ in range(50):  # the samples differ in their mix of types, as donors do
            donors = (rng.dirichlet([5] * 8, types.max() + 1).cumsum(axis=1)[types] < rng.random((len(types), 1))).sum(
                1
            )
            adata.obs = adata.obs.assign(
                donor=donors, arm=donors < 4, half=rng.random(len(types)) < 0.5, cell=range(len(types))
            )
            tests = {
                "Between samples": ("arm", "donor"),
                "Within samples": ("half", "donor"),
                "Cells as the unit": ("arm", "cell"),
            }
            for label, (groupby, unit) in tests.items():
                gs.tl.drivers(adata, groupby, sample_key=unit)
                shares.append((label, (gs.get.drivers(adata)["pvalue"] < 0.05).mean()))
        yield {"Data": name, **pd.DataFrame(shares).groupby(0, sort=False)[1].mean().map("{:.1%}".format)}


def ablation():
    """What each step earns."""
    steps = {
        "nothing": {},
        "the pseudo-depth": {"PSEUDO_DEPTH": 1e-9},
        "damping": {"RIDGE": 1e9},
        "shrinking pairs": {"CELLS_PER_PAIR": 1e-9},
        "fading rare genes": {"CELLS_PER_GENE": 1e-9},
        "weakening repression": {"REPRESSION": 1},
        "the second power step": {"POWER_STEPS": 1},
        "the prior's signs": {"SIGN_WEIGHT": 0},
    }
    for label, values in steps.items():
        with constants("methods.regulons", **values):
            row = {"Without": label, **real.against_truths(weights)}
            row["With CollecTRI"] = real.against_truths(lambda a: weights(a, lambda edges, _: edges))["Perturbation"]
            yield row | {"Halves share": shared_by_halves(top_pairs, 0)}


def timed(adata, **settings):
    start = time.perf_counter()
    gs.tl.regulons(adata, **settings)
    return time.perf_counter() - start


def speed():
    """Seconds on `myeloid`, with all cores."""
    adata, tfs = real.load("myeloid").copy(), gs.datasets.tfs("mouse")
    seconds = min(timed(adata, tfs=tfs) for _ in range(3))
    yield {"Method": "`tl.regulons`", "Seconds": seconds, "Times slower": ""}
    if peer := os.environ.get("RUSTSCENIC"):
        with tempfile.TemporaryDirectory() as folder:
            names = {"genes": adata.var_names, "tfs": gs.get.activity(adata).var_names}
            arrays = {name: np.array(list(each)) for name, each in names.items()}
            np.savez(path := Path(folder, "cells.npz"), values=np.float32(baselines.log_normalised(adata)), **arrays)
            theirs = float(subprocess.run([peer, "-c", PEER, path], check=True, capture_output=True).stdout.split()[-1])
        yield {"Method": "rustscenic", "Seconds": theirs, "Times slower": f"{theirs / seconds:.0f}"}


def scale():
    """20,000 genes, 5% filled, with 1,600 TFs, from a backed file. The same 10,000 simulated cells are repeated."""
    rng, parts = np.random.default_rng(0), []
    profiles = rng.lognormal(0, 1.3, 20_000) * rng.lognormal(0, 0.7, (20, 20_000))
    for profile in profiles:
        parts.append(sparse.csr_matrix(rng.poisson(rng.lognormal(7.15, 0.4, (500, 1)) * profile / profile.sum())))
    part = sparse.vstack(parts).astype(np.float32)
    for n_parts in map(int, os.environ.get("PARTS", "2 10 100").split()):
        with tempfile.TemporaryDirectory() as folder:
            obs = pd.DataFrame(index=np.arange(10_000 * n_parts).astype(str))
            ad.AnnData(obs=obs, var=pd.DataFrame(index=np.arange(20_000).astype(str))).write(
                path := Path(folder, "x.h5ad")
            )
            with h5py.File(path, "r+") as file:
                ad.io.write_elem(file, "X", part, dataset_kwargs={"indptr_dtype": "int64"})
                for _ in range(n_parts - 1):
                    ad.io.sparse_dataset(file["X"]).append(part)
            adata = ad.read_h5ad(path, backed="r")
            seconds = timed(adata, tfs=adata.var_names[:1600])
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
        sizes = {"Cells": f"{adata.n_obs:,}", "Non-zeros": f"{n_parts * part.nnz:,}"}
        yield sizes | {"Seconds": f"{seconds:.0f}", "Peak GB": f"{peak:.1f}"}


if __name__ == "__main__":
    sections = ["truth", "halves", "noise", "drivers", "depth", "calibration", "ablation", "speed"]
    for chosen in real.parse(__doc__, sections):
        print(f"\n{globals()[chosen].__doc__}\n")
        real.show(globals()[chosen]())
