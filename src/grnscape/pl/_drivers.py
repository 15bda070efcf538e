"""Rankings of TFs, and of one TF's targets."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from grnscape._core.checks import require_count
from grnscape._input.modality import Data, modality
from grnscape._math.tuning import FALSE_DISCOVERY_RATE
from grnscape._results.findings import split_groups
from grnscape._results.regulons import Regulons, regulon_table
from grnscape.get._regulons import drivers as driver_table
from grnscape.pl._canvas import NEGATIVE, NEUTRAL, POSITIVE, drawn, literal, panels
from grnscape.pl._genes import bar_size, draw_bars


def drivers(
    data: Data,
    *,
    n_tfs: int = 10,
    group: object = None,
    key: str = "regulons",
    rna_mod: str = "rna",
    ax: Axes | None = None,
) -> Axes | Figure:
    """Draw the top TFs of :func:`~grnscape.tl.drivers`, with a panel for each group.

    Parameters
    ----------
    data
        AnnData or MuData after :func:`~grnscape.tl.drivers`.
    n_tfs
        How many TFs to show for each group.
    group
        One group, branch or factor. All by default.
    key
        The `key_added` of the regulons, or of the ranking.
    rna_mod
        The RNA modality of a MuData.
    ax
        Where to draw one panel.

    Returns
    -------
    The Axes for one panel, or the Figure for several. After a test of samples, TFs with q ≥ 0.05 are grey.
    """
    require_count("n_tfs", n_tfs)
    table = driver_table(data, group=group, key=key, rna_mod=rna_mod)
    tops = {name: part.head(n_tfs) for name, part in split_groups(table).items()}
    axes = panels(len(tops), ax, size=bar_size(max(map(len, tops.values()))))
    for panel, (name, top) in zip(axes, tops.items(), strict=True):
        colours = np.where(top["qvalue"] >= FALSE_DISCOVERY_RATE, NEUTRAL, POSITIVE)
        draw_bars(panel, top.set_index("tf")["score"], colours, pd.Index([]))
        panel.set(title=literal(name), xlabel="score" if top["qvalue"].isna().all() else "score (grey: q ≥ 0.05)")
    return drawn(axes)


def regulon(
    data: Data,
    tfs: str | Sequence[str],
    *,
    n_genes: int = 20,
    key: str = "regulons",
    rna_mod: str = "rna",
    ax: Axes | None = None,
) -> Axes | Figure:
    """Draw a TF's strongest targets: red where they rise with it, blue where they fall, and bold if they are TFs.

    Parameters
    ----------
    data
        AnnData or MuData after :func:`~grnscape.tl.regulons`.
    tfs
        One TF, or several for a panel each.
    n_genes
        How many targets to show.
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
    require_count("n_genes", n_genes)
    fitted = Regulons(modality(data, rna_mod), key)
    table = regulon_table(fitted.result).set_index("target")
    tops = {tf: table["weight"][table["source"] == tf].head(n_genes) for tf in fitted.choose(tfs)}
    if lacking := [tf for tf, top in tops.items() if top.empty]:
        raise ValueError(f"{lacking[0]!r} has no regulon: too few of its targets can be told from noise.")
    axes = panels(len(tops), ax, size=bar_size(n_rows := max(map(len, tops.values()))))
    for panel, (tf, top) in zip(axes, tops.items(), strict=True):
        draw_bars(panel, top, np.where(top > 0, POSITIVE, NEGATIVE), fitted.tfs, n_rows)
        panel.set(title=literal(f"Targets of {tf}"), xlabel="weight")
    return drawn(axes)
