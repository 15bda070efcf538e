import numpy as np
import pytest
from regulons.modules import TFS, planted
from scipy import stats

import grnscape as gs


@pytest.fixture(scope="module")
def fitted():
    return gs.tl.regulons(planted(), tfs=TFS, copy=True)


def ranked(adata, *arguments, **settings):
    return gs.get.drivers(gs.tl.drivers(adata, *arguments, **settings, copy=True))


@pytest.mark.parametrize("sample_key", [None, "donor"])
@pytest.mark.parametrize(
    ("settings", "tf"),
    [
        ({"groupby": "type"}, "tf0"),
        ({"along": "time"}, "tf1"),
        ({"along": "time", "groupby": "type"}, "tf1"),
        ({"along": "spatial"}, "tf2"),
    ],
)
def test_the_planted_driver_comes_first(fitted, settings, tf, sample_key):
    table = ranked(fitted, **settings, sample_key=sample_key)
    assert table["tf"][0] == tf
    assert table["qvalue"][0] < 0.01 if sample_key else table[["pvalue", "qvalue"]].isna().all(axis=None)


def test_samples_are_the_unit_of_plain_t_tests(fitted):
    adata, cells = fitted.copy(), gs.get.activity(fitted).to_df()
    adata.obs["ill"] = adata.obs["donor"].isin(["0", "1", "2"])
    means = cells.groupby([adata.obs["type"], adata.obs["donor"]], observed=True).mean()
    within = ranked(adata, "type", sample_key="donor").query("group == 'a'").set_index("tf").loc[TFS]
    np.testing.assert_allclose(within["pvalue"], stats.ttest_rel(means.loc["a"], means.loc["b"]).pvalue, rtol=1e-3)
    means = cells.groupby(adata.obs["donor"], observed=True).mean()
    between = ranked(adata, "ill", sample_key="donor").query("group == 'True'").set_index("tf").loc[TFS]
    np.testing.assert_allclose(
        between["pvalue"], stats.ttest_ind(means[:3], means[3:], equal_var=False).pvalue, rtol=1e-3
    )
    np.testing.assert_allclose(between["score"], means[:3].mean() - means[3:].mean(), atol=1e-6)


def test_donors_that_differ_make_no_calls_under_random_labels(fitted):
    adata, rng, pvalues = fitted.copy(), np.random.default_rng(0), []
    donors = adata.obs["donor"].astype(int)
    for _ in range(60):
        adata.obsm["X_regulons"] = fitted.obsm["X_regulons"] + rng.normal(0, 0.1, (8, 4)).astype(np.float32)[donors]
        adata.obs["arm"] = rng.permutation(8)[donors] < 4
        gs.tl.drivers(adata, "arm", sample_key="donor")
        pvalues += gs.get.drivers(adata, group=True)["pvalue"].tolist()
    assert stats.kstest(pvalues, "uniform").pvalue > 0.01


def test_comparisons_that_cannot_be_made_are_refused(fitted):
    adata = fitted.copy()
    adata.obs["all"] = "same"
    for settings, message in [
        ({}, "Give `groupby`"),
        ({"groupby": "all"}, "nothing to compare"),
        ({"groupby": "type", "sample_key": "type"}, "replicates"),
    ]:
        with pytest.raises(ValueError, match=message):
            gs.tl.drivers(adata, **settings)
    gs.tl.regulons(adata, tfs=TFS, batch_key="type")
    with pytest.raises(ValueError, match="differs only between the batches"):
        gs.tl.drivers(adata, "type")
    assert "regulons_drivers" not in adata.uns


def test_plots_show_what_the_getters_give(fitted):
    adata, cells = gs.tl.drivers(fitted, "type", copy=True), gs.get.activity(fitted).to_df()
    bars = gs.pl.drivers(adata, group="a").containers[0].datavalues
    np.testing.assert_allclose(bars, gs.get.drivers(adata, group="a")["score"])
    bars = gs.pl.regulon(adata, "tf1", n_genes=5).containers[0].datavalues
    np.testing.assert_allclose(bars, gs.get.regulons(adata, n_genes=5).query("source == 'tf1'")["weight"])
    [dots] = gs.pl.activity_spatial(adata, "tf2").collections
    np.testing.assert_allclose(dots.get_array(), cells["tf2"])
    assert dots.norm(0) == 0.5
    assert 0 < (cells["tf2"].abs() > dots.norm.vmax).mean() < 0.011
    heat = gs.pl.activity_heatmap(adata, "type", n_tfs=1)
    assert (heat.get_xticklabels()[0].get_text(), heat.images[0].get_array()[0, 0]) == ("tf0", 1)
    with pytest.raises(ValueError, match="has no regulon"):
        gs.pl.regulon(adata, "idle")


def test_a_number_is_not_taken_for_groups(fitted):
    with pytest.raises(ValueError, match="`along`"):
        ranked(fitted, "time")


def test_groups_are_not_compared_in_silence_on_a_network_that_they_share(fitted, caplog):
    adata = gs.tl.hubs(fitted, key="regulons", groupby="type", copy=True)
    assert "`tl.drivers`" in caplog.text
    edges = gs.get.variable_edges(adata, key="regulons", group="a", n_edges=3)
    assert not edges["variance"].any()
    assert edges["target"].tolist() == gs.get.network(adata, key="regulons")["target"][:3].tolist()
