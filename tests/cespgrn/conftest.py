from pathlib import Path

import numpy as np
import pytest
from anndata import AnnData

import grnscape as gs


@pytest.fixture(scope="session")
def golden():
    return dict(np.load(Path(__file__).parents[1] / "data" / "published.npz"))


@pytest.fixture
def golden_input(golden):
    return AnnData(golden["expression"], obsm={"coordinates": golden["coordinates"]})


@pytest.fixture(scope="session")
def _small():
    return gs.datasets.simulate_rewiring(400, 16, n_tfs=4, n_background=60, mean_count=8, layout="branches")


@pytest.fixture
def small(_small):
    return _small.copy()


@pytest.fixture(scope="session")
def _fitted(_small):
    adata = _small.copy()
    gs.tl.cespgrn(adata, genes="in_network", sample_sizes=100)
    return adata


@pytest.fixture
def fitted(_fitted):
    return _fitted.copy()


@pytest.fixture(scope="session")
def fit():
    """Fit the simulated network's genes, and return the tensor."""

    def fit(data, **settings):
        gs.tl.cespgrn(data, **{"genes": "in_network", **settings})
        return gs.get.tensor(data)

    return fit


@pytest.fixture(params=["descent", "admm", "cuda"])
def computer(request):
    """The arguments that choose each solver and device."""
    if request.param == "descent":
        return {"solver": "descent", "device": None}
    has_gpu = pytest.importorskip("torch").cuda.is_available()
    if request.param == "cuda" and not has_gpu:
        pytest.skip("no GPU")
    return {"solver": "admm", "device": "cuda" if request.param == "cuda" else "cpu"}
