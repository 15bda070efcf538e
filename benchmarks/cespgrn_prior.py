"""What a prior from chromatin adds, beside controls that show how much of it is the prior alone.

Run ``python benchmarks/cespgrn_prior.py [--data FOLDER] [--seed N]``. It prints a Markdown table of average precision
over the pairs with a TF. ``--switching`` shows instead what openness adds where all links switch, and ``--enhancers``
what weighing the links by their correlation adds.
"""

import argparse
import logging
import warnings
from pathlib import Path
from unittest.mock import patch

import cespgrn_baselines as baselines
import mudata as md
import numpy as np
import pandas as pd
from cespgrn_accuracy import DATA, N_SCORED
from scipy import sparse
from sklearn.metrics import roc_auc_score

import grnscape as gs
from grnscape._math import enhancers
from grnscape._math.embedding import denoised_states
from grnscape._math.geometry import anchored_populations
from grnscape._methods.cespgrn.inputs import reread_problem
from grnscape._methods.cespgrn.openness import pooled_openness
from grnscape._results.links import read_peak_gene


def with_false_links(peak_tf, share, rng):
    """Add links between random peaks and TFs, until they are `share` of the table."""
    count = round(len(peak_tf) * share / (1 - share))
    false = pd.DataFrame({column: rng.choice(peak_tf[column].astype(str), count) for column in ("peak", "tf")})
    return pd.concat([peak_tf, false]) if count else peak_tf


def shuffled(mdata, modality, rng):
    """Shuffle ATAC's cells, or each gene of the RNA on its own, which leaves no co-expression."""
    mdata = mdata.copy()
    values = sparse.csr_array(mdata[modality].X).toarray()
    mdata[modality].X = rng.permuted(values, axis=0) if modality == "rna" else rng.permutation(values)
    return mdata


def prior_alone(mdata, cells):
    """Return `cells` × pairs: the pooled prior's support, which uses RNA only to find neighbours."""
    problem, rng = reread_problem(mdata, mdata["rna"], "cespgrn", None)[0], np.random.default_rng(0)
    support = np.zeros((mdata.n_obs, problem.prior.n_genes * (problem.prior.n_genes - 1) // 2), np.float32)
    for population in anchored_populations(denoised_states(problem.cells, rng, None).overall, 250, rng):
        openness = pooled_openness(problem.cells.take(population.rows), population)
        support[population.rows] = population.mixing @ [baselines.upper(problem.prior.support(o)) for o in openness]
    return support[cells]


def compare(mdata, rng):
    rna = mdata["rna"]
    genes = np.asarray(rna.var.get("in_network", np.ones(rna.n_vars, bool)))

    def score(data, **settings):
        gs.tl.cespgrn(data, genes=genes, tfs="is_tf", **settings)
        return gs.metrics.evaluate(data, n_cells=N_SCORED)

    default = score(mdata)
    cells, is_tf = np.linspace(0, rna.n_obs - 1, N_SCORED).astype(int), rna.var["is_tf"].to_numpy()[genes]
    scored, truth = (
        baselines.upper(is_tf | is_tf[:, None]),
        baselines.true_pairs(rna, "true_edges", rna.var_names[genes], cells),
    )
    alone = gs.metrics.average_precision(prior_alone(mdata, cells)[:, scored], truth.toarray()[:, scored])
    others = [
        score(mdata, prior=None),
        score(mdata, preset="published"),
        score(mdata, sample_sizes=rna.n_obs),
        score(shuffled(mdata, "rna", rng)),
        score(shuffled(mdata, "atac", rng)),
    ]
    return [*(scores["average_precision"] for scores in (default, *others)), alone, default["chance"]]


def data_sets(folder, seed):
    """Yield a name, a MuData, and its links of peaks to genes."""
    for offset in range(2):
        mdata = gs.datasets.simulate_multiome(mean_count=2, rng=seed + offset)
        yield f"simulated, seed {seed + offset}", mdata, mdata["atac"].uns["tss"], 0
    if (path := folder / "simulated" / "umi_multiome.h5mu").exists():
        mdata = md.read_h5mu(path)
        yield "`umi_multiome`", mdata, mdata["atac"].uns["tss"], 0
    if (path := folder / "simulated" / "scmultisim.h5mu").exists():
        for share in (0.01, 0.1):
            mdata = md.read_h5mu(path)
            mdata["rna"].X = mdata["rna"].layers["observed"]
            yield f"`scmultisim`, {share:.0%} false links", mdata, mdata["atac"].uns["peak_gene"], share


def simulated(seed, **options):
    mdata = gs.datasets.simulate_multiome(mean_count=2, rng=seed, **options)
    gs.pp.link_peaks(mdata, mdata["atac"].uns["tss"])
    gs.pp.link_motifs(mdata, table=mdata["atac"].uns["peak_tf"])
    return mdata


def with_enhancers(mdata, fold, share, rng):
    """Lower each gene and peak by `fold` in a random half of 20 types. A `share` of true peaks follow their genes."""
    rna, atac = mdata["rna"], mdata["atac"]
    levels = rng.choice([1 / fold, 1], (20, rna.n_vars + atac.n_vars))[rng.integers(20, size=rna.n_obs)]
    genes = rna.var_names.get_indexer(read_peak_gene(atac).set_index("peak")["gene"][atac.var_names])
    is_enhancer = ~atac.var["is_decoy"] & (rng.random(atac.n_vars) < share)
    follows = np.where(is_enhancer, genes, rna.n_vars + np.arange(atac.n_vars))
    for adata, kept in ((rna, levels[:, : rna.n_vars]), (atac, levels[:, follows])):
        adata.X = sparse.csr_matrix(rng.binomial(adata.X.toarray().astype(int), kept).astype(np.float32))
    return mdata


def fitted(mdata, **settings):
    gs.tl.cespgrn(mdata, genes="in_network", tfs="is_tf", **settings)
    return gs.metrics.evaluate(mdata, n_cells=N_SCORED)


def regulon_precision(mdata):
    gs.tl.regulons(mdata)
    edges = gs.get.network(mdata, key="regulons", min_weight=0)
    found = edges.merge(mdata["rna"].uns["true_edges"], how="left", indicator=True)
    return gs.metrics.average_precision(found["weight"].to_numpy(), (found["_merge"] == "both").to_numpy())


def switching(seed):
    """Yield precision and tracking with the ATAC as it is, shuffled and left out."""
    for rewired, open_count in ((0, 0.15), (1, 0.15), (1, 0.02)):
        mdata, row = simulated(seed, rewired=rewired, open_count=open_count), f"{rewired=}, {open_count=}"
        mixed = shuffled(mdata, "atac", np.random.default_rng(seed))
        fits = {"ATAC": fitted(mdata), "shuffled": fitted(mixed), "none": fitted(mdata, prior=None)}
        for metric in ("average_precision", "tracking"):
            yield from ((row, f"{metric}: {name}", scores.get(metric, np.nan)) for name, scores in fits.items())
        yield row, "chance", fits["none"]["chance"]


def weighing(seed):
    """Yield how well the test tells true peaks from decoys, and each tool's precision as `UNSEEN` falls."""
    for fold, share in ((1, 0), (3, 0.2), (3, 0.5), (3, 1)):
        mdata = with_enhancers(simulated(seed), fold, share, np.random.default_rng(seed))
        table, row = gs.get.triplets(mdata), f"{fold=}, {share=}"
        yield row, "AUROC of peaks", roc_auc_score(mdata["atac"].var["is_decoy"][table["peak"]], table["pvalue"])
        for label, unseen in {"equal": 1e6, "default": enhancers.UNSEEN, "UNSEEN=0.01": 0.01}.items():
            with patch.object(enhancers, "UNSEEN", unseen):
                yield row, f"cespgrn: {label}", fitted(mdata)["average_precision"]
                yield row, f"regulons: {label}", regulon_precision(mdata)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=DATA, help="the folder of data files; missing ones are skipped")
    parser.add_argument("--seed", type=int, default=2027, help="for the simulations")
    parser.add_argument("--switching", dest="trial", action="store_const", const=switching)
    parser.add_argument("--enhancers", dest="trial", action="store_const", const=weighing)
    arguments = parser.parse_args()
    warnings.filterwarnings("ignore", category=FutureWarning, module="mudata")
    logging.getLogger("grnscape").setLevel(logging.WARNING)
    if arguments.trial:
        scores = pd.DataFrame(row for offset in range(3) for row in arguments.trial(arguments.seed + offset))
        print(scores.pivot_table(2, 0, 1, sort=False).round(3).to_string())
        return

    print("| Data | Default | TF list | Published | Pooled | Shuffled RNA | Shuffled ATAC | Prior alone | Chance |")
    print("|---" * 9 + "|")
    for name, mdata, annotation, false_links in data_sets(arguments.data, arguments.seed):
        rng = np.random.default_rng(arguments.seed)
        gs.pp.link_peaks(mdata, annotation)
        gs.pp.link_motifs(mdata, table=with_false_links(mdata["atac"].uns["peak_tf"], false_links, rng))
        print("| " + " | ".join([name, *(f"{score:.3f}" for score in compare(mdata, rng))]) + " |", flush=True)


if __name__ == "__main__":
    main()
