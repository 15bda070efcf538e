import numpy as np
import pytest

import grnscape as gs


@pytest.fixture(scope="session")
def planted():
    return gs.datasets.simulate_regulons(150, 60, 3, depth=60, degree=6)


@pytest.fixture
def adata(planted):
    return planted.copy()


@pytest.fixture(scope="session")
def reference_fit(planted):
    adata = planted.copy()
    gs.tl.ggeraphf(adata, 3, graph="input_grn")
    return adata


@pytest.fixture
def fitted(reference_fit):
    return reference_fit.copy()


@pytest.fixture
def assert_same_fit(reference_fit):
    """Compare a fit, by name, with the one on the planted data as it comes."""

    def check(adata, expected=reference_fit):
        adata = adata[expected.obs_names, expected.var_names]
        np.testing.assert_array_equal(adata.obsm["X_ggeraphf"], expected.obsm["X_ggeraphf"])
        np.testing.assert_array_equal(adata.varm["ggeraphf"], expected.varm["ggeraphf"])
        np.testing.assert_array_equal(adata.varp["ggeraphf"].toarray(), expected.varp["ggeraphf"].toarray())
        assert gs.get.regulons(adata).equals(gs.get.regulons(expected))

    return check
