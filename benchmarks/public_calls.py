"""Seconds for every public call at 1,000 and 100,000 cells, and for importing and compiling.

Run ``python benchmarks/public_calls.py [N_CELLS ...]``. The data are simulated: 100 fitted genes among 300, with ATAC.
A plot's time includes drawing it. It prints a Markdown table.
"""

import io
import logging
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

import grnscape as gs

FIRST_FIT = "import grnscape as gs; gs.tl.cespgrn(gs.datasets.simulate_rewiring(200), genes='in_network')"
PROGRAMS = {"import anndata": "import anndata", "import grnscape": "import grnscape", "a small fit": FIRST_FIT}


def calls(mdata, folder):
    """Return each function's name, and its arguments after the data, in an order in which they can run."""
    rna, links = mdata["rna"], mdata["atac"].uns
    sets = {f"set{start}": rna.var_names[start : start + 10] for start in range(0, 50, 5)}
    edge, time = tuple(rna.uns["true_edges"].iloc[0]), {"pseudotime": "pseudotime", "branch_key": "branch"}
    return [
        ("pp.link_peaks", {"annotation": links["tss"]}),
        ("pp.link_motifs", {"table": links["peak_tf"]}),
        ("tl.cespgrn", {"genes": "in_network", "kernel": "expression", "prior": None}),
        ("tl.rewiring", {"along": "pseudotime"}),
        ("tl.differential", {"groupby": "branch", "sample_key": "donor"}),
        ("tl.hubs", {}),
        ("tl.enrich", {"gene_sets": sets, "of": "hubs"}),
        ("tl.stability", {"n_subsamples": 2}),
        ("tl.ggeraphf", {"n_factors": 5, "graph": "cespgrn"}),
        ("tl.project", {"reference": mdata, "key_added": "projected"}),
        ("metrics.evaluate", {}),
        ("get.tensor", {"cells": rna.obs_names[:1000]}),
        *((f"get.{name}", {}) for name in ("edges", "network", "graph", "hubs", "variable_edges", "regulons")),
        *((f"get.{name}", {}) for name in ("rewiring", "differential", "enrichment")),
        ("get.evidence", {"source": edge[0], "target": edge[1]}),
        ("get.write_graphml", {"path": folder / "network.graphml"}),
        ("pl.edge_pseudotime", {"edges": edge, **time}),
        ("pl.edge_spatial", {"edges": edge}),
        ("pl.edge_embedding", {"edges": edge, "basis": "cespgrn"}),
        ("pl.edge_expression", {"edge": edge, **time}),
        ("pl.regulator_targets", {"regulators": "gene0", **time}),
        ("pl.rewiring_heatmap", {"max_qvalue": 1}),
        ("pl.volcano", {"of": "rewiring"}),
        ("pl.compare_networks", {"groupby": "branch"}),
        ("pl.factor_pseudotime", time),
        *((f"pl.{name}", {"basis": "cespgrn"}) for name in ("factor_embedding", "module_scores")),
        *((f"pl.{name}", {}) for name in ("hubs", "edge_variance", "network", "enrichment", "factor_spatial")),
        *((f"pl.{name}", {}) for name in ("top_genes", "factor_correlation", "adjacency", "block_matrix")),
        *((f"pl.{name}", {}) for name in ("reconstruction", "convergence")),
    ]


def measure(n_cells):
    mdata, rng = gs.datasets.simulate_multiome(n_cells, 100, n_background=200, mean_count=2), np.random.default_rng(0)
    rna, seconds = mdata["rna"], {}
    rna.obs["donor"], rna.obsm["spatial"] = rng.integers(4, size=n_cells), rng.random((n_cells, 2))
    with tempfile.TemporaryDirectory() as folder:
        for name, arguments in calls(mdata, Path(folder)):
            module, function = name.split(".")
            start = time.perf_counter()
            result = getattr(getattr(gs, module), function)(mdata, **arguments)
            if module == "pl":
                result.figure.savefig(io.BytesIO())
                plt.close("all")
            seconds[name] = time.perf_counter() - start
    return seconds


def time_program(program, **environment):
    start = time.perf_counter()
    subprocess.run([sys.executable, "-c", program], check=True, env=os.environ | environment)
    return time.perf_counter() - start


if __name__ == "__main__":
    logging.getLogger("grnscape").setLevel(logging.WARNING)
    sizes = [int(size) for size in sys.argv[1:]] or [1_000, 100_000]
    measure(500)  # imports and compiled code
    columns = [measure(size) for size in sizes]
    print("| Call | " + " | ".join(f"{size:,} cells" for size in sizes) + " |\n" + "|---" * (len(sizes) + 1) + "|")
    for name in sorted(columns[0], key=columns[-1].get, reverse=True):
        print(f"| `{name}` | " + " | ".join(f"{column[name]:.2f}" for column in columns) + " |")
    for name, program in PROGRAMS.items():
        print(f"A new process, {name}: {min(time_program(program) for _ in range(3)):.2f} s")
    with tempfile.TemporaryDirectory() as cache:
        print(f"The same fit, compiling: {time_program(FIRST_FIT, NUMBA_CACHE_DIR=cache):.2f} s")
