"""Fit simulated cells, and write the result and a figure into the folder grnscape-demo."""

from pathlib import Path

import grnscape as gs

adata = gs.datasets.simulate_rewiring(4000, layout="branches", mean_count=10)
gs.tl.cespgrn(adata, genes="in_network", tfs="is_tf")
print(gs.get.network(adata).head(), gs.metrics.evaluate(adata).round(2).to_string(), sep="\n\n")

edges = gs.get.edges(adata)
most_variable = edges.var.iloc[edges.X.var(axis=0).argsort()[::-1][:3]]
figure = gs.pl.edge_pseudotime(adata, most_variable, pseudotime="pseudotime", branch_key="branch")

folder = Path("grnscape-demo")
folder.mkdir(exist_ok=True)
adata.write_h5ad(folder / "networks.h5ad")
figure.savefig(folder / "edges.png", dpi=150)
print(f"\nWrote {folder / 'networks.h5ad'} and {folder / 'edges.png'}")
