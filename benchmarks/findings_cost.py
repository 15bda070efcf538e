"""CPU time of each analysis and plot, as a multiple of the default fit in the same run.

python benchmarks/findings_cost.py N_CELLS N_GENES
"""

import io
import logging
import resource
import sys
import time

import matplotlib.pyplot as plt
import numpy as np

import grnscape as gs


def calls(adata):
    sets = {f"set{start}": adata.var_names[start : start + 10] for start in range(0, 50, 5)}
    edge, time = ("gene0", "gene20"), {"pseudotime": "pseudotime"}
    return {
        "tl.cespgrn": lambda: gs.tl.cespgrn(adata, genes="in_network", kernel="expression"),
        "tl.rewiring, space": lambda: gs.tl.rewiring(adata, along="spatial"),
        "tl.rewiring": lambda: gs.tl.rewiring(adata, along="pseudotime"),
        "tl.differential": lambda: gs.tl.differential(adata, "late", sample_key="donor"),
        "tl.hubs": lambda: gs.tl.hubs(adata),
        "tl.enrich": lambda: gs.tl.enrich(adata, sets),
        "get.variable_edges": lambda: gs.get.variable_edges(adata),
        "pl.rewiring_heatmap": lambda: draw(gs.pl.rewiring_heatmap(adata, max_qvalue=1)),
        "pl.edge_expression": lambda: draw(gs.pl.edge_expression(adata, edge, **time)),
        "pl.edge_expression, space": lambda: draw(gs.pl.edge_expression(adata, edge, basis="spatial")),
        "pl.regulator_targets": lambda: draw(gs.pl.regulator_targets(adata, "gene0", **time)),
        "pl.hubs": lambda: draw(gs.pl.hubs(adata)),
        "pl.edge_variance": lambda: draw(gs.pl.edge_variance(adata)),
        "pl.volcano": lambda: draw(gs.pl.volcano(adata)),
        "pl.compare_networks": lambda: draw(gs.pl.compare_networks(adata, "late")),
    }


def draw(plot):
    plot.figure.savefig(io.BytesIO())
    plt.close("all")


def measure(n_cells, n_genes):
    adata, rng = gs.datasets.simulate_rewiring(n_cells, n_genes, n_background=200), np.random.default_rng(0)
    adata.obs["late"], adata.obs["donor"] = adata.obs["pseudotime"] > 0.5, rng.integers(4, size=n_cells)
    adata.obsm["spatial"] = np.column_stack([adata.obs["pseudotime"], rng.random(n_cells)])
    for name, call in calls(adata).items():
        start = time.process_time()
        call()
        yield name, time.process_time() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6


if __name__ == "__main__":
    logging.getLogger("grnscape").setLevel(logging.WARNING)
    list(measure(500, 60))  # imports and compiled code
    rows = list(measure(int(sys.argv[1]), int(sys.argv[2])))
    for name, seconds, peak in rows:
        print(f"{name:28}{seconds / rows[0][1]:6.2f} × the fit   peak so far {peak:.2f} GB")
