"""Edges and regulators beside the expression of their genes."""

from collections.abc import Sequence

import pandas as pd
from matplotlib.figure import Figure

from grnscape._input.assay import Assay
from grnscape._input.expression import expression_levels
from grnscape._input.modality import Data, modality
from grnscape._input.names import match_names
from grnscape._results.hubs import Hubs
from grnscape._results.networks import Networks
from grnscape.pl._canvas import (
    Feature,
    features_of,
    figure_of,
)
from grnscape.pl._curves import along_pseudotime
from grnscape.pl._edges import edge_weights
from grnscape.pl._maps import IMAGE_ALPHA, in_space, on_embedding

MAX_REGULATORS = 12


def edge_expression(
    data: Data,
    edge: tuple[str, str],
    *,
    pseudotime: str | None = None,
    basis: str | None = None,
    branch_key: str | None = None,
    library_key: str | None = None,
    dimensions: Sequence[int] | None = None,
    layer: str | None = None,
    alpha_img: float = IMAGE_ALPHA,
    key: str = "cespgrn",
    rna_mod: str = "rna",
) -> Figure:
    """Plot an edge's weight beside the expression of its two genes.

    Parameters
    ----------
    data
        AnnData or MuData with a network.
    edge
        A pair of genes.
    pseudotime
        An ``obs`` column to plot along.
    basis
        Instead, an embedding such as "umap", or "spatial" for the fit's positions with a row for each slide. With
        neither, a spatial fit is drawn in space and any other along "dpt_pseudotime".
    branch_key
        An ``obs`` column of branches, each of which gets a curve along pseudotime.
    library_key
        In space, an ``obs`` column that names each cell's slide. By default, the fit's.
    dimensions
        In space, which two or three columns of the positions to draw. By default, the two widest.
    layer
        The expression to show, by default the fit's. Counts are log-normalised.
    alpha_img
        The opacity of the tissue image, from 0, which hides it, to 1.
    key
        The fit's `key_added`.
    rna_mod
        The RNA modality of a MuData.

    Returns
    -------
    A Figure with three panels in a row.
    """
    rna = modality(data, rna_mod)
    features, params = edge_weights(rna, edge, key), rna.uns[key]["params"]
    if len(features) != 1 or (pseudotime is not None and basis is not None):
        raise ValueError("Give one pair of genes as `edge`, and at most one of `pseudotime` and `basis`.")
    features += _levels(Assay.of_fit(rna, rna.uns[key], layer), Networks(rna, key).find(edge)[1].iloc[0].tolist())
    if basis == "spatial" or (basis is None and pseudotime is None and params.get("kernel") == "spatial"):
        place = {
            "spatial_key": params.get("spatial_key", "spatial"),
            "library_key": library_key or params.get("library_key"),
        }
        return figure_of(
            in_space(
                data, rna, features, **place, dimensions=dimensions, ax=None, alpha_img=alpha_img, row_per_slide=True
            )
        )
    if basis is not None:
        return figure_of(on_embedding(data, rna, features, basis=basis, ax=None))
    time = pseudotime or "dpt_pseudotime"
    return figure_of(along_pseudotime(data, rna, features, pseudotime=time, branch_key=branch_key, ax=None))


def regulator_targets(
    data: Data,
    regulators: str | Sequence[str],
    *,
    pseudotime: str = "dpt_pseudotime",
    branch_key: str | None = None,
    layer: str | None = None,
    key: str = "cespgrn",
    rna_mod: str = "rna",
) -> Figure:
    """Plot each regulator's number of targets along pseudotime, above its expression.

    Parameters
    ----------
    data
        AnnData or MuData after :func:`~grnscape.tl.hubs`, whose `threshold` says what counts as a target.
    regulators
        One or more fitted genes.
    pseudotime
        An ``obs`` column. Cells where it is NaN or infinite are left out and counted in the log.
    branch_key
        An ``obs`` column of branches, each of which gets a curve.
    layer
        The expression to show, by default the fit's. Counts are log-normalised.
    key
        The fit's `key_added`.
    rna_mod
        The RNA modality of a MuData.

    Returns
    -------
    A Figure with a column of two panels for each regulator.
    """
    rna = modality(data, rna_mod)
    stored = Hubs(data, rna, key)
    names = list(dict.fromkeys([regulators] if isinstance(regulators, str) else regulators))
    genes = stored.networks.genes
    match_names(names, pd.DataFrame(index=genes), "regulators", partial=False, owner="fit")
    if len(names) > MAX_REGULATORS:
        raise ValueError(f"`regulators` has {len(names)} genes. Ask for at most {MAX_REGULATORS}.")
    targets = pd.DataFrame(stored.values("n_targets")[:, genes.get_indexer(names)], columns=names)
    levels = _levels(Assay.of_fit(rna, stored.networks.result, layer), names)
    features = features_of(targets, "number of targets") + levels
    axes = along_pseudotime(
        data, rna, features, pseudotime=pseudotime, branch_key=branch_key, ax=None, columns=len(names)
    )
    for above, below, most in zip(axes[: len(names)], axes[len(names) :], targets.max().clip(lower=1), strict=True):
        above.set(xlabel="", ylim=(-0.05 * most, 1.05 * most))
        above.locator_params("y", integer=True)
        below.set_title("")
    figure_of(axes).align_ylabels()
    return figure_of(axes)


def _levels(assay: Assay, genes: list[str]) -> list[Feature]:
    match_names(genes, assay.var, "genes", partial=False)
    levels = expression_levels(assay, assay.names.get_indexer(genes))
    return features_of(pd.DataFrame(levels.toarray(), columns=genes), "expression")
