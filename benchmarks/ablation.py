"""What each step of the default ``tl.cespgrn`` earns, by leaving it out.

Run ``python benchmarks/ablation.py [--data FOLDER] [--seed N] [STEP ...]``, with the data of ``real_data.py``.
"""

from unittest.mock import patch

import numpy as np
import real_data as real
from ablating import constants
from real_data import faults

import grnscape as gs
from grnscape._math.pooled import residuals
from grnscape._methods.cespgrn import default, departures, estimates

counting_noise, without_drift = residuals._counting_noise, residuals._without_drift


def no_noise(*arguments):
    noise, absorbed = counting_noise(*arguments)
    return 0 * noise, absorbed


def nothing_absorbed(*arguments):
    noise, absorbed = counting_noise(*arguments)
    return noise, 0 * absorbed


def drift_share(share):
    def replaced(both, states):
        return without_drift(both, states._replace(unfitted_share=0 * states.unfitted_share + share))

    return patch.object(residuals, "_without_drift", replaced)


STEPS = {
    "nothing": constants(),
    "clusters": constants(MAX_CLUSTERS=0.5, GAP=2),
    "undoing splits of noise": patch("grnscape._math.clusters._differ", lambda *_: True),
    "trying further axes": constants(AXES_TRIED=1),
    "unfitted genes": drift_share(0),
    "sparing the fitted genes' share": drift_share(1),
    "programmes": constants(PROGRAMME_CREDIT=0),
    "giving back depth": patch.object(residuals, "_counting_noise", nothing_absorbed),
    "counting noise": patch.object(residuals, "_counting_noise", no_noise),
    "hubs": constants(HUB_RELIEF=1),
    "the broad network": constants(BROAD_WEIGHT=0),
    "departures": patch.object(departures.Departures, "strength", lambda self, edges, _: 1 + 0 * self.local[:, edges]),
    "regions": patch.object(estimates, "regional_qvalues", lambda *given: np.ones(len(given[4]))),
    "levels": constants(FULL_LEVEL=1e-9),
    "fading by detection": constants(FULL_DETECTION=1e-9),
    "doubt": constants(DOUBT=0),
    "types in space": patch.object(default, "intermixed_types", lambda *_: []),
}


def precision(adata, **settings):
    return gs.metrics.evaluate(real.fit("", adata, **settings), n_cells=40)["average_precision"]


def measure():
    seed, rng = real.options.seed, np.random.default_rng(real.options.seed)
    layouts = [gs.datasets.simulate_rewiring(layout=layout, rng=seed) for layout in ("line", "plane", "branches")]
    row = {"Simulator": np.mean([precision(adata) for adata in layouts])}
    row["Intermixed"] = precision(faults.intermixed(seed))
    flipped = real.fit("", faults.flipping(rng))
    row["Flip seen"] = float(np.ptp(gs.get.edges(flipped, edges=("0", "1")).X))
    for name, adata in real.available("umi_medium.h5ad"):
        listed = real.pair_set(gs.get.network(real.fit(name, adata)))
        row["Listed, true"] = len(listed & real.pair_set(adata.uns["true_edges"])) / max(len(listed), 1)
    for name, adata in real.available("dyngen_bifurcating.h5ad", "scmultisim_8000.h5ad"):
        row[name.partition("_")[0]] = precision(adata, tfs="is_tf")
    row |= real.against_truths(lambda adata: real.mean_network(adata, "is_tf"))
    myeloid = real.fit("myeloid", real.load("myeloid"))
    row["Listed in myeloid"] = len(gs.get.network(myeloid))
    weights = (
        gs.get.edges(myeloid, edges=("Klf1", "Car1")).to_df().groupby(myeloid.obs["cell_type"], observed=True).mean()
    )
    row["Klf1–Car1 in monocytes"] = float(
        weights.loc["Monocytes"].item() / max(weights.loc["Erythrocyte"].item(), 1e-9)
    )
    fits = myeloid, real.fit("pbmc", real.load("pbmc"))
    types = [cells for adata in fits for cells in faults.by_type(adata, 100)]
    row["On lacking genes"] = sum(faults.on_lacking_genes(c, gs.get.network(c, min_weight=0)) for c in types)
    for _, adata in real.available("merfish"):
        redrawn = faults.by_type(real.fit("", faults.redrawn(adata, rng)))
        row["Rows of noise"] = max(len(gs.get.network(cells)) for cells in redrawn)
    return row


def rows(names):
    for name in names:
        with STEPS[name]:
            yield {"Without": name, **measure()}


if __name__ == "__main__":
    real.show(rows(real.parse(__doc__, STEPS)))
