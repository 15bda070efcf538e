import numpy as np
import pandas as pd
import pytest
from findings.planted import donors, fit, pair_set, recall_and_precision, thin
from scipy import stats

import grnscape as gs
from grnscape._methods.edge_tests.contrast import compare_samples
from grnscape._methods.edge_tests.deviations import Evidence


def compare(adata, groupby="condition", **options):
    gs.tl.differential(adata, groupby, **options)
    return gs.get.differential(adata)


def test_finds_lost_edges_with_four_samples_a_side(cohort):
    table = compare(cohort, sample_key="donor")
    recall, precision = recall_and_precision(table, pair_set(cohort.uns["true_edges"].query("lost")))
    assert recall >= 1 / 3
    assert precision >= 0.6
    assert table[["group", "reference", "unit"]].drop_duplicates().to_numpy().tolist() == [["b", "a", "samples"]]
    reverse = compare(cohort, sample_key="donor", reference="b")
    np.testing.assert_allclose(reverse[["effect", "pvalue"]], table[["effect", "pvalue"]] * [-1, 1], atol=1e-9)


def test_donors_and_detection_are_no_effect_of_condition():
    adata = donors(0, n_genes=36, n_cells=600, spread=0.6)
    table = compare(fit(thin(adata, adata.obs["condition"] == "b", np.random.default_rng(0), 5)), sample_key="donor")
    assert (table["pvalue"] < 0.05).mean() <= 0.07
    assert (table["qvalue"] < 0.05).sum() <= 1
    by_cell = compare(adata)
    assert (by_cell["unit"] == "cells").all()
    assert (by_cell["qvalue"] < 0.05).sum() > 1


@pytest.mark.parametrize("paired", [False, True])
def test_one_edge_alone_gets_students_test(paired):
    values = np.random.default_rng(1).normal([[0.3]] * 5 + [[0]] * 5, 0.2)
    zero = np.zeros_like(values)
    evidence = Evidence(values, zero + 1e-8, zero, zero + 1)
    outcome = compare_samples(
        evidence, np.arange(5), np.arange(5, 10), np.arange(10) % (5 if paired else 10), np.ones(1, bool), paired
    )
    assert outcome.effect == pytest.approx(values[:5].mean() - values[5:].mean())
    expected = (stats.ttest_rel if paired else stats.ttest_ind)(values[:5], values[5:]).pvalue
    assert outcome.pvalue == pytest.approx(expected, rel=0.5)  # the edge itself has a small say in its prior


@pytest.mark.parametrize("paired", [False, True])
def test_samples_are_paired_by_what_they_are_not_by_their_names(paired):
    adata = fit(donors(1, n_genes=24, n_cells=150, paired=paired))
    adata.obs["replicate"] = [f"rep{int(donor[-1]) % 4}" for donor in adata.obs["donor"]]
    assert (compare(adata, sample_key="replicate")["paired"] == paired).all()
    assert adata.uns["cespgrn_differential"]["params"]["paired"] == paired
    assert (compare(adata, sample_key="replicate", paired=not paired)["paired"] != paired).all()


def test_several_groups_meet_the_rest_and_order_changes_nothing(cohort):
    cohort.obs["type"] = np.resize(["NK/T", "B", "T", None], cohort.n_obs)
    table = compare(cohort, "type", sample_key="donor", n_jobs=1)
    assert set(table["group"]) == {"NK/T", "B", "T"}
    assert set(table["reference"]) == {"rest"}
    assert (table["pvalue"] < 0.05).mean() <= 0.07
    pd.testing.assert_frame_equal(compare(cohort[::-1, ::-1], "type", sample_key="donor", n_jobs=2), table, atol=1e-5)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"sample_key": "condition"}, ValueError, "two samples"),
        ({"sample_key": "donor", "paired": True}, ValueError, "both sides"),
        ({"reference": "c"}, KeyError, "reference"),
        ({"groupby": "cespgrn_fit"}, ValueError, "two groups"),
        ({"groupby": "noise"}, ValueError, "two groups"),
    ],
)
def test_refusals(cohort, options, error, message):
    cohort.obs["noise"] = np.linspace(0, 1, cohort.n_obs)
    with pytest.raises(error, match=message):
        compare(cohort, **options)
    assert "cespgrn_differential" not in cohort.uns
