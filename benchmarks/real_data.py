"""The default ``tl.cespgrn`` on real cells and outside simulators, beside simple baselines.

Run ``python benchmarks/real_data.py [--data FOLDER] [--seed N] [SECTION ...]``. It prints Markdown tables. Public files
download on first use. The rest are read from ``--data``, and each one that is missing is named and skipped.
"""

import argparse
import logging
import sys
from functools import cache
from pathlib import Path

import cespgrn_baselines as baselines
import numpy as np
import pandas as pd
from cespgrn_accuracy import DATA, read
from real_files import truth_score, truth_sets
from scipy import sparse, stats

import grnscape as gs

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from cespgrn import faults
from findings.planted import pair_set

PUBLIC = {"pbmc": "human", "myeloid": "mouse", "pbmc_ifnb": "human"}
FILES = {"merfish": "merfish.h5ad", "cortex_multiome": "cortex_multiome.h5mu", "breast_slides": "breast_slides.h5ad"}
KNOWN_EDGES = [
    ("myeloid", ("Klf1", "Car1"), "Erythrocyte", "Monocytes"),
    ("myeloid", ("Irf8", "Csf1r"), "Monocytes", "Erythrocyte"),
    ("pbmc_ifnb", ("IRF7", "ISG15"), "stim", "ctrl"),
]
options = argparse.Namespace(data=DATA, seed=2027)


@cache
def load(name):
    """Return a data set, with ``obs["cell_type"]`` if it is real, or None if its file is missing."""
    if name in PUBLIC:
        adata = getattr(gs.datasets, name)()
        adata.obs["cell_type"] = adata.obs["condition" if name == "pbmc_ifnb" else "cell_type"]
        return adata
    path = options.data / "real" / FILES[name] if name in FILES else options.data / "simulated" / name
    if not path.exists():
        print(f"Skipping {name}: there is no {path}.", file=sys.stderr)
        return None
    adata = read(path)
    if name == "breast_slides":
        adata = adata[adata.obs["slice"] == "1"].copy()
        adata.obs["cell_type"] = adata.obs["slice"]
    return adata


def available(*names):
    return [(name, load(name)) for name in names if load(name) is not None]


def fit(name, adata, **settings):
    """Make the default call, with the species' TFs for a whole transcriptome, on a copy."""
    species = {**PUBLIC, "cortex_multiome": "mouse"}.get(name)
    genes = "in_network" if "in_network" in adata.var else None
    gs.tl.cespgrn(adata := adata.copy(), **{"tfs": species and gs.datasets.tfs(species), "genes": genes} | settings)
    return adata


def pearson(adata):
    """Return the fit's pairs with Pearson's correlation in these cells, strongest first, and its q-values."""
    genes, is_tf = pd.Index(adata.uns["cespgrn"]["genes"]), adata.uns["cespgrn"]["is_tf"]
    first, second = np.triu(is_tf | is_tf[:, None] | ~is_tf.any(), 1).nonzero()
    weights = baselines.correlation(baselines.log_normalised(adata)[:, adata.var_names.get_indexer(genes)])[
        first, second
    ]
    pvalues = 2 * stats.norm.sf(np.abs(weights) * np.sqrt(adata.n_obs - 1))
    table = pd.DataFrame({"source": genes[first], "target": genes[second], "weight": weights})
    return table.assign(qvalue=stats.false_discovery_control(pvalues)).sort_values("weight", key=abs, ascending=False)


def placement():
    """Of a type's top 100 edges, those on a gene that it lacks, in the worst type of 100 cells or more."""
    for name, adata in available("pbmc", "myeloid", "merfish", "cortex_multiome"):
        types, pooled = list(faults.by_type(adata := fit(name, adata), 100)), pearson(adata)
        networks = {
            "Listed": gs.get.network,
            "All weights": lambda cells: gs.get.network(cells, min_weight=0),
            "Pearson in the type": pearson,
            "Pearson of all cells": lambda _, pooled=pooled: pooled,
        }
        worst = {label: max(faults.on_lacking_genes(c, get(c)) for c in types) for label, get in networks.items()}
        sizes = [len(gs.get.network(cells)) for cells in types]
        yield {"Data": name, **worst, "Edges listed": f"{min(sizes)} to {max(sizes)}"}


def known_edges():
    """Mean weight in an edge's own cells / in the others."""
    for name, edge, *groups in KNOWN_EDGES:
        adata = fit(name, load(name))
        masks, levels = [adata.obs["cell_type"] == g for g in groups], baselines.log_normalised(adata)
        weights, levels = gs.get.edges(adata, edges=edge).X, levels[:, adata.var_names.get_indexer(edge)]
        yield {
            "Edge": f"{'–'.join(edge)}, {' / '.join(groups)}",
            "Default": " / ".join(f"{weights[mask].mean():.3f}" for mask in masks),
            "Listed": " / ".join("yes" if {*edge} in pair_set(gs.get.network(adata[m])) else "no" for m in masks),
            "Pearson": " / ".join(f"{baselines.correlation(levels[mask])[0, 1]:.3f}" for mask in masks),
        }


def noise():
    """Rows in the worst type, where every gene was drawn independently."""
    rng = np.random.default_rng(options.seed)
    for name, real in available("pbmc", "myeloid", "merfish", "breast_slides"):
        cases = {name: faults.redrawn(real, rng)}
        if name == "merfish":
            cases["merfish, random positions"] = faults.redrawn(real, rng)
            cases["merfish, random positions"].obsm = {"spatial": rng.random((real.n_obs, 2))}
        if name == "myeloid":
            cases["myeloid, at two depths"] = faults.at_two_depths(cases[name], rng)
        for label, adata in cases.items():
            types = list(faults.by_type(adata := fit(name, adata)))
            yield {
                "Redrawn data": label,
                "Listed": max(len(gs.get.network(cells)) for cells in types),
                "Weights above 0.05": max(len(gs.get.network(cells, min_weight=0.05)) for cells in types),
                "Pearson in the type, q < 0.05": max(
                    (pearson(c)["qvalue"] < 0.05).sum() for c in types if c.n_obs > 20
                ),
                "Pearson of all cells, q < 0.05": (pearson(adata)["qvalue"] < 0.05).sum(),
            }


def listing():
    """Listed edges that are true / true edges that are listed, and what is left of an edge where it is off."""
    for name, adata in available("umi_sparse.h5ad", "umi_medium.h5ad", "umi_deep.h5ad"):
        for tfs in (None, "is_tf"):
            fitted, truth = fit(name, adata, tfs=tfs), pair_set(adata.uns["true_edges"])
            tables = {"Default": gs.get.network(fitted), "Pearson, q < 0.05": pearson(fitted).query("qvalue < 0.05")}
            right = {label: (len(pair_set(table) & truth), len(table)) for label, table in tables.items()}
            shares = {label: f"{hits / n:.0%} / {hits / len(truth):.0%}" for label, (hits, n) in right.items()}
            off = f"{faults.left_when_off(fitted):.0%}"
            yield {"Data": Path(name).stem, "TF list": "yes" if tfs else "no", **shares, "Off / on": off}


def top_edges():
    """The top 100 edges of `pbmc_ifnb`."""
    adata = fit("pbmc_ifnb", load("pbmc_ifnb"))
    halves = np.array_split(np.random.default_rng(options.seed).permutation(adata.n_obs), 2)
    halves = [fit("pbmc_ifnb", adata[rows], genes=adata.uns["cespgrn"]["genes"]) for rows in halves]
    for label, get in {"Default": lambda cells: gs.get.network(cells, min_weight=0), "Pearson": pearson}.items():
        shared = len(set.intersection(*(pair_set(get(half).head(100)) for half in halves)))
        yield {"Method": label, "On 7 cells or fewer": faults.on_a_handful(adata, get(adata)), "In both halves": shared}


def space():
    """Average precision where two types with networks of their own are intermixed."""
    adata = faults.intermixed(options.seed)
    scores = {
        label: gs.metrics.evaluate(fit("", adata, **settings))["average_precision"]
        for label, settings in {"Default": {}, "Published": {"preset": "published", "n_anchors": 200}}.items()
    }
    yield {**scores, **simple_methods(fit("", adata))}


def drosophila():
    """Ranks in the fly embryo, among 84 genes and among the listed edges."""
    for label, settings in {"Default": {}, "sample_sizes=6": {"sample_sizes": 6}}.items():
        gs.tl.hubs(adata := fit("", gs.datasets.drosophila(), **settings))
        hubs, edges = list(gs.get.hubs(adata)["gene"]), gs.get.variable_edges(adata)[["source", "target"]]
        variable = [{*edge} for edge in edges.to_numpy()].index({"eve", "ftz"})
        ranks = {f"{gene} as a hub": hubs.index(gene) + 1 for gene in ("eve", "ftz")}
        yield {"Settings": label, **ranks, "eve–ftz by variance": variable + 1}


def mix_of_types():
    """Calls of ``tl.rewiring`` at q < 0.05 where only the mix of types changes, in three draws."""
    for _, real in available("merfish"):
        for label, redraw in {"merfish, redrawn": True, "merfish, real counts": False}.items():
            calls = {"Default": [], "Pearson's, between halves": []}
            for rng in np.random.default_rng(options.seed).spawn(3):
                adata = fit("", faults.along_the_mix(faults.redrawn(real, rng) if redraw else real.copy(), rng))
                gs.tl.rewiring(adata, along="axis")
                found = gs.get.rewiring(adata), pearson_change(adata)
                for counts, table in zip(calls.values(), found, strict=True):
                    counts.append(str((table["qvalue"] < 0.05).sum()))
            yield {"Data": label, **{method: ", ".join(counts) for method, counts in calls.items()}}


def pearson_change(adata):
    """Compare Pearson's correlation between the two halves of the axis, by Fisher's z."""
    upper = adata.obs["axis"] > adata.obs["axis"].median()
    one, other = (pearson(adata[half]).sort_index() for half in (upper, ~upper))
    change = np.arctanh(one["weight"].clip(-0.99, 0.99)) - np.arctanh(other["weight"].clip(-0.99, 0.99))
    return one.assign(qvalue=stats.false_discovery_control(2 * stats.norm.sf(change.abs() * np.sqrt(adata.n_obs / 4))))


def power():
    """The 20 strongest edges on distinct genes, broken in half of the cells: found / calls on no broken gene."""
    for name, real in available("merfish", "myeloid", "pbmc", "pbmc_ifnb"):
        whole, chosen = fit(name, real, kernel="expression"), []
        for edge in gs.get.network(whole)[["source", "target"]].to_numpy():
            if len(chosen) < 20 and not np.isin(edge, chosen).any():
                chosen.append(edge)
        targets, truth = np.array(chosen)[:, 1], set(map(frozenset, chosen))
        broken = faults.with_broken_edges(real, targets, np.random.default_rng(options.seed))
        adata = fit(name, broken, kernel="expression", genes=whole.uns["cespgrn"]["genes"])
        gs.tl.rewiring(adata, along="axis")
        gs.tl.differential(adata, "broken")
        tables = {"Rewiring": gs.get.rewiring(adata), "Differential": gs.get.differential(adata)}
        row, tested = {"Data": name}, tables["Differential"]
        for label, table in (tables | {"Pearson's, between halves": pearson_change(adata)}).items():
            calls = table.query("qvalue < 0.05")
            row[label] = (
                f"{len(pair_set(calls) & truth)} / {(~calls[['source', 'target']].isin(targets).any(axis=1)).sum()}"
            )
        tested = tested[[frozenset(edge) in truth for edge in tested[["source", "target"]].to_numpy()]]
        yield row | {
            "Median effect": tested["effect"].abs().median(),
            "Median detectable": tested["detectable"].median(),
        }


def mean_network(adata, tfs):
    return fit("", adata, genes=adata.var_names, tfs=tfs).varp["cespgrn"].toarray()


@cache
def truths():
    return [adata for _, adata in truth_sets()]


def against_truths(network):
    """Return the geometric mean over files of each kind of truth's score."""
    scores = pd.DataFrame([truth_score(adata, network(adata)) for adata in truths()])
    return {kind.capitalize(): stats.gmean(scores[kind].dropna()) for kind in ("perturbation", "curated")}


def truth():
    """The mean network against independent truths: average precision over chance."""
    methods = {
        "Default, with TFs": lambda adata: mean_network(adata, "is_tf"),
        "Default, without": lambda adata: mean_network(adata, None),
        "Pearson": lambda adata: baselines.correlation(baselines.log_normalised(adata)),
        "The target's mean expression": lambda adata: np.tile(
            sparse.csr_array(adata.X).mean(axis=0), (adata.n_vars, 1)
        ),
    }
    for label, network in methods.items():
        yield {"Method": label, **against_truths(network)}


def simple_methods(adata):
    """Return the baselines' average precision, on the cells and pairs that ``metrics.evaluate`` scores."""
    genes, is_tf = pd.Index(adata.uns["cespgrn"]["genes"]), adata.uns["cespgrn"]["is_tf"]
    allowed, cells = is_tf | is_tf[:, None] | ~is_tf.any(), np.linspace(0, adata.n_obs - 1, 100).astype(int)
    values, scored = baselines.log_normalised(adata)[:, adata.var_names.get_indexer(genes)], baselines.upper(allowed)
    true = baselines.true_pairs(adata, "true_edges", genes, cells).toarray()[:, scored]
    weights = {"Pooled": baselines.pooled(values, allowed), "Pearson": baselines.upper(baselines.correlation(values))}
    weights["Chance"] = np.zeros(len(scored))
    return {label: gs.metrics.average_precision(each[scored], true) for label, each in weights.items()}


def outside():
    """Average precision on other people's simulators, with their TFs."""
    for name, adata in available("dyngen_bifurcating.h5ad", "scmultisim.h5mu", "scmultisim_8000.h5ad"):
        scores = gs.metrics.evaluate(adata := fit(name, adata, tfs="is_tf"))
        default = {"Default": scores["average_precision"]}
        yield {"Data": Path(name).stem, **default, **simple_methods(adata), "Tracking": scores["tracking"]}


def show(rows):
    for place, row in enumerate(rows):
        if not place:
            print("| " + " | ".join(row) + " |\n" + "|---" * len(row) + "|")
        cells = (f"{value:.3f}" if isinstance(value, float | np.floating) else str(value) for value in row.values())
        print("| " + " | ".join(cells) + " |", flush=True)


def parse(description, choices):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("names", nargs="*", help=f"any of {list(choices)}; all by default")
    parser.add_argument(
        "--data", type=Path, default=options.data, help="the folder of files that have no public source"
    )
    parser.add_argument("--seed", type=int, default=options.seed)
    logging.getLogger("grnscape").setLevel(logging.WARNING)
    return parser.parse_args(namespace=options).names or choices


if __name__ == "__main__":
    sections = placement, known_edges, noise, listing, top_edges, space, drosophila, mix_of_types, power, truth, outside
    sections = {section.__name__: section for section in sections}
    for chosen in parse(__doc__, sections):
        print(f"\n{sections[chosen].__doc__}\n")
        show(sections[chosen]())
