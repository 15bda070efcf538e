"""What ``tl.perturb`` reads: the expression behind a network, its edges, and the levels to set."""

from collections.abc import Mapping
from numbers import Real

import numpy as np
import pandas as pd
from scipy import sparse

from grnscape._core.checks import show
from grnscape._core.logs import logger
from grnscape._core.memory import require_memory
from grnscape._input.assay import Assay
from grnscape._input.expression import Expression
from grnscape._input.names import match_names
from grnscape._methods.perturbation.slopes import Slopes
from grnscape._results.networks import Networks
from grnscape._results.slots import has_changed


def read_values(assay: Assay, genes: pd.Index) -> sparse.csr_array:
    """Return cells × `genes` as log expression. Natural logarithms stay as they are, and others become those."""
    expression = Expression(assay, counts=None, undo_normalisation=False)
    if expression.depth is None and not expression.is_natural_log:
        expression = Expression(assay, counts=None, undo_normalisation=True)
    if expression.has_negatives:
        raise ValueError(f"{assay.label} has negative values, so a TF has no level to multiply. {assay.where_counts()}")
    columns = assay.names.get_indexer(genes)
    return sparse.vstack([block[:, columns] for block in expression.normalised_blocks()], format="csr")


def read_slopes(networks: Networks, values: sparse.csr_array) -> Slopes:
    """Fit the slopes of all edges out of TFs, sure or not. One without a direction between two TFs acts both ways."""
    if has_changed(networks.result, "n_cells", values.shape[0]):
        raise ValueError(
            f"A forecast takes its slopes from all {networks.result['n_cells']:,} fitted cells, and the data has "
            f"{values.shape[0]:,}. Forecast first and subset `get.perturbation`, or run `tl.{networks.tool}` on these."
        )
    field, tfs, n_genes = networks.field, _regulators(networks), len(networks.genes)
    job = f"A forecast from {len(tfs):,} TFs to {n_genes:,} genes"
    require_memory(40.0 * len(tfs) * n_genes, job, "Fit fewer `tfs` or `genes`.")
    edges = np.arange(len(field.source))
    places = networks.as_matrix(edges + 1)[tfs].toarray()

    def weights(anchor: int) -> np.ndarray:
        return np.r_[np.float32(0), field.at_anchors(edges, np.array([anchor]))[0]][places]

    return Slopes.fit(values, field.mixing, tfs, weights)


def read_levels(networks: Networks, levels: Mapping[str, float] | float) -> tuple[np.ndarray, np.ndarray]:
    """Return the TFs to set, as positions, and their multiples. One number stands for every TF."""
    tfs = _regulators(networks)
    if not isinstance(levels, Mapping):
        return tfs, np.full(len(tfs), _multiple(levels))
    levels = dict(sorted((str(name), _multiple(level)) for name, level in levels.items()))
    match_names(levels, pd.DataFrame(index=networks.genes), "levels", partial=False, owner="fit")
    sources = networks.genes.get_indexer(list(levels))
    if len(others := networks.genes[np.setdiff1d(sources, tfs)]):
        raise ValueError(f"No edge leads out of {show(others)}. Name it among the `tfs` of `tl.{networks.tool}`.")
    if len(unsure := networks.genes[np.setdiff1d(sources, networks.entries(networks.field.listed(None))[1])]):
        logger.warning("No edge of %s can be told from noise, so its forecast is weak evidence.", show(unsure))
    return sources, np.array(list(levels.values()))


def _regulators(networks: Networks) -> np.ndarray:
    """Return the positions of the genes that act on others: the TFs, or all where the fit had none."""
    return np.flatnonzero(networks.is_tf | ~networks.is_tf.any())


def _multiple(level: object) -> float:
    if not isinstance(level, Real) or isinstance(level, bool):
        raise TypeError(f"`levels` must be like {{'Gata1': 0}}, or one number to screen all TFs. Got {level!r}.")
    if not 0 <= float(level) < np.inf:
        raise ValueError(f"A level is a multiple of the TF's own: 0 knocks it out and 2 doubles it. Got {level!r}.")
    return float(level)
