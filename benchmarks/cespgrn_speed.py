"""Both presets on mESC, against the time that glassoFast needs for the published preset's solves alone.

Run ``python benchmarks/cespgrn_speed.py`` with an ``Rscript`` that has glassoFast on the PATH (conda-forge's
r-glassofast). Without R, the peer is GGLasso from PyPI. The peer solves a sample of cells on one core, and its time is
scaled to all cells and divided by the number of cores.
"""

import contextlib
import io
import logging
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
from scipy import stats
from threadpoolctl import threadpool_limits

import grnscape as gs
from grnscape._core.tasks import count_workers
from grnscape._input.assay import Assay
from grnscape._math.embedding import principal_components
from grnscape._math.geometry import connected_population
from grnscape._math.kernel import Kernel
from grnscape._math.solvers.backend import Backend
from grnscape._methods.cespgrn.inputs import Sources, read_problem
from grnscape._methods.cespgrn.neighbourhood import kendall_moments
from grnscape._methods.cespgrn.settings import PRESETS

N_SAMPLED = 150
PUBLISHED = PRESETS["published"]
R_PROGRAM = """
library(glassoFast)
values <- readBin("{path}", "double", {size})
dim(values) <- c({n_genes}, {n_genes}, {count})
for (i in 1:{count}) for (rho in c{penalties})
  cat(system.time(glassoFast(values[, , i], rho, thr = 1e-3), gcFirst = FALSE)[["elapsed"]], "")
"""


def smoothed_correlations(adata):
    """Return the published preset's Σ̄ for a sample of cells at each bandwidth."""
    cells = read_problem(adata, Assay(adata), Sources(), PUBLISHED, genes=None, tfs=None, n_jobs=None).cells
    population = connected_population(principal_components(cells))
    sample, matrices = np.random.default_rng(0).choice(adata.n_obs, N_SAMPLED, replace=False), []
    for bandwidth in PUBLISHED.bandwidths:
        kernel = Kernel.from_bandwidth(population, bandwidth)
        matrices.extend(kendall_moments(cells, kernel, PUBLISHED, Backend()).smooth(kernel.weights(sample)))
    return np.array(matrices, dtype=float)


def time_glassofast(matrices):
    with tempfile.TemporaryDirectory() as folder:
        matrices.tofile(path := Path(folder) / "matrices")
        sizes = {"size": matrices.size, "n_genes": matrices.shape[1], "count": len(matrices)}
        program = R_PROGRAM.format(path=path.as_posix(), penalties=PUBLISHED.penalties, **sizes)
        printed = subprocess.run(["Rscript", "-"], input=program, text=True, capture_output=True, check=True).stdout
    return np.array(printed.split(), float)


def time_gglasso(matrices):
    from gglasso.solver.single_admm_solver import ADMM_SGL

    identity = np.eye(matrices.shape[1])
    with threadpool_limits(1), contextlib.redirect_stdout(io.StringIO()):
        ADMM_SGL(matrices[0], 0.5, identity)  # compiles
        moments = [time.perf_counter()]
        for matrix in matrices:
            for penalty in PUBLISHED.penalties:
                ADMM_SGL(matrix, penalty, identity, tol=1e-5, rtol=1e-3)
                moments.append(time.perf_counter())
    return np.diff(moments)


def time_fit(adata, preset):
    start = time.perf_counter()
    gs.tl.cespgrn(adata, preset=preset)
    return time.perf_counter() - start


def main():
    logging.getLogger("grnscape").setLevel(logging.WARNING)
    adata, cores = gs.datasets.mesc(), count_workers(None)
    peer, timer = ("glassoFast", time_glassofast) if shutil.which("Rscript") else ("GGLasso (no R here)", time_gglasso)
    solves = timer(smoothed_correlations(adata)).reshape(-1, N_SAMPLED, len(PUBLISHED.penalties))
    estimates = solves.sum(axis=(0, 2)) * adata.n_obs / cores  # one from each cell
    baseline = np.array([estimates.mean(), *stats.bootstrap([estimates], np.mean, rng=0).confidence_interval])
    print("{}, solves alone, on {} cores: {:.0f} s (95%: {:.0f} to {:.0f})".format(peer, cores, *baseline))
    hardest = np.sort(solves, axis=None)[-solves.size // 20 :].sum() / solves.sum()
    print(f"One cell would give {estimates.min():.0f} to {estimates.max():.0f} s. The hardest 5% take {hardest:.0%}")
    print("Shares by bandwidth (rows) and penalty:", (solves.sum(axis=1) / solves.sum()).round(2), sep="\n")
    for preset, repeats in (("default", 5), ("published", 1)):
        time_fit(adata[:50].copy(), preset)  # compiles
        seconds = np.median([time_fit(adata, preset) for _ in range(repeats)])
        print("{}: {:.1f} s, {:.1f} times faster ({:.1f} to {:.1f})".format(preset, seconds, *baseline / seconds))


if __name__ == "__main__":
    main()
