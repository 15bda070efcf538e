"""Summaries of the cells × pairs table ``mixing @ anchors``, which is never built."""

import numpy as np
from scipy import sparse

from grnscape._core.compile import compiled
from grnscape._core.memory import blocks, blocks_of
from grnscape._core.tasks import run_tasks
from grnscape._math.tuning import FALSE_DISCOVERY_RATE, OFF
from grnscape._results.field import Field

CELLS_PER_TASK = 256


def gene_totals(
    field: Field, n_genes: int, threshold: float, sure_only: bool, n_jobs: int | None, *, symmetric: bool = True
) -> tuple[np.ndarray, np.ndarray]:
    """Return cells × genes twice: the sum of each gene's absolute weights, and how many exceed `threshold`.

    Unless the network is `symmetric`, a directed edge counts for its source alone.
    """
    targets = np.where(field.directed & (not symmetric), -1, field.target)
    mixing, confidence = field.mixing, field.confidence if sure_only else None
    strength, counts = (np.zeros((mixing.shape[0], n_genes), dtype) for dtype in (np.float32, np.int32))
    order = np.argsort(mixing.argmax(axis=1), kind="stable")  # cells that share anchors share few edges

    def add(block: slice) -> None:
        cells = order[block]
        used = np.unique(mixing[cells].indices)
        shares, (sums, numbers) = mixing[cells][:, used].T.toarray(), np.zeros((2, n_genes, len(cells)), np.float32)
        on = None if confidence is None else confidence.evidence[used] > -np.log10(FALSE_DISCOVERY_RATE)
        present = np.flatnonzero(field.of_cells(cells).weighted() if on is None else np.bincount(on.indices))
        for part in blocks_of(len(present), len(cells)):
            edges = present[part]
            values = field.at_anchors(edges, used).T @ shares
            if on is not None:
                values *= on[:, edges].T @ shares > OFF
            _accumulate(values, field.source[edges], targets[edges], float(threshold), sums, numbers)
        strength[cells], counts[cells] = sums.T, numbers.T

    list(run_tasks(add, blocks(len(order), CELLS_PER_TASK), n_jobs=n_jobs, label="Summing edges"))
    return strength, counts


@compiled()
def _accumulate(
    values: np.ndarray, first: np.ndarray, second: np.ndarray, threshold: float, sums: np.ndarray, counts: np.ndarray
) -> None:
    for pair in range(len(values)):
        for gene in (first[pair], second[pair]):
            for cell in range(values.shape[1] if gene >= 0 else 0):
                size = abs(values[pair, cell])
                sums[gene, cell] += size
                counts[gene, cell] += np.float32(size > np.float32(threshold))


def pair_moments(mixing: sparse.csr_array, anchors: sparse.csr_array) -> tuple[np.ndarray, np.ndarray]:
    """Return each column's mean and variance over the cells, from the anchors × anchors products of `mixing`."""
    mixing, anchors = mixing.astype(np.float64), anchors.astype(np.float64)
    mean, products = mixing.mean(axis=0) @ anchors, mixing.T @ mixing / mixing.shape[0]
    square = np.zeros_like(mean)
    for rows in blocks_of(*anchors.shape):
        square += (products[rows] @ anchors).multiply(anchors[rows]).sum(axis=0)
    return mean, np.maximum(square - mean**2, 0)
