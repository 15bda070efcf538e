import tracemalloc

import anndata as ad
import numpy as np
import pytest

import grnscape as gs
from grnscape._input.truth import read_truth


def test_an_empty_network_scores_chance():
    truth = np.arange(50) < 5
    assert gs.metrics.average_precision(np.zeros(50), truth) == pytest.approx(0.1)
    assert gs.metrics.early_precision(np.zeros(50), truth) == pytest.approx(0.1)


def test_precisions_follow_their_definitions():
    rng = np.random.default_rng(0)
    weights, truth = rng.normal(size=(4, 60)), rng.random((4, 60)) < 0.3
    ranked = np.take_along_axis(truth, np.argsort(-np.abs(weights)), axis=1)
    average = np.mean([(row.cumsum() / np.arange(1, 61))[row].mean() for row in ranked])
    assert gs.metrics.average_precision(weights, truth) == pytest.approx(average)
    assert gs.metrics.early_precision(weights, truth) == pytest.approx(np.mean([r[: r.sum()].mean() for r in ranked]))


def test_tracking_is_a_mean_correlation_over_switching_edges():
    on = np.arange(100) < 40
    noisy = on + np.random.default_rng(0).random(100)
    truth, weights = np.c_[on, on, np.ones(100)], np.c_[-noisy, np.full(100, 0.3), noisy]
    assert gs.metrics.tracking(weights, truth) == pytest.approx(np.corrcoef(noisy, on)[0, 1] / 2)
    assert np.isnan(gs.metrics.tracking(weights, np.ones(3)))


def test_bad_shapes_and_an_empty_truth():
    with pytest.raises(ValueError, match="cells × pairs"):
        gs.metrics.average_precision(np.ones(3), np.ones(4))
    with pytest.raises(ValueError, match="no edge"):
        gs.metrics.early_precision(np.ones(3), np.zeros(3))


def test_each_form_of_truth_reads_alike():
    adata, network = ad.AnnData(np.ones((2, 4))), np.eye(4)
    network[3, 1] = -1
    adata.varp["static"], adata.obsm["tensor"] = network, np.array([network, network])
    adata.obsm["table"], adata.uns["table"] = np.ones((2, 1)), {"source": ["3"], "target": ["1"]}
    for name in ("static", "tensor", "table"):
        assert read_truth(adata, name, adata.var_names[1:], np.arange(2)).indices.tolist() == [2, 2]
        assert read_truth(adata, name, adata.var_names[1:], np.arange(2), directed=True).indices.tolist() == [6, 6]


def test_a_truth_for_all_cells_is_not_held_for_each():
    adata = gs.datasets.simulate_rewiring(2000, 10, n_tfs=3, n_background=140)
    adata.varp["known"] = np.random.default_rng(0).random((150, 150)) < 0.3
    gs.tl.regulons(adata, tfs="is_tf")
    tracemalloc.start()
    scores = gs.metrics.evaluate(adata, truth="known", key="regulons")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2000 * adata.varp["known"].sum()
    assert scores["chance"] == pytest.approx(0.3, abs=0.06)
    assert np.isnan(scores["tracking"])
