"""What scverse users expect of every tool and reader."""

import logging
from functools import partial

import numpy as np
import pandas as pd
import pytest
import scanpy as sc
from everywhere.calls import EDGE, SETS, TOOLS, assert_same, call, contents, outcome, plain

import grnscape as gs

NETWORK_KEYS = ["cespgrn", "ggeraphf", "regulons"]


@pytest.mark.parametrize("name", TOOLS)
def test_a_copy_gets_the_result_and_the_original_nothing(name):
    data, reader = plain(), TOOLS[name][1]
    data["rna"].X = data["rna"].X[::-1].copy()  # so that the stored results are not what the tool will find
    before = contents(data)
    copied = call(name, data, copy=True)
    assert contents(data) == before
    assert call(name, data) is None
    assert_same(outcome(reader, copied), outcome(reader, data))


def test_messages_follow_the_verbosity_of_scanpy(caplog, monkeypatch, request):
    request.addfinalizer(partial(setattr, sc.settings, "verbosity", sc.settings.verbosity))
    data = plain()
    data["rna"].obs["time"] = data["rna"].obs["pseudotime"].mask(np.arange(120) == 0)
    monkeypatch.setattr(logging.root, "level", logging.WARNING)
    for verbosity, levels in (("error", set()), ("warning", {"WARNING"}), ("info", {"WARNING", "INFO"})):
        sc.settings.verbosity = verbosity
        caplog.clear()
        call("tl.cespgrn", data)
        gs.pl.edge_pseudotime(data, EDGE, pseudotime="time")
        assert {record.levelname for record in caplog.records} == levels


@pytest.mark.parametrize("key", NETWORK_KEYS)
def test_every_reader_takes_every_network(key):
    data = plain()
    table = gs.get.network(data, key=key, min_weight=0)
    top = tuple(table.iloc[0, :2])
    assert gs.get.edges(data, top, key=key).X.mean() == pytest.approx(table["weight"][0], rel=1e-4)
    assert gs.get.graph(data, key=key, min_weight=0).number_of_edges() == len(table)
    tensor, genes = gs.get.tensor(data, key=key), data["rna"].uns[key]["genes"]
    gs.tl.hubs(data, key=key, sure_only=False)
    strength = gs.get.hubs(data, key=key).set_index("gene")["mean"]
    np.testing.assert_allclose(strength[genes], np.abs(tensor).sum(axis=2).mean(axis=0), rtol=1e-4, atol=1e-6)
    assert 0 < gs.metrics.evaluate(data, truth="true_grn", key=key)["average_precision"] <= 1
    assert set(top) <= {text.get_text() for text in gs.pl.network(data, key=key, min_weight=0).texts}
    for name in ("pl.compare_networks", "pl.edge_embedding", "pl.edge_spatial", "pl.edge_expression", "pl.hubs"):
        call(name, data, key=key, group=None, edges=top, edge=top, min_weight=0)


def test_results_under_other_names_stand_beside_the_first():
    data = plain()
    first, stable = gs.get.hubs(data, measure="n_targets"), gs.get.network(data)["stability"]
    gs.tl.hubs(data, threshold=0.9, key_added="strong")
    gs.tl.stability(data, n_subsamples=1, min_weight=2, key_added="huge")
    assert not gs.get.hubs(data, measure="n_targets", key="strong")["mean"].any()
    pd.testing.assert_frame_equal(gs.get.hubs(data, measure="n_targets"), first)
    assert not gs.get.network(data)["huge"].any()
    assert gs.get.network(data)["stability"].equals(stable)
    gs.tl.enrich(data, SETS, of="hubs", n_hubs=4, key="strong")
    assert len(gs.get.enrichment(data, key="strong_hubs_enrichment")) == len(SETS)
    with pytest.raises(ValueError, match="already uses the name 'genes'"):
        gs.tl.stability(data, key_added="genes")


def test_edges_keep_a_copy_of_the_images():
    rna = plain()["rna"]
    rna.uns["spatial"] = {"slide": {"images": {"hires": np.ones((2, 2, 3))}, "scalefactors": {}}}
    gs.get.edges(rna, EDGE).uns["spatial"]["slide"]["images"]["hires"][:] = 0
    assert rna.uns["spatial"]["slide"]["images"]["hires"].all()


@pytest.mark.parametrize("group", [["NK/T", "nk"], []])
def test_an_unknown_label_among_known_ones_is_refused(group):
    with pytest.raises(KeyError, match=r"No cell has ('nk'|\[\]) in"):
        gs.get.network(plain(), groupby="type", group=group)


@pytest.mark.parametrize(
    ("reader", "column"),
    [
        ("get.differential", "type"),
        ("get.differential", "donor"),
        ("pl.volcano", "type"),
        ("get.rewiring", "pseudotime"),
        ("get.rewiring", "type"),
        ("get.enrichment", "type"),
    ],
)
def test_a_test_is_refused_once_its_labels_have_changed(reader, column):
    rna = plain()["rna"]
    rna.obs[column] = rna.obs[column].to_numpy()  # another dtype is no change
    call(reader, rna)
    rna.obs[column] = np.roll(rna.obs[column], 1)
    with pytest.raises(ValueError, match=f"{column}.*was changed after"):
        call(reader, rna)
