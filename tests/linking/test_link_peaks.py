import gzip

import numpy as np
import pandas as pd
import pytest
from linking.toys import gtf_line, multiome, pairs, sites, stored

import grnscape as gs

SPELLINGS = ["chr1:{}-{}", "chr1-{}-{}", "chr1_{}_{}", "1-{}-{}", "NC_000001.11_{}_{}", "chr1:{:,}-{:,}"]


def base(position):
    """The peak that covers one 1-based position."""
    return f"chr1:{position - 1}-{position}"


@pytest.mark.parametrize("source", ["table", "gtf"])
@pytest.mark.parametrize(
    ("strand", "downstream", "first", "last"),
    [("+", 0, 50_000, 100_000), ("-", 0, 100_000, 150_000), ("+", 7, 50_000, 100_007), ("-", 7, 99_993, 150_000)],
)
def test_the_window_ends_exactly(source, strand, downstream, first, last, tmp_path):
    mdata = multiome(["A"], map(base, [first - 1, first, last, last + 1]))
    annotation = sites(("A", "chr1", 100_000, strand))
    if source == "gtf":
        span = (100_000, 120_000) if strand == "+" else (80_000, 100_000)
        (annotation := tmp_path / "a.gtf").write_text(gtf_line(1, "gene", *span, strand, 'gene_id "A";'))
    gs.pp.link_peaks(mdata, annotation, downstream=downstream)
    assert pairs(mdata, "gene") == {(base(first), "A"), (base(last), "A")}
    assert sorted(stored(mdata, "gene")["distance"]) == [-50_000, downstream]


@pytest.mark.parametrize("seed", range(8))
def test_links_equal_a_comparison_of_every_base(seed):
    rng = np.random.default_rng(seed)
    starts, widths = rng.integers(0, 300, 60), rng.geometric(0.05, 60)
    peaks = {f"chr{c}:{s}-{s + w}": (c, s, s + w) for c, s, w in zip(rng.choice(3, 60), starts, widths, strict=True)}
    table = sites(*((f"g{rng.integers(12)}", rng.integers(4), rng.integers(1, 300), s) for s in "+-" * 10))
    upstream, downstream = rng.integers(0, 40, 2)
    expected = {}
    for gene, chrom, tss, strand in table.itertuples(index=False):
        for name, (place, start, end) in peaks.items():
            offsets = (np.arange(start + 1, end + 1) - tss) * (1 if strand == "+" else -1)
            if place == chrom and len(inside := offsets[(offsets >= -upstream) & (offsets <= downstream)]):
                expected[name, gene] = min(expected.get((name, gene), np.inf), np.abs(inside).min())
    mdata = multiome(table["gene"].unique(), peaks)
    gs.pp.link_peaks(mdata, table, upstream=upstream, downstream=downstream)
    links = stored(mdata, "gene")
    assert len(links) == len(expected)
    assert links.set_index(["peak", "gene"])["distance"].abs().to_dict() == expected


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_every_spelling_gives_the_same_links(spelling):
    near, far = spelling.format(1000, 2000), spelling.format(70_000, 80_000)
    ready = (pd.DataFrame({"peak": [other.format(1000, 2000)], "gene": ["A"]}) for other in SPELLINGS)
    for annotation in (*(sites(("A", chrom, 3000, "+")) for chrom in ("chr1", 1, "NC_000001.11")), *ready):
        gs.pp.link_peaks(mdata := multiome(["A"], [near, far]), annotation)
        assert pairs(mdata, "gene") == {(near, "A")}


@pytest.mark.parametrize(
    ("peak", "chrom"),
    [
        ("chrM:1-9", "MT"),
        ("chrUn_KI270742v1_1_9", "chrUn_KI270742v1"),
        ("NC_000086.8:1-9", "chrX"),
        ("2L-1-9", "chr2L"),
    ],
)
def test_unusual_chromosomes(peak, chrom):
    gs.pp.link_peaks(mdata := multiome(["A"], [peak, "chr1:1-9"]), sites(("A", chrom, 50, "+")))
    assert pairs(mdata, "gene") == {(peak, "A")}


@pytest.mark.parametrize("features", [["exon"], ["transcript", "exon"], ["exon", "gene", "transcript"]])
def test_a_gzipped_gtf_gives_genes_by_whatever_lines_it_has(features, tmp_path):
    spans = {"gene": [(100, 900)], "transcript": [(100, 700), (300, 900)], "exon": [(100, 200), (800, 900)]}
    attributes = 'gene_id "ENSG01.5"; havana_gene "X"; gene_name "A";'
    text = "".join(gtf_line(1, feature, *span, "-", attributes) for feature in features for span in spans[feature])
    (path := tmp_path / "a.GTF.gz").write_bytes(gzip.compress(f"#!genome-build test\n{text}".encode()))
    for gene in ("A", "ENSG01"):
        gs.pp.link_peaks(mdata := multiome([gene], map(base, [700, 899, 900])), path, downstream=0)
        assert pairs(mdata, "gene") == {(base(900), gene)}


def test_gene_ids_tell_apart_genes_of_one_symbol(tmp_path):
    lines = [gtf_line(n, "gene", 50, 90, "+", f'gene_id "ENSG0{n}"; gene_name "A";') for n in (1, 2)]
    (path := tmp_path / "a.gtf").write_text("".join(lines))
    mdata = multiome(["A", "A-1"], ["chr1:1-9", "chr2:1-9"])
    mdata["rna"].var["gene_ids"] = ["ENSG01", "ENSG02"]
    gs.pp.link_peaks(mdata, path)
    assert pairs(mdata, "gene") == {("chr1:1-9", "A"), ("chr2:1-9", "A-1")}


def test_genes_without_a_start_site_are_unknown_and_listed(caplog):
    mdata = multiome(["A", "lonely", "lost"], ["chr1:1-9"])
    gs.pp.link_peaks(mdata, sites(("A", 1, 50, "+"), ("lonely", 2, 50, "+"), ("foreign", 1, 50, "+")))
    assert pairs(mdata, "gene") == {("chr1:1-9", "A")}
    assert list(mdata["atac"].uns["grnscape_peak_gene"]["located_genes"]) == ["A", "lonely"]
    assert "1 of 3 genes" in caplog.text
    assert "'lost'" in caplog.text


@pytest.mark.parametrize(
    ("annotation", "options", "error", "message"),
    [
        (sites(("SOX2", "I", 50, "+")), {}, ValueError, "'chr1:1-9'.*'I:50'"),
        (pd.DataFrame({"peak": ["chr1:2-9"], "gene": ["SOX2"]}), {}, KeyError, "'chr1:2-9'.*'chr1:1-9'"),
        (sites(("Sox2", 1, 50, "+")), {}, KeyError, "'Sox2'.*'SOX2'"),
        (sites(("SOX2", 1, 50, ".")), {}, ValueError, "as the strand"),
        (sites(("SOX2", 1, 50.5, "+")), {}, ValueError, "whole numbers"),
        (sites(("SOX2", 1, 50, "+")).drop(columns="strand"), {}, ValueError, "needs the columns"),
        (sites(("SOX2", 1, 50, "+")), {"upstream": -1}, ValueError, "`upstream`"),
        (sites(("SOX2", 1, 50, "+")), {"atac_mod": "peaks"}, KeyError, "atac_mod"),
        ("absent.gtf", {}, ValueError, "no file"),
        (None, {}, ValueError, "muon"),
        (["SOX2"], {}, TypeError, "DataFrame"),
    ],
)
def test_refusals_leave_nothing_behind(annotation, options, error, message):
    mdata = multiome(["SOX2"], ["chr1:1-9"])
    with pytest.raises(error, match=message):
        gs.pp.link_peaks(mdata, annotation, **options)
    assert not mdata["atac"].uns


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.gff3", gtf_line(1, "gene", 5, 9, "+", "Note=A").encode(), "Note=A.*gene_id or ID"),
        ("a.gtf.gz", gzip.compress(gtf_line(1, "gene", 5, 9, "+", 'gene_id "A";').encode())[:-9], "gzip"),
        ("a.gtf", b"1,test,gene,5,9\n", "tab-separated"),
    ],
    ids=["no identifier", "cut short", "commas"],
)
def test_a_broken_gtf_is_refused(name, content, message, tmp_path):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(ValueError, match=message):
        gs.pp.link_peaks(multiome(["A"], ["chr1:1-9"]), tmp_path / name)


def test_peaks_without_coordinates_need_ready_links():
    mdata = multiome(["A"], ["peak1", "peak2"])
    with pytest.raises(ValueError, match=r"'peak1'.*ready links"):
        gs.pp.link_peaks(mdata, sites(("A", 1, 50, "+")))
    gs.pp.link_peaks(mdata, pd.DataFrame({"peak": ["peak2", "peak2", "peak3"], "gene": "A"}))
    assert stored(mdata, "gene").to_numpy().tolist() == [["peak2", "A"]]


def test_another_species_is_refused_though_a_name_matches_by_chance(tmp_path):
    human = ["C3", "SOX2", "KLF4", "MYC", "FOS", "JUN"]
    lines = (gtf_line("chr1", "gene", 300, 400, "+", f'gene_id "{gene}";') for gene in human)
    (tmp_path / "human.gtf").write_text("".join(lines))
    for annotation in (tmp_path / "human.gtf", sites(*((gene, "chr1", 300, "+") for gene in human))):
        with pytest.raises(KeyError, match=r"another case.*'Sox2'"):
            gs.pp.link_peaks(multiome(map(str.title, human), ["chr1:100-200"]), annotation)
