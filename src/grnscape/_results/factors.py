"""Writing a GGeraPHF fit into an AnnData, and reading it back."""

from collections.abc import Iterable
from functools import cached_property
from numbers import Integral

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

from grnscape._core.checks import show
from grnscape._input.assay import Assay, names_in_result
from grnscape._input.expression import expression_levels
from grnscape._results.slots import GgeraphfSlots, is_result, stored_result

type FactorChoice = int | str | Iterable[int | str] | None


def holds_factors(adata: AnnData, key: str) -> bool:
    """Whether the fit under `key` is GGeraPHF's."""
    if key not in adata.uns:  # as after concatenating
        return GgeraphfSlots(key).scores in adata.obsm
    return is_result(adata.uns[key], "ggeraphf")


class Factors:
    """The stored fit of an AnnData, over the cells and genes that it has now."""

    def __init__(self, adata: AnnData, key: str) -> None:
        self.adata, self.slots = adata, GgeraphfSlots(key)
        self.result = stored_result(adata, self.slots, "ggeraphf")
        self.names = pd.Index([f"factor_{factor}" for factor in range(self.result["memberships"].shape[1])])

    def get(self, slot: str, name: str) -> np.ndarray:
        """Return an entry of ``obsm``, ``varm`` or ``var``."""
        if name not in getattr(self.adata, slot):
            raise KeyError(f"{slot}[{name!r}] is gone, as after `anndata.concat`. Run `tl.ggeraphf` again.")
        return np.asarray(getattr(self.adata, slot)[name])

    def scores(self, factors: FactorChoice) -> pd.DataFrame:
        """Return cells × `factors`: each one's share of the cell."""
        if not self.adata.n_obs:
            raise ValueError("The data has no cells.")
        return pd.DataFrame(self.get("obsm", self.slots.scores), columns=self.names)[self.choose(factors)]

    @cached_property
    def genes(self) -> pd.Index:
        """The name that results give to each row of ``var``, and "" to what is not a gene."""
        return names_in_result(self.adata, self.result)

    def levels(self, genes: pd.Index, layer: str | None) -> sparse.csr_array:
        """Return the expression of cells × `genes`, as fitted or from another `layer`. Counts are log-normalised."""
        assay = Assay.of_fit(self.adata, self.result, layer)
        return expression_levels(assay, assay.names.get_indexer(genes))

    @cached_property
    def modules(self) -> np.ndarray:
        """Each gene's block, or -1 if it was not fitted. Genes that keep their names are checked against ``uns``."""
        labels, memberships = self.get("var", self.slots.module), self.result["memberships"]
        modules = pd.RangeIndex(len(self.names)).get_indexer(pd.to_numeric(labels, errors="coerce"))
        rows = pd.Index(self.result["genes"]).get_indexer(self.genes)
        is_own = (rows < 0) | (memberships[rows, modules] == memberships[rows].max(axis=1))
        if not (pd.isna(labels) | ((modules >= 0) & is_own)).all() or (modules >= 0).sum() > len(memberships):
            raise ValueError(
                f"var[{self.slots.module!r}] is not as the fit left it, as after relabelling modules or joining the "
                "genes of two fits. Keep your own labels in another column, and run `tl.ggeraphf` again."
            )
        return modules

    def members(self) -> np.ndarray:
        """Return the positions of the fitted genes that had counts. The prior puts all others in one block."""
        return np.flatnonzero((self.modules >= 0) & self.get("varm", self.slots.specificity).any(axis=1))

    def graph(self, name: str) -> sparse.csr_array:
        """Return a ``varp`` matrix of the fit."""
        if name not in self.adata.varp:
            raise KeyError(f"No varp[{name!r}]: the fit had no graph, or this data was projected or concatenated.")
        return sparse.csr_array(self.adata.varp[name])

    def choose(self, factors: FactorChoice) -> pd.Index:
        """Return the names of the factors given by number or name, or of all."""
        if factors is None:
            return self.names
        chosen = [factors] if isinstance(factors, str) or not isinstance(factors, Iterable) else factors
        names = pd.Index([f"factor_{factor}" if isinstance(factor, Integral) else factor for factor in chosen])
        if len(unknown := names.difference(self.names)):
            raise KeyError(f"No factor {show(unknown)}. The fit has 0 to {len(self.names) - 1}.")
        return names

    def rows(self, genes: pd.Index) -> np.ndarray:
        """Return where `genes` lie in the fit's own tables in ``uns``."""
        rows = pd.Index(self.result["genes"]).get_indexer(genes)
        if (rows < 0).any():
            raise ValueError(f"Genes such as {show(genes[rows < 0])} were renamed since the fit. Run it again.")
        return rows
