"""Time, memory and accuracy of CeSpGRN as the data grow.

Run ``python benchmarks/cespgrn_scale.py [NAME ...]``. Each case is read from a file and fitted in a process of its
own, whose peak memory includes the data and the libraries. It prints a Markdown table.
"""

import logging
import multiprocessing
import re
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import anndata as ad
import mudata as md

import grnscape as gs

# The name, then cells, fitted genes, TFs, background genes, and settings.
CASES = {
    "1k": (1_000, 200, 20, 200, {}),
    "10k": (10_000, 200, 20, 200, {}),
    "100k": (100_000, 200, 20, 200, {}),
    "1m": (1_000_000, 100, 10, 100, {}),
    "wide": (20_000, 1_000, 100, 200, {"tfs": "is_tf"}),
    "multiome": (300, 610, 60, 200, {"prior": "auto"}),
    "multiome_published": (300, 610, 60, 200, {"prior": "auto", "preset": "published"}),
}


def simulate(name, path):
    n_cells, n_genes, n_tfs, n_background, settings = CASES[name]
    if "prior" in settings:
        data = gs.datasets.simulate_multiome(n_cells, n_genes, n_tfs=n_tfs, n_background=n_background)
        gs.pp.link_peaks(data, data["atac"].uns["tss"])
        gs.pp.link_motifs(data, table=data["atac"].uns["peak_tf"])
    else:
        data = gs.datasets.simulate_rewiring(n_cells, n_genes, n_tfs=n_tfs, n_background=n_background, mean_count=2)
    data.write(path)


def measure(name, path):
    n_cells, n_genes, _, _, settings = CASES[name]
    gs.tl.cespgrn(gs.datasets.simulate_rewiring(50, 12), genes="in_network", **{**settings, "prior": None})  # compiles
    data = md.read_h5mu(path) if "prior" in settings else ad.read_h5ad(path)
    start = time.perf_counter()
    gs.tl.cespgrn(data, genes="in_network", **settings)
    seconds = time.perf_counter() - start
    peak = int(re.search(r"VmHWM:\s+(\d+)", Path("/proc/self/status").read_text())[1]) * 1024 / 1e9
    scores, shown = gs.metrics.evaluate(data, n_cells=40), ", ".join(f"`{k}={v!r}`" for k, v in settings.items())
    accuracy = f"{scores['average_precision']:.3f} | {scores['chance']:.3f}"
    return f"| {n_cells:,} × {n_genes:,} | {shown} | {seconds:.1f} | {peak:.1f} | {accuracy} |"


def alone(function, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


logging.getLogger("grnscape").setLevel(logging.WARNING)
if __name__ == "__main__":
    print("| Cells × genes | Settings | Seconds | Peak GB | Average precision | Chance |\n" + "|---" * 6 + "|")
    for case in sys.argv[1:] or CASES:
        with tempfile.TemporaryDirectory() as folder:
            file = Path(folder) / ("data.h5mu" if "prior" in CASES[case][-1] else "data.h5ad")
            alone(simulate, case, file)
            print(alone(measure, case, file), flush=True)
