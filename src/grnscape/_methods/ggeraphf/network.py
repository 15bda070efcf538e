"""From weights to the input graph's edges, and from the fitted blocks to the refined network."""

import numpy as np
from scipy import sparse, special

from grnscape._core.memory import blocks_of
from grnscape._methods.ggeraphf.block_model import Graph
from grnscape._methods.ggeraphf.model import Model, State
from grnscape._methods.ggeraphf.starts import residuals
from grnscape._methods.ggeraphf.tuning import (
    CORRELATION_CELLS,
    DENSEST,
    EDGES_PER_GENE,
    FALSE_EDGES_PER_GENE,
    MISSING_PER_GENE,
    RECALL,
    TRUE_BACKGROUND,
)


def strongest_edges(weights: sparse.csr_array) -> sparse.csr_array:
    """Turn symmetric, positive weights into a 0/1 graph of the strongest, with ties.

    It has at most `EDGES_PER_GENE` times as many edges as there are genes with a weight, and `DENSEST` of their pairs.
    """
    n_genes = np.count_nonzero(np.diff(weights.indptr))
    most = 2 * int(max(n_genes, min(EDGES_PER_GENE * n_genes, DENSEST * n_genes * (n_genes - 1) / 2)))
    threshold = np.partition(weights.data, -most)[-most] if weights.nnz > most else weights.data.min(initial=1)
    return (weights >= threshold).astype(np.float32)


def correlation_graph(
    model: Model, genes: np.ndarray, regulators: np.ndarray, rng: np.random.Generator
) -> sparse.csr_array:
    """Join each of `genes` to the `regulators` (a mask) whose residuals correlate best with its own, if above noise."""
    sample = model.subsample(CORRELATION_CELLS, rng)
    values = residuals(sample, genes)
    counts = sample.counts[:, genes]
    values *= (counts.max(axis=0) - counts.min(axis=0)).toarray() > 0  # constant genes mirror depth, and so one another
    values -= values.mean(axis=0)
    values /= np.sqrt(np.einsum("cg,cg->g", values, values)) + 1e-12
    sources = np.flatnonzero(regulators[genes])
    correlations = values.T @ (values if len(sources) == len(genes) else values[:, sources])
    correlations[sources, np.arange(len(sources))] = 0
    n_best = int(np.clip(DENSEST * len(sources), 1, EDGES_PER_GENE))
    noise = -special.ndtri(FALSE_EDGES_PER_GENE / len(sources)) / np.sqrt(len(values))
    cutoffs = np.maximum(np.partition(correlations, -n_best, axis=1)[:, [-n_best]], noise)
    targets, partners = np.nonzero(correlations >= cutoffs)
    edges = sparse.csr_array(
        (np.ones(len(targets), np.float32), (genes[targets], genes[sources[partners]])), shape=(len(regulators),) * 2
    )
    return edges.maximum(edges.T)


def refined_network(graph: Graph, state: State) -> sparse.csr_array:
    """Return the probability of each input edge, and of the likeliest missing ones: genes × genes, symmetric.

    As published this is Λ. Otherwise the input is read as a noisy copy of a true network: its false edges fall at
    one rate whatever the blocks, and what Λ has above that rate is true.
    """
    memberships, rates = state.memberships, state.edge_rates
    edges = sparse.triu(graph.adjacency, 1).tocoo()
    found = missed = rates
    if not graph.bernoulli:
        tally, between = graph.tally(memberships), ~np.eye(len(rates), dtype=bool)
        typical = np.quantile(rates[between], 0.5, weights=tally.pairs[between], method="inverted_cdf")
        found = np.maximum(1 - (1 - TRUE_BACKGROUND) * typical / rates, TRUE_BACKGROUND)
        missed = found * rates * (1 - RECALL) / RECALL
    scores = np.einsum("ek,ek->e", (memberships @ found)[edges.row], memberships[edges.col])
    upper = sparse.csr_array((scores, edges.coords), shape=edges.shape) + _missing(graph, memberships, missed, rates)
    return (upper + upper.T).astype(np.float32)


def _missing(graph: Graph, memberships: np.ndarray, missed: np.ndarray, rates: np.ndarray) -> sparse.csr_array:
    """Score the observed pairs without an edge. Keep those above the mean, up to `MISSING_PER_GENE` for each gene."""
    genes = np.flatnonzero(graph.propensities)
    weighted = (graph.propensities[:, None] * memberships)[genes].astype(np.float32)
    regulators, adjacency = graph.regulators[genes], graph.adjacency[genes][:, genes]
    pairs = np.triu(graph.tally(memberships).pairs)
    threshold, most = np.float32(1.01 * np.vdot(pairs, missed) / pairs.sum()), MISSING_PER_GENE * len(genes)
    first, second, scores = np.empty(0, int), np.empty(0, int), np.empty(0, np.float32)
    for rows in blocks_of(len(genes), len(genes)):
        part = weighted[rows] @ missed.astype(np.float32) @ weighted.T
        part[adjacency[rows].nonzero()] = 0
        row, column = np.nonzero(part > threshold)
        keep = (row + rows.start < column) & (regulators[rows][row] | regulators[column])
        row, column = row[keep], column[keep]
        first, second = np.append(first, row + rows.start), np.append(second, column)
        scores = np.append(scores, part[row, column])
        if len(scores) > most:
            threshold = np.partition(scores, -most - 1)[-most - 1]
            first, second, scores = (values[scores > threshold] for values in (first, second, scores))
    if not graph.bernoulli:  # Bayes' rule, given that no edge was seen
        seen = np.einsum("ek,ek->e", (weighted @ rates)[first], weighted[second])
        scores = scores / np.maximum(1 - seen, scores + np.exp(-seen) * RECALL)
    return sparse.csr_array((scores, (genes[first], genes[second])), shape=graph.adjacency.shape)
