"""Writing regulons into an AnnData."""

from dataclasses import replace

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

from grnscape._input.modality import same_label, store
from grnscape._methods.regulons.pipeline import Fit
from grnscape._results.field import Confidence, Field
from grnscape._results.networks import network_entry
from grnscape._results.slots import Slots


def write_regulons(
    adata: AnnData, slots: Slots, fit: Fit, names: pd.Index, tfs: np.ndarray, genes: np.ndarray, params: dict
) -> None:
    """Fill every slot. `tfs` are positions among the `names`, and `genes` is a mask of them."""
    places, kept = (np.cumsum(genes) - 1).astype(np.int32), fit.weights != 0
    edges = places[tfs[kept.nonzero()[0]]], places[fit.targets[kept]], np.ones(kept.sum(), bool)
    evidence = -np.log10(np.maximum(fit.qvalues[kept], 1e-300)).astype(np.float32)
    confidence = Confidence(sparse.csr_array(evidence[None]), np.array([adata.n_obs], float))
    field = replace(Field.static(edges, fit.weights[kept], adata.n_obs), confidence=confidence)
    result = network_entry("regulons", field, names[genes], np.isin(np.flatnonzero(genes), tfs), params)
    result["regulons"] = sparse.csr_matrix(fit.regulons[:, genes])
    cells = {slots.fingerprint: same_label(adata, result["fingerprint"])}
    store(adata, obs=cells, obsm={slots.embedding: fit.activities}, uns={slots.key: result})
