import gzip
import re

import pandas as pd
import pytest

from grnscape._input.names import select
from grnscape._io.gene_sets import read_gmt
from grnscape._io.tables import read_edges, read_names
from grnscape._io.tables.values import as_positions

CLEAN = "source,target,weight\nSOX2,NA,0.5\nNKX2-5,KLF4,-1.25\n"
SAVED = {
    "windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "tabs": CLEAN.replace(",", "\t"),
    "spaces": CLEAN.replace(",", "  "),
    "decimal comma": "sep=;\n" + CLEAN.replace(",", ";").replace(".", ","),
    "title and blank rows": "My network,,\n,,\n" + CLEAN.replace("\n", "\n,,\n\n"),
    "trailing separators": CLEAN.replace("5\n", "5,\n"),
    "joined files": CLEAN.replace("NKX", "source,target,weight\n# second part\nNKX"),
    "write.table": '"source" "target" "weight"\n"7" "SOX2" "NA" 0.5\n"3" "NKX2-5" "KLF4" -1.25\n',
    "write.table without quotes": "source\ttarget\tweight\n1\tSOX2\tNA\t0.5\n2\tNKX2-5\tKLF4\t-1.25\n",
    "header as a comment": "# " + CLEAN,
    "stray tab": CLEAN.replace("NA", "\tNA"),
    "markdown fence": f"```csv\n{CLEAN}```\n",
    "row names and quotes": '"","Weight ","TF","Target gene"\n"1",0.5," SOX2\xa0","NA"\n"2",−1.25,"NKX2-5","KLF4"',
}


@pytest.mark.parametrize("text", SAVED.values(), ids=SAVED)
def test_a_saved_table_equals_the_clean_one(text, tmp_path):
    (tmp_path / "a.csv").write_bytes(text.encode())
    (tmp_path / "a.csv.gz").write_bytes(gzip.compress(text.encode()))
    for path in tmp_path.iterdir():
        assert read_edges(path, "prior").to_numpy().tolist() == [["SOX2", "NA", 0.5], ["NKX2-5", "KLF4", -1.25]]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", b"source;target;weight\nA;B;1,200\n", "'1,200'"),
        ("a.csv", b"source,target,weight\nA,B,0,5\n", "longer than its header"),
        ("a.csv", b"source\ttarget\nA\tB\t0.5\n", "row names"),
        ("a.csv", b"source,target\nA,B\n1,2,3,4,5,6,7,8\n", "longer than its header"),
        ("a.csv", b"source,target\n1,2,3,4,5,6,7,8\n", "longer than its header"),
        ("a.csv", b'source,target\n"A,B\n', "unclosed quote"),
        ("a.csv", b"source,target\nA,\n", "no target"),
        ("a.csv", b"source,target,directed\nA,B,maybe\n", "True or False"),
        ("a.csv", b"A,B\n", "needs a header"),
        ("a.csv", b"", "needs a header"),
        ("a.csv", b"bound,binder\nA,B\nA,C\n", "needs a header.*bound"),
        ("a.csv", b"one,other,p\nA,B,0.5\n", "needs a header"),
        ("a.csv", b"source,target", "no rows"),
        ("a.csv", CLEAN.encode("utf-16"), "UTF-8"),
        ("a.xlsx", b"PK", "workbook"),
    ],
)
def test_an_ambiguous_table_is_refused(name, content, message, tmp_path):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(ValueError, match=message):
        read_edges(tmp_path / name, "prior", directions=True)


def test_directions_in_any_spelling_are_read_only_where_they_matter():
    table = pd.DataFrame({"source": "A", "target": list("BCDEF"), "directed": ["Yes", "no", "F", None, True]})
    assert read_edges(table, "prior", directions=True)["directed"].tolist() == [True, False, False, True, True]
    assert list(read_edges(table.assign(directed="unknown"), "graph")) == ["source", "target"]


@pytest.mark.parametrize("mark", ";|")
def test_a_list_inside_a_column_is_not_taken_for_columns(mark, tmp_path):
    (tmp_path / "names").write_text("gene,aliases\nSOX2,a;b;c\nKLF4,d;e;f\n".replace(";", mark))
    assert read_names(tmp_path / "names") == ["SOX2", "KLF4"]


@pytest.mark.parametrize(
    "text", ["2000000", "2000000.0", "2,000,000", "2.000.000", "2\xa0000\xa0000", "2e+06", "2.000000E+06"]
)
def test_positions_in_any_exact_spelling(text):
    assert as_positions(pd.Series([text, "17"], name="tss", dtype=object), "annotation").tolist() == [2_000_000, 17]


@pytest.mark.parametrize("text", ["1.82E+08", "12.5", "-3", "n/a"])
def test_inexact_positions_are_refused(text):
    with pytest.raises(ValueError, match="all their digits"):
        as_positions(pd.Series([text], name="tss", dtype=object), "annotation")


@pytest.mark.parametrize(
    "text",
    [
        "SOX2\nKLF4",
        '\ufeffTF\r\n"SOX2"\r\n\r\n KLF4 ;\r\n',
        "My genes,\n,Gene\n1,SOX2\n2,KLF4\n",
        "# TFs\nSOX2\t1\nKLF4\t2",
        "```csv\ngene\nSOX2\nKLF4\n```",
        "SOX2, KLF4\n",
        'description,HGNC symbol\n"box 2, HMG; stem",SOX2\nzinc finger,KLF4',
        '"","x"\n"1","SOX2"\n"2","KLF4"',
        ",0\n0,SOX2\n1,KLF4",
        '"x"\n"1" "SOX2"\n"2" "KLF4"',
        '"1" "SOX2"\n"2" "KLF4"',
        '"family" "gene"\n"a" "HMG box" "SOX2"\n"b" "ZF" "KLF4"',
        "SOX2,HMG\t\nKLF4,ZF\n",
        "SOX2,KLF4\t\n",
        "SOX2\n\tKLF4\n",
        "SOX2 KLF4",
        "family\tgene\nSOX2\tHMG\tSOX2\nKLF4\tZF\tKLF4",
        "gene\tTF\nA\tSOX2\nB\tKLF4",
        "target,source\nA,SOX2\nB,KLF4",
        "SOX2\tA\tActivation\t1;2\nKLF4\tB\tUnknown\t3",
        ",HGNC symbol,Is TF?,TF tested by PBM?\n0,SOX2,Yes,No\n1,RPL3,No,Yes\n2,KLF4,Yes,No",
        "gene,TF\nSOX2,TRUE\nRPL3,FALSE\nKLF4,TRUE\nACTB,",
        ",is_tf\nSOX2,1\nRPL3,0\nKLF4,1",
    ],
)
def test_lists_of_names(text, tmp_path):
    (tmp_path / "names").write_bytes(text.encode())
    assert read_names(tmp_path / "names") == ["SOX2", "KLF4"]


def test_a_list_in_the_home_folder_with_accents_as_macos_writes_them(tmp_path, monkeypatch):
    for variable in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(variable, str(tmp_path))
    (tmp_path / "genes.txt").write_text("e\u0301bony\n", encoding="utf-8")
    assert select("~/genes.txt", pd.DataFrame(index=["w", "\xe9bony"]), "genes").tolist() == [False, True]


@pytest.mark.parametrize(
    ("text", "argument", "names"),
    [
        ("TF\nALB\n", "genes", "TF ALB"),
        ("ALB\nTF\nSOX2\n", "genes", "ALB TF SOX2"),
        ("ALB,TF,SOX2\n", "genes", "ALB TF SOX2"),
        ("gene\nTF\nALB\n", "genes", "TF ALB"),
        ("TF\nSOX2\n", "tfs", "SOX2"),
        ("SOX2\nTF\n", "tfs", "SOX2 TF"),
        ("Census,\ngene,is_tf\nSOX2,Yes\nALB,No\n", "tfs", "SOX2"),
        ("SOX2\tTF\nALB\tTF\n", "tfs", "SOX2 ALB"),
        ("gene,type\nSOX2,TF\nALB,target\n", "tfs", "SOX2"),
        ("gene,TF\nSOX2,TF\nALB,\n", "tfs", "SOX2"),
        ("source,target\nSOX2,TF\nMYC,ACTB\n", "tfs", "SOX2 MYC"),
        ("TF,gene\nSOX2,ALB\n", "genes", "ALB"),
        ("TF,gene\nMYC,ALB\n", "tfs", "MYC"),
        ("gene,SOX2\nALB,0.5\n", "genes", "ALB"),
        ("", "genes", ""),
        ("gene,source\nSOX2,Lambert\n", "tfs", "SOX2"),
        ("gene,symbol\nENSG01,SOX2\n", "tfs", "SOX2"),
        ("gene,is_tf\nSOX2,Yes\nALB,No\n", "genes", "SOX2 ALB"),
    ],
)
def test_the_data_and_the_argument_settle_what_a_list_means(text, argument, names, tmp_path):
    (tmp_path / "names").write_text(text)
    assert read_names(tmp_path / "names", argument, ["ALB", "TF", "SOX2"]) == names.split()


@pytest.mark.parametrize(
    "table",
    [
        pd.DataFrame({"HGNC symbol": ["ALB", "SOX2"], "Is TF?": ["No", "Yes"]}),
        pd.DataFrame({"is_tf": [False, True]}, index=["ALB", "SOX2"]),
        pd.DataFrame({"source": ["SOX2"], "target": ["ALB"]}),
        pd.DataFrame(["SOX2"]),
    ],
)
def test_a_data_frame_of_tfs_is_read_like_its_file(table):
    assert select(table, pd.DataFrame(index=["ALB", "SOX2"]), "tfs").tolist() == [False, True]


def test_doubts_about_a_list_are_named(tmp_path, caplog):
    (path := tmp_path / "names").write_text("gene,CisBP TF,GO TF\nSOX2,Yes,No\nALB,No,Yes\n")
    with pytest.raises(ValueError, match="'CisBP TF', 'GO TF'"):
        read_names(path, "tfs")
    path.write_text("gene,curated\nSOX2,Yes\nKLF4,No\n")
    assert read_names(path, "tfs") == ["SOX2", "KLF4"]
    path.write_text("SOX2,KLF4\nMYC\n")
    assert read_names(path, "tfs", ["SOX2", "KLF4", "MYC"]) == ["SOX2", "MYC"]
    assert re.search(r"(?s)WARNING.*'curated'.*WARNING.*'KLF4'", caplog.text)


def test_names_may_have_spaces(tmp_path):
    (tmp_path / "names").write_text("cell 1\ncell 2\n")
    assert read_names(tmp_path / "names", "cells", ["cell 1", "cell 2"]) == ["cell 1", "cell 2"]


@pytest.mark.parametrize(
    "text",
    [
        "one\tA\tB\ntwo\tC\n",
        "one\thttp://a.org\tA\tB\ntwo\tword\tC\n",
        "one\tna\tA\tB\ntwo\tna\tC\n",
        "one\tone\tA\tB\ntwo\ttwo\tC\n",
        "one,A,B\ntwo,C,\n",
    ],
)
def test_gene_sets_keep_their_first_gene(text, tmp_path):
    (tmp_path / "sets.gmt").write_text(text)
    assert read_gmt(tmp_path / "sets.gmt") == {"one": ["A", "B"], "two": ["C"]}
