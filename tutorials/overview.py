"""Draw docs/_static/overview.png, the figure of the README and the manual."""

from pathlib import Path

import matplotlib.pyplot as plt
import scanpy as sc

import grnscape as gs

PATH = Path(__file__).parents[1] / "docs" / "_static" / "overview.png"

adata = gs.datasets.myeloid()
tfs = gs.datasets.tfs("mouse")
gs.tl.regulons(adata, tfs=tfs)
gs.tl.cespgrn(adata, tfs=tfs)

figure = plt.figure(figsize=(11, 6), layout="constrained")
top, bottom = figure.subfigures(2, 1, hspace=0.04)

left, right = top.subplots(1, 2, width_ratios=[1, 1.35])
sc.pl.umap(adata, color="cell_type", title="Marrow progenitors", frameon=False, legend_fontsize=9, ax=left, show=False)
drivers = ["Klf1", "Gata1", "Zfpm1", "Fli1", "Meis1", "Spi1", "Irf8", "Cebpa", "Cebpe", "Gfi1"]
gs.pl.activity_heatmap(adata, "cell_type", tfs=drivers, ax=right).set_title("Where each TF is active")

edges = [("Klf1", "Car1"), ("Irf8", "Csf1r"), ("Cebpe", "Pglyrp1")]
for ax, edge in zip(bottom.subplots(1, 3), edges, strict=True):
    gs.pl.edge_embedding(adata, edge, ax=ax).set_title(f"The edge {'–'.join(edge)}")
    ax.set_axis_off()
figure.savefig(PATH, dpi=130)
