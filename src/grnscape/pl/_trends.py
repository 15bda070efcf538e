"""Edges and regulators along pseudotime, beside the expression of their genes."""

from collections.abc import Sequence

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.colors import CenteredNorm
from matplotlib.figure import Figure

from grnscape._data.design import read_labels, read_time
from grnscape._data.findings import read_finding_table, require_count, split_groups, stored_finding
from grnscape._data.hubs import Hubs
from grnscape._data.levels import expression_levels
from grnscape._data.modality import Data, modality
from grnscape._data.names import match_names, require_unique_genes
from grnscape._data.networks import Networks, edge_labels
from grnscape.pl._cells import along_pseudotime, drawn, in_space, literal, on_embedding, panels
from grnscape.pl._edges import LABEL, edge_weights

HEATMAP_COLUMNS = 100
MAX_REGULATORS = 12


def rewiring_heatmap(
    data: Data,
    *,
    n_edges: int = 40,
    max_qvalue: float = 0.05,
    group: object = None,
    key: str = "cespgrn",
    rna_mod: str = "rna",
    ax: Axes | None = None,
) -> Axes | Figure:
    """Draw the fitted weights of the rewiring edges along pseudotime, in the order in which they peak.

    Parameters
    ----------
    data
        AnnData or MuData after :func:`~grnscape.tl.rewiring` along a pseudotime.
    n_edges
        Most edges to show, the most significant of each branch.
    max_qvalue
        Show edges up to this q-value.
    group
        One branch. By default, each that has such edges gets a panel.
    key
        The `key_added` of the fit, or of the test.
    rna_mod
        The RNA modality of a MuData.
    ax
        Where to draw one panel.

    Returns
    -------
    The Axes for one panel, or the Figure for several. Each column holds equally many cells.
    """
    require_count("n_edges", n_edges)
    rna = modality(data, rna_mod)
    result = stored_finding(rna, key, "rewiring")
    along, table = result["params"]["along"], read_finding_table(result, "edges", group)
    if along == "spatial":
        raise ValueError("This test ran across space, which has no order. Pass its top edges to `pl.edge_spatial`.")
    if not (called := table["qvalue"] <= max_qvalue).any():
        raise ValueError(f"No edge has q ≤ {max_qvalue}. Raise `max_qvalue` to see the strongest all the same.")
    tables = {name: part.head(n_edges) for name, part in split_groups(table[called]).items()}
    networks, time = Networks(rna, result["fit"]["key"]), read_time(data, rna, along)
    labels = read_labels(data, rna, result["params"].get("groupby"))
    placed = {name: np.flatnonzero((labels == name) & np.isfinite(time)) for name in tables}
    if not all(map(len, placed.values())):
        raise ValueError(f"obs[{along!r}] or the branches were changed after `tl.rewiring`. Run it again.")
    axes = panels(len(tables), ax, size=(6.0, 2.0 + 0.15 * max(map(len, tables.values()))))
    for panel, (name, top) in zip(axes, tables.items(), strict=True):
        cells = placed[name][np.argsort(time[placed[name]], kind="stable")]
        columns = np.array_split(cells, min(HEATMAP_COLUMNS, len(cells)))
        pairs = networks.find(top)[0]
        weights = (np.array([networks.mixing[rows].mean(axis=0) for rows in columns]) @ networks.anchors[:, pairs]).T
        order = np.argsort(np.abs(weights).argmax(axis=1), kind="stable")
        image = panel.imshow(weights[order], aspect="auto", cmap="coolwarm", norm=CenteredNorm(), interpolation="none")
        panel.figure.colorbar(image, ax=panel, label=LABEL, shrink=0.7)
        panel.set_yticks(np.arange(len(top)), map(literal, edge_labels(top)[order]), size="small")
        ticks = np.linspace(0, len(columns) - 1, 5).astype(int)
        panel.set_xticks(ticks, [f"{time[columns[tick]].mean():.2g}" for tick in ticks])
        panel.set(title=literal(name), xlabel=f"cells in order of {literal(along)}")
    return drawn(axes)


def edge_expression(
    data: Data,
    edge: tuple[str, str],
    *,
    pseudotime: str | None = None,
    basis: str | None = None,
    branch_key: str | None = None,
    dimensions: Sequence[int] | None = None,
    layer: str | None = None,
    key: str = "cespgrn",
    rna_mod: str = "rna",
) -> Figure:
    """Plot an edge's weight beside the expression of its two genes.

    Parameters
    ----------
    data
        AnnData or MuData after :func:`~grnscape.tl.cespgrn`.
    edge
        A pair of genes.
    pseudotime
        An ``obs`` column to plot along.
    basis
        Instead, an embedding such as "umap", or "spatial" for the fit's positions with a row for each slide. With
        neither, a spatial fit is drawn in space and any other along "dpt_pseudotime".
    branch_key
        An ``obs`` column of branches, each of which gets a curve along pseudotime.
    dimensions
        In space, which two or three columns of the positions to draw. By default, the two widest.
    layer
        The expression to show, by default the fit's. Counts are log-normalised.
    key
        The fit's `key_added`.
    rna_mod
        The RNA modality of a MuData.

    Returns
    -------
    A Figure with three panels in a row.
    """
    rna = modality(data, rna_mod)
    weights, params = edge_weights(rna, edge, key), rna.uns[key]["params"]
    if weights.shape[1] != 1 or (pseudotime is not None and basis is not None):
        raise ValueError("Give one pair of genes as `edge`, and at most one of `pseudotime` and `basis`.")
    levels = _levels(rna, Networks(rna, key).find(edge)[1].iloc[0].tolist(), layer or params.get("layer"))
    features = [(weights, LABEL, True), *((levels[[gene]], "expression", False) for gene in levels)]
    if basis == "spatial" or (basis is None and pseudotime is None and params["kernel"] == "spatial"):
        return _in_slides(data, rna, features, params, dimensions)
    axes = panels(3, None)
    for ax, (values, label, signed) in zip(axes, features, strict=True):
        if basis is not None:
            on_embedding(data, rna, values, basis=basis, label=label, signed=signed, ax=ax)
        else:
            time = pseudotime or "dpt_pseudotime"
            along_pseudotime(
                data, rna, values, pseudotime=time, branch_key=branch_key, label=label, signed=signed, ax=ax
            )
    return drawn(axes)  # type: ignore[return-value]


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
    stored, names = (
        Hubs(data, rna, key),
        list(dict.fromkeys([regulators] if isinstance(regulators, str) else regulators)),
    )
    genes = stored.networks.genes
    match_names(names, pd.DataFrame(index=genes), "regulators", partial=False, owner="fit")
    if len(names) > MAX_REGULATORS:
        raise ValueError(f"`regulators` has {len(names)} genes. Ask for at most {MAX_REGULATORS}.")
    targets = pd.DataFrame(stored.values("n_targets")[:, genes.get_indexer(names)], columns=names)
    levels = _levels(rna, names, layer or stored.networks.result["params"].get("layer"))
    figure, axes = plt.subplots(2, len(names), figsize=(4.2 * len(names), 5.2), squeeze=False, layout="constrained")
    for row, values, label in zip(axes, (targets, levels), ("number of targets", "expression"), strict=True):
        for ax, name in zip(row, names, strict=True):
            along_pseudotime(
                data,
                rna,
                values[[name]],
                pseudotime=pseudotime,
                branch_key=branch_key,
                label=label,
                signed=False,
                ax=ax,
            )
    for ax in axes[0]:
        ax.yaxis.get_major_locator().set_params(integer=True)
    return figure


def _levels(rna: AnnData, genes: list[str], layer: str | None) -> pd.DataFrame:
    require_unique_genes(rna)
    match_names(genes, rna.var, "genes", partial=False)
    return pd.DataFrame(expression_levels(rna, rna.var_names.get_indexer(genes), layer).toarray(), columns=genes)


def _in_slides(
    data: Data,
    rna: AnnData,
    features: list[tuple[pd.DataFrame, str, bool]],
    params: dict,
    dimensions: Sequence[int] | None,
) -> Figure:
    """Draw a row of three panels for each slide."""
    place = {"spatial_key": params["spatial_key"], "library_key": params.get("library_key"), "dimensions": dimensions}
    slides, solid = read_labels(data, rna, place["library_key"]), dimensions is not None and len(dimensions) == 3
    axes = panels(3 * len(slides.categories), None, projection="3d" if solid else None)
    unused = iter(axes)
    for slide in slides.categories:
        cells = np.asarray(slides == slide)
        for values, label, signed in features:
            in_space(data, rna[cells], values[cells], label=label, signed=signed, ax=next(unused), **place)
    for column, (values, _, signed) in enumerate(features):  # one scale for all slides
        low, top = values.min(axis=None), values.abs().max(axis=None) or 1.0
        for ax in axes[column::3]:
            ax.collections[0].set_clim(-top if signed else min(low, 0), top)
    return drawn(axes)  # type: ignore[return-value]
