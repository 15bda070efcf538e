"""Symbols in a column, counts in `.raw`, and features that are not genes: each gives the fit of the plain data."""

from functools import cache

import anndata as ad
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import grnscape as gs
from grnscape._input.assay import Assay

GENES = [f"gene{i}" for i in range(8)]


@cache
def counts():
    return gs.datasets.simulate_regulons(80, 18, 2)


def plain():
    adata = ad.AnnData(sparse.csr_matrix(counts().X, dtype=np.float32), varp={"graph": counts().varp["input_grn"]})
    adata.var_names = [f"gene{i}" for i in range(18)]
    adata.var["chosen"], adata.obs["time"] = adata.var_names.isin(GENES), np.arange(80.0)
    return adata


def with_ids(adata):
    adata.var["symbol"] = pd.Categorical(adata.var_names)
    adata.var_names = [f"ENSG{99 - i}" for i in range(adata.n_vars)]
    return adata, {"gene_symbols": "symbol"}


def in_raw(adata):
    adata.raw = adata[:, ::-1].copy()
    adata.X = np.random.default_rng(0).normal(size=adata.shape)
    return adata, {"use_raw": True}


def beside_others(adata):
    others = ad.AnnData(sparse.csr_matrix(np.random.default_rng(0).poisson(90, (80, 3)), dtype=np.float32))
    others.var_names, others.var["chosen"] = ["chr1:100-600", "CD3", "CD4"], True
    others.var["kind"], adata.var["kind"] = ["Peaks", "Antibody Capture", "ADT"], "Gene Expression"
    joined = ad.concat([others, adata], axis=1, merge="only")
    joined.varp["graph"] = sparse.block_diag([np.ones((3, 3)), adata.varp["graph"]], "csr")
    return joined, {}


def all_at_once(adata):
    return in_raw(with_ids(beside_others(adata)[0])[0])[0], {"use_raw": True, "gene_symbols": "symbol"}


def by_pair(table):
    ends = np.sort(table[["source", "target"]])  # the order of the genes decides which end of an edge comes first
    return table.assign(source=ends[:, 0], target=ends[:, 1]).sort_values(["source", "target"], ignore_index=True)


def analyse(adata, options):
    gs.tl.cespgrn(adata, genes="chosen", tfs=GENES[:3], n_jobs=1, **options)
    gs.tl.stability(adata, n_subsamples=1, n_jobs=1)
    gs.tl.rewiring(adata, along="time", n_jobs=1)
    gs.tl.ggeraphf(adata, 2, graph="graph", n_starts=1, n_jobs=1, **options)
    gs.tl.project(adata, adata, key_added="again", n_jobs=1, **options)
    curve = gs.pl.edge_expression(adata, ("gene0", "gene1"), pseudotime="time").axes[1].lines[0].get_ydata()
    tables = gs.get.network(adata, min_weight=0), gs.get.rewiring(adata), gs.get.network(adata, key="ggeraphf")
    gs.pl.top_genes(adata, tfs=GENES[:2])
    gs.tl.enrich(adata, {"set": GENES}, of="factors", n_jobs=1)
    sums = gs.pl.module_scores(adata, factors=0, basis="ggeraphf").collections[0].get_array()
    score = gs.metrics.evaluate(adata, truth="graph")["average_precision"]
    return [
        *map(pd.DataFrame, (sums, [score], gs.get.regulons(adata), gs.get.enrichment(adata, of="factors")["term"])),
        *map(by_pair, tables),
        *map(pd.DataFrame, (curve, adata.obsm["X_again"], adata.varp["cespgrn"].toarray()[-18:, -18:])),
    ]


@pytest.fixture(scope="module")
def expected():
    return analyse(plain(), {})


def test_every_reader_follows_the_fit(expected):
    for found, wanted in zip(analyse(*all_at_once(plain())), expected, strict=True):
        pd.testing.assert_frame_equal(found, wanted, atol=1e-5, rtol=1e-3)


@pytest.mark.parametrize("form", [with_ids, in_raw, beside_others, all_at_once])
def test_genes_are_chosen_in_any_form(form):
    adata, options = form(plain())
    assay, mask = Assay(adata, **options), adata.var["chosen"]
    for genes in ("chosen", mask, mask[::-1][:18], mask.to_numpy(), GENES, adata.var_names[-18:-10]):
        assert sorted(assay.names[assay.select(genes, "genes")]) == GENES


def test_genes_that_only_raw_has(caplog):
    adata = in_raw(plain())[0][:, 2:].copy()
    gs.tl.cespgrn(adata, genes=GENES, use_raw=True, n_jobs=1)
    assert sorted(adata.uns["cespgrn"]["genes"]) == GENES
    gs.tl.ggeraphf(adata, 2, graph=None, use_raw=True, n_starts=1, n_jobs=1)
    assert "2 genes that only `.raw` has" in caplog.text
    with pytest.raises(ValueError, match=r"Only `\.raw` has 'gene1', 'gene0'"):
        gs.tl.ggeraphf(adata, 2, genes=GENES, use_raw=True)


def test_repeated_and_missing_symbols_keep_their_ids():
    var = pd.DataFrame({"symbol": pd.Categorical(["A", "B", "B", None])}, index=["e0", "e1", "e2", "e3"])
    adata = ad.AnnData(np.ones((3, 4)), var=var)
    assay = Assay(adata, gene_symbols="symbol")
    assert list(assay.names) == ["A", "B_e1", "B_e2", "e3"]
    assert list(assay.select(["B"], "tfs")) == [False, True, True, False]
    assert list(Assay.of_fit(adata[:, :2], {"params": assay.params, "genes": assay.names}).names) == ["A", "B_e1"]


def test_refusals_name_the_argument():
    with pytest.raises(KeyError, match="gene_symbols='symbol'"):
        gs.tl.cespgrn(with_ids(plain())[0], tfs=GENES)
    with pytest.raises(ValueError, match="use_raw=True"):
        gs.tl.ggeraphf(in_raw(plain())[0], 2)
    with pytest.raises(ValueError, match=r"no `\.raw`"):
        gs.tl.cespgrn(plain(), use_raw=True)
    with pytest.raises(ValueError, match="peaks"):
        gs.tl.cespgrn(ad.AnnData(np.ones((5, 3)), var=pd.DataFrame(index=["1-100-200", "chr2_5_900", "chrX.5.90"])))


def test_genes_are_not_taken_for_other_features():
    names, types = (
        ["IGHV4-30-2", "KRTAP5-10", "CD4", "CD4", "X:5-900"],
        ["protein_coding", "RNA", "lncRNA", "protein", None],
    )
    with pytest.warns(UserWarning, match="not unique"):
        adata = ad.AnnData(np.ones((3, 5)), var=pd.DataFrame({"feature_type": types}, index=names))
    assert list(Assay(adata).places) == [0, 1, 2]
