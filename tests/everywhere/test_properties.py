"""What must hold of every tool. The grid covers saving and loading."""

import numpy as np
import pytest
from everywhere.calls import READERS, TOOLS, analysed, assert_same, call, contents, outcome, plain, rejoined, simulated
from scipy import sparse

import grnscape as gs
from grnscape.datasets._paired import join_modalities


@pytest.fixture(scope="module")
def permuted():
    """The outcome of each tool in turn, from cells, genes and peaks in another order."""
    rng = np.random.default_rng(1)
    mdata = join_modalities(*(a[rng.permutation(a.n_obs)][:, rng.permutation(a.n_vars)].copy() for a in simulated()))
    call("pp.link_motifs", mdata)
    return {name: outcome(name, mdata) for name in TOOLS}


@pytest.mark.parametrize("name", [name for name in TOOLS if "cespgrn" not in name])
def test_order_changes_nothing(permuted, expected, name):
    found, wanted = permuted[name], expected(name)
    if "stability" in name:  # this table also has the fit's weights, which its solver gives to a tolerance
        found, wanted = ([table.query("stability > 0").reset_index(drop=True)] for (table,) in (found, wanted))
    assert_same(found, wanted, atol=3e-3)


@pytest.mark.parametrize("name", ["tl.stability", "tl.rewiring", "tl.differential", "tl.hubs", "tl.enrich factors"])
def test_threads_change_nothing(name):
    one, three = plain(), plain()
    call(name, one, n_jobs=1)
    call(name, three, n_jobs=3)
    assert contents(one) == contents(three)


class Interrupting(dict):
    """An ``uns``, which every tool writes last, that meets Ctrl-C at the first write."""

    interrupted = False

    def __setitem__(self, name, value):
        if not self.interrupted:
            self.interrupted = True
            raise KeyboardInterrupt
        super().__setitem__(name, value)


@pytest.mark.parametrize("name", TOOLS)
def test_an_interrupted_call_leaves_the_object_as_it_was(name):
    forecasts = name.startswith("tl.perturb")  # which need all the cells, so only a new key makes their result differ
    mdata = join_modalities(*(adata[: None if forecasts else 110].copy() for adata in analysed()))
    for adata in mdata.mod.values():
        adata.uns = Interrupting(adata.uns)
    before = contents(mdata)
    with pytest.raises(KeyboardInterrupt):
        call(
            name,
            mdata,
            threshold=0.2,
            graph=None,
            **({"key_added": "unused"} if forecasts or name == "tl.project" else {}),
        )
    assert contents(mdata) == before


def test_silent_genes_empty_cells_twins_and_unplaced_cells_give_finite_results():
    rna, atac = (adata.copy() for adata in simulated())
    counts = rna.X.toarray()
    counts[:, 6], counts[:2], counts[2:8] = 0, 0, counts[8] * (np.arange(20) != 6)
    rna.X = sparse.csr_matrix(counts)
    rna.obs.loc[rna.obs_names[10:13], "pseudotime"] = [np.nan, np.inf, -np.inf]
    mdata = join_modalities(rna, atac)
    for name in TOOLS:
        call(name, mdata)
    for name in sorted(READERS.keys() - {"pl.factor_selection", "metrics.evaluate varp"}):
        numbers = [table.select_dtypes("number").to_numpy(float) for table in outcome(name, mdata)]
        assert all(np.isfinite(array).all() for array in numbers), name


@pytest.mark.parametrize("name", ["get.hubs", "pl.hubs", "pl.regulator_targets", "tl.enrich"])
@pytest.mark.parametrize("rerun", [True, False], ids=["another threshold", "no run"])
def test_hubs_of_concatenated_parts_must_come_from_one_run(name, rerun):
    first, second = analysed()[0][:60], analysed()[0][60:].copy()
    if rerun:
        gs.tl.hubs(second, threshold=0.2)
    else:
        del second.obsm["cespgrn_strength"], second.obsm["cespgrn_n_targets"], second.obs["cespgrn_hubs_run"]
    with pytest.raises(ValueError, match=r"Run `tl\.hubs` again"):
        call(name, rejoined(first, second, join="outer"))


def test_tools_on_a_view_of_a_mudata_leave_the_parent_alone():
    mdata = plain()
    before = contents(mdata)
    for name in ("pp.link_peaks", "tl.stability", "tl.hubs", "tl.ggeraphf"):
        call(name, mdata[5:115], threshold=0.2)
    assert contents(mdata) == before


def test_stability_follows_genes_that_were_reordered_after_the_fit(expected):
    rna, atac = analysed()
    mdata = join_modalities(rna[:, np.arange(20)[::-1]].copy(), atac)
    assert_same(outcome("tl.stability atac", mdata), expected("tl.stability atac"))


@pytest.mark.filterwarnings("ignore:.*not unique")
def test_a_name_that_two_cells_share_is_refused():
    with pytest.raises(ValueError, match=r"'cell1'.*obs_names_make_unique"):
        gs.get.network(rejoined(analysed()[0], analysed()[0][:2]), cells="cell1")


@pytest.mark.parametrize("name", ["pl.factor_embedding", "pl.module_scores", "pl.edge_embedding"])
def test_a_subset_without_cells_is_refused(name):
    with pytest.raises(ValueError, match="has no cells"):
        call(name, analysed()[0][:0])


def test_stability_refuses_other_links_than_the_fits():
    mdata = plain()
    gs.pp.link_motifs(mdata, table=mdata["atac"].uns["peak_tf"][:10])
    with pytest.raises(ValueError, match="links were changed"):
        call("tl.stability atac", mdata)


def test_a_saved_network_is_the_same_prior_as_its_table(tmp_path):
    mdata = plain()
    table = gs.get.network(mdata)
    assert not table["directed"].all()
    table.to_csv(tmp_path / "network.csv")
    assert_same(*(outcome("tl.cespgrn", mdata, prior=prior) for prior in (table, tmp_path / "network.csv")))


def test_edges_keep_the_colours_of_a_mudatas_own_groups():
    mdata = plain()
    mdata.obs["type"], mdata.uns["type_colors"] = mdata["rna"].obs.pop("type"), ["red", "blue"]
    assert gs.get.edges(mdata).uns["type_colors"] == ["red", "blue"]


def test_metrics_take_sparse_matrices_and_refuse_nan():
    assert gs.metrics.average_precision([0.9, -0.5, 0.1, 0], sparse.csr_matrix([[0, 1, 0, 1]])) == 0.5
    with pytest.raises(ValueError, match="`truth` has NaN"):
        gs.metrics.early_precision([0.9, 0.5], [np.nan, 1])
