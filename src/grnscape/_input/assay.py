"""Which matrix a tool reads, which of its features are genes, and what they are called."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Any, Self

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

from grnscape._core.checks import show
from grnscape._core.logs import logger
from grnscape._input.features import are_genes
from grnscape._input.matrix import are_counts, checked_blocks, layer_names, matrix_name, matrix_of
from grnscape._input.names import Selection, require_unique, select


class Assay:
    """The genes of ``X``, a layer or ``.raw``, without the peaks or antibodies beside them. No matrix is copied.

    A tool makes one, calls `select` for its arguments, hands it to ``Expression``, and stores `params` among its own.
    Whatever reads that expression again calls `of_fit`. A mask or a position always refers to `names`.
    """

    def __init__(
        self,
        rna: AnnData,
        layer: str | None = None,
        *,
        use_raw: bool = False,
        gene_symbols: str | None = None,
        fitted: Iterable[str] = (),
    ) -> None:
        if use_raw and layer is not None:
            raise ValueError("`layer` and `use_raw` both name the matrix. Give one of them.")
        self.rna, self.layer, self.use_raw, self.gene_symbols = rna, layer, bool(use_raw), gene_symbols
        self.label = matrix_name(layer, use_raw)
        self._features = _raw_features(rna) if use_raw else rna.var
        self._columns = np.flatnonzero(are_genes(self._features))
        var = self._features.iloc[self._columns]
        require_unique(var.index)
        self.ids = self._symbols = names = var.index
        if gene_symbols is not None:
            self._symbols = _symbols(var, gene_symbols)
            qualified = self._symbols + "_" + self.ids  # a name that was fitted stays when its twin is dropped
            names = self._symbols.where(~(self._symbols.duplicated(keep=False) | qualified.isin(fitted)), qualified)
        self.var, self.names = var.set_axis(names), names
        self.places = _places(rna, self.ids, names) if use_raw else self._columns
        """Each gene's position in the data's own ``var``, or −1 if ``.raw`` alone has it."""

    @classmethod
    def of_fit(cls, rna: AnnData, result: Mapping[str, Any], layer: str | None = None) -> Self:
        """Return what a stored `result` was fitted to, or the same genes in another `layer`."""
        params = result["params"]
        use_raw, symbols = layer is None and params.get("use_raw", False), params.get("gene_symbols")
        return cls(rna, layer or params.get("layer"), use_raw=use_raw, gene_symbols=symbols, fitted=result["genes"])

    @property
    def params(self) -> dict[str, object]:
        """What `of_fit` needs among a result's ``params``. An entry of None is not to be stored."""
        return {"layer": self.layer, "use_raw": self.use_raw or None, "gene_symbols": self.gene_symbols}

    def select(self, selection: Selection, argument: str, *, partial: bool = False) -> np.ndarray:
        """Return a mask from names, a file of them, a mask or a boolean column. Symbols and IDs both match."""
        is_series = isinstance(selection, pd.Series) and selection.index.equals(self.rna.var_names)
        if is_series or isinstance(selection, np.ndarray | list):
            mask = np.asarray(selection)
            if mask.dtype == bool and mask.shape == (self.rna.n_vars,):
                selection = np.append(mask, False)[self.places]
        return select(selection, self.var, argument, partial=partial, aliases=[self.ids, self._symbols])

    def blocks(self) -> Iterator[sparse.csr_array]:
        """Yield cells × genes as float32 CSR blocks of cells."""
        matrix = self.rna.raw.X if self.use_raw else matrix_of(self.rna, self.layer)
        return checked_blocks(matrix, self.label, self.rna.obs_names, self.names, self._columns)

    def head(self, n_cells: int, genes: np.ndarray) -> np.ndarray:
        """Return the first cells × `genes`, dense. A matrix that cannot be read, such as one with NaN, gives −1."""
        parts: list[np.ndarray] = []
        try:
            for block in self.blocks():
                parts.append(block[:n_cells, genes].toarray())
                if (n_cells := n_cells - block.shape[0]) <= 0:
                    break
        except ValueError:
            return np.full((1, 1), -1)
        return np.vstack(parts)

    def named(self, *, by_id: bool = False) -> AnnData:
        """Return the cells and these genes without a matrix, for code that matches names against an AnnData."""
        return AnnData(
            obs=self.rna.obs[[]], var=self.var.set_axis(self.ids if by_id else self.names), uns={**self.rna.uns}
        )

    def others(self) -> Iterator[Assay]:
        """Yield the data's other matrices."""
        layers = [*layer_names(self.rna), *([] if self.rna.X is None else [None])]
        choices = [(layer, False) for layer in layers] + [(None, True)] * (self.rna.raw is not None)
        for layer, use_raw in choices:
            if (layer, use_raw) != (self.layer, self.use_raw):
                with suppress(ValueError, KeyError):  # `.raw` keeps the names and columns that the data once had
                    yield Assay(self.rna, layer, use_raw=use_raw, gene_symbols=self.gene_symbols)

    def where_counts(self) -> str:
        """Say which argument leads to counts, for a message."""
        counts = (other for other in self.others() if are_counts(other.head(100, np.arange(len(other.names)))))
        found = " or ".join("`use_raw=True`" if other.use_raw else f"`layer={other.layer!r}`" for other in counts)
        return f"Pass {found}, which holds counts." if found else "Name a layer of raw counts with `layer=`."

    def report(self) -> None:
        """Warn of the features that are left out."""
        if len(others := self._features.index.delete(self._columns)):
            logger.warning("Left out %d features that are not genes: %s.", len(others), show(others, 3))


def names_in_result(rna: AnnData, result: Mapping[str, Any]) -> pd.Index:
    """Return the name that a stored `result` has for each row of ``var``, and "" for what is not a gene."""
    column, names = result["params"].get("gene_symbols"), np.full(rna.n_vars, "", object)
    assay = Assay(rna, gene_symbols=column if column in rna.var else None, fitted=result["genes"])
    names[assay.places] = assay.names
    return pd.Index(names, dtype=object)


def _raw_features(rna: AnnData) -> pd.DataFrame:
    """Return the annotation of ``.raw``, with the marks and labels that ``var`` has now."""
    if rna.raw is None:
        raise ValueError("`use_raw=True`, but the data has no `.raw`.")
    features = rna.raw.var
    if "_index" in features:  # where SeuratDisk leaves the names
        features = features.set_axis(pd.Index(features["_index"].to_numpy(object)))
    labels = rna.var[~rna.var_names.duplicated()].select_dtypes(exclude="number").astype(object).reindex(features.index)
    return features.assign(**{name: new.where(new.notna(), features.get(name)) for name, new in labels.items()})


def _symbols(var: pd.DataFrame, column: str) -> pd.Index:
    """Return each gene's symbol, or its ID where it has none."""
    if column not in var:
        raise KeyError(f"`gene_symbols={column!r}` is not a column of var, which has {list(var)}.")
    symbols = pd.Index(var[column].to_numpy(object), dtype=object)
    return symbols.where(symbols.notna() & ~symbols.isin(["", "nan"]), var.index.astype(object)).map(str)


def _places(rna: AnnData, ids: pd.Index, names: pd.Index) -> np.ndarray:
    """Find the genes of ``.raw`` in ``var``, whose index may since have been changed to symbols."""
    genes = np.flatnonzero(are_genes(rna.var))
    require_unique(own := rna.var_names[genes])
    return np.append(genes, -1)[own.get_indexer(ids if ids.isin(own).any() else names)]
