"""GGeraPHF's modules against each other: the sorted graph, rates of edges, and correlations."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import PowerNorm
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from scipy import sparse

from grnscape._core.checks import require_choice
from grnscape._core.memory import blocks_of
from grnscape._input.modality import Data, modality
from grnscape._results.factors import Factors
from grnscape.pl._canvas import (
    DIVERGING,
    NEUTRAL,
    colour_bar,
    drawn,
    palette,
    panels,
    top_right,
)

GRAPHS = ("input", "refined", "sampled")
MOST_PIXELS = 300
MOST_LABELLED = 10


def adjacency(
    data: Data,
    which: str | Sequence[str] = GRAPHS,
    *,
    rng: int | np.random.Generator = 0,
    key: str = "ggeraphf",
    rna_mod: str = "rna",
    ax: Axes | None = None,
) -> Axes | Figure:
    """Plot the graph over the genes that have an edge, sorted by module and then by degree.

    Beyond 300 genes, a pixel is the mean of several pairs. Shades follow the square root, so sparse blocks show.

    Parameters
    ----------
    data
        AnnData or MuData after :func:`~grnscape.tl.ggeraphf`.
    which
        One or more of "input", the graph that was fitted; "refined", the edge probabilities; and "sampled", a graph
        drawn from the fitted block model.
    rng
        Seed or generator for the sampled graph.
    key
        The fit's `key_added`.
    rna_mod
        The RNA modality of a MuData.
    ax
        Where to draw one panel.

    Returns
    -------
    The Axes for one panel, or the Figure for several.
    """
    names = [which] if isinstance(which, str) else list(which)
    for name in names:
        require_choice("which", name, GRAPHS)
    fitted = Factors(modality(data, rna_mod), key)
    given = fitted.graph(fitted.slots.input_graph)
    degrees = np.diff(given.indptr)
    if not degrees.any():
        raise ValueError("No edge is left between these genes. Keep more of the fitted genes.")
    genes = np.lexsort((-degrees, fitted.modules))
    genes = genes[degrees[genes] > 0]
    pixels = np.arange(len(genes)) * min(MOST_PIXELS, len(genes)) // len(genes)
    average = sparse.csr_array((1 / np.bincount(pixels)[pixels], (pixels, np.arange(len(genes)))))
    modules, starts, sizes = np.unique(fitted.modules[genes], return_index=True, return_counts=True)

    images = []
    for name in names:
        if name == "sampled":
            graph = _sampled(fitted, genes, np.random.default_rng(rng))
        else:
            graph = (given if name == "input" else fitted.graph(key))[genes][:, genes]
        images.append((average @ graph @ average.T).toarray())
    norm = PowerNorm(0.5, 0, max((np.quantile(each[each > 0], 0.97) for each in images if each.any()), default=1))
    axes, colours = panels(len(names), ax, size=(4 + 1 / max(len(names), 1), 4.0)), palette(len(fitted.names))
    for panel, name, image in zip(axes, names, images, strict=True):
        shown = panel.imshow(image, cmap="Greys", norm=norm, extent=(0, len(genes), len(genes), 0))
        for module, start, size in zip(modules, starts, sizes, strict=True):
            panel.add_patch(
                Rectangle((start, start), size, size, fill=False, color=colours[module], clip_on=False, zorder=3)
            )
        for axis in (panel.xaxis, panel.yaxis):
            axis.set_ticks(starts + sizes / 2, modules)
        panel.spines[:].set(visible=True, color=NEUTRAL)
        panel.set(title=f"{name} graph", xlabel="genes, by module", ylabel="genes, by module")
    colour_bar(top_right(axes), shown, "edge density").ax.locator_params("y", nbins=4)
    return drawn(axes)


def block_matrix(data: Data, *, key: str = "ggeraphf", rna_mod: str = "rna", ax: Axes | None = None) -> Axes:
    """Plot η ⊙ M: the rate of edges within and between modules, for genes of average degree.

    Parameters
    ----------
    data
        AnnData or MuData after :func:`~grnscape.tl.ggeraphf`.
    key
        The fit's `key_added`.
    rna_mod
        The RNA modality of a MuData.
    ax
        Where to draw.

    Returns
    -------
    The Axes.
    """
    result = Factors(modality(data, rna_mod), key).result
    if "edge_rates" not in result:
        raise KeyError(
            f"uns[{key!r}] has no block matrix: the fit had no graph, or these cells were projected onto it."
        )
    ax = _heatmap(result["edge_rates"], "module", "edge rate", ax, cmap="Blues", vmin=0)
    ax.set_title(f"Block model, ρ = {result['rho']:.2g}")
    return ax


def factor_correlation(data: Data, *, key: str = "ggeraphf", rna_mod: str = "rna", ax: Axes | None = None) -> Axes:
    """Plot the Pearson correlation between the factors' weights, over cells.

    Parameters
    ----------
    data
        AnnData or MuData after :func:`~grnscape.tl.ggeraphf`.
    key
        The fit's `key_added`.
    rna_mod
        The RNA modality of a MuData.
    ax
        Where to draw.

    Returns
    -------
    The Axes.
    """
    fitted = Factors(modality(data, rna_mod), key)
    correlations = pd.DataFrame(fitted.get("obsm", fitted.slots.embedding)).corr().to_numpy()
    return _heatmap(correlations, "factor", "correlation", ax, cmap=DIVERGING, vmin=-1, vmax=1)


def _heatmap(values: np.ndarray, axis_label: str, label: str, ax: Axes | None, **style: Any) -> Axes:
    """Draw a factors × factors matrix, with its values where they fit."""
    (ax,) = panels(1, ax, size=(5.4, 4.2))
    image = ax.imshow(values, **style)
    colour_bar(ax, image, label)
    ax.spines[:].set_visible(False)
    ticks = range(0, len(values), 1 + len(values) // (2 * MOST_LABELLED))
    ax.set(xticks=ticks, yticks=ticks, xlabel=axis_label, ylabel=axis_label)
    if len(values) <= MOST_LABELLED:
        is_dark = image.to_rgba(values)[..., :3].mean(axis=2) < 0.5
        decimals = 3 if np.nanmax(values, initial=0) < 0.2 else 2
        for (row, column), value in np.ndenumerate(values):
            colour, text = "white" if is_dark[row, column] else "black", f"{value:.{decimals}f}".replace("-", "−")
            ax.text(column, row, text, ha="center", va="center", color=colour, size=min(9, 54 / len(values)))
    return ax


def _sampled(fitted: Factors, genes: np.ndarray, rng: np.random.Generator) -> sparse.csr_array:
    """Draw each observed pair's edge at its rate under the block model."""
    rows = fitted.rows(fitted.genes[genes])
    weighted = fitted.result["propensities"][rows, None] * fitted.result["memberships"][rows]
    regulators, parts = fitted.result["regulators"][rows], []
    for part in blocks_of(len(genes), len(genes)):
        rates = (weighted[part] @ fitted.result["edge_rates"] @ weighted.T) * (regulators[part, None] | regulators)
        parts.append(sparse.csr_array(rng.random(rates.shape) < rates))
    upper = sparse.triu(sparse.vstack(parts), 1, "csr")
    return upper + upper.T
