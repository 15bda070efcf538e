"""``tl.differential``."""

import numpy as np

from grnscape._data.design import read_design
from grnscape._data.edge_tests import read_observations, tabulate
from grnscape._data.findings import finding_key, write_finding
from grnscape._data.modality import Data, modality, require_writable
from grnscape._data.networks import Networks
from grnscape._runtime import logger
from grnscape._stats.contrast import compare_cells, compare_samples, unit_evidence


def differential(
    data: Data,
    groupby: str,
    *,
    sample_key: str | None = None,
    reference: object = None,
    layer: str | None = None,
    key: str = "cespgrn",
    key_added: str | None = None,
    rna_mod: str = "rna",
    n_jobs: int | None = None,
    rng: int | np.random.Generator | None = 0,
) -> None:
    """Test which edges, and which genes' edges, differ between conditions.

    Each sample gives its own estimate of every partial correlation, from its expression rather than from the smoothed
    weights. A difference that a gene's expression or detection explains does not count.

    Parameters
    ----------
    data
        AnnData or MuData after :func:`~grnscape.tl.cespgrn`. To compare within one cell type, subset to it first.
    groupby
        An ``obs`` column of conditions.
    sample_key
        An ``obs`` column of donors or replicates, which become the unit of the test. If both sides have the same
        samples, the test is paired. Without it cells are the unit, and the result holds for these samples only.
    reference
        The condition that the others are compared with. By default the first of two, or else all the rest.
    layer
        Where the expression is now, if not where the fit read it. Counts serve best.
    key
        The fit's `key_added`.
    key_added
        Where to store the result in ``uns``, by default ``f"{key}_differential"``.
    rna_mod
        The RNA modality of a MuData.
    n_jobs
        Number of threads, all by default. The result does not depend on it.
    rng
        Seed or generator, which breaks ties between cells.

    Returns
    -------
    Writes the tables ``edges`` and ``genes`` to ``uns[key_added]``. Read them with :func:`~grnscape.get.differential`.
    """
    rna = modality(data, rna_mod)
    require_writable(rna)
    networks, name = Networks(rna, key), finding_key(rna, "differential", key, key_added)
    design = read_design(data, rna, groupby, sample_key, reference)
    observations = read_observations(data, rna, networks, layer, np.random.default_rng(rng), n_jobs)
    if sample_key is None:
        logger.info("Cells are the unit, so differences between donors count too. Pass `sample_key` for replicates.")

    pairs = networks.present(design.units >= 0)
    evidence = unit_evidence(observations, design.units, pairs)
    tests = {
        group: (
            pairs,
            compare_samples(evidence, *sides, design.samples) if sample_key else compare_cells(evidence, *sides),
        )
        for group, sides in design.contrasts.items()
    }

    notes = {"reference": design.reference, "unit": "samples" if sample_key else "cells"}
    tables = {level: table.assign(**notes) for level, table in tabulate(networks, tests).items()}
    write_finding(rna, name, "differential", key, {"groupby": groupby, "sample_key": sample_key, **notes}, **tables)
