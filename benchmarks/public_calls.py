"""Seconds for every public call on a whole transcriptome, and for importing and compiling.

Run ``python benchmarks/public_calls.py [DATA ...]``. The data are ``pbmc`` with the human TFs and ``large``, the
simulated 20,000 cells × 20,000 genes of ``everyday.py``. Both get random positions, samples and ATAC, which serve for
timing alone. A plot's time includes drawing it. It prints a Markdown table, and the readers that take over two seconds.
"""

import io
import logging
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import anndata as ad
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from everyday import large, pbmc, widest
from mudata import MuData
from scipy import sparse

import grnscape as gs

FIRST_FIT = "import grnscape as gs; gs.tl.cespgrn(gs.datasets.simulate_rewiring(200), genes='in_network')"
PROGRAMS = {"import anndata": "import anndata", "import grnscape": "import grnscape", "a small fit": FIRST_FIT}
READERS, LIMIT = ("get", "pl"), 2
ON_ARRAYS = {"metrics.average_precision", "metrics.early_precision", "metrics.tracking"}  # within `metrics.evaluate`


def with_everything(rna):
    """Add what the calls need. Each gene has a peak at its start, with the motifs of five TFs."""
    rng, (n_cells, n_genes), tfs = np.random.default_rng(0), rna.shape, rna.var_names[rna.var["is_tf"]]
    rna.obs["type"] = rna.obs.get("subpop", pd.qcut(rna.obs["pseudotime"], 5, labels=[*"abcde"]))
    rna.obs["donor"] = pd.Categorical(rng.integers(8, size=n_cells))
    rna.obs["arm"] = pd.Categorical(rna.obs["donor"].astype(int) % 2)
    rna.obsm.update(spatial=rng.random((n_cells, 2)), X_umap=rng.normal(size=(n_cells, 2)))
    rna.varp["truth"] = sparse.csr_matrix(sparse.random_array((n_genes, n_genes), density=0.001, rng=rng))
    sites = pd.DataFrame({"gene": rna.var_names, "chrom": "chr1", "tss": 20_000 * np.arange(n_genes) + 500})
    peaks = [f"chr1:{site - 250}-{site + 250}" for site in sites["tss"]]
    is_open = sparse.csr_matrix(sparse.random_array(rna.shape, density=0.02, rng=rng) > 0, dtype=np.float32)
    atac = ad.AnnData(is_open, rna.obs[[]], pd.DataFrame(index=peaks))
    atac.uns["tss"] = sites.assign(strand="+")
    atac.uns["peak_tf"] = pd.DataFrame({"peak": np.repeat(peaks, 5), "tf": rng.choice(tfs, 5 * n_genes)})
    return MuData({"rna": rna, "atac": atac})


def calls(mdata, folder):
    """Yield each function's name, and its arguments after the data, in an order in which they can run.

    A name may end in a word that tells two calls of one function apart.
    """
    rna, links, regulons = mdata["rna"], mdata["atac"].uns, {"key": "regulons"}
    in_time, by_type = {"pseudotime": "pseudotime", "branch_key": "arm"}, {"groupby": "type"}
    yield "pp.link_peaks", {"annotation": links["tss"]}
    yield "pp.link_motifs", {"table": links["peak_tf"]}
    yield "tl.cespgrn", {"tfs": "is_tf", "kernel": "expression", "prior": None}
    yield "tl.regulons", {"tfs": "is_tf", "prior": None}
    edge = tuple(gs.get.network(mdata, min_weight=0).iloc[0, :2])
    tfs = gs.get.regulons(mdata)["source"].value_counts().index[:3].tolist()
    genes, few = rna.uns["cespgrn"]["genes"], widest(rna, 100)
    yield "tl.cespgrn 100", {"genes": few, "kernel": "expression", "prior": None, "key_added": "few"}
    yield "tl.stability 100", {"n_subsamples": 2, "key": "few"}
    yield "tl.rewiring", {"along": "pseudotime"}
    yield "tl.differential", {"groupby": "arm", "sample_key": "donor"}
    yield "tl.hubs", by_type
    yield "tl.enrich", {"gene_sets": {f"set{at}": genes[at::20] for at in range(20)}, "of": "hubs"}
    yield "tl.drivers", {**by_type, "sample_key": "donor"}
    yield "tl.dynamics", {"along": "pseudotime", "tfs": "is_tf"}
    yield "tl.perturb screen", {"along": "pseudotime", "key_added": "screen"}
    yield "tl.perturb", {"levels": {tfs[0]: 0}}
    yield "tl.ggeraphf", {"graph": "regulons"}
    yield "tl.project", {"reference": mdata, "key_added": "projected"}
    yield "metrics.evaluate", {"truth": "truth", "n_cells": 10}

    for name in ("get.network", "get.graph", "get.edges", "pl.network"):
        yield from ((name, {}), (f"{name} regulons", regulons))
    yield "get.write_graphml", {"path": folder / "cespgrn.graphml"}
    yield "get.write_graphml regulons", {"path": folder / "regulons.graphml", **regulons}
    yield "get.tensor 10", {"cells": rna.obs_names[:10]}
    yield "get.evidence", {"source": links["peak_tf"]["tf"][0], "target": rna.var_names[0], **by_type}
    yield "pl.locus", {"gene": edge[1], **by_type}
    yield "pl.edge_pseudotime", {"edges": edge, **in_time}
    yield "pl.edge_expression", {"edge": edge, **in_time}
    yield "pl.regulator_targets", {"regulators": edge[0], **in_time}
    yield "pl.activity_pseudotime", {"tfs": tfs, **in_time}
    yield "pl.factor_pseudotime", in_time
    yield "pl.rewiring_heatmap", {"max_qvalue": 1}
    for names, arguments in (
        ("pl.edge_spatial pl.edge_embedding", {"edges": edge}),
        ("pl.activity_spatial pl.activity_embedding pl.regulon", {"tfs": tfs}),
        ("pl.compare_networks pl.activity_heatmap pl.perturbation_embedding pl.perturbation_genes", by_type),
        ("get.perturbation_scores pl.perturbation_scores", {"key": "screen"}),
        ("get.hubs get.variable_edges get.rewiring get.differential get.enrichment get.triplets", {}),
        ("get.regulons get.activity get.drivers get.perturbation", {}),
        ("pl.hubs pl.edge_variance pl.volcano pl.enrichment pl.drivers", {}),
        ("pl.factor_embedding pl.factor_spatial pl.module_scores pl.top_genes pl.factor_correlation", {}),
        ("pl.adjacency pl.block_matrix pl.factor_selection pl.reconstruction pl.convergence", {}),
    ):
        yield from ((name, arguments) for name in names.split())


def run(name, data, arguments):
    module, function = name.split()[0].split(".")
    result = getattr(getattr(gs, module), function)(data, **arguments)
    if module == "pl":
        result.figure.savefig(io.BytesIO())
        plt.close("all")


def measure(rna):
    mdata, seconds = with_everything(rna), {}
    with tempfile.TemporaryDirectory() as folder:
        for name, arguments in calls(mdata, Path(folder)):
            start = time.perf_counter()
            run(name, mdata, arguments)
            seconds[name] = time.perf_counter() - start
    return seconds


def time_program(program, **environment):
    start = time.perf_counter()
    subprocess.run([sys.executable, "-c", program], check=True, env=os.environ | environment)
    return time.perf_counter() - start


if __name__ == "__main__":
    logging.getLogger("grnscape").setLevel(logging.ERROR)
    small = pbmc()
    timed = {name.split()[0] for name in measure(small[::4, widest(small, 600)].copy())}  # imports and compiled code
    public = {f"{part}.{name}" for part in ("pp", "tl", "metrics", *READERS) for name in getattr(gs, part).__all__}
    assert timed == public - ON_ARRAYS, f"Add {public - ON_ARRAYS - timed} to `calls`."
    loaders = {"pbmc": pbmc, "large": large}
    table = pd.DataFrame({name: measure(loaders[name]()) for name in sys.argv[1:] or loaders})
    print("| Call | " + " | ".join(table) + " |\n" + "|---" * (table.shape[1] + 1) + "|")
    for name, row in table.sort_values(table.columns[-1], ascending=False).iterrows():
        print(f"| `{name}` | " + " | ".join(f"{seconds:.2f}" for seconds in row) + " |")
    slow = table.index[table.index.str.startswith(READERS) & (table.max(axis=1) > LIMIT)]
    print(f"\nReaders over {LIMIT} s: {', '.join(slow) or 'none'}")
    for name, program in PROGRAMS.items():
        print(f"A new process, {name}: {min(time_program(program) for _ in range(3)):.2f} s")
    with tempfile.TemporaryDirectory() as cache:
        print(f"The same fit, compiling: {time_program(FIRST_FIT, NUMBA_CACHE_DIR=cache):.2f} s")
