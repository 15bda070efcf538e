"""Peaks that follow their genes: the table, the priors and the plot."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from linking.toys import multiome, pairs, sites
from scipy import sparse

import grnscape as gs
from grnscape._input.assay import Assay
from grnscape._math.enhancers import correlate, link_weights
from grnscape._methods.cespgrn.inputs import Sources, read_problem
from grnscape._methods.cespgrn.settings import PRESETS
from grnscape._methods.regulons.inputs import read_prior
from grnscape._results.links import read_links

N_CELLS, N_GENES, N_PEAKS, N_TYPES = 480, 40, 1200, 16


@pytest.fixture(scope="module")
def _planted():
    """Peak i lies by gene i mod 40, and the first 40 follow theirs. RNA and ATAC share each cell's depth."""
    rng = np.random.default_rng(0)
    types, depth = np.arange(N_CELLS) % N_TYPES, rng.lognormal(0, 0.6, (N_CELLS, 1))
    profiles = rng.lognormal(0, 0.8, (N_TYPES, N_PEAKS))[types]
    genes, peaks = [f"g{i}" for i in range(N_GENES)], [f"chr1:{i}00-{i}50" for i in range(1, N_PEAKS + 1)]
    mdata = multiome(genes, peaks, N_CELLS)
    strength = np.where(np.arange(N_PEAKS) < N_GENES, 0.2, rng.lognormal(-2.5, 1, N_PEAKS))
    mdata["rna"].X = rng.poisson(5 * depth * profiles[:, :N_GENES]).astype(np.float32)
    mdata["atac"].X = sparse.csr_matrix(rng.poisson(depth * profiles * strength).astype(np.float32))
    mdata["rna"].obs["half"] = np.where(types < 8, "a", "b")
    gs.pp.link_peaks(mdata, pd.DataFrame({"peak": peaks, "gene": np.resize(genes, N_PEAKS)}))
    gs.pp.link_motifs(mdata, table=pd.DataFrame({"peak": peaks, "tf": np.repeat(genes[:30], N_GENES)}))
    return mdata


@pytest.fixture
def planted(_planted):
    return _planted.copy()


def test_correlation_is_pearsons_weighted_by_depth():
    rng = np.random.default_rng(0)
    seen, levels = rng.poisson(3, (12, 50)), rng.random((12, 2))
    seen[:, 1], levels[:, 1], depth = 0, 2, np.delete(seen, 1, axis=1).sum(axis=1)
    found = correlate(seen, levels, np.array([0, 1, 2]), np.array([0, 0, 1]))
    covariance = np.cov(seen[:, 0] / depth, levels[:, 0], aweights=depth)
    np.testing.assert_allclose(found.correlation, [covariance[0, 1] / np.diag(covariance).prod() ** 0.5, 0, 0], 1e-4)
    assert found.pvalue[1:].tolist() == [1, 1]


def test_enhancers_come_first_and_other_peaks_are_not_called(planted):
    table = gs.get.triplets(planted)
    is_enhancer = table["tf"] == "g0"
    assert is_enhancer[:N_GENES].mean() > 0.75
    assert (table["pvalue"][~is_enhancer] < 0.05).mean() < 0.07


def test_pvalues_are_uniform_when_cells_of_like_depth_swap_their_atac(planted):
    atac = planted["atac"]
    order = np.argsort(atac.X.getnnz(axis=1))
    atac.obs_names = atac.obs_names[np.roll(order, 1)[np.argsort(order)]]
    table = gs.get.triplets(planted)
    np.testing.assert_allclose(table["pvalue"].quantile([0.05, 0.25, 0.5]), [0.05, 0.25, 0.5], rtol=0.3)
    assert table["qvalue"].min() > 0.05
    assert link_weights(table["qvalue"].to_numpy()).mean() > 0.97


def test_a_selection_has_the_rows_of_the_whole_table_and_of_evidence(planted):
    whole, part = (gs.get.triplets(planted, groupby="half", **only) for only in ({}, {"tfs": "g0", "genes": ["g35"]}))
    pd.testing.assert_frame_equal(part, whole.query("tf == 'g0' and gene == 'g35'").reset_index(drop=True))
    evidence = gs.get.evidence(planted, "g0", "g35", groupby="half")
    pd.testing.assert_frame_equal(part[evidence.columns], evidence, check_dtype=False)
    in_a = (planted["rna"].obs["half"] == "a").to_numpy()
    assert part["open_a"][0] == pytest.approx((planted["atac"].X[in_a, 35] > 0).mean())


def test_both_priors_favour_enhancers_and_the_published_one_does_not(planted):
    rna, given = planted["rna"], {"genes": None, "tfs": None, "n_jobs": 1, "prior": "auto"}
    cespgrn, published = (
        read_problem(planted, Assay(rna), Sources(), PRESETS[preset], **given).prior.links
        for preset in ("default", "published")
    )
    for prior in (cespgrn.sum(axis=1).reshape(N_GENES, -1), read_prior(planted, Assay(rna), "auto", "atac").toarray()):
        assert prior[0, 1:].mean() > 1.1 * prior[1:30].mean()  # one link in 30 stands out, so the rest lose little
    assert (published.data == 1).all()


def test_the_default_window_has_two_sides_but_one_as_published():
    peaks = ["chr1:60000-60100", "chr1:110000-110100", "chr1:170000-170100", "chr1:210000-210100"]
    mdata, starts = multiome("AB", peaks), sites(("A", 1, 100_000, "+"), ("A", 1, 150_000, "+"))
    gs.pp.link_motifs(mdata, table=pd.DataFrame({"peak": peaks, "tf": "B"}))
    for window, published in (({}, peaks[1:2]), ({"downstream": 50_000}, peaks[1:3])):
        gs.pp.link_peaks(mdata, starts, **window)
        assert pairs(mdata, "gene") == {(peak, "A") for peak in peaks[:3]}
        assert read_links(mdata["atac"][:, 1:], published=True).peak_gene["peak"].tolist() == published


def test_locus_draws_the_table(planted):
    table = gs.get.triplets(planted, groupby="half", genes="g7")
    axes = {ax.get_label(): ax for ax in gs.pl.locus(planted, "g7", groupby="half", n_tfs=2).axes}
    plt.close()
    heights = sorted(line.get_ydata().max() for line in axes["links"].lines)
    np.testing.assert_allclose(heights, np.sort(-np.log10(table["pvalue"])), atol=1e-6)
    bars = np.sort([-np.diff(bar[:, 1])[0] for bar in axes["peaks"].collections[0].get_segments()])
    np.testing.assert_allclose(bars / bars.max(), np.sort(table["open_a"]) / table["open_a"].max(), atol=1e-6)
    assert [label.get_text() for label in axes["motifs"].get_yticklabels()] == table["tf"][:2].tolist()


def test_refusals_name_the_cause(planted):
    with pytest.raises(TypeError, match="MuData"):
        gs.get.triplets(planted["atac"])
    gs.pp.link_peaks(planted, pd.DataFrame({"peak": ["chr1:100-150"], "gene": "g0"}))
    with pytest.raises(ValueError, match="No peak is linked to 'g1'"):
        gs.pl.locus(planted, "g1")
    planted["rna"].var_names += "x"
    with pytest.raises(ValueError, match=r"'g0'.*renamed"):
        gs.get.triplets(planted)
