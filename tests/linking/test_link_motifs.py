import gzip
import sys

import numpy as np
import pandas as pd
import pytest
from linking import toys
from linking.toys import jaspar, multiome, pairs, reverse_complement, sites, stored

import grnscape as gs
from grnscape._io import fasta
from grnscape._io.motifs import read_motifs
from grnscape._methods.linking import scan
from grnscape._results.links import read_links

SOX, AP1 = "AACAATGGCC", "GATGACTCATCG"
FORWARD, REVERSE, DIMER, CUT, UNLINKED = PEAKS = ["chr1:5-15", "chr1:20-30", "chr1:35-47", "chr1:6-20", "chr1:52-62"]


@pytest.fixture
def mdata():
    mdata = multiome(["A", "B", "SOX2", "FOS", "JUN", "MYC"], [*PEAKS, "chr2:0-10"])
    gs.pp.link_peaks(mdata, sites(("A", 1, 50, "+")), downstream=0)
    return mdata


@pytest.fixture
def files(tmp_path):
    bases = "T" * 5 + ("T" * 5).join([SOX, reverse_complement(SOX).lower(), AP1, SOX])
    (tmp_path / "genome.fa").write_text(f">1 dna:chromosome\n{bases[:25]}\n{bases[25:]}\n")
    (tmp_path / "motifs.txt").write_text(jaspar(SOX2=SOX, FOS__JUN=AP1, Myc="CCACGTGGTT"))
    return {"genome": tmp_path / "genome.fa", "motifs": tmp_path / "motifs.txt"}


def test_both_strands_of_linked_peaks_are_scanned_and_dimers_split(mdata, files, tmp_path):
    gs.pp.link_motifs(mdata, **files)
    assert pairs(mdata, "tf") == {(FORWARD, "SOX2"), (REVERSE, "SOX2"), (DIMER, "FOS"), (DIMER, "JUN")}
    assert set(tmp_path.iterdir()) == set(files.values())


def test_case_is_folded_only_when_asked(mdata, files, caplog):
    gs.pp.link_motifs(mdata, **files)
    assert list(read_links(mdata["atac"]).known_tfs) == ["SOX2", "FOS", "JUN"]
    assert "'Myc'" in caplog.text
    assert "ignore_case=True" in caplog.text
    gs.pp.link_motifs(mdata, **files, ignore_case=True)
    assert "MYC" in read_links(mdata["atac"]).known_tfs

    table = pd.DataFrame({"peak": ["p"], "tf": ["Abr"]})
    with pytest.raises(KeyError, match="ignore_case=True"):
        gs.pp.link_motifs(multiome(["ABR"], ["p"]), table=table)
    with pytest.raises(ValueError, match="'ABR', 'abr'"):
        gs.pp.link_motifs(multiome(["ABR", "abr"], ["p"]), table=table, ignore_case=True)


def test_a_tf_keeps_its_best_motif(mdata, files, tmp_path):
    (tmp_path / "short.txt").write_text(jaspar(SOX2=SOX[:8]).replace("MA0000.1", "short"))
    gs.pp.link_motifs(mdata, genome=files["genome"], motifs=[tmp_path / "short.txt", files["motifs"]])
    best = stored(mdata, "tf").query("peak == @FORWARD")
    assert best["motif"].tolist() == ["MA0000.1"]
    assert best["score"].item() == pytest.approx(10 * np.log2(4 * 100.2 / 100.8), abs=0.05)


def test_a_gene_whose_peak_has_no_sequence_is_unknown(mdata, files):
    gs.pp.link_peaks(mdata, sites(("A", 1, 50, "+"), ("B", 2, 50, "+")))
    gs.pp.link_motifs(mdata, **files)
    assert list(read_links(mdata["atac"]).located_genes) == ["A"]


def test_a_scan_goes_stale_only_when_new_peaks_are_linked(mdata, files):
    gs.pp.link_motifs(mdata, **files)
    gs.pp.link_peaks(mdata, sites(("A", 1, 10, "+")), downstream=0)
    assert set(read_links(mdata["atac"]).peak_gene["peak"]) == {FORWARD, CUT}
    gs.pp.link_peaks(mdata, sites(("A", 1, 60, "+")))
    with pytest.raises(ValueError, match=f"{UNLINKED}.*link_peaks.*link_motifs.*prior=None"):
        read_links(mdata["atac"])


def test_a_ready_table_is_matched_by_interval_and_name(mdata, caplog):
    table = pd.DataFrame({"TF": ["FOS::JUN", "SOX2", "NONE"], "Peak": ["1_5_15", "chr9-1-2", "chr1-20-30"]})
    gs.pp.link_motifs(mdata, table=table)
    assert pairs(mdata, "tf") == {(FORWARD, "FOS"), (FORWARD, "JUN")}
    assert list(read_links(mdata["atac"]).known_tfs) == ["SOX2", "FOS", "JUN"]
    assert "'chr9-1-2'" in caplog.text
    assert "'NONE'" in caplog.text


@pytest.mark.parametrize(
    ("argument", "text", "message"),
    [
        ("genome", ">I\nACGT\n", r"chr1:5-15.*'I'"),
        ("genome", ">chr1\nACGTACGTAC\n", "beyond the end"),
        ("genome", "ACGT\n", "not a FASTA"),
        ("genome", ">1\n" + "N" * 70, "No motif matches"),
        ("motifs", "SOX2\n", "has no motif"),
        ("motifs", ">M1 SOX2\n1 2\n1 2\n1 2\n", "four rows"),
        ("motifs", ">M1 SOX2\n1 2\n1 2\n1 2\n1 -2\n", "never negative"),
        ("motifs", ">M1 SOX2\n1 2\n1 2\n1 2\n1\n", "four rows"),
        ("motifs", ">M1 SOX2\n1 2 3 4\n1 2 3\n1 2 3 4\n", "four columns"),
        ("motifs", "MOTIF SOX2\nletter-probability matrix: w= 2\n1 0 0 0\n", "each of its w positions"),
    ],
)
def test_bad_files_are_refused(mdata, files, argument, text, message):
    files[argument].write_text(text)
    with pytest.raises(ValueError, match=message):
        gs.pp.link_motifs(mdata, **files)
    assert "grnscape_peak_tf" not in mdata["atac"].uns


def test_bad_calls_are_refused(mdata, files, monkeypatch):
    for options in ({}, {"motifs": files["motifs"]}, {"table": pd.DataFrame(), **files}):
        with pytest.raises(ValueError, match="either"):
            gs.pp.link_motifs(mdata, **options)
    with pytest.raises(ValueError, match="link_peaks"):
        gs.pp.link_motifs(multiome(["SOX2"], PEAKS), **files)
    with pytest.raises(TypeError, match="MuData"):
        gs.pp.link_motifs(mdata["atac"], **files)
    monkeypatch.setitem(sys.modules, "pyjaspar", None)
    with pytest.raises(ImportError, match=r"pip install 'grnscape\[jaspar\]'"):
        gs.pp.link_motifs(mdata, genome=files["genome"])


def test_the_jaspar_extra_finds_a_known_site(mdata, files):
    pytest.importorskip("pyjaspar")
    gs.pp.link_motifs(mdata, genome=files["genome"])
    assert (DIMER, "FOS") in pairs(mdata, "tf")
    assert (FORWARD, "FOS") not in pairs(mdata, "tf")


def test_a_jaspar_release_serves_a_mouse_and_says_so(files, caplog):
    pytest.importorskip("pyjaspar")
    mdata = multiome(["A", "Fos"], PEAKS)
    gs.pp.link_peaks(mdata, sites(("A", 1, 50, "+")))
    gs.pp.link_motifs(mdata, genome=files["genome"])
    assert (DIMER, "Fos") in pairs(mdata, "tf")
    assert "orthologues: 'FOS'" in caplog.text
    with pytest.raises(KeyError, match="another case"):
        gs.pp.link_motifs(mdata, genome=files["genome"], ignore_case=False)


@pytest.mark.parametrize(
    ("header", "tfs"),
    [
        ("MA0143.4 SOX2", "SOX2"),
        ("SOX2 MA0143.4", "SOX2"),
        ("MA0143.4_SOX2", "SOX2"),
        ("SOX2.H12CORE.0.P.B", "SOX2"),
        ("SOX2_HUMAN.H11MO.0.A", "SOX2"),
        ("M0001_1.02 (Sox2)_(Mus_musculus)_(DBD_1.00)", "Sox2"),
        ("MA1126.1 FOS::JUN(var.2)", "FOS JUN"),
        ("FOSL2+JUND_MA1145.1", "FOSL2 JUND"),
        ("MA0085.1 Su(H)", "Su(H)"),
        ("MA0063.2 NKX2-5", "NKX2-5"),
    ],
)
def test_jaspar_and_meme_files_agree(header, tfs, tmp_path):
    (tmp_path / "jaspar").write_text(f">{header}\r\nT [0 5]\r\nA [10 0]\r\nC [0 0]\r\nG [0 5]\r\n")
    matrix = "letter-probability matrix: alength= 4 w= 2 nsites= 10 E= 0\n 1 0 0 0\n 0 0 5e-1 .5\nURL none"
    (tmp_path / "meme").write_text(f"MEME version 4\n\nMOTIF {header}\n{matrix}")
    first, second = read_motifs([tmp_path / "jaspar", tmp_path / "meme"])
    assert first.tfs == second.tfs == tuple(tfs.split())
    assert first.counts.tolist() == second.counts.tolist() == [[10, 0, 0, 0], [0, 0, 5, 5]]


@pytest.mark.parametrize("seed", range(4))
def test_sequences_do_not_depend_on_line_length(seed, tmp_path):
    rng = np.random.default_rng(seed)
    genome, width = {name: "".join(rng.choice(list("ACGTn"), 100)) for name in "1234"}, rng.integers(1, 120)
    lines = (
        [f">chr{name} a->b", *(bases[at : at + width] for at in range(0, 100, width))] for name, bases in genome.items()
    )
    (path := tmp_path / "g.fa.gz").write_bytes(gzip.compress("\r\n".join(map("\r\n".join, lines)).encode()))
    peaks = pd.DataFrame({"chrom": list("4131"), "start": [90, 0, 17, 50], "end": [105, 100, 18, 70]})
    expected = [genome[chrom][start:end].encode() for chrom, start, end in peaks.itertuples(index=False)]
    assert fasta.read_sequences(path, peaks).tolist() == expected


@pytest.mark.parametrize(("seed", "pvalue"), [(0, 1e-2), (1, 1e-3), (2, 5e-5)])
def test_hits_equal_a_plain_scan_with_listed_thresholds(seed, pvalue, monkeypatch):
    monkeypatch.setattr(scan, "MOTIFS_PER_PANEL", 4)
    monkeypatch.setattr(scan, "SEQUENCES_PER_TASK", 7)
    rng = np.random.default_rng(seed)
    motifs = [np.rint(50 * rng.dirichlet([0.4] * 4, width)) for width in rng.permutation([1, 3, 4, 5, 5, 6, 7])]
    letters, shares = list("ACGTacgtN"), [0.12] * 8 + [0.04]
    sequences = ["".join(rng.choice(letters, length, p=shares)) for length in [1, 4, *rng.integers(1, 300, 28)]]
    expected = {}
    for motif, counts in enumerate(motifs):
        scores = np.rint(100 * toys.plain_log_odds(counts))
        threshold = toys.plain_threshold(scores, pvalue)
        best = {(place, motif): toys.plain_best_score(bases, scores) for place, bases in enumerate(sequences)}
        expected |= {pair: score / 100 for pair, score in best.items() if score >= threshold}
    assert 20 < len(expected) < len(motifs) * len(sequences)
    for n_jobs in (1, 2):
        hits = scan.scan([sequence.encode() for sequence in sequences], motifs, pvalue, n_jobs)
        assert hits.set_index(["sequence", "motif"])["score"].to_dict() == pytest.approx(expected, abs=1e-4)


def test_a_long_sharp_motif_does_not_overflow():
    word = "ACGGT" * 12
    hits = scan.scan([word.encode(), b"A" * 80, b"N" * 80], [1e4 * toys.counts_of(word)], 5e-5, 1)
    assert hits["sequence"].tolist() == [0]
    assert hits["score"].item() == pytest.approx(120)
