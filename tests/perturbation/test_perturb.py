"""Forecasts against a cascade whose knock-outs can be simulated, and against the same sums written out."""

import anndata as ad
import numpy as np
import pandas as pd
import pytest
import scanpy as sc

import grnscape as gs
from grnscape._results.field import Field
from grnscape._results.networks import network_entry

GENES = pd.Index(["top", "middle", "idle", "near", "repressed", "far", *(f"g{number}" for number in range(30))])
EDGES = {("top", "middle"): 0.8, ("top", "near"): 0.6, ("top", "repressed"): -0.5, ("middle", "far"): 0.7}
N_CELLS = 600


def cascade(top_multiple=1.0):
    """Log expression, in which `top` rises with time, and is absent from the first 50 cells."""
    rng, time = np.random.default_rng(0), np.linspace(0, 1, N_CELLS)
    logs = pd.DataFrame(rng.normal(6, 0.3, (N_CELLS, len(GENES))), columns=GENES).rename(index=str)
    logs["top"] = np.log1p(top_multiple * np.expm1(np.abs(2 * time + logs["top"] - 6) * (time > time[49])))
    for (source, target), slope in EDGES.items():
        logs[target] += slope * (logs[source] - 6 * (source != "top"))
    obs = pd.DataFrame({"time": time, "stage": np.where(time > 0.7, "late", "early")}, logs.index)
    return ad.AnnData(logs.astype(np.float32), obs, obsm={"X_umap": np.c_[time, rng.random(N_CELLS)]})


@pytest.fixture
def wired():
    """The cascade with its true edges as a network, whose weights have the right signs and no more."""
    adata = cascade()
    edges = [*(GENES.get_indexer(ends) for ends in zip(*EDGES, strict=True)), np.ones(len(EDGES), bool)]
    field = Field.static(edges, np.sign([*EDGES.values()], dtype=np.float32) / 10, N_CELLS)
    adata.uns["regulons"] = network_entry("regulons", field, GENES, np.arange(len(GENES)) < 3, {})
    adata.obs["regulons_fit"] = adata.uns["regulons"]["fingerprint"]
    return adata


def forecast(adata, levels, **settings):
    gs.tl.perturb(adata, levels, **settings)
    return gs.get.perturbation(adata, key=settings.get("key", "regulons")).to_df()


@pytest.mark.parametrize("multiple", [0, 0.5, 3])
def test_the_true_network_forecasts_the_simulated_perturbation(wired, multiple):
    change, true = forecast(wired, {"top": multiple}), cascade(multiple).to_df() - wired.to_df()
    np.testing.assert_allclose(change, true, rtol=0.12, atol=1e-5)
    assert not change[:50].any(axis=None)


def test_a_tf_that_is_set_passes_nothing_else_on(wired):
    change = forecast(wired, {"top": 0, "middle": 1})
    assert change["near"].mean() < -0.4
    assert not change[["middle", "far"]].any(axis=None)


def test_each_cell_follows_its_own_network(wired):
    result, late = wired.uns["regulons"], (wired.obs["stage"] == "late").to_numpy()
    result["networks"], result["populations"] = np.outer([0, 1], result["networks"].toarray()), np.arange(2)
    wired.obsm["regulons"] = np.c_[~late, late].astype(np.float32)
    change = forecast(wired, {"top": 0})["far"]
    assert (change[late] < 0).all()
    assert not change[~late].any()


@pytest.mark.parametrize("key", ["regulons", "cespgrn", "dynamics"])
def test_counts_through_fitted_networks_move_the_right_way_and_stay_above_zero(key):
    adata = cascade()
    adata.X = np.random.default_rng(1).poisson(np.expm1(adata.X) / np.where(GENES == "top", 0.3, 150))
    settings = {"cespgrn": {"sample_sizes": 200, "n_anchors": 6}, "dynamics": {"along": "time"}}.get(key, {})
    getattr(gs.tl, key)(adata, tfs=GENES[:3], n_jobs=1, **settings)
    change, depth = forecast(adata, {"top": 0}, key=key), adata.X.sum(axis=1, keepdims=True)
    after = change + np.log1p(adata.X / depth * np.median(depth))
    assert after.min(axis=None) > -1e-5
    assert after["top"].max() < 1e-5
    assert not change[adata.X[:, 0] == 0].any(axis=None)
    assert change["near"].mean() < 0 < change["repressed"].mean()


@pytest.mark.parametrize("comparison", [{"groupby": "stage"}, {"along": "time"}])
def test_scores_are_the_share_of_the_way_moved_and_a_screen_gives_the_same(wired, comparison):
    change, late = forecast(wired, {"top": 0}, **comparison).assign(top=0), wired.obs["stage"] == "late"
    if "along" in comparison:
        group, way, move = "time", np.polyfit(wired.obs["time"], wired.X, 1)[0], change.mean()
    else:
        group, way, move = "late", wired.X[late].mean(0) - wired.X[~late].mean(0), change.groupby(late).mean().mean()
    score = gs.get.perturbation_scores(wired, group=group)["score"].item()
    assert score == pytest.approx(move @ way / (way @ way), rel=0.01)
    assert score < 0

    gs.tl.perturb(wired, **comparison)
    screen = gs.get.perturbation_scores(wired, group=group).set_index("tf")["score"]
    assert (screen["top"], screen["idle"]) == pytest.approx((score, 0))
    assert screen.is_monotonic_increasing
    gs.tl.perturb(wired, 2, **comparison)
    assert gs.get.perturbation_scores(wired, group=group)["score"].is_monotonic_decreasing
    with pytest.raises(ValueError, match="is a screen"):
        gs.get.perturbation(wired)


def test_a_forecast_is_small_and_ignores_a_later_order(wired):
    change = forecast(wired, {"top": 0})
    assert wired.uns["regulons_perturb"]["effects"].size == len(GENES)
    pd.testing.assert_frame_equal(gs.get.perturbation(wired[::-1, ::-1]).to_df(), change[::-1])


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda adata: setattr(adata, "X", adata.X[::-1].copy()), "X was changed"),
        (lambda adata: gs.tl.regulons(adata, tfs=GENES[:2]), "fitted again"),
        (lambda adata: adata.obs.replace({"stage": {"late": "last"}}, inplace=True), "'stage'.* was changed"),
    ],
)
def test_a_stale_forecast_is_refused(wired, edit, message):
    gs.tl.perturb(wired, {"top": 0}, groupby="stage")
    edit(wired)
    with pytest.raises(ValueError, match=message):
        gs.get.perturbation(wired)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"levels": {"TOP": 0}}, "another case"),
        ({"levels": {"far": 0}}, "No edge leads out of 'far'"),
        ({"levels": {"top": -1}}, "multiple of the TF's own"),
        ({"levels": {"top": np.nan}}, "multiple of the TF's own"),
        ({"levels": "top"}, "must be like"),
        ({"levels": {}}, "is empty"),
        ({}, "needs `groupby` or `along`"),
        ({"groupby": "regulons_fit"}, "nothing to shift toward"),
        ({"along": "spatial"}, "no direction"),
        ({"levels": {"top": 0}, "layer": "centred"}, "negative values"),
    ],
)
def test_bad_arguments_are_named_and_nothing_is_written(wired, arguments, message):
    wired.layers["centred"] = wired.X - 3
    with pytest.raises((ValueError, KeyError, TypeError), match=message):
        gs.tl.perturb(wired, **arguments)
    assert list(wired.uns) == ["regulons"]


def test_a_tf_without_sure_edges_is_warned_of(wired, caplog):
    gs.tl.perturb(wired, {"idle": 0})
    assert "No edge of 'idle'" in caplog.text
    assert not gs.pl.perturbation_genes(wired).patches
    assert not gs.pl.perturbation_embedding(wired, shuffled=False).collections[1].U.any()


def test_arrows_point_back_in_time_and_shuffled_ones_are_shorter(wired):
    gs.tl.perturb(wired, {"top": 0})
    real, shuffled = (ax.collections[1] for ax in gs.pl.perturbation_embedding(wired, groupby="stage", n_arrows=5).axes)
    assert (real.U < 0).all()
    assert np.abs(real.V).mean() < np.abs(real.U).mean() / 3
    assert np.abs(shuffled.U).mean() < np.abs(real.U).mean() / 2
    assert real.scale == shuffled.scale


def test_bars_show_the_genes_that_change_most_and_the_scores(wired):
    change = forecast(wired, {"top": 0}, groupby="stage")[wired.obs["stage"] == "late"].mean()
    ax = gs.pl.perturbation_genes(wired, "stage", group="late", n_genes=2)
    assert [label.get_text() for label in ax.get_yticklabels()] == ["middle", "near"]
    assert [bar.get_width() for bar in ax.patches] == pytest.approx(change[["middle", "near"]].tolist(), rel=1e-4)
    ax = gs.pl.perturbation_scores(wired)
    assert [ax.get_title(), *(label.get_text() for label in ax.get_yticklabels())] == ["top off", "late", "early"]
    gs.tl.perturb(wired, 2, groupby="stage")
    ax = gs.pl.perturbation_scores(wired, group="late", n_tfs=1)
    assert [label.get_text() for label in ax.get_yticklabels()] == ["top"]
    assert "the TF × 2" in ax.get_xlabel()


def test_a_subset_of_the_fitted_cells_is_refused(wired):
    with pytest.raises(ValueError, match="all 600 fitted cells"):
        gs.tl.perturb(wired[400:].copy(), {"top": 0})


def test_the_base_of_the_logarithm_changes_nothing():
    counts = gs.tl.regulons(gs.datasets.simulate_rewiring(300, 20, n_background=50), tfs="is_tf", copy=True)
    binary = counts.copy()
    sc.pp.normalize_total(binary)
    sc.pp.log1p(binary, base=2)
    changes = [gs.get.perturbation(gs.tl.perturb(each, {"gene0": 2}, copy=True)).to_df() for each in (counts, binary)]
    np.testing.assert_allclose(*changes, atol=1e-4)


def test_a_umap_may_lack_its_prefix(wired):
    wired.obsm["umap"] = wired.obsm.pop("X_umap")
    gs.tl.perturb(wired, {"top": 0})
    assert gs.pl.perturbation_embedding(wired).axes[0].get_xlabel() == "UMAP1"
