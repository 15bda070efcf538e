"""GGeraPHF's block model: the graph sorted by module, and the rates between blocks."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy import sparse

from grnscape._data.factors import Factors
from grnscape._data.modality import Data, modality
from grnscape._runtime import blocks, require_choice
from grnscape.pl._cells import drawn, panels

GRAPHS = ("input", "refined", "sampled")
MOST_PIXELS = 300
MOST_LABELLED = 10
PAIRS_PER_BLOCK = 2_000_000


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

    Beyond 300 genes, a pixel is the mean of several pairs.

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

    axes = panels(len(names), ax, size=(4.6, 3.9))
    for panel, name in zip(axes, names, strict=True):
        if name == "sampled":
            graph = _sampled(fitted, genes, np.random.default_rng(rng))
        else:
            graph = (given if name == "input" else fitted.graph(key))[genes][:, genes]
        image = (average @ graph @ average.T).toarray()
        top = np.quantile(image[image > 0], 0.97) if image.any() else 1
        shown = panel.imshow(image, cmap="Greys", vmin=0, vmax=top, extent=(0, len(genes), len(genes), 0))
        panel.figure.colorbar(shown, ax=panel, shrink=0.7, label="probability" if name == "refined" else "density")
        for line in (panel.vlines, panel.hlines):
            line(starts[1:], 0, len(genes), color="C1", lw=0.6)
        for axis in (panel.xaxis, panel.yaxis):
            axis.set_ticks(starts + sizes / 2, modules)
        panel.set(title=name, xlabel="module", ylabel="module")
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
    ax = factor_heatmap(result["edge_rates"], "module", "edge rate", ax, cmap="Blues", vmin=0)
    ax.set_title(f"ρ = {result['rho']:.2g}")
    return ax


def factor_heatmap(values: np.ndarray, axis_label: str, label: str, ax: Axes | None, **style: Any) -> Axes:
    """Draw a factors × factors matrix, with its values where they fit."""
    (ax,) = panels(1, ax, size=(5.2, 4.4))
    image = ax.imshow(values, **style)
    ax.figure.colorbar(image, ax=ax, label=label, shrink=0.7)
    ticks = range(0, len(values), 1 + len(values) // (2 * MOST_LABELLED))
    ax.set(xticks=ticks, yticks=ticks, xlabel=axis_label, ylabel=axis_label)
    if len(values) <= MOST_LABELLED:
        is_dark = image.to_rgba(values)[..., :3].mean(axis=2) < 0.5
        for (row, column), value in np.ndenumerate(values):
            colour, text = "white" if is_dark[row, column] else "black", f"{value:.{3 if 0 < value < 0.1 else 2}f}"
            ax.text(column, row, text, ha="center", va="center", color=colour, size=min(9, 60 / len(values)))
    return ax


def _sampled(fitted: Factors, genes: np.ndarray, rng: np.random.Generator) -> sparse.csr_array:
    """Draw each observed pair's edge at its rate under the block model."""
    rows = fitted.rows(fitted.adata.var_names[genes])
    weighted = fitted.result["propensities"][rows, None] * fitted.result["memberships"][rows]
    regulators, parts = fitted.result["regulators"][rows], []
    for part in blocks(len(genes), PAIRS_PER_BLOCK // len(genes)):
        rates = (weighted[part] @ fitted.result["edge_rates"] @ weighted.T) * (regulators[part, None] | regulators)
        parts.append(sparse.csr_array(rng.random(rates.shape) < rates))
    upper = sparse.triu(sparse.vstack(parts), 1, "csr")
    return upper + upper.T
