"""Find the driver TFs and the changing edges of simulated cells, and write them into the folder grnscape-demo."""

from pathlib import Path

import matplotlib.pyplot as plt

import grnscape as gs

adata = gs.datasets.simulate_rewiring(4000, layout="branches", mean_count=10)

gs.tl.regulons(adata, tfs="is_tf")
gs.tl.drivers(adata, "branch", along="pseudotime")
drivers = gs.get.drivers(adata).groupby("group", observed=True).head(2)
print("TFs whose activity rises most along each branch:", drivers[["group", "tf", "score"]], sep="\n")

gs.tl.cespgrn(adata, genes="in_network", tfs="is_tf")
gs.tl.rewiring(adata, along="pseudotime", branch_key="branch")
changes = gs.get.rewiring(adata).groupby("group", observed=True).head(2)
print("\nEdges that most surely change:", changes[["group", "source", "target", "effect", "qvalue"]], sep="\n")
print("\nThe cells' networks against the truth:", gs.metrics.evaluate(adata).round(2).to_string(), sep="\n")

figure, axes = plt.subplots(1, 3, figsize=(12, 3.4), layout="constrained")
gs.pl.drivers(adata, group="A", n_tfs=5, ax=axes[0]).set_title("Drivers of branch A")
gs.pl.activity_pseudotime(adata, drivers["tf"].iloc[0], pseudotime="pseudotime", branch_key="branch", ax=axes[1])
gs.pl.edge_pseudotime(adata, ("gene7", "gene13"), pseudotime="pseudotime", branch_key="branch", ax=axes[2])

folder = Path("grnscape-demo")
folder.mkdir(exist_ok=True)
adata.write_h5ad(folder / "networks.h5ad")
figure.savefig(folder / "results.png", dpi=150)
print(f"\nWrote {folder / 'networks.h5ad'} and {folder / 'results.png'}")
