"""The calls that users make, on a whole transcriptome with a full list of TFs.

Run ``python benchmarks/everyday.py [--against SRC] [--device cuda] [--calls NAME ...] [DATA ...]``, where SRC is the
``src`` folder of another version. The data are ``pbmc`` and ``large``, which is simulated: 20,000 cells × 20,000
genes, 5% filled, with 1,600 TFs. Each call runs in a process of its own, after a small one that compiles.
"""

import argparse
import json
import logging
import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import anndata as ad
import joblib
import numpy as np
import pandas as pd
from scipy import sparse

import grnscape as gs


def widest(adata, count):
    """Name the genes that are seen in the most cells, and among them the same share of TFs as in all genes."""
    seen = adata.var.assign(cells=adata.X.getnnz(axis=0)).groupby("is_tf")["cells"]
    return adata.var_names[np.argsort(seen.rank(method="first", ascending=False, pct=True).to_numpy())[:count]]


CALLS = {
    "cespgrn": lambda adata, **more: gs.tl.cespgrn(adata, tfs="is_tf", **more),
    "rewiring": lambda adata: gs.tl.rewiring(adata, along="pseudotime"),
    "differential": lambda adata: gs.tl.differential(adata, groupby="arm", sample_key="sample"),
    "ggeraphf": lambda adata: gs.tl.ggeraphf(adata),
    "regulons": lambda adata, **more: gs.tl.regulons(adata, tfs="is_tf", **more),
    **{
        str(count): lambda adata, n=count, **more: gs.tl.cespgrn(adata, genes=widest(adata, n), tfs="is_tf", **more)
        for count in (2_500, 5_000, 10_000)
    },
}


def pbmc():
    adata = gs.datasets.pbmc()
    adata.var["is_tf"] = adata.var_names.isin(gs.datasets.tfs("human"))
    depth = np.asarray(adata.X.sum(axis=1)).ravel()
    adata.obs["pseudotime"] = adata[:, "CCL5"].X.toarray().ravel() / depth + 1 / depth
    return adata


def large():
    """Ten types, a trajectory through all of them, and 40 small programmes."""
    rng, size = np.random.default_rng(0), 20_000
    types, pseudotime = rng.integers(10, size=size), rng.random(size)
    states = np.column_stack([np.eye(10)[types], 2 * pseudotime - 1, rng.normal(0, 0.6, (size, 40))])
    effects = rng.normal(size=(51, size)) * (rng.random((51, size)) < np.repeat([0.1, 0.01], [11, 40])[:, None])
    levels, parts = rng.normal(0, 1.6, size), []
    for some in np.array_split(states, 40):
        rates = np.exp(levels + some @ effects)
        rates *= rng.lognormal(7.35, 0.4, (len(some), 1)) / rates.sum(axis=1, keepdims=True)
        parts.append(sparse.csr_matrix(rng.poisson(rates), dtype=np.float32))
    obs = pd.DataFrame({"pseudotime": pseudotime}, [f"cell{cell}" for cell in range(size)])
    var = pd.DataFrame({"is_tf": np.arange(size) < 1600}, [f"gene{gene}" for gene in range(size)])
    return ad.AnnData(sparse.vstack(parts, format="csr"), obs, var)


def measure(path, name, settings):
    """Print the seconds, the CPU seconds and the process's peak GB."""
    logging.getLogger("grnscape").setLevel(logging.WARNING)
    adata = ad.read_h5ad(path)
    samples = np.random.default_rng(0).integers(40, size=adata.n_obs)
    adata.obs = adata.obs.assign(sample=samples.astype(str), arm=np.where(samples < 20, "a", "b"))
    for data in (adata[:: adata.n_obs // 1000, widest(adata, 200)].copy(), adata):
        if name in ("rewiring", "differential"):
            CALLS["cespgrn"](data)
        wall, cpu = time.perf_counter(), time.process_time()
        CALLS[name](data, **settings)
    peak = int(re.search(r"VmHWM:\s+(\d+)", Path("/proc/self/status").read_text())[1]) * 1024 / 1e9
    print(json.dumps([time.perf_counter() - wall, time.process_time() - cpu, peak]))


def alone(path, name, source=None, **settings):
    program = f"import everyday; everyday.measure({str(path)!r}, {name!r}, {settings!r})"
    places = os.pathsep.join(filter(None, [source, str(Path(__file__).parent), os.environ.get("PYTHONPATH")]))
    command, environment = [sys.executable, "-c", program], os.environ | {"PYTHONPATH": places}
    return json.loads(subprocess.run(command, env=environment, check=True, stdout=subprocess.PIPE).stdout)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="*", default=["pbmc", "large"])
    parser.add_argument("--calls", nargs="+", choices=CALLS, default=list(CALLS)[:5], help="a number fits so many genes")
    parser.add_argument("--against")
    parser.add_argument("--device")
    options, cores = parser.parse_args(), joblib.cpu_count()
    print("| Data | Call | Seconds | On one thread | Peak GB | The other version or the device, seconds |")
    print("|---" * 6 + "|")
    for data in options.data:
        with tempfile.TemporaryDirectory() as folder:
            globals()[data]().write(path := Path(folder, "cells.h5ad"))
            for name in options.calls:
                (wall, cpu, peak), other = alone(path, name), ""
                if options.device:
                    other = f"{alone(path, name, device=options.device)[0]:.1f}"
                elif options.against:
                    other = f"{alone(path, name, options.against)[0]:.1f}"
                serial = (cores * wall - cpu) / max(cores - 1, 1) / cpu  # Amdahl's law
                print(f"| {data} | {name} | {wall:.1f} | {serial:.0%} | {peak:.1f} | {other} |", flush=True)


if __name__ == "__main__":
    main()
