"""A simulator of paired RNA and ATAC counts, with a known network in every cell."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

from grnscape._core.memory import blocks
from grnscape.datasets._paired import join_modalities
from grnscape.datasets._rewiring import simulate_rewiring

if TYPE_CHECKING:
    from mudata import MuData

GENES_PER_CHROMOSOME = 100
GENE_SPACING = 1_000_000
PEAK_WIDTH = 400
PLACES = 100  # for peaks, in the 50 kb upstream of a gene
PLACE_WIDTH = 500
LEAK = 0.05  # the count of a closed peak, relative to an open one
DEPTH_SPREAD = 0.5


def simulate_multiome(
    n_cells: int = 2000,
    n_genes: int = 60,
    *,
    n_tfs: int = 10,
    tfs_per_gene: int = 2,
    n_background: int = 400,
    mean_count: float = 4.0,
    rewired: float = 0.6,
    open_count: float = 0.15,
    decoys: float = 2.0,
    false_links: float = 0.0,
    rng: int | np.random.Generator | None = 0,
) -> "MuData":
    """Simulate RNA and sparse ATAC counts along a trunk that splits into two branches.

    The RNA is that of :func:`simulate_rewiring`. Each edge has a peak upstream of its target, which holds the motif
    of its TF and is open in the cells where the edge is on. Decoy peaks hold the motif of a TF that does not regulate
    their gene. Each opens in the same cells as some other peak, so accessibility alone cannot tell them apart.

    Parameters
    ----------
    n_cells
        Number of cells.
    n_genes
        Number of genes in the network, the TFs included.
    n_tfs
        Number of TFs.
    tfs_per_gene
        Number of TFs that regulate each other gene.
    n_background
        Number of further genes, which have no edges, no start site and no peaks.
    mean_count
        Mean RNA count of a gene in a cell.
    rewired
        Share of edges that are on in some states only.
    open_count
        Mean ATAC count of an open peak in a cell.
    decoys
        Number of decoy peaks for each edge.
    false_links
        Share of the rows of ``peak_tf`` that are false positives, added at random beside each peak's own motif.
    rng
        Seed or generator. `decoys`, `false_links` and `open_count` leave the RNA of a seed as it is.

    Returns
    -------
    The modalities ``"rna"``, with the slots of :func:`simulate_rewiring`, and ``"atac"``. The latter has counts in
    ``X``, ``var["is_decoy"]``, ``uns["tss"]`` for ``pp.link_peaks`` and ``uns["peak_tf"]`` for ``pp.link_motifs``.

    Examples
    --------
    >>> simulate_multiome(100, 20)["atac"].shape
    (100, 60)
    """
    if not (0 < tfs_per_gene < n_tfs < n_genes):
        raise ValueError("The sizes must satisfy 0 < `tfs_per_gene` < `n_tfs` < `n_genes`.")
    if not (open_count > 0 and decoys >= 0 and 0 <= false_links <= 1 - 1 / n_tfs):
        raise ValueError("`open_count` must be positive, `decoys` at least 0, and `false_links` 0 to 1 − 1/`n_tfs`.")
    rng = np.random.default_rng(rng)
    rna = simulate_rewiring(
        n_cells, n_genes, layout="branches", n_tfs=n_tfs, tfs_per_gene=tfs_per_gene, n_background=n_background,
        mean_count=mean_count, rewired=rewired, rng=rng,
    )  # fmt: skip
    sources, targets = (rna.var_names.get_indexer(rna.uns["true_edges"][end]) for end in ("source", "target"))
    regulates = np.zeros((n_genes, n_tfs), bool)
    regulates[targets, sources] = True

    n_edges, n_decoys = len(targets), round(decoys * len(targets))
    decoy_genes = rng.integers(n_tfs, n_genes, n_decoys)
    genes = np.concatenate([targets, decoy_genes])
    tfs = np.concatenate([sources, _draw_other(regulates[decoy_genes], rng)])
    opens_with = np.concatenate([np.arange(n_edges), rng.integers(n_edges, size=n_decoys)])
    tss, peaks = _place(rna.var_names[:n_genes], genes, rng)
    counts = _draw_counts(rna.obsm["true_edges"], opens_with, open_count, rng)

    order = np.lexsort([peaks, genes])
    peak, tf = np.nonzero(_add_false_links(np.eye(n_tfs, dtype=bool)[tfs[order]], false_links, rng))
    atac = AnnData(
        counts[:, order],
        obs=pd.DataFrame(index=rna.obs_names),
        var=pd.DataFrame({"is_decoy": order >= n_edges}, index=peaks[order]),
        uns={"tss": tss, "peak_tf": pd.DataFrame({"peak": peaks[order][peak], "tf": rna.var_names[tf]})},
    )
    return join_modalities(rna, atac)


def _draw_other(excluded: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Draw for each row a column that is not excluded."""
    return (rng.random(excluded.shape) - excluded).argmax(axis=1)


def _add_false_links(links: np.ndarray, share: float, rng: np.random.Generator) -> np.ndarray:
    """Set further entries of peaks × TFs, until they are `share` of all that are set."""
    links.flat[rng.permutation(np.flatnonzero(~links))[: round(links.sum() * share / (1 - share))]] = True
    return links


def _place(names: pd.Index, genes: np.ndarray, rng: np.random.Generator) -> tuple[pd.DataFrame, np.ndarray]:
    """Return a table of start sites, and the name of a peak upstream of each of `genes`."""
    if np.bincount(genes).max() > PLACES:
        raise ValueError(f"At most {PLACES} peaks fit upstream of a gene. Lower `decoys` or `tfs_per_gene`.")
    number, rank = np.divmod(np.arange(len(names)), GENES_PER_CHROMOSOME)
    chrom, tss, forward = [f"chr{c + 1}" for c in number], (rank + 1) * GENE_SPACING, rng.random(len(names)) < 0.5
    places = rng.random((len(names), PLACES)).argsort(axis=1)
    gaps = places[genes, pd.Series(genes).groupby(genes).cumcount()] * PLACE_WIDTH + 1
    starts = tss[genes] + np.where(forward[genes], -gaps - PEAK_WIDTH, gaps)
    peaks = [f"{chrom[gene]}:{start}-{start + PEAK_WIDTH}" for gene, start in zip(genes, starts, strict=True)]
    table = pd.DataFrame({"gene": names, "chrom": chrom, "tss": tss, "strand": np.where(forward, "+", "-")})
    return table, np.array(peaks)


def _draw_counts(
    true_edges: sparse.csr_matrix, opens_with: np.ndarray, open_count: float, rng: np.random.Generator
) -> sparse.csr_matrix:
    depth = rng.lognormal(-(DEPTH_SPREAD**2) / 2, DEPTH_SPREAD, true_edges.shape[0])
    parts = []
    for cells in blocks(len(depth), 2_000):
        is_open = (true_edges[cells].toarray() != 0)[:, opens_with]
        rates = open_count * depth[cells, None] * np.where(is_open, 1, LEAK)
        parts.append(sparse.csr_matrix(rng.poisson(rates).astype(np.float32)))
    return sparse.vstack(parts, format="csr")
