"""Priors from chromatin and from edge tables."""

import numpy as np
import pandas as pd
import pytest
from mudata import MuData

import grnscape as gs
from grnscape._results.links import read_links

PUBLISHED = {"preset": "published", "bandwidths": 1, "penalties": 0.01, "n_neighbors": 20}


def linked(n_cells, **options):
    mdata = gs.datasets.simulate_multiome(n_cells, 30, n_tfs=8, n_background=200, mean_count=2, **options)
    gs.pp.link_peaks(mdata, mdata["atac"].uns["tss"])
    gs.pp.link_motifs(mdata, table=mdata["atac"].uns["peak_tf"])
    return mdata


@pytest.fixture(scope="module")
def _multiome():
    return linked(300)


@pytest.fixture
def multiome(_multiome):
    return _multiome.copy()


def with_atac(mdata, atac):
    return MuData({"rna": mdata["rna"].copy(), "atac": atac.copy()})


def test_chromatin_beats_the_tf_list_and_shuffled_chromatin_does_no_harm():
    def score(data, **settings):
        gs.tl.cespgrn(data, genes="in_network", **settings)
        return gs.metrics.evaluate(data, n_cells=30)["average_precision"]

    mdata = linked(1500, rng=4)
    tf_list, shuffled = score(mdata, prior=None, tfs="is_tf"), mdata["atac"].copy()
    shuffled.obs_names = np.random.default_rng(0).permutation(shuffled.obs_names)
    assert score(mdata) > 1.12 * tf_list
    assert score(with_atac(mdata, shuffled)) > tf_list


def test_published_reports_only_what_a_cells_own_peaks_allow(multiome, fit):
    networks, atac, genes = fit(multiome, **PUBLISHED), multiome["atac"], multiome["rna"].var_names
    links = read_links(atac)
    allowed = np.zeros(networks.shape, bool)
    for path in links.peak_tf.merge(links.peak_gene, on="peak").itertuples():
        allowed[:, genes.get_loc(path.tf), genes.get_loc(path.gene)] |= atac[:, path.peak].X.toarray().ravel() > 0
    allowed |= allowed.transpose(0, 2, 1)
    assert not networks[~allowed].any()
    assert (networks[allowed] != 0).mean() > 0.5


@pytest.mark.parametrize("settings", [{}, PUBLISHED], ids=["default", "published"])
def test_atac_cells_are_joined_by_name(multiome, fit, settings, caplog):
    expected = fit(multiome, **settings)
    np.testing.assert_array_equal(fit(with_atac(multiome, multiome["atac"][::-1]), **settings), expected)
    partial = fit(with_atac(multiome, multiome["atac"][30:]), **settings)
    assert "30 of 300 cells have no ATAC" in caplog.text
    assert 0.5 < (partial[:30] != 0).mean() / (expected[:30] != 0).mean() < 1.5


def test_no_shared_cell_and_no_links_are_refused(multiome):
    renamed = multiome["atac"].copy()
    renamed.obs_names += "-1"
    with pytest.raises(ValueError, match=r"'cell0'.*'cell0-1'"):
        gs.tl.cespgrn(with_atac(multiome, renamed))
    with pytest.raises(ValueError, match=r"(?s)link_peaks.*link_motifs.*prior=None"):
        gs.tl.cespgrn(gs.datasets.simulate_multiome(50, 12, n_tfs=4))


def test_the_links_name_the_tfs_unless_the_call_does(multiome, fit):
    assert not fit(multiome)[:, 8:, 8:].any()
    assert not fit(multiome, tfs=["gene0", "gene1"])[:, 2:, 2:].any()


@pytest.mark.parametrize("settings", [{"prior_mode": "hard"}, PUBLISHED], ids=["default", "published"])
def test_pairs_with_no_tss_or_no_motif_are_unknown_not_forbidden(multiome, fit, settings, caplog):
    tss, peak_tf = multiome["atac"].uns["tss"], multiome["atac"].uns["peak_tf"]
    gs.pp.link_peaks(multiome, tss[~tss["gene"].isin(["gene20", "gene21", "gene22"])])
    gs.pp.link_motifs(multiome, table=peak_tf[peak_tf["tf"] != "gene0"])
    networks = fit(multiome, tfs="is_tf", **settings)
    assert networks[:, 20:23, 1:8].any()
    assert networks[:, 0, 8:20].any()
    assert "no TSS, so their pairs are unknown: 'gene20'" in caplog.text
    assert "no motif, so their pairs are unknown: 'gene0'" in caplog.text


def test_a_soft_table_can_be_overruled_and_a_hard_one_cannot(small, fit):
    tensor = fit(small).mean(axis=0)
    one, other = np.unravel_index(np.abs(tensor).argmax(), tensor.shape)
    truth = small.uns["true_edges"]
    table = truth[(truth["source"] != f"gene{one}") | (truth["target"] != f"gene{other}")]
    assert abs(fit(small, prior=table)[:, one, other].mean()) > 0.5 * abs(tensor[one, other])
    assert not fit(small, prior=table, prior_mode="hard")[:, one, other].any()
    assert len(gs.get.network(small).merge(table)) == len(gs.get.network(small))


def test_the_prior_orients_edges(small, tmp_path):
    table = pd.DataFrame({"TF": ["gene9", "gene1", "gene2", "absent"], "target": ["gene0", "gene2", "gene1", "gene3"]})
    table.to_csv(tmp_path / "prior.csv", sep=";", index=False)
    gs.tl.cespgrn(small, genes="in_network", prior=tmp_path / "prior.csv")
    edges = gs.get.edges(small, edges=[("gene0", "gene9"), ("gene1", "gene2"), ("gene4", "gene5")]).var
    assert edges["directed"].tolist() == [True, False, False]
    assert edges.index[0] == "gene9-gene0"
