"""GGeraPHF's time and memory, as ratios within one run. `peers` needs hpfrec, and `samplers` the pyro extra.

python benchmarks/ggeraphf_speed.py peers|scale|samplers [--cells N] [--genes N] [--factors K] [--depth N]
"""

import argparse
import logging
import time
import tracemalloc

import numpy as np
import psutil
from ggeraphf_accuracy import deviance
from scipy import sparse

import grnscape as gs

SIZES = {"peers": (8_000, 3_000, 10, 2_000), "scale": (100_000, 5_000, 10, 700), "samplers": (30, 16, 2, 40)}


def timed(function, *arguments, **settings):
    start = time.perf_counter()
    result = function(*arguments, **settings)
    return time.perf_counter() - start, result


def peers(adata, n_factors):
    from hpfrec import HPF
    from sklearn.decomposition import NMF

    def ours(graph):
        gs.tl.ggeraphf(adata, n_factors, graph=graph)
        return adata.obsm["X_ggeraphf"], adata.varm["ggeraphf"]

    def nmf():
        model = NMF(n_factors, solver="mu", beta_loss="kullback-leibler", random_state=0)
        return model.fit_transform(adata.X) + 1e-12, model.components_.T + 1e-12

    def hpfrec():
        model = HPF(k=n_factors, random_seed=1, verbose=False).fit(sparse.coo_array(adata.X))
        return model.Theta, model.Beta

    fits = {"given graph": lambda: ours("input_grn"), "auto graph": lambda: ours("auto"), "NMF": nmf, "hpfrec": hpfrec}
    first = None
    for name, fit in fits.items():
        seconds, factors = timed(fit)
        first = first or seconds
        print(
            f"{name:12}{seconds:7.1f} s{seconds / first:7.1f}×  deviance {deviance(adata.X, *factors):.5f}", flush=True
        )


def scale(adata, n_factors):
    for share in (4, 2, 1):
        part = adata if share == 1 else adata[: adata.n_obs // share].copy()
        seconds, _ = timed(gs.tl.ggeraphf, part, n_factors, graph="input_grn")
        print(f"{part.n_obs:,} cells: {seconds:.1f} s, {1e9 * seconds / part.X.nnz:.0f} ns a non-zero", flush=True)
    size, held = sum(a.nbytes for a in (adata.X.data, adata.X.indices)), psutil.Process().memory_info().rss
    for graph in ("input_grn", "auto"):
        tracemalloc.start()
        gs.tl.ggeraphf(adata, n_factors, graph=graph)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        print(
            f"{graph}: allocates {peak / 1e9:.2f} GB at most, {peak / size:.2f} times the input's {size / 1e9:.2f} GB"
        )
    print(f"The process held {held / 1e9:.2f} GB before that.")


def samplers(adata, n_factors):
    rates, speeds = {}, {}
    for inference in ("gibbs", "nuts"):
        settings = {"graph": "input_grn", "n_chains": 2, "n_jobs": 1}
        seconds, _ = timed(gs.tl.ggeraphf, adata, n_factors, inference=inference, **settings)
        ess = np.median(adata.uns["ggeraphf"]["ess"]["rates"])
        rates[inference] = np.einsum("ckd,gkd->cgd", adata.obsm["ggeraphf_draws"], adata.varm["ggeraphf_draws"])
        speeds[inference] = ess / seconds
        print(f"{inference}: {seconds:.1f} s, median ESS of the rates {ess:.0f}", flush=True)
    gaps = np.abs(rates["gibbs"].mean(axis=2) - rates["nuts"].mean(axis=2)) / rates["gibbs"].std(axis=2)
    print(f"Gibbs gives {speeds['gibbs'] / speeds['nuts']:.0f} times the ESS a second.")
    print(f"Their mean rates differ by a median of {np.median(gaps):.2f} posterior standard deviations.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=SIZES)
    for option in (options := ("cells", "genes", "factors", "depth")):
        parser.add_argument(f"--{option}", type=int)
    arguments = parser.parse_args()
    cells, genes, factors, depth = (
        getattr(arguments, option) or size for option, size in zip(options, SIZES[arguments.part], strict=True)
    )
    logging.getLogger("grnscape").setLevel(logging.ERROR)
    warm = gs.datasets.simulate_regulons(100, 50, 2, depth=500)
    settings = {"inference": "gibbs", "n_warmup": 0, "n_draws": 4} if arguments.part == "samplers" else {}
    seconds, _ = timed(lambda: gs.tl.ggeraphf(warm, factors, **settings))  # the lambda takes in the lazy imports
    print(f"First call, with imports and any compiling: {seconds:.1f} s")
    data = gs.datasets.simulate_regulons(cells, genes, factors, depth=depth)
    print(f"{cells:,} cells × {genes:,} genes, {data.X.nnz:,} non-zeros, K = {factors}", flush=True)
    {"peers": peers, "scale": scale, "samplers": samplers}[arguments.part](data, factors)
