"""From `tfs` and `prior` to what the fit knows beforehand of each pair of genes and of each cell's chromatin."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

from grnscape._core.checks import show
from grnscape._core.logs import logger
from grnscape._input.assay import Assay
from grnscape._input.modality import Data
from grnscape._input.names import Selection, match_names, select
from grnscape._math.cells import Chromatin
from grnscape._math.pooled.prior import Prior
from grnscape._results.chromatin import open_blocks, paired_rows, weighed
from grnscape._results.links import Links, join_paths, read_links
from grnscape._results.priors import PriorSource, is_auto, linked_atac, names_regulons, read_prior_edges


@dataclass(frozen=True)
class Knowledge:
    """The prior as the user gave it, before the genes to fit are chosen."""

    rna: AnnData
    is_tf: np.ndarray | None
    """A mask over ``var``."""
    edges: pd.DataFrame | None = None
    links: Links | None = None
    atac: AnnData | None = None

    @property
    def source(self) -> str | pd.DataFrame | None:
        """The `prior` that gives this knowledge, in a form that can be stored."""
        if self.edges is not None:
            return self.edges[["source", "target"]].rename(index=str)
        return None if self.links is None else "auto"

    def over(self, genes: np.ndarray) -> tuple[Prior, Chromatin | None]:
        """Return the prior over a mask of fitted genes, and the cells' chromatin at the peaks that it uses."""
        names, is_tf = self.rna.var_names[genes], None if self.is_tf is None else self.is_tf[genes]
        if is_tf is not None and not is_tf.any():
            raise ValueError(f"None of the TFs ({show(self.rna.var_names[self.is_tf])}) is among the fitted `genes`.")
        if self.is_tf is not None and len(unfitted := self.rna.var_names[self.is_tf & ~genes]):
            logger.info("%d TFs are not among the fitted `genes`, so have no edges: %s.", len(unfitted), show(unfitted))
        if self.edges is not None:
            links, _ = _link_matrix(self.edges[["source", "target"]].assign(peak=0), names, "`prior`'s edges")
            return Prior(len(names), is_tf, links), None
        if self.links is None or self.atac is None or is_tf is None:
            return Prior(len(names), is_tf), None

        peak_gene, peak_tf = self.links.peak_gene, self.links.peak_tf
        paths = join_paths(peak_gene[peak_gene["gene"].isin(names)], peak_tf[peak_tf["tf"].isin(names[is_tf])])
        links, peaks = _link_matrix(paths.rename(columns={"tf": "source", "gene": "target"}), names, "links of peaks")
        unlocated, unscanned = ~names.isin(self.links.located_genes), is_tf & ~names.isin(self.links.known_tfs)
        for lacking, what in ((unlocated, "genes have no TSS"), (unscanned, "TFs have no motif")):
            if lacking.any():
                logger.info("%d fitted %s, so their pairs are unknown: %s.", lacking.sum(), what, show(names[lacking]))
        unknown = unscanned[:, None] | (is_tf[:, None] & unlocated)
        return Prior(len(names), is_tf, links, unknown | unknown.T), _read_chromatin(self.atac, self.rna, peaks)


def read_knowledge(
    data: Data, rna: AnnData, tfs: Selection | None, prior: PriorSource, atac_mod: str, weigh_by: Assay | None = None
) -> Knowledge:
    """Resolve `tfs` and `prior`. The TFs of a MuData's links count as `tfs`, unless those are given.

    Links are weighed by how their peaks follow the genes of `weigh_by`. Without it they are as published.
    """
    is_tf = None if tfs is None else select(tfs, rna.var, "tfs", partial=True)
    if prior is None:
        return Knowledge(rna, is_tf)
    if not is_auto(prior):
        edges = read_prior_edges(rna, prior, "prior")
        if is_tf is None and names_regulons(rna, prior):
            is_tf = rna.var_names.isin(edges["source"])
        return Knowledge(rna, is_tf, edges)
    if (atac := linked_atac(data, atac_mod)) is None:
        return Knowledge(rna, is_tf)
    links = read_links(atac, published=weigh_by is None)
    if is_tf is None:
        is_tf = match_names(links.peak_tf["tf"].unique(), rna.var, "the links' TFs", partial=True)
    if weigh_by is not None:
        links = replace(links, peak_gene=weighed(links.peak_gene, weigh_by, atac))
    return Knowledge(rna, is_tf, links=links, atac=atac)


def _link_matrix(paths: pd.DataFrame, genes: pd.Index, what: str) -> tuple[sparse.coo_array, pd.Index]:
    """Turn rows of ``source``, ``target``, ``peak`` and any ``weight`` into `Prior.links`, and return its peaks too."""
    source, target = genes.get_indexer(paths["source"]), genes.get_indexer(paths["target"])
    if not (kept := (source >= 0) & (target >= 0) & (source != target)).any():
        raise ValueError(f"None of the {what} joins two of the fitted genes. Choose other `genes`, or `prior=None`.")
    columns, peaks = pd.factorize(paths["peak"][kept], sort=True)
    places = (source[kept] * len(genes) + target[kept], columns)
    weights = paths["weight"].to_numpy()[kept] if "weight" in paths else np.ones(kept.sum(), bool)
    links = sparse.coo_array((weights, places), shape=(len(genes) ** 2, len(peaks)))
    links.sum_duplicates()
    logger.info("The prior has %d TF–target pairs among the fitted genes.", len(np.unique(links.row)))
    return links.astype(np.float32), pd.Index(peaks)


def _read_chromatin(atac: AnnData, rna: AnnData, peaks: pd.Index) -> Chromatin:
    """Return which of `peaks` are open in each RNA cell, joined by name. A cell with no ATAC has none, and no depth."""
    rows = paired_rows(rna.obs_names, atac)
    if (missing := rows < 0).any():
        logger.info("%d of %d cells have no ATAC, and take their neighbours' prior.", missing.sum(), len(rows))
    columns, parts, depths = atac.var_names.get_indexer(peaks), [], []
    for block in open_blocks(atac, None):
        parts.append((block[:, columns] > 0).astype(np.float32))
        depths.append(np.diff(block.indptr))
    empty = sparse.csr_array((1, len(peaks)), dtype=np.float32)  # the last row, which −1 picks
    return Chromatin(sparse.vstack([*parts, empty], format="csr")[rows], np.concatenate([*depths, [0.0]])[rows])
