"""Forecasts as arrows on a map, as the genes that change most, and as a ranking of TFs."""

import numpy as np
import pandas as pd
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba_array
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from grnscape._core.checks import require_count
from grnscape._input.design import read_labels
from grnscape._input.modality import Data, modality, obsm_array
from grnscape._methods.perturbation.arrows import arrows
from grnscape._methods.perturbation.outputs import describe, stored_forecast
from grnscape._results.findings import choose_groups, split_groups, stored_finding
from grnscape.get._perturbation import perturbation_scores as score_table
from grnscape.pl._canvas import NEGATIVE, NEUTRAL, POSITIVE, drawn, group_colours, literal, panels, text_widths
from grnscape.pl._genes import bar_size, draw_bars
from grnscape.pl._maps import _uncovered, embedding_name


def perturbation_embedding(
    data: Data,
    *,
    basis: str = "umap",
    groupby: str | None = None,
    shuffled: bool = True,
    n_arrows: int = 20,
    key: str = "regulons",
    rna_mod: str = "rna",
    rng: int | np.random.Generator | None = 0,
    ax: Axes | None = None,
) -> Axes | Figure:
    """Draw where the cells would move, beside where a network with shuffled targets would move them.

    Parameters
    ----------
    data
        AnnData or MuData after :func:`~grnscape.tl.perturb` of named TFs.
    basis
        The map: ``obsm["X_" + basis]`` or ``obsm[basis]``.
    groupby
        An ``obs`` column to colour the cells by.
    shuffled
        Whether to add the panel of the shuffled network, with arrows on the same scale.
    n_arrows
        The most arrows along each side.
    key
        The `key_added` of the network, or of the forecast.
    rna_mod
        The RNA modality of a MuData.
    rng
        Seed or generator for the shuffle.
    ax
        Where to draw one panel, with ``shuffled=False``.

    Returns
    -------
    The Figure, or the Axes for one panel. Arrows are stretched to be seen: compare them only within a figure.
    """
    require_count("n_arrows", n_arrows)
    stored = stored_forecast(data, rna := modality(data, rna_mod), key)
    points, prefix = _read_map(data, rna, basis)
    forecasts = {stored.title: stored.forecast}
    if shuffled:
        forecasts["Shuffled network"] = stored.forecast.shuffled(
            np.random.default_rng(rng), stored.var.index.to_numpy()
        )
    starts, moves = arrows(points, stored.forecast.values, [each.response() for each in forecasts.values()], n_arrows)
    longest = np.linalg.norm(moves / np.maximum(np.ptp(points, axis=0), 1e-12), axis=2).max()
    style: dict = {
        "angles": "xy",
        "scale_units": "xy",
        "scale": longest * n_arrows / 1.5 or 1,
        "width": 0.005,
        "minlength": 0,
    }

    labels, cells = read_labels(data, rna, groupby), _uncovered(points)[0]
    known = {} if groupby is None else group_colours(data, rna, groupby)
    colours = to_rgba_array([*(known.get(name, NEUTRAL) for name in labels.categories), NEUTRAL])
    (x, y), size = points[cells].T, np.clip(20_000 / len(cells), 1, 30)
    axes = panels(len(forecasts), ax, size=(4.2 if groupby is None else 5, 4))
    for panel, title, move in zip(axes, forecasts, moves, strict=True):
        panel.scatter(x, y, c=colours[labels.codes[cells]], s=size, alpha=0.4, lw=0, rasterized=True)
        panel.quiver(*starts.T, *move.T, **style)
        panel.set(title=literal(title), xlabel=f"{prefix}1", ylabel=f"{prefix}2", xticks=[], yticks=[])
    if groupby is not None:
        dots = [Line2D([], [], color=colour, marker="o", ls="") for colour in colours[:-1]]
        names = list(map(literal, labels.categories))
        axes[-1].legend(dots, names, loc="center left", bbox_to_anchor=(1, 0.5), frameon=False, fontsize=9)
    return drawn(axes)


def perturbation_genes(
    data: Data,
    groupby: str | None = None,
    *,
    group: object = None,
    n_genes: int = 15,
    key: str = "regulons",
    rna_mod: str = "rna",
    ax: Axes | None = None,
) -> Axes | Figure:
    """Draw the genes that would change most: red where they rise, blue where they fall, and bold if they are TFs.

    Parameters
    ----------
    data
        AnnData or MuData after :func:`~grnscape.tl.perturb` of named TFs.
    groupby
        An ``obs`` column, for a panel for each group on one scale. By default, the mean is over all cells.
    group
        One of its groups.
    n_genes
        How many genes to show. The TFs that were set are left out.
    key
        The `key_added` of the network, or of the forecast.
    rna_mod
        The RNA modality of a MuData.
    ax
        Where to draw one panel.

    Returns
    -------
    The Axes for one panel, or the Figure for several.
    """
    require_count("n_genes", n_genes)
    stored = stored_forecast(data, rna := modality(data, rna_mod), key)
    labels, response, tops = read_labels(data, rna, groupby), stored.forecast.response(), {}
    for name in choose_groups(list(labels.categories), group):
        mean = pd.Series(response[labels == name].astype(float).mean(axis=0), stored.var.index).sort_index()
        tops[f"{stored.title}\n{name}".strip()] = mean[mean[mean != 0].abs().nlargest(n_genes).index]
    return _signed_bars(tops, "mean change in log expression", stored.var.index[stored.var["is_tf"]], ax, share=True)


def perturbation_scores(
    data: Data,
    *,
    n_tfs: int = 10,
    group: object = None,
    key: str = "regulons",
    rna_mod: str = "rna",
    ax: Axes | None = None,
) -> Axes | Figure:
    """Draw the TFs of a screen that most promote each group, or the shift of one forecast toward each group.

    Parameters
    ----------
    data
        AnnData or MuData after :func:`~grnscape.tl.perturb` with `groupby` or `along`.
    n_tfs
        How many TFs of a screen to show for each group.
    group
        One group or branch. All by default.
    key
        The `key_added` of the network, or of the forecast.
    rna_mod
        The RNA modality of a MuData.
    ax
        Where to draw one panel.

    Returns
    -------
    The Axes for one panel, or the Figure for several.
    """
    require_count("n_tfs", n_tfs)
    table = score_table(data, group=group, key=key, rna_mod=rna_mod)
    result, label = stored_finding(data, modality(data, rna_mod), key, "perturb"), "shift"
    if "levels" in result:
        title = describe(result["levels"]["tf"], result["levels"]["level"])
        tops = {title: table.set_index("group")["score"].sort_values()}
    else:
        tops = {name: part.set_index("tf")["score"].head(n_tfs) for name, part in split_groups(table).items()}
        label += f" with {describe(['the TF'], [result['params']['level']])}"
    return _signed_bars(tops, f"{label}\n(negative: away or back)", pd.Index([]), ax, share=False)


def _read_map(data: Data, rna: AnnData, basis: str) -> tuple[np.ndarray, str]:
    """Return cells × 2, and what to call the axes."""
    name = embedding_name(data, rna, basis)
    if (points := obsm_array(data, rna, name)[:, :2]).shape[1] < 2:
        raise ValueError(f"obsm[{name!r}] has one dimension, and a map needs two.")
    return points, literal(name.removeprefix("X_").upper())


def _signed_bars(
    tops: dict[str, pd.Series], label: str, bold: pd.Index, ax: Axes | None, *, share: bool
) -> Axes | Figure:
    width, height = bar_size(2 + (n_rows := max(map(len, tops.values()))))
    names = text_widths((literal(name) for top in tops.values() for name in top.index), 9).max(initial=0)
    axes = panels(len(tops), ax, size=(max(width, names / 72 + 2.6), height))
    for panel, (title, top) in zip(axes, tops.items(), strict=True):
        if share and panel is not axes[0]:
            panel.sharex(axes[0])
        draw_bars(panel, top, np.where(top > 0, POSITIVE, NEGATIVE), bold, max(n_rows, 1))
        panel.axvline(0, color=NEUTRAL, lw=0.8)
        panel.locator_params("x", nbins=4)
        panel.set(title=literal(title), xlabel=label if len(top) else "no gene changes")
    return drawn(axes)
