"""Writing a directed network into an AnnData."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from grnscape._input.assay import Assay
from grnscape._input.modality import same_label, store
from grnscape._methods.dynamics.inputs import Problem
from grnscape._results.field import Field
from grnscape._results.networks import network_entry, over_var
from grnscape._results.slots import Slots


def write_networks(assay: Assay, slots: Slots, field: Field, problem: Problem, params: dict) -> None:
    """Fill every slot, with the genes back in the order of ``var``."""
    order = np.argsort(problem.genes)
    genes, places = problem.genes[order], np.argsort(order).astype(np.int32)
    broad = field.broad and field.broad._replace(levels=field.broad.levels[:, order])
    stored = replace(field, source=places[field.source], target=places[field.target], broad=broad)
    result = network_entry("dynamics", stored, assay.names[genes], problem.is_tf[order], params)

    ends, mean, both_ways = np.array([stored.source, stored.target]), stored.mean(), ~stored.directed
    entries = np.r_[mean, mean[both_ways]], tuple(np.c_[ends, ends[::-1, both_ways]])
    store(
        assay.rna,
        obs={slots.fingerprint: same_label(assay.rna, result["fingerprint"])},
        obsm={slots.key: sparse.csr_matrix(field.mixing), slots.embedding: field.embedding()},
        varp={slots.key: over_var(assay, genes, sparse.csr_array(entries, shape=(len(genes),) * 2))},
        uns={slots.key: result},
    )
