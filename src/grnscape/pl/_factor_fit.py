"""Checking a GGeraPHF fit: its number of factors, its reconstruction and its convergence."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure

from grnscape._core.checks import show
from grnscape._input.assay import Assay
from grnscape._input.design import read_batches
from grnscape._input.modality import Data, modality
from grnscape._methods.ggeraphf import quality
from grnscape._methods.ggeraphf.inputs import fitted_state, read_counts
from grnscape._methods.ggeraphf.model import Model
from grnscape._methods.ggeraphf.pipeline import GOOD_RHAT
from grnscape._results.factors import Factors
from grnscape.pl._canvas import colour_bar, drawn, panels

MOST_ENTRIES = 2_000_000
BINS = 50


def factor_selection(data: Data, *, key: str = "ggeraphf", rna_mod: str = "rna", ax: Axes | None = None) -> Axes:
    """Plot the held-out likelihood of each number of factors that was tried, and mark the choice.

    Error bars are the standard error, over cells, of the difference from the chosen fit.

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
    if "selection" not in result:
        raise KeyError(f"The number of factors in uns[{key!r}] was given, not chosen. Fit with `n_factors=None`.")
    selection, chosen = result["selection"], result["params"]["n_factors"]
    (ax,) = panels(1, ax)
    ax.errorbar(selection["n_factors"], selection["log_likelihood"], selection["error"], marker="o")
    ax.axvline(chosen, color="grey", ls="--")
    ax.set(xlabel="factors", ylabel="held-out log-likelihood per count", title=f"{chosen} factors chosen")
    ax.locator_params("x", integer=True)
    return ax


def reconstruction(
    data: Data, *, layer: str | None = None, key: str = "ggeraphf", rna_mod: str = "rna", ax: Axes | None = None
) -> Axes:
    """Plot expected against observed counts, with R² and the regression line's equation.

    The figures use every fitted entry. The picture uses evenly spaced cells, up to two million entries.

    Parameters
    ----------
    data
        AnnData or MuData after :func:`~grnscape.tl.ggeraphf`.
    layer
        Layer of counts. By default the one that was fitted.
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
    rna = modality(data, rna_mod)
    fitted = Factors(rna, key)
    params = fitted.result["params"]
    assay = Assay.of_fit(rna, fitted.result, layer)
    counts = read_counts(assay, assay.names.isin(fitted.genes[fitted.modules >= 0]), fractional=params["fractional"])
    batches = read_batches(data, rna, params.get("batch_key"))
    if len(unknown := batches.categories.difference(fitted.result["batches"])):
        raise ValueError(f"The fit has no batch {show(unknown)}. Restore the labels in obs[{params['batch_key']!r}].")
    model = Model(counts.matrix, batches.codes[counts.cells])
    state = fitted_state(fitted, counts.cells, counts.places, batches.categories)
    fit = quality.reconstruction(model, state)

    cells = np.arange(0, rna.n_obs, 1 + rna.n_obs * len(counts.genes) // MOST_ENTRIES)
    expected = state.weights[cells] @ state.loadings.T * state.effects[model.batches[cells]]
    (ax,) = panels(1, ax, size=(5, 4.2))
    _draw_entries(ax, counts.matrix[cells].toarray().ravel(), expected.ravel())
    sign = "−" if fit["intercept"] < 0 else "+"
    ax.set_title(f"R² = {fit['r2']:.3f},  y = {fit['slope']:.3f}x {sign} {abs(fit['intercept']):.3f}")
    return ax


def convergence(data: Data, *, key: str = "ggeraphf", rna_mod: str = "rna", ax: Axes | None = None) -> Axes | Figure:
    """Plot the variational bound by step or, for a sampler, each chain's log-likelihood beside R-hat and ESS.

    Parameters
    ----------
    data
        AnnData or MuData after :func:`~grnscape.tl.ggeraphf`.
    key
        The fit's `key_added`.
    rna_mod
        The RNA modality of a MuData.
    ax
        Where to draw a variational fit.

    Returns
    -------
    The Axes for a variational fit, or the Figure for a sampler.
    """
    result = Factors(modality(data, rna_mod), key).result
    if "trace" not in result:
        raise KeyError(f"The cells in uns[{key!r}] were projected. Plot the reference's convergence.")
    axes = panels(3 if "chains" in result else 1, ax)
    axes[0].set_title("converged" if result["converged"] else "not converged")
    if "chains" not in result:
        axes[0].plot(result["trace"].max() - result["trace"])
        axes[0].set(xlabel="step", ylabel="evidence bound, below its best", yscale="symlog", ylim=(0, None))
        return axes[0]
    axes[0].plot(result["chains"].T, lw=0.6)
    axes[0].set(xlabel="draw", ylabel="log-likelihood")
    for panel, name, label in zip(axes[1:], ("rhat", "ess"), ("R-hat", "effective sample size"), strict=True):
        for place, values in enumerate(result[name].values()):
            panel.plot(np.sort(values), place + 0.7 * ((np.arange(len(values)) + 0.5) / len(values) - 0.5), ".", ms=4)
        panel.set_yticks(range(len(result[name])), [quantity.replace("_", " ") for quantity in result[name]])
        panel.set_xlabel(label)
    axes[1].axvline(GOOD_RHAT, color="grey", ls="--")
    return drawn(axes)


def _draw_entries(ax: Axes, observed: np.ndarray, expected: np.ndarray) -> None:
    """Draw a histogram on axes of log(1 + count). Its columns hold whole counts, so that none is empty by design."""
    top = np.ceil(max(observed.max(), expected.max())) + 1
    rows = np.expm1(np.linspace(0, np.log1p(top), BINS + 1))
    columns = np.unique(rows.round()) - 0.5
    entries = np.histogram2d(observed, expected, (columns, rows))[0].T
    mesh = ax.pcolormesh(columns, rows, np.ma.masked_equal(entries, 0), norm=LogNorm(), rasterized=True)
    ax.plot([0, top], [0, top], color="black", lw=0.8, ls="--")
    ticks = [0, *(10 ** np.arange(int(np.log10(top)) + 1))]
    for set_scale in (ax.set_xscale, ax.set_yscale):
        set_scale("function", functions=(np.log1p, np.expm1))
    ax.set(xticks=ticks, yticks=ticks, xlim=(-0.3, top), ylim=(0, top), box_aspect=1)
    ax.set(xlabel="observed count", ylabel="expected count")
    colour_bar(ax, mesh, "entries")
