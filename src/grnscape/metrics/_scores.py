"""Accuracy of edge weights against a known truth."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.metrics import average_precision_score

from grnscape._core.checks import require_count
from grnscape._core.memory import require_memory
from grnscape._input.assay import names_in_result
from grnscape._input.modality import Data, modality
from grnscape._input.truth import read_truth
from grnscape._results.networks import Networks

SWITCHING = 0.1  # an edge switches if it is on, and off, in more than this share of cells
TRACKED_CELLS = 2000


def average_precision(weights: ArrayLike, truth: ArrayLike) -> float:
    """Return the precision at each true edge, ranked by absolute weight, averaged over edges and then over cells.

    Tied edges share the precision at the end of their tie, so an empty network scores the share of true edges. The
    trapezoid rule would give it more than a half.

    Parameters
    ----------
    weights
        Pairs, or cells × pairs.
    truth
        Non-zero for a true edge. It is broadcast against `weights`, and cells without a true edge are left out.

    Examples
    --------
    >>> average_precision([0.9, -0.5, 0.1, 0], [0, 1, 0, 1])
    0.5
    """
    return float(np.mean([average_precision_score(true, size) for size, true in _cells_with_edges(weights, truth)]))


def early_precision(weights: ArrayLike, truth: ArrayLike) -> float:
    """Return the share of true edges among the k strongest, where k is the number of true edges, averaged over cells.

    A tie across the k-th place counts at its expected share.

    Parameters
    ----------
    weights
        Pairs, or cells × pairs.
    truth
        Non-zero for a true edge. It is broadcast against `weights`, and cells without a true edge are left out.

    Examples
    --------
    >>> early_precision([0.9, 0, 0, 0, 0], [1, 1, 0, 0, 0])
    0.625
    """
    shares = []
    for size, true in _cells_with_edges(weights, truth):
        cut = np.sort(size)[-true.sum()]
        above = size > cut
        shares.append((true[above].sum() + (true.sum() - above.sum()) * true[size == cut].mean()) / true.sum())
    return float(np.mean(shares))


def tracking(weights: ArrayLike, truth: ArrayLike) -> float:
    """Return the correlation over cells between an edge's absolute weight and its true state, averaged over edges.

    Only edges that switch count: those on in more than 10% of cells, and off in more than 10%. An edge whose weight
    never changes scores 0. With no switching edge the result is NaN.

    Parameters
    ----------
    weights
        Cells × pairs.
    truth
        Cells × pairs, non-zero where the edge is on.
    """
    sizes, true = _aligned(weights, truth)
    if not (switching := np.abs(true.mean(axis=0) - 0.5) < 0.5 - SWITCHING).any():
        return float("nan")
    sizes, states = sizes[:, switching].astype(float), true[:, switching] - true[:, switching].mean(axis=0)
    changes = sizes.std(axis=0) > 1e-5 * sizes.max(axis=0)  # more than rounding
    covariance = (sizes * states).mean(axis=0)[changes]
    return float((covariance / (sizes.std(axis=0) * states.std(axis=0))[changes]).sum() / switching.sum())


def evaluate(
    data: Data, *, truth: str = "true_edges", n_cells: int = 100, key: str = "cespgrn", rna_mod: str = "rna"
) -> pd.Series:
    """Score a network. If it had TFs, only pairs with a TF count.

    For :func:`~grnscape.tl.regulons` and :func:`~grnscape.tl.dynamics`, an edge must point the right way.

    Parameters
    ----------
    data
        AnnData or MuData with a fit and a truth.
    truth
        An ``obsm`` entry of cells × edges, with the edges named in ``uns[truth]``, as the simulators give it; an
        ``obsm`` entry of cells × genes × genes; or a ``varp`` entry that holds for all cells.
    n_cells
        How many evenly spaced cells the precisions are averaged over. Tracking uses up to 2,000.
    key
        The fit's `key_added`.
    rna_mod
        The RNA modality of a MuData.

    Returns
    -------
    ``average_precision``, ``early_precision``, ``tracking``, and ``chance``: either precision of a random ranking.
    """
    require_count("n_cells", n_cells)
    rna = modality(data, rna_mod)
    networks = Networks(rna, key)
    few, many = (np.linspace(0, rna.n_obs - 1, min(n, rna.n_obs)).astype(int) for n in (n_cells, TRACKED_CELLS))
    if truth not in rna.obsm:  # one truth for all cells, in which nothing switches
        few, many = few[: 1 if networks.field.is_static else None], many[:1]
    n_genes, regulates = len(networks.genes), networks.is_tf | ~networks.is_tf.any()
    job = f"Scoring {len(few)} cells × {n_genes:,} genes"
    require_memory(12.0 * len(few) * n_genes * regulates.sum(), job, "Lower `n_cells`.")
    allowed = regulates[:, None] & ~np.eye(n_genes, dtype=bool)
    pairs = np.flatnonzero(np.triu(allowed | allowed.T) if networks.is_symmetric else allowed)
    read = partial(
        read_truth,
        rna,
        truth,
        networks.genes,
        directed=not networks.is_symmetric,
        names=names_in_result(rna, networks.result) if "gene_symbols" in networks.params else None,
    )
    edges, true = networks.between(*np.divmod(pairs, n_genes)), read(few)[:, pairs].toarray()
    weights, states = networks.weights(edges, few), read(many)[:, pairs]
    ever = np.unique(states.indices)
    return pd.Series(
        {
            "average_precision": average_precision(weights, true),
            "early_precision": early_precision(weights, true),
            "tracking": tracking(networks.weights(edges[ever], many), states[:, ever].toarray()),
            "chance": true[true.any(axis=1)].mean(),
        }
    )


def _aligned(weights: ArrayLike, truth: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    sizes, true = _dense(weights, "weights"), _dense(truth, "truth")
    if sizes.ndim != 2 or true.ndim != 2 or sizes.shape[1] != true.shape[1] or len({len(sizes), len(true)} - {1}) > 1:
        raise ValueError(f"`weights` and `truth` must be pairs, or cells × pairs. Got {sizes.shape} and {true.shape}.")
    sizes, true = np.broadcast_arrays(np.abs(sizes), true != 0)
    return sizes, true


def _dense(values: Any, argument: str) -> np.ndarray:
    array = np.atleast_2d(np.asarray(values.toarray() if sparse.issparse(values) else values, float))
    if not np.isfinite(array).all():
        raise ValueError(f"`{argument}` has NaN or inf. Set absent edges to 0.")
    return array


def _cells_with_edges(weights: ArrayLike, truth: ArrayLike) -> list[tuple[np.ndarray, np.ndarray]]:
    cells = [(sizes, true) for sizes, true in zip(*_aligned(weights, truth), strict=True) if true.any()]
    if not cells:
        raise ValueError("`truth` has no edge, so precision is undefined.")
    return cells
