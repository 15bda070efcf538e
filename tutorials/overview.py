"""Draw docs/_static/overview.png, the figure of the README and the manual."""

from pathlib import Path

import matplotlib.pyplot as plt

import grnscape as gs

embryo = gs.datasets.drosophila()
gs.tl.cespgrn(embryo, sample_sizes=6, n_anchors=embryo.n_obs)

cells = gs.datasets.simulate_multiome(4000, mean_count=10)
gs.pp.link_peaks(cells, cells["atac"].uns["tss"])
gs.pp.link_motifs(cells, table=cells["atac"].uns["peak_tf"])
gs.tl.cespgrn(cells, genes="in_network")

figure, (left, right) = plt.subplots(1, 2, figsize=(10, 3), width_ratios=[1.9, 1], layout="constrained")
figure.get_layout_engine().set(wspace=0.06)
gs.pl.edge_spatial(embryo, ("eve", "ftz"), ax=left)
left.set_anchor("C")
left.set_title("The eve–ftz edge in each cell of a fly embryo")
gs.pl.edge_pseudotime(cells, ("gene7", "gene13"), pseudotime="pseudotime", branch_key="branch", ax=right)
right.set_title("Two simulated branches")
figure.savefig(Path(__file__).parents[1] / "docs" / "_static" / "overview.png", dpi=140)
