"""A gene with its peaks, their links and their motifs."""

import numpy as np
import pandas as pd
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from matplotlib.pyplot import figure

from grnscape._input.assay import Assay
from grnscape._input.design import read_labels
from grnscape._input.expression import expression_levels
from grnscape._input.modality import Data
from grnscape._input.names import Selection
from grnscape._math.tuning import FALSE_DISCOVERY_RATE, SMALLEST_GROUP
from grnscape._results.chromatin import correlated, open_shares, paired
from grnscape._results.links import read_links, read_peak_gene
from grnscape._results.slots import PEAK_TF
from grnscape.pl._canvas import DIVERGING, NEUTRAL, group_colours, label_rows, literal

ROW_HEIGHT = 0.3  # inches


def locus(
    data: Data,
    gene: str,
    *,
    groupby: str | None = None,
    tfs: Selection | None = None,
    n_tfs: int = 8,
    layer: str | None = None,
    use_raw: bool = False,
    atac_layer: str | None = None,
    gene_symbols: str | None = None,
    rna_mod: str = "rna",
    atac_mod: str = "atac",
) -> Figure:
    """Draw a gene's peaks along the genome: their links to it, how open they are in each group, and their motifs.

    An arc joins each peak to the start site, as high as the link is sure and coloured by the correlation of
    :func:`grnscape.get.triplets`. It is bold at q < 0.05. All groups share one scale of openness, and beside each is
    the gene's mean expression. A group of 20 cells or fewer is pale, and may be cut off. Ready links have no distance,
    so their peaks are drawn side by side, with stems for arcs.

    Parameters
    ----------
    data
        A MuData after ``pp.link_peaks``. Motifs are drawn if ``pp.link_motifs`` has run too.
    gene
        The gene.
    groupby
        A column of ``obs``, which gives a track for each group.
    tfs
        The TFs whose motifs may be marked. By default all.
    n_tfs
        The most TFs to mark. Those whose peaks follow the gene best come first.
    layer
        The RNA layer with counts or log-normalised values. By default ``X``.
    use_raw
        Whether to read the RNA's ``.raw``.
    atac_layer
        The ATAC layer in which a value above 0 means open. By default ``X``.
    gene_symbols
        The column of the RNA's ``var`` that names the genes, instead of ``var_names``.
    rna_mod
        The modality with the genes.
    atac_mod
        The modality with the peaks.

    Returns
    -------
    The Figure, whose axes are labelled "links", "peaks", "expression" and, if there are any, "motifs".

    Examples
    --------
    >>> import grnscape as gs
    >>> mdata = gs.datasets.simulate_multiome(200)
    >>> gs.pp.link_peaks(mdata, mdata["atac"].uns["tss"])
    >>> figure = gs.pl.locus(mdata, "gene20", groupby="branch")
    """
    rna, atac = paired(data, rna_mod, atac_mod)
    assay, links = Assay(rna, layer, use_raw=use_raw, gene_symbols=gene_symbols), read_peak_gene(atac)
    column = np.flatnonzero(assay.select([gene], "gene"))[:1]
    if not links["gene"].isin(assay.ids[column]).any():
        raise ValueError(f"No peak is linked to {gene!r}. Check `pp.link_peaks`' annotation, or widen its window.")
    links = correlated(links, assay, atac, atac_layer)
    links = links[links["gene"].isin(assay.ids[column])].sort_values("peak", key=_natural)
    links["x"] = links["distance"] / 1000 if "distance" in links else np.arange(len(links))
    motifs = _motifs(links, assay, atac, tfs, n_tfs)

    shares = open_shares(data, rna, atac, links["peak"], groupby, atac_layer)
    shares = shares.filter(like="open_" if groupby else "open").rename(columns=lambda name: name[len("open_") :])
    levels = pd.Series(expression_levels(assay, column).toarray().ravel())
    groups = levels.groupby(read_labels(data, rna, groupby), observed=True).agg(["mean", "size"])
    groups = groups.reindex(shares.columns, fill_value=0)
    groups["colour"] = [(group_colours(data, rna, groupby) if groupby else {}).get(name, "0.3") for name in shares]

    heights = [4.0, max(1.2 * len(groups), 3), *([0.7 * motifs["tf"].nunique() + 0.5] if len(motifs) else [])]
    fig = figure(figsize=(8.5, 1.2 + ROW_HEIGHT * sum(heights)), layout="constrained")
    layout = [["links", "."], ["peaks", "expression"], ["motifs", "."]][: len(heights)]
    axes = fig.subplot_mosaic(layout, height_ratios=heights, width_ratios=[6, 1])  # type: ignore[arg-type]
    _draw_links(axes["links"], links, gene)
    _draw_groups(axes["peaks"], axes["expression"], links["x"], shares, groups)
    if len(motifs):
        rows, names = pd.factorize(motifs["tf"])
        axes["motifs"].scatter(motifs["x"], rows, marker="|", s=70, color="0.15")
        axes["motifs"].grid(axis="y", color="0.92")
        label_rows(axes["motifs"], list(names))
        axes["motifs"].set(ylabel="motifs", axisbelow=True)
    _share_genome([axes[row[0]] for row in layout], links, gene)
    for ax in axes.values():
        ax.spines[["top", "right"]].set_visible(False)
    return fig


def _natural(names: pd.Series) -> pd.Series:
    """Sort the numbers within names by size."""
    return names.str.replace(r"\d+", lambda number: number[0].zfill(12), regex=True)


def _motifs(links: pd.DataFrame, assay: Assay, atac: AnnData, tfs: Selection | None, n_tfs: int) -> pd.DataFrame:
    """Return ``tf`` and ``x`` of each motif, for the TFs with the surest peaks and then the best matches."""
    if PEAK_TF not in atac.uns and tfs is None:
        return pd.DataFrame()
    ids = assay.ids if tfs is None else assay.ids[assay.select(tfs, "tfs", partial=True)]
    found = read_links(atac, among=ids).peak_tf.merge(links, on="peak")
    found = found.assign(tf=assay.names[assay.ids.get_indexer(found["tf"])], score=found.get("score", 0))
    found = found.sort_values(["pvalue", "score", "tf"], ascending=[True, False, True])
    return found[found["tf"].isin(found["tf"].unique()[:n_tfs])]


def _draw_links(ax: Axes, links: pd.DataFrame, gene: str) -> None:
    limit = max(links["correlation"].abs().max(), 0.5)
    colours, angles = ScalarMappable(Normalize(-limit, limit), DIVERGING), np.linspace(0, np.pi, 41)
    links = links.assign(height=-np.log10(links["pvalue"].clip(lower=1e-300))).sort_values(["height", "x"])
    for x, height, correlation, qvalue in links[["x", "height", "correlation", "qvalue"]].to_numpy():
        path = x * (1 + np.cos(angles)) / 2 if "distance" in links else np.full_like(angles, x)
        width = 3 if qvalue < FALSE_DISCOVERY_RATE else 1.2
        ax.plot(path, height * np.sin(angles), color=colours.to_rgba(correlation), linewidth=width)
    ax.set(title=literal(gene), ylabel="−log₁₀ p", ylim=(0, 1.05 * max(links["height"].max(), 2)))
    bar = ax.figure.colorbar(colours, cax=ax.inset_axes((1.05, 0.05, 0.015, 0.9)), label="correlation")
    bar.ax.set_in_layout(False)  # it stands in the empty corner above the expression


def _draw_groups(ax: Axes, side: Axes, x: pd.Series, shares: pd.DataFrame, groups: pd.DataFrame) -> None:
    """Draw a track of peaks for each group, and a bar of expression beside it."""
    large = groups["size"] > min(SMALLEST_GROUP, groups["size"].max() - 1)  # one cell of five must not set the scale
    top = shares.loc[:, large].to_numpy().max() or 1
    for row, (name, level, colour) in enumerate(groups[["mean", "colour"]].itertuples()):
        style = {"color": colour, "alpha": 1 if large[name] else 0.3}
        ax.axhline(row + 0.4, color=NEUTRAL, linewidth=0.5)
        ax.vlines(x, row + 0.4, row + 0.4 - 0.9 * np.minimum(shares[name] / top, 1), linewidth=3.5, **style)
        side.barh(row, level, **style)
    label_rows(ax, [f"{name or 'all cells'} ({size:,})" for name, size in groups["size"].items()])
    ax.set_ylabel(f"cells with the peak,\n0 to {top:.1%}")
    side.set(xlabel="expression", yticks=[], ylim=ax.get_ylim())


def _share_genome(tracks: list[Axes], links: pd.DataFrame, gene: str) -> None:
    """Give the tracks one axis, which the last one labels."""
    low, high = min(links["x"].min(), 0), max(links["x"].max(), 0)
    margin = max(0.04 * (high - low), 0.5)
    for ax in tracks:
        ax.set_xlim(low - margin, high + margin)
        ax.tick_params(axis="x", bottom=ax is tracks[-1], labelbottom=ax is tracks[-1])
        if "distance" in links:
            ax.axvline(0, color="0.4", linewidth=0.7, linestyle=":", zorder=0)
    if "distance" in links:
        tracks[-1].set_xlabel(f"kb from the start site of {literal(gene)}, which is transcribed to the right")
    else:
        tracks[-1].set_xticks(links["x"], map(literal, links["peak"]), rotation=90, size=7)
