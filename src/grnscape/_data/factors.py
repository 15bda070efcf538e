"""Writing a GGeraPHF fit into an AnnData, and reading it back."""

import hashlib
from collections.abc import Iterable
from functools import cached_property
from numbers import Integral
from typing import TYPE_CHECKING, TypeAlias

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

from grnscape._data.modality import Data, obs_groups, same_label, store
from grnscape._data.names import require_unique_genes, show
from grnscape._data.slots import FORMAT_VERSION, GgeraphfSlots, is_result, stored_result

if TYPE_CHECKING:
    from grnscape._data.counts import Counts
    from grnscape._ggeraphf.model import State
    from grnscape._ggeraphf.pipeline import Fit

FactorChoice: TypeAlias = int | str | Iterable[int | str] | None

INTERVAL = (0.025, 0.975)


def read_batches(data: Data, rna: AnnData, batch_key: str | None) -> pd.Categorical:
    """Return each cell's batch as text. Without `batch_key`, all cells share one."""
    labels = np.full(rna.n_obs, "") if batch_key is None else obs_groups(data, rna, batch_key).astype(str)
    return pd.Categorical(labels)


def write_factors(adata: AnnData, slots: GgeraphfSlots, fit: "Fit", counts: "Counts", notes: dict) -> None:
    """Fill every slot, and clear those of an earlier fit.

    `notes` go into ``uns``. Genes that were not fitted get zero loadings and no module.
    """
    state, order = fit.state, np.argsort(counts.genes)

    def by_cell(values: np.ndarray) -> np.ndarray:
        return values.astype(np.float32, copy=False)[np.argsort(counts.cells)]

    def by_gene(values: np.ndarray, fill: int = 0) -> np.ndarray:
        everywhere = np.full((adata.n_vars, *values.shape[1:]), fill, np.float32)
        everywhere[counts.genes] = values
        return everywhere

    def by_pair(matrix: sparse.csr_array) -> sparse.csr_matrix:
        pairs = matrix.tocoo()
        return sparse.csr_matrix((pairs.data, (counts.genes[pairs.row], counts.genes[pairs.col])), (adata.n_vars,) * 2)

    n_factors = state.weights.shape[1]
    digest = hashlib.sha256(state.loadings.tobytes() + state.memberships.tobytes())  # a graph may move blocks alone
    fingerprint = notes.get("fingerprint") or digest.hexdigest()[:16]
    shares = state.weights / state.weights.sum(axis=1, keepdims=True)
    obsm = {slots.embedding: by_cell(state.weights), slots.scores: by_cell(shares)}
    varm = {slots.key: by_gene(state.loadings), slots.specificity: by_gene(fit.specificity)}
    varp = {}
    result = {
        "tool": "ggeraphf",
        "format_version": FORMAT_VERSION,
        "fingerprint": fingerprint,
        "genes": adata.var_names[counts.genes[order]].to_numpy(dtype=object),
        "memberships": state.memberships[order].astype(np.float32),
        **fit.report,
        **notes,
    }
    if (state.effects != 1).any():
        varm[slots.batch_effects] = by_gene(state.effects.T, fill=1)
    if fit.graph and fit.network is not None:
        varp = {slots.key: by_pair(fit.network), slots.input_graph: by_pair(fit.graph.adjacency)}
        eta = state.edge_rates / np.where(np.eye(n_factors), 1, state.rho)
        result |= {"edge_rates": state.edge_rates, "eta": eta, "rho": state.rho}
        result |= {"propensities": fit.graph.propensities[order], "regulators": fit.graph.regulators[order]}
    if fit.draws is not None:
        for slot, draws in ((obsm, by_cell(fit.draws[0])), (varm, by_gene(fit.draws[1]))):
            interval = np.quantile(draws, INTERVAL, axis=2, method="weibull").astype(np.float32)
            slot |= {slots.draws: draws, slots.interval: np.moveaxis(interval, 0, 2)}
    modules = pd.Categorical.from_codes(by_gene(state.memberships.argmax(axis=1), -1).astype(int), np.arange(n_factors))

    earlier = dict.fromkeys([slots.key, slots.input_graph, slots.batch_effects, slots.draws, slots.interval])
    store(
        adata,
        obs={slots.fingerprint: same_label(adata, fingerprint)},
        var={slots.module: modules},
        obsm=earlier | obsm,
        varm=earlier | varm,
        varp=earlier | varp,
        uns={slots.key: result},
    )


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
    def modules(self) -> np.ndarray:
        """Each gene's block, or -1 if it was not fitted. Genes that keep their names are checked against ``uns``."""
        require_unique_genes(self.adata)
        labels, memberships = self.get("var", self.slots.module), self.result["memberships"]
        modules = pd.RangeIndex(len(self.names)).get_indexer(pd.to_numeric(labels, errors="coerce"))
        rows = pd.Index(self.result["genes"]).get_indexer(self.adata.var_names)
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

    def state(self, cells: np.ndarray | slice, genes: np.ndarray, batches: pd.Index) -> "State":
        """Return the posterior means at these positions. A batch that was not fitted has no effect."""
        from grnscape._ggeraphf.model import State

        effects, known = np.ones((len(batches), len(genes))), pd.Index(self.result["batches"]).get_indexer(batches)
        if self.slots.batch_effects in self.adata.varm:
            effects[known >= 0] = self.get("varm", self.slots.batch_effects)[genes].T[known[known >= 0]]
        return State(
            self.get("obsm", self.slots.embedding)[cells].astype(np.float64),
            self.get("varm", self.slots.key)[genes].astype(np.float64),
            effects,
            self.result["memberships"][self.rows(self.adata.var_names[genes])],
            self.result.get("edge_rates", np.full((len(self.names),) * 2, np.nan)),
            self.result.get("rho", np.nan),
        )
