"""What a test of edges reads from the data, and the tables that it leaves."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy.stats import false_discovery_control

from grnscape._cespgrn.settings import PRESETS
from grnscape._data.findings import join_groups
from grnscape._data.matrix import matrix_name
from grnscape._data.modality import Data
from grnscape._data.networks import Networks
from grnscape._data.problem import Sources, read_problem
from grnscape._stats.evidence import Observations
from grnscape._stats.multiple import Outcome, edge_qvalues, gene_pvalues


def read_observations(
    data: Data, rna: AnnData, networks: Networks, layer: str | None, rng: np.random.Generator, n_jobs: int | None
) -> Observations:
    """Read the expression that the networks were fitted to, or the same genes from another `layer`."""
    networks.require_genes(rna)
    params, as_fitted = networks.result["params"], layer is None
    layer, counts = (params.get("layer"), params.get("counts")) if as_fitted else (layer, None)
    sources = Sources(layer, counts, batch_key=params.get("batch_key"))
    problem = read_problem(data, rna, sources, PRESETS["default"], genes=networks.genes, tfs=None, n_jobs=n_jobs)
    if as_fitted and problem.kind == "signed" and params["values"] != "signed":
        raise ValueError(
            f"{matrix_name(layer)} was scaled or regressed after the fit, which hides how well genes are detected. "
            "Pass a `layer` of counts or log-normalised values, or test `adata.raw.to_adata()`."
        )
    cells = problem.cells
    in_fit_order = cells.fitted[rna.var_names[problem.genes].get_indexer(networks.genes)]
    return Observations(replace(cells, fitted=in_fit_order), _possible_pairs(networks), rng, n_jobs)


def tabulate(networks: Networks, tests: Mapping[str, tuple[np.ndarray, Outcome]]) -> dict[str, pd.DataFrame]:
    """Return ``edges`` and ``genes`` from each group's tested pairs and outcome. The group "" is all cells."""
    n_genes, possible = len(networks.genes), _possible_pairs(networks)
    tables: dict[str, dict[str, pd.DataFrame]] = {"edges": {}, "genes": {}}
    for group, (pairs, outcome) in tests.items():
        qvalues = edge_qvalues(outcome, pairs, possible)
        edges = networks.name(pairs).assign(effect=outcome.effect, pvalue=outcome.pvalue, qvalue=qvalues)
        edges["directed"] = edges.pop("directed")

        ends = np.concatenate([networks.first[pairs], networks.second[pairs]])
        pvalues = gene_pvalues(outcome, pairs, possible, n_genes)
        largest = np.zeros(n_genes)
        np.maximum.at(largest, ends, np.tile(np.abs(outcome.effect), 2))
        genes = pd.DataFrame({"gene": networks.genes, "effect": largest, "pvalue": pvalues})
        genes = genes.assign(qvalue=false_discovery_control(pvalues), n_edges=np.bincount(ends, minlength=n_genes))

        for name, table in (("edges", edges), ("genes", genes)):
            tables[name][group] = table.sort_values(["qvalue", "pvalue"], kind="stable")
    return {name: join_groups(parts) for name, parts in tables.items()}


def _possible_pairs(networks: Networks) -> np.ndarray:
    """Return a mask of the pairs that the fit could have reported: those with a TF, if any is known."""
    possible = networks.with_tf()
    possible[networks.present()] = True
    return possible
