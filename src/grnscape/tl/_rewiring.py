"""``tl.rewiring``."""

import numpy as np

from grnscape._core.blas import one_blas_thread
from grnscape._input.modality import Data, writable
from grnscape._methods.edge_tests.design_inputs import read_paths
from grnscape._methods.edge_tests.inputs import read_observations
from grnscape._methods.edge_tests.outputs import tabulate
from grnscape._methods.edge_tests.trend import trend_test
from grnscape._results.findings import finding_key, write_finding
from grnscape._results.networks import Networks


@one_blas_thread()
def rewiring(
    data: Data,
    *,
    along: str,
    branch_key: str | None = None,
    library_key: str | None = None,
    layer: str | None = None,
    key: str = "cespgrn",
    key_added: str | None = None,
    rna_mod: str = "rna",
    n_jobs: int | None = None,
    rng: int | np.random.Generator | None = 0,
    copy: bool = False,
) -> Data | None:
    """Test which edges, and which genes' edges, change along pseudotime or across space.

    The test reads the expression again, because fitted weights are smoothed and so are no independent observations.
    A change that a gene's expression or detection explains does not count. Cells are the unit.

    Parameters
    ----------
    data
        AnnData or MuData after :func:`~grnscape.tl.cespgrn`.
    along
        An ``obs`` column of numbers or ordered categories, or "spatial" for the positions under the fit's
        `spatial_key`. Cells where the column is NaN or infinite are left out and counted in the log.
    branch_key
        An ``obs`` column of branches, each tested alone.
    library_key
        An ``obs`` column of slides, each tested alone. In space, the fit's by default.
    layer
        Where the expression is now, if not where the fit read it. Counts serve best.
    key
        The fit's `key_added`.
    key_added
        Where to store the result in ``uns``, by default ``f"{key}_rewiring"``.
    rna_mod
        The RNA modality of a MuData.
    n_jobs
        Number of threads, all by default. The result does not depend on it.
    rng
        Seed or generator, which breaks ties in position.
    copy
        Whether to write into a copy of `data`, and return that.

    Returns
    -------
    Writes the tables ``edges`` and ``genes`` to ``uns[key_added]``. Read them with :func:`~grnscape.get.rewiring`.
    """
    data, rna = writable(data, rna_mod, copy)
    networks, name = Networks(rna, key, "cespgrn"), finding_key(rna, "rewiring", key, key_added)
    fitted = networks.result["params"]
    slides = library_key or (fitted.get("library_key") if along == "spatial" else None)
    if branch_key is not None and slides not in (None, branch_key):
        raise ValueError(
            f"`branch_key` would pool the slides in obs[{slides!r}]. "
            "To split by both, join them in one column and pass that as `library_key`."
        )
    groupby = branch_key or slides
    coordinates, paths = read_paths(data, rna, along, groupby, fitted["spatial_key"], slides)
    observations = read_observations(data, rna, networks, layer, np.random.default_rng(rng), n_jobs)

    order = observations.order
    tests = {
        group: trend_test(observations, np.flatnonzero(mask[order]), coordinates[order])
        for group, mask in paths.items()
    }

    params = {"along": along, "groupby": groupby, "n_cells": int(sum(mask.sum() for mask in paths.values()))}
    write_finding(data, rna, name, "rewiring", key, params, **tabulate(networks, observations, tests))
    return data if copy else None
