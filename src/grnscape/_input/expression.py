"""From an AnnData's matrix to the cells that are fitted: what the values are, and which genes to take."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy import sparse

from grnscape._core.compile import compiled
from grnscape._core.logs import logger
from grnscape._input.assay import Assay
from grnscape._input.denoised import require_measured
from grnscape._input.matrix import are_counts
from grnscape._input.signed import SAMPLE, check_signed
from grnscape._math.cells import Cells, log_normalise, typical_depth
from grnscape._math.genes import is_expressed, most_variable, summarise_genes

MAX_PANEL = 500
MAX_STATE_GENES = 2000
LARGEST_LOG = 30  # no log-normalised value comes near
LOG_BASES = (0.0, 1.0, np.log(2), np.log(10))  # as ln(base), from no logarithm on
MAX_SMALLEST_COUNT = 10


class Expression:
    """An expression matrix, read in blocks as counts where it holds them and as given where not.

    Counts divided by a size factor become counts again, and with `undo_normalisation` so do their logarithms.
    So do values that scanpy scaled, as it keeps each gene's mean and deviation. `counts` overrules the guess of what
    the values are.
    """

    def __init__(self, assay: Assay, *, counts: bool | None, undo_normalisation: bool) -> None:
        self._assay, self._scaling, self.is_natural_log = assay, np.zeros((0, 0)), False
        self._held = list(assay.blocks()) if len(assay.names) <= MAX_STATE_GENES else None
        self._log_base = 0.0
        self._units: np.ndarray | None = None
        whole, low, high, totals = True, 0.0, 0.0, []
        for block in self._stored_blocks():
            whole = whole and are_counts(block.data)
            low, high = block.data.min(initial=low), block.data.max(initial=high)
            totals.append(block.astype(np.float64).sum(axis=1))
        self.has_negatives = bool(low < 0)
        if counts and self.has_negatives:
            raise ValueError(f"`counts=True`, but {assay.label} has negative values. {assay.where_counts()}")

        self._in_doubt = counts is None and (self.has_negatives or not whole)
        self.depth: np.ndarray | None = None
        """Each cell's total count, or None if the values are not counts."""
        if counts is False:
            return
        if not (counts or whole or self.has_negatives):
            for base in (base for base in LOG_BASES if high * base <= LARGEST_LOG):
                units = np.concatenate([_count_units(b.data, b.indptr, base) for b in self._stored_blocks()])
                if np.mean(units < 0) <= 0.01:
                    self._in_doubt, self.is_natural_log = False, base == 1
                    if undo_normalisation or not base:
                        self._recover(base, np.abs(units))
                    return
        if (self._in_doubt and undo_normalisation and self._undo_scaling(high)) or self.has_negatives:
            return
        logged = assay.label == "X" and ("log1p" in assay.rna.uns or "std" in assay.var)  # scanpy's marks
        if too_large := not (counts or whole or logged) and high > LARGEST_LOG:
            logger.warning("%s is too large for logarithms, so it is read as counts. See `counts`.", assay.label)
        if counts or whole or too_large:
            self.depth = np.concatenate(totals)

    @property
    def kind(self) -> str:
        """What the values were taken for."""
        return "signed" if self.has_negatives else "continuous" if self.depth is None else "counts"

    def choose_genes(self, genes: np.ndarray | None, is_tf: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
        """Return masks of the genes to fit, and of the wider set that places the cells."""
        everything = np.ones(len(self._assay.names), bool)
        if len(everything) <= MAX_PANEL:
            return everything if genes is None else genes, everything
        summary = self._summary()
        if genes is None:
            if np.allclose(summary["variance"].quantile([0.75, 0.99]), 1, atol=0.05):
                raise ValueError(
                    f"{self._assay.label} was scaled, and cannot be turned back, so the variable genes cannot be told. "
                    f"{self._assay.where_counts()} Or name the `genes`."
                )
            genes = most_variable(summary, MAX_PANEL)
            added = np.zeros_like(genes) if is_tf is None else is_tf & is_expressed(summary) & ~genes
            logger.info(
                "Fitting the %d most variable of %d genes and %d more expressed TFs. Choose others with `genes`.",
                *(genes.sum(), len(genes), added.sum()),
            )
            genes = genes | added
        return genes, genes | most_variable(summary, MAX_STATE_GENES)

    def cells(self, genes: pd.Index, context: np.ndarray, batches: np.ndarray, zeros: str = "tie") -> Cells:
        """Return the cells, with `genes` in this order, among the masked `context`. Denoised values are refused."""
        assay, names = self._assay, self._assay.names
        columns = np.flatnonzero(context)[names[context].argsort()]  # by name, so the order of var changes nothing
        cells = Cells(self.columns(columns), names[columns].get_indexer(genes), self.depth, batches)
        if self._in_doubt:
            require_measured(assay, names[columns], cells.values[:SAMPLE].toarray())
        if self.has_negatives:
            check_signed(assay.rna, assay.layer, cells.values, zeros, vouched=not self._in_doubt, use_raw=assay.use_raw)
        return cells

    def require_measured(self) -> None:
        """Refuse denoised or regressed values, for a tool that does not call `cells`."""
        if self._in_doubt:
            context = self.choose_genes(np.zeros(len(self._assay.names), bool), None)[1]
            self.cells(self._assay.names[:0], context, np.zeros(self._assay.rna.n_obs, np.intp))

    def columns(self, genes: np.ndarray) -> sparse.csr_array:
        """Return cells × `genes`, which are positions."""
        parts = [block[:, genes] for block in self._blocks()]
        self._held = None
        for part in parts:
            part.sort_indices()
        return sparse.vstack(parts, format="csr")

    def normalised_blocks(self) -> Iterator[sparse.csr_array]:
        """Yield blocks of cells × all genes, log-normalised if they are counts."""
        target = 1.0 if self.depth is None else typical_depth(self.depth)
        for rows, block in self._numbered_blocks():
            yield block if self.depth is None else log_normalise(block, self.depth[rows], target)

    def _stored_blocks(self) -> Iterator[sparse.csr_array]:
        return self._assay.blocks() if self._held is None else iter(self._held)

    def _numbered_blocks(self) -> Iterator[tuple[slice, sparse.csr_array]]:
        start = 0
        for block in self._stored_blocks():
            rows = slice(start, start := start + block.shape[0])
            if self._units is not None:
                block = _unscaled(block, self._scaling) if self._scaling.size else block
                values = np.expm1(block.data.astype(np.float64) * self._log_base) if self._log_base else block.data
                counts = np.rint(values / np.repeat(self._units[rows], np.diff(block.indptr))).astype(np.float32)
                block = sparse.csr_array((counts, block.indices, block.indptr), shape=block.shape)
            yield rows, block

    def _undo_scaling(self, highest: float) -> bool:
        """Read the values as counts from now on, if they are logs that scanpy scaled, with or without centring."""
        if (marks := _scaling_marks(self._assay)) is None:
            return False
        scaling, parts = marks * [[self.has_negatives], [1]], []
        for block in self._stored_blocks():
            logs = _unscaled(block, scaling, clipped=highest)
            if logs.data.min(initial=0) < 0:
                return False
            parts.append(_count_units(logs.data, logs.indptr, 1.0))
        if np.mean((units := np.concatenate(parts)) <= 0) > 0.01:
            return False
        self._scaling, self.has_negatives, self._in_doubt = scaling, False, False
        self._recover(1.0, np.abs(units))
        return True

    def _blocks(self) -> Iterator[sparse.csr_array]:
        return (block for _, block in self._numbered_blocks())

    def _recover(self, log_base: float, units: np.ndarray) -> None:
        """Read the values as counts from now on. A count of 1 is worth `units` in each cell, which gives its depth."""
        self._log_base, self._units = log_base, units
        totals = np.concatenate([block.astype(np.float64).sum(axis=1) for block in self._blocks()])
        self.depth = totals
        if np.ptp(np.quantile(units[totals > 0], [0.25, 0.75])) > 1e-3 * np.median(units[totals > 0]):
            # The size factors may come from genes that have since been dropped.
            factors = np.divide(1, units, out=np.zeros_like(units), where=totals > 0)
            depth = factors * typical_depth(totals) / typical_depth(factors)
            self.depth = totals if np.allclose(depth, totals, rtol=1e-3) else depth

    def _summary(self) -> pd.DataFrame:
        summary = summarise_genes(self.normalised_blocks())
        if self.has_negatives and (marks := _scaling_marks(self._assay)) is not None:
            summary["mean"], summary["variance"] = marks[0], marks[1] ** 2
        return summary


def _scaling_marks(assay: Assay) -> np.ndarray | None:
    """Return 2 × genes: the means and deviations that scanpy's `scale` recorded, for this layer or for any."""
    for names in ([f"{assay.layer}_mean", f"{assay.layer}_std"], ["mean", "std"]):
        if set(names) <= set(assay.var):
            return assay.var[names].to_numpy(np.float64).T
    return None


def _unscaled(block: sparse.csr_array, scaling: np.ndarray, clipped: float = np.inf) -> sparse.csr_array:
    """Undo scanpy's `scale`. Values at `clipped`, as after its `max_value`, are left out."""
    scaled, (mean, deviation) = block.toarray(), scaling
    values = scaled * deviation + mean
    return sparse.csr_array(values * ((np.abs(values) > 1e-4) & (scaled < clipped)))


@compiled()
def _count_units(data: np.ndarray, starts: np.ndarray, log_base: float) -> np.ndarray:
    """Return the value of one count in each CSR row: the largest unit of which all its values are multiples.

    A row with no such unit gets minus its smallest value, and an empty row gets 0.
    """
    units = np.zeros(len(starts) - 1)
    for cell in range(len(units)):
        values = data[starts[cell] : starts[cell + 1]].astype(np.float64)
        if not len(values):
            continue
        if log_base:
            values = np.expm1(np.minimum(values * log_base, 100))
        units[cell] = -values.min()
        for smallest in range(1, MAX_SMALLEST_COUNT + 1):
            unit = -units[cell] / smallest
            for value in values:
                count = value / unit
                if count > 1e5 or abs(count - np.rint(count)) > 0.01 + 2e-6 * count:
                    break
            else:
                units[cell] = unit
                break
    return units


def expression_levels(assay: Assay, genes: np.ndarray) -> sparse.csr_array:
    """Return cells × `genes`, which are positions: log-normalised if they are counts, and else as given."""
    expression = Expression(assay, counts=None, undo_normalisation=False)
    values, depth = expression.columns(genes), expression.depth
    return values if depth is None else log_normalise(values, depth, typical_depth(depth))
