"""Networks, annotations and motifs, as the field's tools write them."""

import json
import logging

import numpy as np
import pandas as pd
import pytest
from linking.toys import counts_of, gtf_line, multiome, pairs, sites, stored

import grnscape as gs
from grnscape._io.motifs import read_motifs
from grnscape._io.tables import read_edges


@pytest.fixture
def save(tmp_path):
    def save(text, name="file.txt"):
        (tmp_path / name).write_text(text)
        return tmp_path / name

    return save


def warned(caplog):
    return " ".join(record.getMessage() for record in caplog.records if record.levelno == logging.WARNING)


CTX = """,,Enrichment,Enrichment\n,,NES,TargetGenes\nTF,MotifID,,
A,m1,3.5,"[('X', 0.5), ('Y', 1e-1)]"\nA,m2,3.1,"[(np.str_('Y'), np.float64(2.0))]"\n"""
BASE_GRN = "peak_id,gene_short_name,A,B\nchr1_1_9,X,1.0,0.0\nchr1_20_29,Y,1.0,0.0\nchr1_40_49,Z,0.0,0.0\n"
WEIGHTED = {
    "GENIE3": "regulatoryGene\ttargetGene\tweight\nA\tX\t0.5\nA\tY\t2\n",
    "GRNBoost2": "A\tX\t0.5\nA\tY\t2\n",
    "pySCENIC's adjacencies": "TF,target,importance,regulation,rho\nA,X,0.5,1,0.1\nA,Y,2,1,0.3\n",
    "pySCENIC's ctx": CTX,
    "CellOracle's links": ",source,target,coef_mean,coef_abs,p,-logp\n0,A,X,0.5,0.5,0.1,1\n1,A,Y,2,2,0.01,2\n",
    "BEELINE": "Gene1\tGene2\tEdgeWeight\nA\tX\t0.5\nA\tY\t2\n",
    "ARACNe": "Regulator\tTarget\tMI\tpvalue\nA\tX\t0.5\t0.1\nA\tY\t2\t0\n",
    "a name like a weight's": "tf,target,corr_pvalue,Spearman corr\nA,X,0.1,0.5\nA,Y,0.2,2\n",
}
UNWEIGHTED = {
    "TRRUST": "A\tX\tActivation\t111\nA\tY\tUnknown\t222;333\n",
    "pairs": "A\tX\nA\tY\n",
    "OmniPath": "source\ttarget\tsource_genesymbol\ttarget_genesymbol\tis_inhibition\nP1\tP2\tA\tX\t0\nP1\tP3\tA\tY\t0",
    "CellOracle's base GRN": BASE_GRN,
    "a database as the source": "TF,target,source,score\nA,X,ChEA,high\nA,Y,ENCODE,low\n",
}


@pytest.mark.parametrize("tool", WEIGHTED | UNWEIGHTED)
def test_networks(tool, save, caplog):
    expected = [["A", "X", 0.5], ["A", "Y", 2]] if tool in WEIGHTED else [["A", "X"], ["A", "Y"]]
    assert read_edges(save((WEIGHTED | UNWEIGHTED)[tool]), "graph").to_numpy().tolist() == expected
    assert not warned(caplog)


def test_networks_as_the_tools_hold_them(save):
    ctx = pd.read_csv(save(CTX), header=[0, 1], index_col=[0, 1])
    ctx["Enrichment", "TargetGenes"] = [[("X", 0.5)], [("Y", 2.0)]]
    trrust = pd.read_table(save(UNWEIGHTED["TRRUST"]), header=None)
    for table in (ctx, trrust, pd.read_csv(save(BASE_GRN))):
        assert read_edges(table, "prior")[["source", "target"]].to_numpy().tolist() == [["A", "X"], ["A", "Y"]]


def test_repression_gives_a_negative_weight(save):
    trrust = save("A\tX\tUnknown\t1\nA\tY\tRepression\t2\nA\tY\tUnknown\t3\n")
    omnipath = pd.DataFrame(
        {"source": "A", "target": [*"XYZ"], "is_stimulation": [1, 0, 0], "is_inhibition": [1, 1, 1]}
    )
    for table in (trrust, omnipath):
        assert read_edges(table, "prior")["weight"].tolist() == [1, -1, -1]


@pytest.mark.parametrize(
    ("columns", "weights"),
    [
        ({"sign": [1, -1]}, [1, -1]),
        ({"effect": ["activates", "represses"]}, [1, -1]),
        ({"importance": [3, 2], "regulation": [0, -1], "rho": [0.01, -0.4]}, [3, -2]),
        ({"weight": [3, -2], "sign": ["+", "-"]}, [3, -2]),
    ],
)
def test_a_column_of_signs_counts_once(columns, weights):
    table = pd.DataFrame({"source": "A", "target": ["X", "Y"], **columns})
    assert read_edges(table, "prior")["weight"].tolist() == weights


def test_doubtful_weights_are_named_where_they_would_matter(caplog):
    table = pd.DataFrame({"source": "A", "target": ["X", "Y"]})
    with pytest.raises(ValueError, match="'score'"):
        read_edges(table.assign(score=[1, 2]), "graph")
    with pytest.raises(ValueError, match="'importance_TF2G', 'rho'"):
        read_edges(table.assign(importance_TF2G=[1, 2], rho=[0.1, 0.3]), "graph")
    with pytest.raises(ValueError, match="'score'"):
        read_edges(table.assign(score=[0, 2]), "prior")
    assert list(read_edges(table.assign(score=[1, 2]), "edges")) == list(table)
    assert not warned(caplog)
    assert list(read_edges(table.assign(score=[1, 2]), "prior")) == list(table)
    assert "'score'" in warned(caplog)
    assert list(read_edges(table.assign(support=[1, 2]), "graph")) == list(table)
    assert "'support'" in warned(caplog)


ANNOTATIONS = {
    "Cell Ranger ARC 1": "peak\tgene\tdistance\tpeak_type\nchr1_1_9\t\t\tintergenic\n"
    "chr1_100_900\tB;A\t0;-100\tdistal;promoter\n",
    "Cell Ranger ARC 2": "chrom\tstart\tend\tgene\tdistance\tpeak_type\nchr1\t1\t9\t\t\tintergenic\n"
    "chr1\t100\t900\tB\t0\tdistal\nchr1\t100\t900\tA\t0\tpromoter\n",
    "linkage": "chr1\t1\t9\tchr1\t100\t900\t<_intergenic><B_distal>\t0.5\t.\t.\t7\t495\tpeak-peak\n"
    "chr1\t100\t900\tchr1\t999\t1000\t<B_distal><A>\t0.5\t.\t.\t7\t499\tpeak-gene\n",
    "linkage, gene first": "chr1\t9\t10\tchr1\t100\t900\t<A><B_distal>\t0.5\t.\t.\t7\t499\tgene-peak\n",
    "BioMart": "Gene stable ID\tGene name\tChromosome/scaffold name\tTranscription start site (TSS)\tStrand\n"
    "ENSG01\tA\t1\t1000\t1\nENSG02\t\t1\t1000\t1\n",
    "BioMart's genes": "Gene name,Chromosome/scaffold name,Gene start (bp),Gene end (bp),Strand\n"
    "A,1,1000,90000,1\nB,1,50,1000,-1\n,1,5,9,1\n",
    "biomaRt": '"external_gene_name" "chromosome_name" "transcription_start_site" "strand"\n"1" "A" "1" 1000 1\n',
    "Signac's annotation": "seqnames,start,end,strand,gene_name,type\nchr1,10,50,-,A,exon\nchr1,80,99,-,A,exon\n"
    "chr1,10,50,-,B,exon\nchr1,950,990,-,B,exon\n",
    "Signac's links": "seqnames,start,end,strand,score,gene,peak\nchr1,500,1000,*,0.1,A,chr1-100-900\n",
    "Signac's ClosestFeature": "gene_name,closest_region,query_region,distance\nA,chr1-1000-2000,chr1-100-900,99\n",
    "CellOracle": ",peak_id,gene_short_name\n0,chr1_100_900,A\n",
    "FlyBase": gtf_line(1, "gene", 1000, 2000, "+", 'gene_id "FBgn01"; gene_symbol "A";'),
    "Ensembl's GFF3": "##gff-version 3\n"
    + gtf_line(1, "ncRNA_gene", 1000, 2000, "+", "ID=gene:ENSG01;Name=A;gene_id=ENSG01")
    + gtf_line(1, "mRNA", 1000, 2000, "+", "ID=transcript:ENST01;Parent=gene:ENSG02;Name=B")
    + "##FASTA\n>1\nACGT\n",
    "NCBI's GFF3": gtf_line("NC_000001.11", "gene", 1000, 2000, "+", "ID=gene-1;Note=a%3Bb;gene=%41;gene_biotype=B"),
}


@pytest.mark.parametrize("tool", ANNOTATIONS)
def test_annotations(tool, save):
    gs.pp.link_peaks(mdata := multiome("AB", ["chr1:100-900", "chr2:1-9"]), save(ANNOTATIONS[tool]), downstream=0)
    assert pairs(mdata, "gene") == {("chr1:100-900", "A")}


def test_a_peak_in_a_genes_body_is_not_at_its_start(save, caplog):
    mdata = multiome("AB", ["chr1:100-900"])
    gs.pp.link_peaks(mdata, save(ANNOTATIONS["Cell Ranger ARC 1"]), downstream=1000)
    assert stored(mdata, "gene").to_numpy().tolist() == [["chr1:100-900", "A", -100]]
    assert "gene's body" in warned(caplog)


def test_celloracles_base_grn_gives_both_kinds_of_link(save):
    mdata = multiome("ABXY", ["chr1:1-9", "chr1:20-29"])
    gs.pp.link_peaks(mdata, save(BASE_GRN))
    gs.pp.link_motifs(mdata, table=save(BASE_GRN))
    assert pairs(mdata, "gene") == {("chr1:1-9", "X"), ("chr1:20-29", "Y")}
    assert pairs(mdata, "tf") == {("chr1:1-9", "A"), ("chr1:20-29", "A")}


def test_symbols_in_a_column_give_links_by_identifier():
    mdata = multiome(["ENSG01", "ENSG02"], ["chr1:0-7"])
    mdata["rna"].var["symbol"] = ["A", "SOX2"]
    gs.pp.link_peaks(mdata, sites(("A", 1, 50, "+")), gene_symbols="symbol")
    gs.pp.link_motifs(mdata, table=pd.DataFrame({"peak": ["chr1:0-7"], "tf": ["SOX2"]}), gene_symbols="symbol")
    assert pairs(mdata, "gene") | pairs(mdata, "tf") == {("chr1:0-7", "ENSG01"), ("chr1:0-7", "ENSG02")}
    assert list(mdata["atac"].uns["grnscape_peak_tf"]["known_tfs"]) == ["ENSG02"]
    assert list(mdata["rna"].var) == ["symbol"]


def test_another_assembly_is_refused():
    rng = np.random.default_rng(0)
    tss, distal = rng.integers(10**6, 10**8, 1000), rng.integers(10**6, 10**8, 5000)
    table = sites(*((f"g{gene}", 1, site, "+") for gene, site in enumerate(tss)))
    moved = table.assign(tss=tss + 200_000)

    def link(starts, annotation, width=500, **options):
        mdata = multiome(table["gene"], (f"chr1:{start}-{start + width}" for start in np.unique(starts)))
        gs.pp.link_peaks(mdata, annotation, **options)

    link(starts := np.r_[tss[:300] - 250, distal], table)
    with pytest.raises(ValueError, match=r"different assemblies.*check_assembly=False"):
        link(starts, moved)
    link(starts, moved, check_assembly=False)
    link(distal[np.abs(distal[:, None] - tss).min(axis=1) > 2000], table)  # without promoters
    link(np.arange(0, 10**8, 50_000), table, width=50_000)  # tiles


WORD = "ATGACTC"
COUNTS, SHARES = ("".join("\t".join(map(str, row)) + "\n" for row in counts_of(WORD) / by) for by in (5, 100))
NUMBERED = "".join(f"{number:02d} {row} N\n" for number, row in enumerate(COUNTS.splitlines(), start=1))
MOTIFS = {
    "MEME's output": f"MOTIF SOX2 MEME-1\twidth = 7\nBL MOTIF\nletter-probability matrix: w= 7\n{SHARES}{'-' * 80}\n",
    "HOMER": f">{WORD}\tSOX2(HMG)/mES-Sox2-ChIP-Seq(GSE11431)/Homer\t6.0\t-1e+03\n{SHARES}",
    "HOCOMOCO": f"# version 11\n>SOX2_HUMAN.H11MO.0.A\n{COUNTS}",
    "cluster-buster": f">SOX2\n# WEIGHT: 2\n{COUNTS}\n",
    "TRANSFAC": f"AC  M01\nXX\nID  V$SOX2_01\nXX\nP0  A C G T\n{NUMBERED}XX\n//\n",
    "TRANSFAC from JASPAR": f"AC MA0143.4\nXX\nID SOX2\nXX\nPO\tA\tC\tG\tT\n{NUMBERED}XX\n//\n",
}


@pytest.mark.parametrize("tool", MOTIFS)
def test_motifs(tool, save):
    motifs = read_motifs(save(MOTIFS[tool] * 2))
    assert [(motif.tfs, motif.counts.tolist()) for motif in motifs] == [(("SOX2",), (counts_of(WORD) / 5).tolist())] * 2


def test_a_square_matrix_follows_the_rest_of_its_file(save):
    square = ">SOX2\n9 0 0 0\n9 0 0 0\n0 9 0 0\n0 9 0 0\n"
    assert read_motifs(save(square + MOTIFS["HOCOMOCO"]))[0].counts[1].tolist() == [9, 0, 0, 0]
    assert read_motifs(save(square))[0].counts[1].tolist() == [0, 0, 9, 9]


def test_protein_names_are_translated_or_said_to_be_lost(save, caplog):
    mdata = multiome(["SOX2", "NFATC1"], ["chr1:0-7"])
    gs.pp.link_peaks(mdata, sites(("SOX2", 1, 50, "+")))
    files = {
        "genome": save(f">1\n{WORD}\n", "genome.fa"),
        "motifs": save("".join(f">{name}.H12CORE.0.P.B\n{COUNTS}" for name in ("SOX2", "NFAC1"))),
    }
    record = {"name": "NFAC1.H12CORE.0.P.B", "tf": "NFAC1"}
    record["masterlist_info"] = {"species": {"HUMAN": {"gene_symbol": "NFATC1"}, "MOUSE": {"gene_symbol": "Nfatc1"}}}
    for names in (
        {"NFAC1": "NFATC1"},
        save("Model\tTranscription factor\nNFAC1.H12CORE.0.P.B\tNFATC1\n", "annotation.tsv"),
        save(json.dumps(record), "annotation.jsonl"),
    ):
        gs.pp.link_motifs(mdata, **files, motif_names=names)
        assert set(stored(mdata, "tf")["tf"]) == {"SOX2", "NFATC1"}
    assert not warned(caplog)
    gs.pp.link_motifs(mdata, **files)
    assert "'NFAC1'" in warned(caplog)
    assert "`motif_names`" in warned(caplog)
    with pytest.raises(KeyError, match="none of the motifs"):
        gs.pp.link_motifs(mdata, **files, motif_names={"GCR": "NR3C1"})
