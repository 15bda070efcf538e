"""Writing a GGeraPHF fit into an AnnData."""

import hashlib

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

from grnscape._input.modality import same_label, store
from grnscape._methods.ggeraphf.inputs import Counts
from grnscape._methods.ggeraphf.pipeline import Fit
from grnscape._results.slots import FORMAT_VERSION, GgeraphfSlots

INTERVAL = (0.025, 0.975)


def write_factors(adata: AnnData, slots: GgeraphfSlots, fit: Fit, counts: Counts, notes: dict) -> None:
    """Fill every slot, and clear those of an earlier fit.

    `notes` go into ``uns``. Genes that were not fitted get zero loadings and no module.
    """
    state, order = fit.state, np.argsort(counts.places)

    def by_cell(values: np.ndarray) -> np.ndarray:
        return values.astype(np.float32, copy=False)[np.argsort(counts.cells)]

    def by_gene(values: np.ndarray, fill: int = 0) -> np.ndarray:
        everywhere = np.full((adata.n_vars, *values.shape[1:]), fill, np.float32)
        everywhere[counts.places] = values
        return everywhere

    def by_pair(matrix: sparse.csr_array) -> sparse.csr_matrix:
        pairs = matrix.tocoo()
        return sparse.csr_matrix((pairs.data, tuple(counts.places[end] for end in pairs.coords)), (adata.n_vars,) * 2)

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
        "genes": counts.names[order].to_numpy(dtype=object),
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
