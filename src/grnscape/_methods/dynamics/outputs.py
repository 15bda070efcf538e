"""Writing a directed network into an AnnData."""

from dataclasses import replace

import numpy as np
from anndata import AnnData
from scipy import sparse

from grnscape._input.modality import same_label, store
from grnscape._methods.dynamics.inputs import Problem
from grnscape._results.field import Field
from grnscape._results.networks import network_entry
from grnscape._results.slots import Slots


def write_networks(adata: AnnData, slots: Slots, field: Field, problem: Problem, params: dict) -> None:
    """Fill every slot, with the genes back in the order of ``var``."""
    columns = adata.var_names.get_indexer(problem.genes)
    order = np.argsort(columns)
    places = np.argsort(order).astype(np.int32)
    broad = field.broad and field.broad._replace(levels=field.broad.levels[:, order])
    stored = replace(field, source=places[field.source], target=places[field.target], broad=broad)
    result = network_entry("dynamics", stored, problem.genes[order], problem.is_tf[order], params)

    ends, mean, both_ways = columns[[field.source, field.target]], field.mean(), ~field.directed
    entries = np.r_[mean, mean[both_ways]], tuple(np.c_[ends, ends[::-1, both_ways]])
    store(
        adata,
        obs={slots.fingerprint: same_label(adata, result["fingerprint"])},
        obsm={slots.key: sparse.csr_matrix(field.mixing), slots.embedding: field.embedding()},
        varp={slots.key: sparse.csr_matrix(entries, shape=(adata.n_vars,) * 2)},
        uns={slots.key: result},
    )
