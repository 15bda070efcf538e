"""``tl.perturb``."""

from collections.abc import Mapping
from functools import partial

import numpy as np
import pandas as pd
from anndata import AnnData

from grnscape._core.checks import show
from grnscape._core.logs import logger
from grnscape._input.modality import Data, store, writable
from grnscape._methods.perturbation.inputs import read_levels, read_slopes, read_values
from grnscape._methods.perturbation.outputs import gene_table, score_table
from grnscape._methods.perturbation.shifts import Goals, shifts
from grnscape._methods.regulons.driver_inputs import Contrasts, read_contrasts
from grnscape._results.findings import finding, finding_key
from grnscape._results.networks import Networks


def perturb(
    data: Data,
    levels: Mapping[str, float] | float = 0,
    *,
    groupby: str | None = None,
    along: str | None = None,
    key: str = "regulons",
    layer: str | None = None,
    key_added: str | None = None,
    rna_mod: str = "rna",
    copy: bool = False,
) -> Data | None:
    """Forecast each cell's change when TFs are lowered or raised, or screen all TFs. The result is a hypothesis.

    Parameters
    ----------
    data
        AnnData or MuData with a fitted network.
    levels
        TFs to set together, each to a multiple of its own level in each cell: ``{"Gata1": 0}`` is a knock-out, and
        ``{"Gata1": 2}`` doubles it. One number screens all TFs, each alone at that multiple.
    groupby
        An ``obs`` column. The shift toward each of its groups is scored or, with `along`, each is a branch of its own.
    along
        An ``obs`` column of numbers or ordered categories. The shift along it is scored.
    key
        The `key_added` of any network.
    layer
        The layer of counts or of their logarithms. By default, what was fitted.
    key_added
        Where to store the result in ``uns``, by default ``f"{key}_perturb"``.
    rna_mod
        The RNA modality of a MuData.
    copy
        Whether to write into a copy of `data`, and return that.

    Returns
    -------
    Writes to ``uns[key_added]``. For named TFs it holds their ``effects``, which :func:`~grnscape.get.perturbation`
    multiplies out. With `groupby` or `along` it holds ``scores``, for :func:`~grnscape.get.perturbation_scores`.

    Examples
    --------
    >>> import grnscape as gs
    >>> adata = gs.datasets.simulate_rewiring(500, 20, n_tfs=3, n_background=100)
    >>> gs.tl.regulons(adata, tfs="is_tf")
    >>> gs.tl.perturb(adata, {"gene0": 0})
    >>> gs.get.perturbation(adata).shape
    (500, 120)
    """
    data, rna = writable(data, rna_mod, copy)
    networks, name = Networks(rna, key), finding_key(rna, "perturb", key, key_added)
    (sources, multiples), together = read_levels(networks, levels), isinstance(levels, Mapping)
    contrasts = _contrasts(data, rna, groupby, along)
    if not (together or contrasts):
        raise ValueError("A screen of all TFs needs `groupby` or `along` to score. Or name TFs, as in {'Gata1': 0}.")
    values, mixing = read_values(networks.assay(rna, layer), networks.genes), networks.field.mixing

    effects = partial(read_slopes(networks, values).effects, sources=sources, together=together)
    tfs, tables, arrays = networks.genes[sources], {}, {}
    if together:
        at_anchors = [effects(anchor) for anchor in range(mixing.shape[1])]
        tables = {"genes": gene_table(rna, networks, values), "levels": pd.DataFrame({"tf": tfs, "level": multiples})}
        arrays = {"effects": np.stack(at_anchors, axis=1)}
    if contrasts:
        goals = Goals.of(values, contrasts.values(), balance=along is None)
        scores = shifts(values, mixing, sources, multiples, at_anchors.__getitem__ if together else effects, goals)
        if together:
            tfs, scores = pd.Index([", ".join(tfs)]), scores.sum(axis=0, keepdims=True)
        tables["scores"] = score_table(list(contrasts), tfs, scores, raised=multiples.min() > 1)

    params = {"groupby": groupby, "along": along, "layer": layer, "level": None if together else multiples[0]}
    store(rna, uns={name: finding(data, rna, "perturb", key, params, **tables) | arrays})
    return data if copy else None


def _contrasts(data: Data, rna: AnnData, groupby: str | None, along: str | None) -> Contrasts:
    """Return the comparisons that can be scored, by name."""
    if groupby is None and along is None:
        return {}
    if along == "spatial":
        raise ValueError("Space has no direction to shift along. Pass a column of numbers as `along`.")
    contrasts = {group or str(along): each for group, each in read_contrasts(data, rna, groupby, along).items()}
    varied = {group: contrast for group, contrast in contrasts.items() if np.ptp(contrast[1]) > 0}
    if not varied:
        raise ValueError(f"There is nothing to shift toward: the cells do not differ in obs[{along or groupby!r}].")
    if left_out := [group for group in contrasts if group not in varied]:
        logger.warning("Left out %s, whose cells do not differ in time.", show(left_out))
    return varied
