"""What the cells say of linked peaks: where each is open, and whether it opens with its gene."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

from grnscape._core.checks import show
from grnscape._input.assay import Assay
from grnscape._input.expression import Expression
from grnscape._input.matrix import matrix_name, row_blocks
from grnscape._input.modality import Data, modality, obs_column
from grnscape._math.cells import Cells
from grnscape._math.enhancers import cell_states, correlate, link_weights


def paired(data: Data, rna_mod: str, atac_mod: str) -> tuple[AnnData, AnnData]:
    """Return the RNA and the ATAC modality."""
    if isinstance(data, AnnData):
        raise TypeError("Peaks are correlated with genes, so both are needed. Pass the MuData.")
    return modality(data, rna_mod), modality(data, atac_mod, "atac_mod")


def open_blocks(atac: AnnData, layer: str | None) -> Iterator[sparse.csr_array]:
    """Yield blocks of cells × all peaks, with an entry where a peak was seen."""
    for block in row_blocks(atac, layer):
        if block.data.min(initial=0) < 0:
            raise ValueError(
                f"The ATAC {matrix_name(layer)} has negative values, so open peaks cannot be told. "
                "Put counts in its X or, for a table or a plot, name their layer."
            )
        yield block


def paired_rows(cells: pd.Index, atac: AnnData) -> np.ndarray:
    """Return where each of the RNA's `cells` is in the ATAC, or −1."""
    for names, what in ((atac.obs_names, "ATAC cells"), (cells, "RNA cells"), (atac.var_names, "peaks")):
        if not names.is_unique:
            raise ValueError(
                f"The {what} are joined by name, and some are duplicated: {show(names[names.duplicated()])}."
            )
    if ((rows := atac.obs_names.get_indexer(cells)) < 0).all():
        raise ValueError(f"RNA and ATAC share no cell: RNA has {show(cells[:2])}, and ATAC {show(atac.obs_names[:2])}.")
    return rows


def open_shares(
    data: Data, rna: AnnData, atac: AnnData, peaks: pd.Series, groupby: str | None, layer: str | None
) -> pd.DataFrame:
    """Return, for each of `peaks`, the share of cells that show it: ``open``, and ``open_{group}`` in each group."""
    groups = pd.Categorical([None] * atac.n_obs if groupby is None else _atac_groups(data, rna, atac, groupby))
    groups = groups.remove_unused_categories()
    labels = groups.codes.astype(np.intp) + 1  # cells of no group come first
    seen, sizes = _count_open(atac, labels, layer)[:, atac.var_names.get_indexer(peaks)], np.bincount(labels)
    shares = {f"open_{group}": seen[row] / sizes[row] for row, group in enumerate(groups.categories, 1)}
    return pd.DataFrame({"open": seen.sum(axis=0) / atac.n_obs, **shares}, index=peaks.index)


def correlated(links: pd.DataFrame, assay: Assay, atac: AnnData, layer: str | None = None) -> pd.DataFrame:
    """Return the `links` to genes that the assay has, with ``correlation``, ``pvalue`` and ``qvalue``."""
    if not (present := links["gene"].isin(assay.ids)).any():
        raise ValueError(
            f"The linked genes, such as {show(links['gene'].unique()[:2])}, were all renamed or removed. Link again."
        )
    links, rows = links[present], paired_rows(assay.rna.obs_names, atac)
    states, levels = _expression_by_state(assay, rows >= 0)
    labels = np.zeros(atac.n_obs, np.intp)  # cells without RNA come first
    labels[rows[rows >= 0]] = states + 1
    order = np.argsort(pd.util.hash_array(atac.var_names.to_numpy(object)))  # neither as stored nor by chromosome
    seen = _count_open(atac, labels, layer)[1:, order]
    peaks, genes = atac.var_names[order].get_indexer(links["peak"]), assay.ids.get_indexer(links["gene"])
    return links.assign(**correlate(seen, levels, peaks, genes)._asdict())


def weighed(links: pd.DataFrame, assay: Assay, atac: AnnData) -> pd.DataFrame:
    """Return the `links` to genes that the assay has, with the ``weight`` of each in a prior."""
    links = correlated(links, assay, atac)
    return links.assign(weight=link_weights(links["qvalue"].to_numpy()))


def _expression_by_state(assay: Assay, has_atac: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the state of each cell that `has_atac`, and states × genes: their mean log expression."""
    expression = Expression(assay, counts=None, undo_normalisation=True)
    context = np.flatnonzero(expression.choose_genes(np.zeros(len(assay.ids), bool), None)[1])
    values = expression.columns(context[assay.ids[context].argsort()])
    cells = Cells(values, np.arange(len(context)), expression.depth, np.zeros(len(has_atac), np.intp))
    states = cell_states(cells.take(rows := np.flatnonzero(has_atac)))
    sizes = np.bincount(states)
    means = sparse.csc_array((1 / sizes[states], (states, rows)), shape=(len(sizes), len(has_atac)))
    levels, start = np.zeros((len(sizes), len(assay.ids))), 0
    for block in expression.normalised_blocks():
        levels += (means[:, start : (start := start + block.shape[0])] @ block).toarray()
    return states, levels


def _count_open(atac: AnnData, labels: np.ndarray, layer: str | None) -> np.ndarray:
    """Return labels × peaks: in how many cells of each label a peak was seen."""
    seen, start = np.zeros((labels.max(initial=0) + 1) * atac.n_vars, np.intp), 0
    for block in open_blocks(atac, layer):
        own = labels[start : (start := start + block.shape[0])]
        np.add.at(seen, np.repeat(own * atac.n_vars, np.diff(block.indptr)) + block.indices, 1)
    return seen.reshape(-1, atac.n_vars)


def _atac_groups(data: Data, rna: AnnData, atac: AnnData, column: str) -> pd.Series:
    """Return each ATAC cell's group, from its own ``obs``, the MuData's or the RNA's."""
    if column in atac.obs or column in data.obs:
        return obs_column(data, atac, column)
    groups = obs_column(data, rna, column)
    joinable = rna.obs_names.is_unique and rna.obs_names.isin(atac.obs_names).any()
    if not (joinable or rna.obs_names.equals(atac.obs_names)):
        raise ValueError(
            f"The RNA's obs[{column!r}] cannot be joined to the ATAC by name: RNA has {show(rna.obs_names[:2])}, and "
            f"ATAC {show(atac.obs_names[:2])}. Give each cell one unique name in both."
        )
    return groups.reindex(atac.obs_names)
