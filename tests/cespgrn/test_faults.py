"""Each way in which real cells can mislead a fit, on a small case of its kind."""

import anndata as ad
import numpy as np
import pandas as pd
import pytest
import scanpy as sc
from cespgrn import faults
from findings.planted import pair_set
from scipy import sparse

import grnscape as gs


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def differentiating(rng, n_cells=2000):
    """Cells on a line. Genes 0 to 19 switch on together in its second half, and there 0 drives 1."""
    time, latent = rng.random(n_cells), rng.standard_normal((n_cells, 100))
    latent[:, 1] = 0.8 * latent[:, 0] + 0.6 * latent[:, 1]
    rates = np.exp(0.6 * latent + rng.normal(0, 0.3, (n_cells, 1)) + np.outer(time, rng.normal(0, 1.5, 100)))
    rates[:, :20] = np.exp(0.6 * latent[:, :20]) * (0.005 + 4 / (1 + np.exp(20 * (0.55 - time))))[:, None]
    return ad.AnnData(rng.poisson(rates).astype(np.float32), pd.DataFrame({"time": time}).rename(index=str))


def test_edges_lie_where_their_genes_are(rng):
    gs.tl.cespgrn(adata := differentiating(rng))
    early, late = adata[adata.obs["time"] < 0.2], adata[adata.obs["time"] > 0.7]
    assert adata.obs["cespgrn_population"].nunique() == 1
    assert gs.get.edges(late, edges=("0", "1")).X.mean() > max(0.1, 20 * gs.get.edges(early, edges=("0", "1")).X.mean())
    assert {"0", "1"} in pair_set(gs.get.network(late)) - pair_set(gs.get.network(early))
    assert faults.on_lacking_genes(early, gs.get.network(early, min_weight=0)) == 0


@pytest.mark.parametrize("kernel", ["expression", "spatial"])
@pytest.mark.parametrize(
    ("fold", "spread"), [(8, 0), (3, 0), (8, 0.5)], ids=["distinct", "overlapping", "overdispersed"]
)
def test_types_make_no_edges(rng, kernel, fold, spread):
    gs.tl.cespgrn(adata := faults.panel(rng, fold=fold, spread=spread), kernel=kernel)
    for cells in faults.by_type(adata):
        assert len(gs.get.network(cells)) <= 10
        assert len(gs.get.network(cells, min_weight=0.05)) <= 20
    assert len(gs.get.network(adata, min_weight=0)) == 120 * 119 / 2


@pytest.mark.parametrize("n_targets", [1, 20])
def test_a_programme_is_not_taken_for_a_mix_of_types(rng, n_targets):
    values = rng.standard_normal((3000, 60))
    values[:, 1 : n_targets + 1] = 0.6 * values[:, :1] + 0.8 * values[:, 1 : n_targets + 1]
    gs.tl.cespgrn(adata := ad.AnnData(values))
    network, partial = gs.get.network(adata), 0.6 / np.sqrt(0.64 + 0.36 * n_targets)
    assert pair_set(network) == {frozenset(["0", str(target + 1)]) for target in range(n_targets)}
    assert network["weight"].mean() == pytest.approx(partial, rel=0.15)
    assert gs.get.edges(adata).X.std(axis=0).max() < 0.25 * partial


def test_types_in_domains_make_no_edges(rng):
    adata = faults.panel(rng)
    adata.obsm["spatial"][:, 0] += adata.obs["cell_type"].cat.codes
    gs.tl.cespgrn(adata)
    assert len(gs.get.network(adata)) <= 2


def test_two_depths_make_no_edges(rng):
    gs.tl.cespgrn(adata := faults.at_two_depths(faults.panel(rng), rng), kernel="expression")
    assert len(gs.get.network(adata)) <= 2


def test_a_handful_of_cells_makes_no_top_edge(rng):
    adata = gs.datasets.simulate_rewiring(1500, 30, n_tfs=6, n_background=100, mean_count=10)
    counts = faults.counts_of(adata)
    counts[:, 28:30] = 0
    counts[:5, 28:30] = rng.poisson(20, (5, 2))
    gs.tl.cespgrn(adata := faults.with_counts(adata, counts), genes="in_network")
    assert {"gene28", "gene29"} not in pair_set(gs.get.network(adata, min_weight=0).head(100))
    assert faults.on_a_handful(adata, gs.get.network(adata)) == 0


@pytest.fixture(scope="module")
def deep():
    gs.tl.cespgrn(adata := gs.datasets.simulate_rewiring(mean_count=20, rng=21), genes="in_network")
    return adata


def test_listed_edges_are_true_and_say_how_sure_they_are(deep):
    listed, truth = gs.get.network(deep), pair_set(deep.uns["true_edges"])
    assert len(pair_set(listed) & truth) > max(0.9 * len(listed), 0.6 * len(truth))
    everything = gs.get.network(deep, min_weight=0)
    assert everything.query("qvalue < 0.05").reset_index(drop=True).equals(listed)
    for edges in (gs.get.edges(deep).var, pd.DataFrame(gs.get.graph(deep).edges, columns=["source", "target"])):
        assert pair_set(edges) == pair_set(listed)


def test_an_edge_that_switches_off_goes(deep):
    assert faults.left_when_off(deep) < 0.15
    on = deep.uns["true_edges"][deep.obsm["true_edges"][0].toarray().ravel() != 0]
    listed = pair_set(gs.get.network(deep, cells="cell0"))
    assert len(listed & pair_set(on)) > 0.85 * len(listed)


def test_an_edge_that_flips_its_sign_is_found_on_both_sides(rng):
    gs.tl.cespgrn(adata := faults.flipping(rng))
    for side, weight in ((adata.obsm["spatial"][:, 0] < 0.3, 0.3), (adata.obsm["spatial"][:, 0] > 0.7, -0.3)):
        [edge] = gs.get.network(adata, cells=side).itertuples()
        assert (edge.source, edge.target, edge.weight) == ("0", "1", pytest.approx(weight, rel=0.65))


def test_intermixed_types_keep_their_own_networks(caplog):
    gs.tl.cespgrn(adata := faults.intermixed(3), genes="in_network")
    assert "spatial kernel" in caplog.text
    assert "2 types of cell are intermixed" in caplog.text
    scores = gs.metrics.evaluate(adata)
    assert scores["average_precision"] > 0.8
    assert scores["tracking"] > 0.6


def test_stripes_are_edges(rng, caplog):
    positions = np.indices((40, 20)).reshape(2, -1).T.astype(float)
    phases = positions @ rng.normal(0, 0.4, (2, 12))
    phases[:, :2] = np.outer(positions[:, 0], [0.8, 0.8]) + np.array([0, np.pi])
    adata = ad.AnnData(2 + np.sin(phases) + rng.normal(0, 0.05, phases.shape), obsm={"spatial": positions})
    gs.tl.cespgrn(adata)
    assert "fine pattern in space" in caplog.text
    top = gs.get.network(adata).iloc[0]
    assert (top["source"], top["target"]) == ("0", "1")
    assert top["weight"] < -0.3


def test_the_members_penalty_can_be_passed_back(deep):
    [penalty] = deep.uns["cespgrn"]["members"]["penalty"].unique()
    gs.tl.cespgrn(again := deep.copy(), genes="in_network", penalties=penalty)
    assert len(pair_set(gs.get.network(again)) & pair_set(gs.get.network(deep))) > 0.85 * len(gs.get.network(deep))


def test_a_noisy_regulator_explains_its_targets_away(rng):
    latent = rng.standard_normal((4000, 300))
    latent[:, 1:7] = 0.8 * latent[:, :1] + 0.6 * latent[:, 1:7]
    means = np.r_[3, np.full(299, 10)] * np.exp(0.6 * latent + rng.normal(0, 0.4, (4000, 1)))
    gs.tl.cespgrn(adata := ad.AnnData(sparse.csr_matrix(rng.poisson(means))), genes=[str(g) for g in range(20)])
    within = {edge for edge in pair_set(gs.get.network(adata)) if max(map(int, edge)) < 7}
    assert within == {frozenset(["0", str(target)]) for target in range(1, 7)}


@pytest.mark.parametrize(
    ("name", "species", "edge", "own", "other"),
    [
        ("myeloid", "mouse", ("Klf1", "Car1"), "Erythrocyte", "Monocytes"),
        ("pbmc_ifnb", "human", ("IRF7", "ISG15"), "stim", "ctrl"),
    ],
)
def test_known_edges_lie_in_their_own_cells(shared, monkeypatch, name, species, edge, own, other):
    monkeypatch.setenv("GRNSCAPE_DATA", str(shared / "original"))
    gs.tl.cespgrn(adata := getattr(gs.datasets, name)(), tfs=gs.datasets.tfs(species))
    groups, weights = adata.obs.iloc[:, 0], gs.get.edges(adata, edges=edge).X
    assert weights[groups == own].mean() > max(0.01, 4 * weights[groups == other].mean())
    assert {*edge} in pair_set(gs.get.network(adata[groups == own])) - pair_set(gs.get.network(adata[groups == other]))


def test_very_shallow_cells_make_no_edges():
    rng = np.random.default_rng(0)
    counts = rng.poisson(np.outer(rng.lognormal(0, 1.6, 2500), rng.lognormal(-3, 1, 150)))
    adata = gs.tl.cespgrn(ad.AnnData(counts.astype(np.float32)), copy=True)
    assert len(gs.get.network(adata)) <= 5


def logged_panel(n_genes=60, base=None):
    adata = faults.panel(np.random.default_rng(0), n_cells=600, n_genes=n_genes, spread=0.3)
    logged = adata.copy()
    sc.pp.normalize_total(logged, target_sum=1e4)
    sc.pp.log1p(logged, base=base)
    return adata, logged


@pytest.mark.parametrize("how", ["centred", "uncentred", "in a layer", "base 10"])
def test_scaled_values_give_what_their_counts_give(how):
    adata, scaled = logged_panel(base=10 if how == "base 10" else None)
    layer = "scaled" if how == "in a layer" else None
    if layer:
        sc.pp.scale(scaled, out="layers.scaled")
    elif how != "base 10":
        sc.pp.scale(scaled, max_value=10, zero_center=how == "centred")
    fits = gs.tl.cespgrn(adata, copy=True), gs.tl.cespgrn(scaled, layer=layer, copy=True)
    assert fits[1].uns["cespgrn"]["params"]["values"] == "counts"
    np.testing.assert_allclose(*(each.varp["cespgrn"].toarray() for each in fits), atol=2e-3)


@pytest.mark.parametrize("how", ["unmarked", "twice"])
def test_genes_are_not_chosen_from_values_scaled_beyond_recovery(how):
    scaled = logged_panel(600)[1]
    sc.pp.scale(scaled)
    if how == "twice":
        sc.pp.scale(scaled)
    else:
        del scaled.var["std"]
    with pytest.raises(ValueError, match="variable genes cannot be told"):
        gs.tl.cespgrn(scaled)


def test_links_to_all_genes_are_trusted_where_cells_are_few():
    mdata = gs.datasets.simulate_multiome(300, 610, n_tfs=60, n_background=200)
    gs.pp.link_peaks(mdata, mdata["atac"].uns["tss"])
    gs.pp.link_motifs(mdata, table=mdata["atac"].uns["peak_tf"])
    gs.tl.cespgrn(mdata, genes="in_network")
    assert gs.metrics.evaluate(mdata, n_cells=40)["average_precision"] > 0.46


def test_a_few_right_edges_as_a_prior_do_no_harm():
    adata = gs.datasets.simulate_rewiring(800, 30, n_background=100)
    fits = (gs.tl.cespgrn(adata, genes="in_network", prior=p, copy=True) for p in (None, adata.uns["true_edges"][:3]))
    without, with_prior = (gs.metrics.evaluate(each, n_cells=10)["average_precision"] for each in fits)
    assert with_prior > 0.97 * without


def test_a_tight_group_is_listed_though_no_edge_stands_out():
    rng = np.random.default_rng(0)
    values = rng.standard_normal((250, 60)) + 1.2 * np.outer(rng.standard_normal(250), np.arange(60) < 25)
    table = gs.get.network(gs.tl.cespgrn(ad.AnnData(values), copy=True))
    assert len({*table["source"], *table["target"]} & set(map(str, range(25)))) >= 23
