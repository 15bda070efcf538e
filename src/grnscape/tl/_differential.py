"""``tl.differential``."""

import numpy as np

from grnscape._core.blas import one_blas_thread
from grnscape._core.logs import logger
from grnscape._input.modality import Data, writable
from grnscape._methods.edge_tests.contrast import (
    are_paired,
    compare_cells,
    compare_samples,
    unit_evidence,
    unit_profiles,
)
from grnscape._methods.edge_tests.design_inputs import read_design
from grnscape._methods.edge_tests.inputs import read_observations
from grnscape._methods.edge_tests.outputs import tabulate
from grnscape._results.findings import finding_key, write_finding
from grnscape._results.networks import Networks


@one_blas_thread()
def differential(
    data: Data,
    groupby: str,
    *,
    sample_key: str | None = None,
    paired: bool | None = None,
    reference: object = None,
    layer: str | None = None,
    key: str = "cespgrn",
    key_added: str | None = None,
    rna_mod: str = "rna",
    n_jobs: int | None = None,
    rng: int | np.random.Generator | None = 0,
    copy: bool = False,
) -> Data | None:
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
        An ``obs`` column of donors or replicates, which become the unit of the test. Without it cells are the unit,
        and the result holds for these samples only.
    paired
        Whether a sample's name means the same donor on both sides. By default it does if both sides have the same
        names, and each sample's expression resembles its namesake's. The column ``paired`` records the choice.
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
    copy
        Whether to write into a copy of `data`, and return that.

    Returns
    -------
    Writes the tables ``edges`` and ``genes`` to ``uns[key_added]``. Read them with :func:`~grnscape.get.differential`.
    """
    data, rna = writable(data, rna_mod, copy)
    networks, name = Networks(rna, key, "cespgrn"), finding_key(rna, "differential", key, key_added)
    design = read_design(data, rna, groupby, sample_key, reference, paired)
    observations = read_observations(data, rna, networks, layer, np.random.default_rng(rng), n_jobs)
    if sample_key is None:
        logger.info("Cells are the unit, so differences between donors count too. Pass `sample_key` for replicates.")

    evidence, tests, pairing = unit_evidence(observations, design.units), {}, {}
    profiles = unit_profiles(observations, design.units) if sample_key and paired is None else None
    for group, sides in design.contrasts.items():
        pairing[group] = bool(paired) if profiles is None else are_paired(profiles, *sides, design.samples)
        if sample_key is None:
            tests[group] = compare_cells(evidence, *sides)
        else:
            logger.info("The samples of %r are %s.", group, "paired" if pairing[group] else "not paired")
            tests[group] = compare_samples(
                evidence, *sides, design.samples, observations.support >= 1 / 2, pairing[group]
            )

    notes = {"reference": design.reference, "unit": "samples" if sample_key else "cells"}
    tables = {
        level: table.assign(**notes, paired=table["group"].map(pairing).astype(bool))
        for level, table in tabulate(networks, observations, tests).items()
    }
    params = {"groupby": groupby, "sample_key": sample_key, "paired": all(pairing.values()), **notes}
    write_finding(data, rna, name, "differential", key, params, **tables)
    return data if copy else None
