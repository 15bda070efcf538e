import anndata as ad
import mudata as md
import pandas as pd
import pytest
from findings.planted import fit

import grnscape as gs

GETTERS = [gs.get.rewiring, gs.get.differential, gs.get.enrichment, gs.get.hubs, gs.get.variable_edges]


@pytest.mark.parametrize("form", ["h5ad", "zarr", "h5mu"])
def test_results_survive_saving(analysed, tmp_path, form):
    module, data = (md, md.MuData({"rna": analysed})) if form == "h5mu" else (ad, analysed)
    getattr(data, f"write_{form}")(tmp_path / f"data.{form}")
    loaded = getattr(module, f"read_{form}")(tmp_path / f"data.{form}")
    for getter in GETTERS:
        pd.testing.assert_frame_equal(getter(loaded), getter(analysed))


def test_results_refuse_another_fit_or_other_cells(analysed):
    for getter in GETTERS[:3]:
        pd.testing.assert_frame_equal(getter(analysed[::-1, 5:]), getter(analysed))
        with pytest.raises(ValueError, match="other cells"):
            getter(analysed[1:])
    refitted = fit(analysed[:300].copy())
    joined = ad.concat([analysed[300:], refitted], uns_merge="first")
    for getter in GETTERS:
        with pytest.raises(ValueError, match="fitted again"):
            getter(refitted)
        with pytest.raises(ValueError, match="another fit"):
            getter(joined)
        with pytest.raises(KeyError, match="first"):
            getter(ad.concat([analysed, refitted], index_unique="-"))


def test_views_leave_the_parent_alone_and_keys_keep_results_apart(rewired):
    view = rewired[:600]
    gs.tl.hubs(view)
    gs.tl.rewiring(view, along="pseudotime", key_added="time")
    assert not {"time", "cespgrn_hubs", "cespgrn_strength"} & {*rewired.uns, *rewired.obsm}
    assert len(gs.get.rewiring(view, key="time"))
    with pytest.raises(KeyError, match="'time'"):
        gs.get.rewiring(view)
    with pytest.raises(KeyError, match="no longer in the data"):
        gs.tl.rewiring(rewired[:, 1:], along="pseudotime")


def test_editing_a_table_leaves_the_result_alone(analysed):
    table = gs.get.rewiring(analysed)
    table.loc[:, "qvalue"] = 7.0
    assert gs.get.rewiring(analysed)["qvalue"].max() <= 1
