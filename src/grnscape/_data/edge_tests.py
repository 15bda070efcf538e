"""What a test of edges reads from the data, and the tables that it leaves."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd
from anndata import AnnData

from grnscape._cespgrn.prior import Prior
from grnscape._cespgrn.settings import PRESETS
from grnscape._data.findings import join_groups
from grnscape._data.matrix import matrix_name
from grnscape._data.modality import Data
from grnscape._data.networks import Networks
from grnscape._data.problem import Sources, read_problem
from grnscape._stats.evidence import Observations
from grnscape._stats.multiple import Outcome, budget, detectable, edge_qvalues, gene_pvalues
from grnscape._stats.summaries import pair_moments

MAX_EDGES_PER_GENE = 10  # taken from a fit that cannot tell its edges from noise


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
    in_fit_order = problem.cells.fitted[rna.var_names[problem.genes].get_indexer(networks.genes)]
    field, n_genes = networks.field, len(networks.genes)
    if field.confidence is None:
        asked = np.argsort(-pair_moments(field.mixing, field.anchors)[1], kind="stable")[: MAX_EDGES_PER_GENE * n_genes]
        asked = asked[field.weighted()[asked]]
    else:
        asked = field.listed(None)
    prior = Prior(n_genes, networks.is_tf if networks.is_tf.any() else None)  # whose pairs are the fit's edges
    return Observations(replace(problem.cells, fitted=in_fit_order), prior, asked, rng, n_jobs)


def tabulate(networks: Networks, observations: Observations, tests: Mapping[str, Outcome]) -> dict[str, pd.DataFrame]:
    """Return ``edges`` and ``genes`` from each group's outcome. The group "" is all cells."""
    n_genes, tested, support = len(networks.genes), observations.edges, observations.support
    possible = np.array([networks.field.source, networks.field.target])
    ends, shares = possible[:, tested], budget(support, possible.shape[1])
    tables: dict[str, dict[str, pd.DataFrame]] = {"edges": {}, "genes": {}}
    for group, outcome in tests.items():
        qvalues = edge_qvalues(outcome.pvalue, shares)
        edges = networks.name(tested).assign(effect=outcome.effect, pvalue=outcome.pvalue, qvalue=qvalues)
        edges["directed"] = edges.pop("directed")
        edges["detectable"] = detectable(outcome, shares, qvalues)

        pvalues = gene_pvalues(outcome.pvalue, support, ends, np.bincount(possible.ravel(), minlength=n_genes))
        largest = np.zeros(n_genes)
        np.maximum.at(largest, ends.ravel(), np.tile(np.abs(outcome.effect), 2))
        genes = pd.DataFrame({"gene": networks.genes, "effect": largest, "pvalue": pvalues})
        supported = np.bincount(ends.ravel(), np.tile(support, 2), n_genes) > 0
        genes["qvalue"] = edge_qvalues(pvalues, budget(supported, n_genes))
        genes["n_edges"] = np.bincount(ends.ravel(), minlength=n_genes)

        for name, table in (("edges", edges), ("genes", genes)):
            tables[name][group] = table.sort_values(["qvalue", "pvalue"], kind="stable")
    return {name: join_groups(parts) for name, parts in tables.items()}
