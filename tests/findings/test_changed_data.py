"""Data that is unfiltered, or was changed between a fit and what is read from it."""

import anndata as ad
import mudata as md
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import grnscape as gs


def test_genes_without_counts_make_no_enrichment(factorised):
    silent = ad.AnnData(sparse.csr_matrix((factorised.n_obs, 200)), obs=factorised.obs[[]])
    adata, rng = ad.concat([factorised, silent], axis=1), np.random.default_rng(0)
    gs.tl.ggeraphf(adata, 3, graph=None)
    assert set(gs.get.regulons(adata)["target"]) == set(adata.var_names[adata.X.sum(axis=0).A1 > 0])
    gs.tl.enrich(adata, {str(n): rng.choice(factorised.var_names, 40, replace=False) for n in range(10)}, of="modules")
    assert gs.get.enrichment(adata)["qvalue"].min() > 0.05


def test_enrichment_of_modules_is_refused_after_a_fit_to_another_graph():
    adata = gs.datasets.simulate_regulons(400, 150, 3, depth=100)
    gs.tl.ggeraphf(adata, 3, graph="input_grn", preset="published")
    gs.tl.enrich(adata, {"first": adata.var_names[:10]}, of="modules")
    gs.tl.ggeraphf(adata, 3, graph="true_grn", preset="published")
    with pytest.raises(ValueError, match="fitted again"):
        gs.get.enrichment(adata)


@pytest.mark.parametrize("wrap", [lambda rna: rna, lambda rna: md.MuData({"rna": rna})], ids=["AnnData", "MuData"])
def test_values_scaled_after_the_fit_need_a_layer(analysed, wrap):
    expected, values = gs.get.differential(analysed), analysed.X.toarray()
    analysed.layers["counts"], analysed.X = analysed.X, values - values.mean(axis=0)
    data = wrap(analysed)
    with pytest.raises(ValueError, match=r"after the fit.*`layer`"):
        gs.tl.rewiring(data, along="pseudotime")
    gs.tl.differential(data, "half", layer="counts")
    pd.testing.assert_frame_equal(gs.get.differential(data), expected)


@pytest.mark.parametrize(("fitted", "message"), [(False, "overlap"), (True, "pool the slides")])
def test_branches_do_not_pool_slides(rewired, fitted, message):
    rewired.obsm["spatial"] = np.random.default_rng(0).random((rewired.n_obs, 2))
    rewired.obs["slice"] = np.arange(rewired.n_obs) % 2
    rewired.uns["cespgrn"]["params"] |= {"library_key": "slice"} if fitted else {}
    with pytest.raises(ValueError, match=message):
        gs.tl.rewiring(rewired, along="spatial", branch_key="half")


def test_lost_labels_are_refused(analysed):
    analysed.obs[["half", "pseudotime"]] = np.nan
    for read in (gs.get.hubs, gs.get.variable_edges, gs.pl.rewiring_heatmap):
        with pytest.raises(ValueError, match="again"):
            read(analysed)


def test_genes_duplicated_after_the_fit_are_named(analysed):
    analysed.var_names = [*analysed.var_names[:-1], "gene1"]
    with pytest.raises(ValueError, match="duplicated: 'gene1'"):
        gs.tl.enrich(analysed, {"first": analysed.var_names[:6]})
    with pytest.raises(ValueError, match="duplicated: 'gene1'"):
        gs.pl.edge_expression(analysed, ("gene0", "gene1"), pseudotime="pseudotime")


@pytest.mark.parametrize(
    "call",
    [
        lambda data: gs.pl.hubs(data, n_genes=None),
        lambda data: gs.pl.edge_variance(data, n_edges=None),
        lambda data: gs.tl.enrich(data, {"first": data.var_names[:6]}, max_size=None),
        lambda data: gs.get.regulons(data, n_genes=2.5),
    ],
)
def test_counts_of_things_must_be_whole(analysed, call):
    with pytest.raises(ValueError, match="whole number"):
        call(analysed)
