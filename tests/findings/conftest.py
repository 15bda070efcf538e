import pytest
from findings.planted import donors, fit

import grnscape as gs


@pytest.fixture(scope="session")
def _rewired():
    adata = gs.datasets.simulate_rewiring(1500, 30, n_tfs=5, n_background=40, mean_count=30, rng=1)
    adata.obs["half"] = (adata.obs["pseudotime"] > 0.5).map({False: "early/$x$", True: "late"}).astype("category")
    return fit(adata, tfs="is_tf")


@pytest.fixture
def rewired(_rewired):
    return _rewired.copy()


@pytest.fixture(scope="session")
def _analysed(_rewired):
    adata = _rewired.copy()
    gs.tl.rewiring(adata, along="pseudotime")
    gs.tl.differential(adata, "half")
    gs.tl.hubs(adata, groupby="half")
    gs.tl.enrich(adata, {"TFs": adata.var_names[:5], "a/b; $c$": adata.var_names[3:14]}, n_hubs=5)
    return adata


@pytest.fixture
def analysed(_analysed):
    return _analysed.copy()


@pytest.fixture(scope="session")
def _cohort():
    return fit(donors(3, n_cells=500, n_genes=36, n_lost=6))


@pytest.fixture
def cohort(_cohort):
    return _cohort.copy()


@pytest.fixture(scope="session")
def _factorised():
    adata = gs.datasets.simulate_regulons(400, 200, n_modules=3)
    gs.tl.ggeraphf(adata, 3, graph="input_grn")
    return adata


@pytest.fixture
def factorised(_factorised):
    return _factorised.copy()
