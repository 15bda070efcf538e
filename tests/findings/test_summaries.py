"""Hubs, enrichment and export."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from scipy import sparse, stats

import grnscape as gs
from grnscape._methods.enrichment.tests import signal_to_noise
from grnscape._results.field import Field
from grnscape._results.summaries import gene_totals, pair_moments


@pytest.mark.parametrize("seed", range(4))
def test_summaries_match_the_full_table(seed):
    rng = np.random.default_rng(seed)
    n_cells, n_anchors, n_genes = rng.integers([1, 1, 2], [700, 30, 12])
    first, second = np.triu_indices(n_genes, 1)
    mixing = rng.random((n_cells, n_anchors), np.float32) * (rng.random((n_cells, n_anchors)) < 0.3)
    anchors = rng.standard_normal((n_anchors, len(first)), np.float32) * (rng.random((n_anchors, len(first))) < 0.3)
    table, tensor = mixing.astype(float) @ anchors, np.zeros((n_cells, n_genes, n_genes))
    tensor[:, first, second] = tensor[:, second, first] = np.abs(table)
    parts = sparse.csr_array(mixing), sparse.csr_array(anchors)
    strength, counts = gene_totals(
        Field(first, second, first < 0, *parts[::-1], np.zeros(n_anchors, int)), n_genes, 0.1, True, 2
    )
    np.testing.assert_allclose(strength, tensor.sum(axis=2), atol=1e-4)
    np.testing.assert_array_equal(counts, (tensor > 0.1).sum(axis=2))
    np.testing.assert_allclose(pair_moments(*parts), [table.mean(axis=0), table.var(axis=0)], atol=1e-9)


def test_rankings_follow_the_cells_that_are_left(analysed):
    gs.tl.hubs(analysed, groupby="half", sure_only=False)
    subset = analysed[::3, 10:]
    late = (subset.obs["half"] == "late").to_numpy()
    totals = pd.DataFrame(np.abs(gs.get.tensor(subset, cells=late)).sum(axis=2), columns=subset.uns["cespgrn"]["genes"])
    hubs = gs.get.hubs(subset, group="late", by="variance").set_index("gene")
    np.testing.assert_allclose(hubs["mean"], totals.mean()[hubs.index], rtol=1e-4)
    np.testing.assert_allclose(hubs["variance"], totals.var(ddof=0).sort_values(ascending=False), atol=1e-6)
    edges = gs.get.variable_edges(subset, group="late", n_edges=5)
    np.testing.assert_allclose(
        edges["variance"], np.sort(gs.get.edges(subset, cells=late).X.var(axis=0))[:-6:-1], rtol=1e-3
    )


def test_hubs_count_the_edges_that_are_listed_for_a_cell(analysed):
    for cell in range(0, analysed.n_obs, 300):
        listed = gs.get.network(analysed, cells=analysed.obs_names[cell])
        totals = listed.melt("weight", ["source", "target"]).groupby("value")["weight"].apply(lambda w: w.abs().sum())
        expected = totals.reindex(analysed.uns["cespgrn"]["genes"], fill_value=0)
        np.testing.assert_allclose(analysed.obsm["cespgrn_strength"][cell], expected, atol=1e-5)


def test_over_representation_is_fishers_test_on_the_fitted_genes(rewired):
    names = rewired.var_names
    sets = {"TFs": [*names[:6], "unknown", names[50]], "none": names[20:26], "few": names[:2]}
    gs.tl.hubs(rewired)
    gs.tl.enrich(rewired, sets, n_hubs=5)
    table = gs.get.enrichment(rewired)
    assert table["term"].tolist() == ["TFs", "none"]
    assert sorted(table["genes"][0]) == names[:5].tolist()
    expected = stats.fisher_exact([[5, 0], [1, 24]], alternative="greater").pvalue
    np.testing.assert_allclose(table[["pvalue", "qvalue"]], [[expected, 2 * expected], [1, 1]])


@pytest.mark.parametrize("separator", ["\t", ",", ";"])
def test_gmt_as_a_spreadsheet_saves_it(analysed, tmp_path, separator):
    rows = [["TFs", "", *analysed.var_names[:5], "", ""], [], ['"a/b; $c$"', "text", *analysed.var_names[3:14]]]
    (path := tmp_path / "sets.gmt").write_bytes("\r\n".join(map(separator.join, rows)).encode("utf-8-sig"))
    expected = gs.get.enrichment(analysed)
    gs.tl.enrich(analysed, path, n_hubs=5)
    pd.testing.assert_frame_equal(gs.get.enrichment(analysed), expected)


@pytest.mark.parametrize(
    ("sets", "error", "message"),
    [
        ({"upper": [f"GENE{gene}" for gene in range(9)] + ["gene20"]}, KeyError, "another case"),
        ({"small": ["gene1"]}, ValueError, "min_size"),
        ({"text": "gene1"}, TypeError, "lists of genes"),
        ("KEGG_2016", ValueError, "no file"),
    ],
)
def test_bad_gene_sets(analysed, sets, error, message):
    with pytest.raises(error, match=message):
        gs.tl.enrich(analysed, sets)


@pytest.mark.parametrize("of", ["modules", "factors"])
def test_each_factor_recovers_its_planted_module(factorised, of):
    sets = {f"planted {name}": genes.index for name, genes in factorised.var.groupby("true_module", observed=True)}
    gs.tl.enrich(factorised, sets, of=of, n_jobs=1)
    table = gs.get.enrichment(factorised)
    best = table.sort_values("effect").groupby("group").last()
    planted = factorised.var.groupby("ggeraphf_module", observed=True)["true_module"].agg(lambda x: x.mode()[0])
    assert best["term"].tolist() == [f"planted {name}" for name in planted]
    assert (best["qvalue"] < 0.01).all()
    gs.tl.enrich(reverse := factorised[::-1, ::-1].copy(), sets, of=of, n_jobs=2)
    pd.testing.assert_frame_equal(gs.get.enrichment(reverse), table)


def test_signal_to_noise():
    values = np.random.default_rng(0).poisson(1.0, (50, 4)).astype(float)
    values[:, 0], members = 0, np.arange(50) < 20
    inside, outside = values[members, 1:], values[~members, 1:]
    expected = (inside.mean(axis=0) - outside.mean(axis=0)) / (inside.std(axis=0, ddof=1) + outside.std(axis=0, ddof=1))
    np.testing.assert_allclose(signal_to_noise(sparse.csr_array(values), members), [0, *expected])


def test_graphml_keeps_names_and_weights(rewired, tmp_path):
    rewired.uns["cespgrn"]["genes"] = np.array(['<a href="x">&/é', *rewired.var_names[1:30]], dtype=object)
    choice = {"groupby": "half", "group": "late", "min_weight": 0.02}
    gs.get.write_graphml(rewired, tmp_path / "late.graphml", **choice)
    graph, table = nx.read_graphml(tmp_path / "late.graphml"), gs.get.network(rewired, **choice)
    assert graph.nodes['<a href="x">&/é']["is_tf"] is True
    assert (len(graph), graph.number_of_edges()) == (30, len(table))
    for edge in table.itertuples():
        assert graph[edge.source][edge.target]["weight"] == pytest.approx(edge.weight)
    assert nx.to_dict_of_dicts(graph) == nx.to_dict_of_dicts(gs.get.graph(rewired, **choice))


def test_graph_of_a_refined_network(factorised, tmp_path):
    matrix = nx.to_numpy_array(gs.get.graph(factorised, key="ggeraphf"), factorised.var_names)
    np.testing.assert_allclose(matrix, factorised.varp["ggeraphf"].toarray(), atol=1e-6)
    gs.get.write_graphml(factorised, tmp_path / "refined.graphml.gz", key="ggeraphf")
    written = nx.read_graphml(tmp_path / "refined.graphml.gz")
    assert not written.is_directed()
    assert dict(written.nodes(data=True)) == dict(gs.get.graph(factorised, key="ggeraphf").nodes(data=True))


@pytest.mark.parametrize("kind", ["network", "regulons"])
def test_decoupler_runs_on_the_tables_unedited(rewired, factorised, kind):
    decoupler = pytest.importorskip("decoupler")
    adata, table = (
        (rewired, gs.get.network(rewired)) if kind == "network" else (factorised, gs.get.regulons(factorised))
    )
    decoupler.mt.ulm(adata, table)
    scores = adata.obsm["score_ulm"]
    source, first = scores.columns[0], adata[0].to_df().iloc[0]
    weights = table[table["source"] == source].set_index("target")["weight"].reindex(first.index, fill_value=0)
    line = stats.linregress(weights, first)
    assert scores.iloc[0, 0] == pytest.approx(line.slope / line.stderr, rel=0.02)
