"""Enriched gene sets."""

import textwrap
from typing import Literal

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from grnscape._core.checks import require_count
from grnscape._input.modality import Data, modality
from grnscape._results.findings import read_finding_table, split_groups, stored_enrichment
from grnscape.pl._canvas import (
    NEGATIVE,
    NEUTRAL,
    POSITIVE,
    drawn,
    label_rows,
    literal,
    panels,
)

LINE_LENGTH = 32


def enrichment(
    data: Data,
    *,
    of: Literal["hubs", "modules", "factors"] | None = None,
    group: object = None,
    n_terms: int = 8,
    max_qvalue: float | None = None,
    key: str | None = None,
    rna_mod: str = "rna",
    ax: Axes | None = None,
) -> Axes | Figure:
    """Draw the effects of the most significant gene sets as bars, with a panel for each group.

    Parameters
    ----------
    data
        AnnData or MuData after :func:`~grnscape.tl.enrich`.
    of
        Which result, if there are several.
    group
        One group of cells, or one module or factor, such as "factor_0". All by default.
    n_terms
        How many sets to show in each panel.
    max_qvalue
        Sets below this q-value are coloured, and the rest are grey. By default 0.05, and GSEA's 0.25 for factors.
    key
        The `key_added` of the fit or of the test, if there are several.
    rna_mod
        The RNA modality of a MuData.
    ax
        Where to draw one panel.

    Returns
    -------
    The Axes for one panel, or the Figure for several.
    """
    require_count("n_terms", n_terms)
    result = stored_enrichment(data, modality(data, rna_mod), of, key)
    ranked, tables = result["params"]["of"] == "factors", split_groups(read_finding_table(result, "terms", group))
    cutoff = max_qvalue if max_qvalue is not None else 0.25 if ranked else 0.05
    tops = {name: table[table["n_hits"] > 0].head(n_terms) for name, table in tables.items()}
    n_rows = max([1, *map(len, tops.values())])
    longest = max((len(term) for top in tops.values() for term in top["term"]), default=0)
    size = 3.6 + 0.075 * min(longest, LINE_LENGTH), 1.1 + (0.34 if longest > LINE_LENGTH else 0.26) * n_rows
    axes = panels(len(tops), ax, size=size)
    for panel, (name, top) in zip(axes, tops.items(), strict=True):
        _draw_terms(panel, top.sort_values("effect", ascending=False), cutoff, n_rows)
        panel.set(
            title=literal(name) or "Top hubs", xlabel="normalised enrichment score" if ranked else "log₂ odds ratio"
        )
        if panel is not axes[0]:
            panel.sharex(axes[0])
    axes[0].autoscale(axis="x")
    return drawn(axes)


def _draw_terms(ax: Axes, terms: pd.DataFrame, cutoff: float, n_rows: int) -> None:
    colours = np.where(terms["qvalue"] < cutoff, np.where(terms["effect"] > 0, POSITIVE, NEGATIVE), NEUTRAL)
    ax.barh(np.arange(len(terms)), terms["effect"], color=colours.tolist(), height=0.7)
    ax.axvline(0, color="black", lw=0.8)
    names = [textwrap.fill(term.replace("_", " "), LINE_LENGTH, max_lines=2, placeholder="…") for term in terms["term"]]
    label_rows(ax, names, n_rows)
    for row, qvalue in enumerate(terms["qvalue"]):
        ax.annotate(f" q = {qvalue:.2g}", (1, row), xycoords=("axes fraction", "data"), va="center", size=8)
