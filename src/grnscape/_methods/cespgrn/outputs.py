"""Writing a CeSpGRN fit into an AnnData."""

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

from grnscape._input.assay import Assay
from grnscape._input.modality import same_label, store
from grnscape._math.pooled.prior import Prior
from grnscape._methods.cespgrn.result import Fit
from grnscape._results.field import Field
from grnscape._results.networks import network_entry, over_var, symmetric
from grnscape._results.slots import CespgrnSlots


def write_networks(assay: Assay, slots: CespgrnSlots, fit: Fit, genes: np.ndarray, prior: Prior, params: dict) -> None:
    """Fill every slot."""
    adata, field, names = assay.rna, fit.field, assay.names[genes]
    is_tf = np.zeros(len(names), bool) if prior.is_tf is None else prior.is_tf
    width = "bandwidth" if params.get("bandwidths") else "sample_size"
    result: dict = network_entry("cespgrn", field, names, is_tf, params) | {
        "n_links": prior.n_links,
        "n_anchors": field.anchors.shape[0],
        "members": fit.members.rename(columns={"width": width}, index=str),
    }
    population = field.populations[field.mixing.indices[field.mixing.indptr[:-1]]]
    columns = {
        slots.converged: fit.converged,
        slots.sample_size: fit.sample_size.astype(np.float32),
        slots.population: pd.Categorical.from_codes(population, np.arange(population.max() + 1).astype(str)),
        slots.fingerprint: same_label(adata, result["fingerprint"]),
    }
    matrices = {slots.key: sparse.csr_matrix(field.mixing), slots.embedding: field.embedding()}
    mean = over_var(assay, genes, symmetric(field.mean(), field.source, field.target, len(names)))
    store(adata, obs=columns, obsm=matrices, varp={slots.key: mean}, uns={slots.key: result})


def write_stability(adata: AnnData, key: str, name: str, field: Field, shares: np.ndarray, params: dict) -> None:
    """Store a value for each edge of a refit, whose genes are in the order of ``var``, where a new fit replaces it."""
    places = pd.Index(adata.uns[key]["genes"]).get_indexer(Assay.of_fit(adata, adata.uns[key]).names)
    places = places[places >= 0]
    matrix = symmetric(shares.astype(np.float32), places[field.source], places[field.target], len(places))
    store(adata, uns={key: {**adata.uns[key], name: sparse.csr_matrix(matrix), f"{name}_params": params}})
