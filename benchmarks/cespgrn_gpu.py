"""The whole call on a GPU, against the same call on all of the machine's CPU cores.

Run ``python benchmarks/cespgrn_gpu.py [NAME ...]`` with a CUDA build of torch. It prints a Markdown table.
"""

import logging
import sys
import time

import numpy as np
import torch

import grnscape as gs
from grnscape._core.tasks import count_workers

PUBLISHED = {"preset": "published", "genes": "in_network"}


def multiome():
    mdata = gs.datasets.simulate_multiome(300, 610, n_tfs=60, n_background=200)
    gs.pp.link_peaks(mdata, mdata["atac"].uns["tss"])
    gs.pp.link_motifs(mdata, table=mdata["atac"].uns["peak_tf"])
    return mdata


def rewiring(n_cells, n_genes):
    return lambda: gs.datasets.simulate_rewiring(n_cells, n_genes, n_tfs=n_genes // 10, n_background=200)


CASES = {
    "mesc": (gs.datasets.mesc, {"preset": "published"}),
    "simulated": (rewiring(2_000, 250), PUBLISHED),
    "multiome": (multiome, PUBLISHED),
    "default": (rewiring(10_000, 500), {"genes": "in_network"}),
}


def timed_fit(data, device, settings):
    """Return the seconds, and the networks of 50 cells."""
    start = time.perf_counter()
    gs.tl.cespgrn(data, device=device, **settings)
    return time.perf_counter() - start, gs.get.tensor(data, cells=data.obs_names[:: data.n_obs // 50])


if __name__ == "__main__":
    logging.getLogger("grnscape").setLevel(logging.WARNING)
    for device in ("cpu", "cuda"):  # compiles, and loads CUDA's libraries
        for preset in ("default", "published"):
            timed_fit(rewiring(100, 40)(), device, {**PUBLISHED, "preset": preset})
    print(f"{torch.cuda.get_device_name()} against {count_workers(None)} cores\n")
    print("| Data | Preset | CPU seconds | GPU seconds | Times faster | GPU GB | Largest difference |")
    print("|---" * 7 + "|")
    for name in sys.argv[1:] or CASES:
        data, settings = CASES[name][0](), CASES[name][1]
        torch.cuda.reset_peak_memory_stats()
        (cpu, expected), (gpu, networks) = (timed_fit(data, device, settings) for device in ("cpu", "cuda"))
        print(
            f"| {name}, {data.n_obs:,} × {networks.shape[1]} | {settings.get('preset', 'default')} | {cpu:.1f} "
            f"| {gpu:.1f} | {cpu / gpu:.1f} | {torch.cuda.max_memory_allocated() / 1e9:.1f} "
            f"| {np.abs(networks - expected).max():.4f} |",
            flush=True,
        )
