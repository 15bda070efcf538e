import mudata
import numpy as np
import pandas as pd
import pytest
from linking.toys import jaspar, multiome, sites

import grnscape as gs
from grnscape._results.links import read_links
from grnscape.datasets._paired import join_modalities

TF, GENE = "Su(H)", "NK/T-1"
PEAKS = ["chr1:0-10", "chr1:10-20", "chr1:20-30", "chr2:0-10"]


@pytest.fixture
def mdata(tmp_path):
    """Two peaks of GENE hold the motif of TF, and the peak of TF holds that of GENE."""
    (tmp_path / "g.fa").write_text(">1\nAACAATGGCCTTTTTTTTTTAACAATGGCC\n>2\nGATGACTCAT\n")
    (tmp_path / "m.txt").write_text(jaspar(**{TF: "AACAATGGCC", GENE: "GATGACTCAT"}))
    mdata = multiome([TF, GENE, "other"], PEAKS)
    mdata["atac"].X = np.float32([[1, 0, 0, 1], [2, 0, 0, 1], [0, 1, 0, 1], [1, 1, 3, 1]])
    mdata["atac"].uns["peak_gene"] = "the user's own"
    gs.pp.link_peaks(mdata, sites((GENE, 1, 40, "+"), (TF, 2, 40, "+")))
    gs.pp.link_motifs(mdata, genome=tmp_path / "g.fa", motifs=tmp_path / "m.txt")
    return mdata


@pytest.mark.parametrize("kind", ["h5mu", "backed", "zarr"])
def test_links_survive_saving(mdata, kind, tmp_path):
    if kind == "zarr":
        pytest.importorskip("zarr")
        mdata.write_zarr(tmp_path / "m.zarr")
        saved = mudata.read_zarr(tmp_path / "m.zarr")
    else:
        mdata.write_h5mu(tmp_path / "m.h5mu")
        saved = mudata.read_h5mu(tmp_path / "m.h5mu", backed=kind == "backed")
    before, after = read_links(mdata["atac"]), read_links(saved["atac"])
    for field, value in vars(before).items():
        assert value.equals(getattr(after, field))
    pd.testing.assert_frame_equal(gs.get.evidence(saved, TF, GENE), gs.get.evidence(mdata, TF, GENE))
    assert saved["atac"].uns["peak_gene"] == "the user's own"


def test_links_follow_subsetting_and_refuse_renaming(mdata):
    links = read_links(atac := mdata["atac"][:2, [3, 2]].copy())
    assert set(links.peak_gene["peak"]) == set(links.peak_tf["peak"]) == set(PEAKS[2:])
    atac.var_names = ["a", "b"]
    with pytest.raises(ValueError, match="renamed"):
        read_links(atac)


def test_triplets_of_a_scan_have_the_motif_and_four_cells_call_nothing(mdata):
    table = gs.get.triplets(mdata)
    assert list(table)[:6] == ["tf", "gene", "peak", "distance", "motif", "score"]
    assert table[["peak", "distance", "motif", "open", "qvalue"]].to_numpy().tolist() == [
        [PEAKS[0], -30, "MA0000.1", 0.75, 1],
        [PEAKS[2], -10, "MA0000.1", 0.25, 1],
        [PEAKS[3], -30, "MA0001.1", 1, 1],
    ]


def test_linking_a_view_leaves_the_parent_alone(mdata):
    view = mdata[:2]
    gs.pp.link_peaks(view, sites((GENE, 1, 5, "+")), downstream=0)
    assert len(read_links(view["atac"]).peak_gene) == 1
    assert len(read_links(mdata["atac"]).peak_gene) == 4


@pytest.mark.parametrize("slot", ["grnscape_peak_gene", "grnscape_peak_tf"])
def test_a_missing_step_or_a_newer_format_is_refused(mdata, slot):
    mdata["atac"].uns[slot]["format_version"] += 1
    with pytest.raises(ValueError, match="Upgrade"):
        read_links(mdata["atac"])
    del mdata["atac"].uns[slot]
    with pytest.raises(ValueError, match=r"pp\.link_peaks.*pp\.link_motifs.*prior=None"):
        read_links(mdata["atac"])


def test_evidence_lists_both_directions_with_groups_joined_by_name(mdata):
    mdata["rna"].obs["type"] = ["a", "a", "b", "b"]
    mdata.mod["atac"] = mdata["atac"][::-1].copy()
    found = gs.get.evidence(mdata, TF, GENE, groupby="type")
    assert found.drop(columns="score").to_numpy().tolist() == [
        [TF, GENE, PEAKS[0], -30, "MA0000.1", 0.75, 1, 0.5],
        [TF, GENE, PEAKS[2], -10, "MA0000.1", 0.25, 0, 0.5],
        [GENE, TF, PEAKS[3], -30, "MA0001.1", 1, 1, 1],
    ]
    assert gs.get.evidence(mdata, GENE, TF)["tf"].tolist() == [GENE, TF, TF]


def test_evidence_takes_a_mudatas_groups_for_cells_without_rna(mdata):
    rna = mdata["rna"][2:].copy()
    mdata = join_modalities(rna, mdata["atac"])
    mdata.obs["type"] = pd.Series(["a", "a", "b", "b"], mdata["atac"].obs_names)
    assert gs.get.evidence(mdata, TF, GENE, groupby="type")["open_a"].tolist() == [1, 0, 1]
    rna.obs["state"], rna.obs_names = "x", rna.obs_names + "-1"
    with pytest.raises(ValueError, match=r"'cell2-1'.*'cell0'"):
        gs.get.evidence(mdata, TF, GENE, groupby="state")


def test_evidence_without_peaks_is_empty_and_says_what_is_unknown(mdata, caplog):
    assert gs.get.evidence(mdata, TF, "other").empty
    assert "'other' are unknown" in caplog.text
    with pytest.raises(KeyError, match="another case"):
        gs.get.evidence(mdata, TF, "OTHER")


def test_evidence_refuses_scaled_accessibility(mdata):
    atac = mdata["atac"]
    atac.layers["counts"], atac.X = atac.X, atac.X - 0.5
    with pytest.raises(ValueError, match="layer"):
        gs.get.evidence(mdata, TF, GENE)
    assert gs.get.evidence(mdata, TF, GENE, layer="counts")["open"].tolist() == [0.75, 0.25, 1]
