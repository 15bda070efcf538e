"""Denoised and regressed values are refused, and measured ones that are not counts are fitted."""

import anndata as ad
import numpy as np
import pytest

import grnscape as gs
from grnscape._input.assay import Assay
from grnscape._input.expression import Expression

RNG = np.random.default_rng(0)
COUNTS = RNG.poisson(RNG.lognormal(0, 0.4, (300, 1)) * np.geomspace(0.05, 3, 60)).astype(np.float32)
DEPTH = COUNTS.sum(axis=1, keepdims=True)
LOGS = np.log1p(COUNTS / DEPTH * 50)


def low_rank():
    u, s, v = np.linalg.svd(LOGS - LOGS.mean(axis=0), full_matrices=False)
    return LOGS.mean(axis=0) + (u[:, :5] * s[:5]) @ v[:5]


def regressed():
    design = np.c_[np.ones(300), DEPTH]
    return LOGS - design @ np.linalg.lstsq(design, LOGS)[0]


ALTERED = {
    "scVI": lambda: 100 * np.exp(low_rank()),
    "ALRA": lambda: low_rank() * (low_rank() > 0.1),
    "regressed": regressed,
    "Pearson": lambda: (COUNTS - (mean := DEPTH * COUNTS.sum(axis=0) / COUNTS.sum())) / np.sqrt(mean),
    "smoothed": lambda: sum(np.roll(LOGS, shift, axis=0) for shift in range(4)) / 4,
    "ComBat": lambda: LOGS + np.outer(np.arange(300) % 2, np.linspace(-0.1, 0.1, 60)),
}


def fit(adata, **options):
    gs.tl.cespgrn(adata, genes=adata.var_names[-5:], n_jobs=1, **options)


@pytest.mark.parametrize("method", ALTERED)
def test_the_refusal_names_the_counts(method):
    with pytest.raises(ValueError, match=r"X looks denoised.*`layer='umi'`"):
        fit(ad.AnnData(ALTERED[method](), layers={"umi": COUNTS}))
    adata = ad.AnnData(COUNTS)
    adata.raw = adata.copy()
    adata = adata[:, :9:-1].copy()
    adata.X = ALTERED[method]()[:, :9:-1]
    with pytest.raises(ValueError, match="`use_raw=True`"):
        fit(adata)


@pytest.mark.parametrize("method", ["scVI", "ALRA", "regressed", "Pearson"])
def test_refused_without_the_counts_unless_vouched_for(method):
    adata = ad.AnnData(ALTERED[method]())
    with pytest.raises(ValueError, match="counts=False"):
        fit(adata)
    with pytest.raises(ValueError, match="counts=False"):
        Expression(Assay(adata), counts=None, undo_normalisation=True).require_measured()
    fit(adata, counts=False)


def test_measured_values_are_fitted():
    intensities = np.exp(RNG.normal(size=(300, 60)) + RNG.normal(size=(300, 1))) / 100
    fit(ad.AnnData(intensities, layers={"binarized": intensities > 0.01}))
    fit(ad.AnnData(intensities - intensities.mean(axis=0)))
    fit(ad.AnnData(np.sqrt(LOGS), layers={"counts": COUNTS, "velocity": LOGS * np.nan}))
    fit(ad.AnnData(LOGS - LOGS.mean(axis=0), layers={"unspliced": RNG.binomial(COUNTS.astype(int), 0.1)}))
