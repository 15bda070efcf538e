"""The tables that a test of edges leaves."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from grnscape._methods.edge_tests.deviations import Observations
from grnscape._methods.edge_tests.multiple import Outcome, budget, detectable, edge_qvalues, gene_pvalues
from grnscape._results.findings import join_groups
from grnscape._results.networks import Networks


def tabulate(networks: Networks, observations: Observations, tests: Mapping[str, Outcome]) -> dict[str, pd.DataFrame]:
    """Return ``edges`` and ``genes`` from each group's outcome. The group "" is all cells."""
    n_genes, tested, support = len(networks.genes), observations.edges, observations.support
    possible = np.array([networks.field.source, networks.field.target], np.intp)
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
