"""``tl.perturb`` on known biology and on measured perturbations, beside simple baselines.

Run ``python benchmarks/perturbation.py [--data FOLDER] [SECTION ...]``. It prints Markdown tables. Public files
download on first use. The knock-outs are read from ``--data``, and are skipped if they are missing.
"""

import sys
import time
from contextlib import nullcontext
from functools import cache
from itertools import product
from unittest.mock import patch

import anndata as ad
import cespgrn_baselines as baselines
import numpy as np
import pandas as pd
from real_data import options, parse, show, truths
from real_files import truth_score
from scipy import stats
from sklearn.metrics import average_precision_score

import grnscape as gs
from grnscape._methods.perturbation import inputs, slopes, tuning
from grnscape._methods.perturbation.forecast import Forecast
from grnscape._results.networks import Networks

ERYTHROID, GRANULE = ["Car1", "Car2", "Ermap", "Blvrb", "Rhd"], ["Mpo", "Elane", "Ctsg", "Prtn3"]
NETWORKS = {"regulons": "`tl.regulons`", "known": "`tl.regulons`, CollecTRI", "cespgrn": "`tl.cespgrn`"}


def fit(adata, tfs, species, **cespgrn):
    gs.tl.regulons(adata, tfs=tfs, n_jobs=1)
    gs.tl.regulons(adata, tfs=tfs, prior=gs.datasets.collectri(species), key_added="known", n_jobs=1)
    gs.tl.cespgrn(adata, tfs=tfs, n_jobs=1, **cespgrn)
    return adata


@cache
def marrow():
    adata = fit(gs.datasets.myeloid(), tfs := gs.datasets.tfs("mouse"), "mouse")
    gs.tl.dynamics(adata, tfs=tfs, along="pseudotime", n_jobs=1)
    adata.obs["erythroid_time"] = adata.obs["pseudotime"].where(adata.obs["weight_erythroid"] > 0.5)
    return adata


@cache
def perturbed_files():
    files = [adata for adata in truths() if any(name.startswith("perturbation") for name in adata.varp)]
    return [(adata, fit(adata.copy(), "is_tf", adata.uns["species"], genes=adata.var_names)) for adata in files]


@cache
def stem_cells():
    """Return the control cells, fitted, and the measured effects and q-values as knock-outs × genes."""
    if not (path := options.data / "real" / "ipsc_knockouts.h5ad").exists():
        print(f"Skipping the knock-outs: there is no {path}.", file=sys.stderr)
        return None
    adata, table = ad.read_h5ad(path), pd.read_csv(path.with_name("ipsc_knockout_effects.tsv.gz"), sep="\t")
    controls = fit(adata[adata.obs["perturbation"] == "control"].copy(), "is_tf", "human")
    return controls, *(table.pivot(index="source", columns="target", values=name) for name in ("effect", "q"))


def knockouts(adata, key):
    """Return genes × genes: the mean of ``get.perturbation`` for each TF's knock-out, with the slopes fitted once."""
    networks = Networks(adata, key)
    values, mixing = inputs.read_values(networks.assay(adata), networks.genes), networks.field.mixing
    fitted = inputs.read_slopes(networks, values)
    effects = np.stack([fitted.effects(anchor, fitted.tfs, together=False) for anchor in range(mixing.shape[1])], 1)
    rows = [
        Forecast(values, mixing, np.array([tf]), np.zeros(1), each[None]).response().mean(axis=0)
        for tf, each in zip(fitted.tfs, effects, strict=True)
    ]
    table = pd.DataFrame(rows, networks.genes[fitted.tfs], networks.genes)
    return table.reindex(index=adata.var_names, columns=adata.var_names, fill_value=0).to_numpy()


def regression(values):
    """Return sources × targets: each slope, times the source's mean, which is what a knock-out takes away."""
    spread = np.maximum(values.std(axis=0), 1e-6)
    return baselines.correlation(values) * np.outer(values.mean(axis=0) / spread, spread)


def scored(forecast):
    """Score a function from fitted data to genes × genes of forecast changes."""
    row = {"Truths": stats.gmean([truth_score(raw, forecast(each))["perturbation"] for raw, each in perturbed_files()])}
    if stem_cells() is not None:
        controls, effects, qvalues = stem_cells()
        table = pd.DataFrame(forecast(controls), controls.var_names, controls.var_names)
        others = effects.index.to_numpy()[:, None] != effects.columns.to_numpy()
        found, responds = (
            table.loc[effects.index, effects.columns].to_numpy()[others],
            qvalues.to_numpy()[others] < 0.05,
        )
        row["Knock-outs"] = average_precision_score(responds, np.abs(found)) / responds.mean()
        row["Right sign"] = np.mean((found * effects.to_numpy()[others] > 0)[responds & (found != 0)])
    return row


@cache
def cascades():
    """Return five fitted random cascades of 10 TFs and 100 genes, each with the true mean change of its knock-outs."""
    rng, sets = np.random.default_rng(options.seed), []
    for _ in range(5):
        direct = np.zeros((110, 110))
        for gene in range(1, 110):
            direct[rng.integers(min(gene, 10)), gene] = rng.choice([-1, 1, 1]) * rng.uniform(0.5, 0.9)
        total = np.linalg.inv(np.eye(110) - direct)
        logs = rng.normal(0, 0.4, (1000, 110)) @ total + np.where(np.arange(110) < 10, 2, 6)
        adata = ad.AnnData(np.maximum(logs, 0).astype(np.float32))
        gs.tl.regulons(adata, tfs=adata.var_names[:10], n_jobs=1)
        gs.tl.cespgrn(adata, tfs=adata.var_names[:10], n_jobs=1)
        sets.append((adata, -2 * (total - np.eye(110))[:10]))
    return sets


def cascade_error(key):
    """Return the error of the forecasts over that of forecasting no change."""
    return np.mean(
        [np.linalg.norm(knockouts(adata, key)[:10] - true) / np.linalg.norm(true) for adata, true in cascades()]
    )


def ranks(key, group, **comparison):
    gs.tl.perturb(marrow(), key=key, **comparison)
    order = gs.get.perturbation_scores(marrow(), group=group, key=key)["tf"].tolist()
    return ", ".join(str(order.index(tf) + 1) for tf in ("Gata1", "Klf1"))


def myeloid():
    """Mean change of marker genes in their own lineage / in the other, and the ranks of Gata1 and Klf1 in a screen."""
    adata, lineages = marrow(), ["Erythrocyte", "Neutrophils"]
    for key, label in (NETWORKS | {"dynamics": "`tl.dynamics`"}).items():
        row = {"Network": label}
        for tf, genes, types in (("Gata1", ERYTHROID, lineages), ("Cebpa", GRANULE, lineages[::-1])):
            gs.tl.perturb(adata, {tf: 0}, key=key)
            change = gs.get.perturbation(adata, key=key).to_df().filter(genes).mean(axis=1)
            row[f"{tf} off"] = " / ".join(f"{change[adata.obs['cell_type'] == name].mean():.3f}" for name in types)
        row["Toward erythrocytes"] = ranks(key, "Erythrocyte", groupby="cell_type")
        yield row | {"Along their branch": ranks(key, None, along="erythroid_time")}
    tfs = pd.DataFrame(baselines.log_normalised(adata), adata.obs_names, adata.var_names)
    tfs, is_erythrocyte = tfs.filter(gs.datasets.tfs("mouse")), adata.obs["cell_type"] == "Erythrocyte"
    row = dict.fromkeys(row, "") | {"Network": "None: the TF's own expression"}
    for name, goal in {
        "Toward erythrocytes": is_erythrocyte,
        "Along their branch": adata.obs["erythroid_time"],
    }.items():
        row[name] = ", ".join(f"{rank:.0f}" for rank in tfs.corrwith(goal).rank(ascending=False)[["Gata1", "Klf1"]])
    yield row


def bounds():
    """The largest change in a cell without the TF, and the lowest log expression after the change."""
    adata = marrow()
    for key, label in (NETWORKS | {"dynamics": "`tl.dynamics`"}).items():
        silent, lowest = [], []
        for tf, level in product(("Gata1", "Cebpa"), (0, 10)):
            gs.tl.perturb(adata, {tf: level}, key=key)
            change = gs.get.perturbation(adata, key=key).to_df()
            before = pd.DataFrame(baselines.log_normalised(adata), adata.obs_names, adata.var_names)[change.columns]
            silent.append(change[before[tf] == 0].abs().max(axis=None))
            lowest.append((before + change).min(axis=None))
        yield {"Network": label, "Without the TF": f"{max(silent):.1g}", "Lowest": f"{min(lowest):.1g}"}


def measured():
    """Average precision over chance for the genes that respond, and the share of them with the right sign."""
    for key, label in NETWORKS.items():
        yield {"Forecast": label, **scored(lambda adata, key=key: knockouts(adata, key))}
    simple = {
        "Pearson": baselines.correlation,
        "A regression on the TF alone": regression,
        "The target's mean": lambda x: np.tile(x.mean(axis=0), (x.shape[1], 1)),
        "The TF's mean × the target's": lambda x: np.outer(x.mean(axis=0), x.mean(axis=0)),
    }
    for label, method in simple.items():
        yield {"Forecast": label, **scored(lambda adata, method=method: -method(baselines.log_normalised(adata)))}


def ablation():
    """Other choices, on the truths, on simulated cascades and in the screen for the erythroid fate."""

    def standardised_only(values, mean, tfs):
        return np.ones(len(mean), np.float32) / np.maximum(values[:, tfs].toarray().std(axis=0), 1e-6)[:, None]

    variants = {
        "Default": nullcontext(),
        **{f"Paths of up to {count}": patch.object(tuning, "N_STEPS", count) for count in (1, 3, 5)},
        "Weights without correlations": patch.object(slopes, "_shares", standardised_only),
    }
    for label, variant in variants.items():
        with variant:
            row = {"Variant": label}
            for key in ("regulons", "cespgrn"):
                row[f"Truths, {NETWORKS[key]}"] = scored(lambda adata, key=key: knockouts(adata, key))["Truths"]
                row[f"Error, {NETWORKS[key]}"] = cascade_error(key)
            yield row | {"Gata1, Klf1 with CollecTRI": ranks("known", "Erythrocyte", groupby="cell_type")}


def speed():
    """Seconds for a screen of all TFs on myeloid."""
    adata = marrow()
    for key, label in (NETWORKS | {"dynamics": "`tl.dynamics`"}).items():
        wall, cpu = time.perf_counter(), time.process_time()
        gs.tl.perturb(adata, groupby="cell_type", key=key)
        seconds = {"Seconds": time.perf_counter() - wall, "CPU seconds": time.process_time() - cpu}
        yield {"Network": label, "TFs": adata.uns[key]["is_tf"].sum(), **seconds}


if __name__ == "__main__":
    sections = {section.__name__: section for section in (myeloid, bounds, measured, ablation, speed)}
    for chosen in parse(__doc__, sections):
        print(f"\n{sections[chosen].__doc__}\n")
        show(sections[chosen]())
