"""The model's constants and data, and the pieces of it that every engine uses.

    budget_i ~ Gamma(a′, b′)        W_ik ~ Gamma(a, budget_i)
    budget_g ~ Gamma(c′, d′)        H_gk ~ Gamma(c, budget_g)
    x_ig ~ Poisson(effect[batch_i, g] × Σ_k W_ik H_gk)

Each gene also has a block, which the input graph informs: see `block_model`.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy import sparse

from grnscape._core.memory import blocks_of
from grnscape._methods.ggeraphf.block_model import Graph
from grnscape._methods.ggeraphf.tuning import BUDGET_SHAPE, EFFECT_SHAPE, SHAPE, SHARPNESS


@dataclass(frozen=True)
class Model:
    """What is observed.

    `counts` is float32 CSR, cells × genes, and `batches` numbers each cell's batch from 0. With `published`, blocks
    follow the mean loading of all genes instead of each gene's own.
    """

    counts: sparse.csr_array
    batches: np.ndarray
    graph: Graph | None = None
    published: bool = False

    @cached_property
    def design(self) -> sparse.csr_array:
        """Batches × cells, 1 where the cell is in the batch."""
        return one_hot(self.batches, int(self.batches.max()) + 1)

    @cached_property
    def counts_by_gene(self) -> sparse.csr_array:
        """The transposed counts, which only the Gibbs sampler needs."""
        return self.counts.T.tocsr()

    @cached_property
    def depths(self) -> np.ndarray:
        """Total count of each cell."""
        return (self.counts @ np.ones(self.counts.shape[1], np.float32)).astype(np.float64)

    @cached_property
    def batch_totals(self) -> np.ndarray:
        """Batches × genes: total counts."""
        parts = self.cell_blocks()
        return np.sum([(self.design[:, rows] @ self.counts[rows]).toarray() for rows in parts], axis=0)

    @cached_property
    def budget_rates(self) -> tuple[float, float]:
        """b′ and d′: mean over variance of the totals of cells, and of genes. Capped at Poisson's 1."""
        cells, genes = (x.mean() / max(x.var(), x.mean()) for x in (self.depths, self.batch_totals.sum(axis=0)))
        return float(cells), float(genes)

    @property
    def has_batches(self) -> bool:
        """Whether batch effects are fitted. Otherwise they are 1."""
        return self.design.shape[0] > 1

    def cell_blocks(self, values_per_count: int = 1) -> list[slice]:
        """Cut the cells into blocks whose non-zeros are cheap to hold."""
        return blocks_of(len(self.batches), values_per_count * self.counts.nnz / len(self.batches))

    def subsample(self, n_cells: int, rng: np.random.Generator) -> Self:
        """Keep at most `n_cells` random cells."""
        if n_cells >= len(self.batches):
            return self
        cells = np.sort(rng.choice(len(self.batches), n_cells, replace=False))
        return replace(self, counts=self.counts[cells], batches=np.unique(self.batches[cells], return_inverse=True)[1])

    def cell_exposure(self, loadings: np.ndarray, effects: np.ndarray) -> np.ndarray:
        """Cells × factors, or one row for all: the count expected from a unit of W."""
        exposure = effects @ loadings
        return exposure[self.batches] if self.has_batches else exposure

    def gene_exposure(self, weights: np.ndarray, effects: np.ndarray) -> np.ndarray:
        """Genes × factors: the count expected from a unit of H."""
        return effects.T @ (self.design @ weights)

    def effect_posterior(self, weights: np.ndarray, loadings: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Shape and rate of the batch effects, batches × genes, given W and H."""
        return EFFECT_SHAPE + self.batch_totals, EFFECT_SHAPE + (self.design @ weights) @ loadings.T


@dataclass(frozen=True)
class State:
    """A value of every unknown that is reported: one draw, or posterior means.

    `memberships` is genes × blocks. `edge_rates` is η ⊙ M, and like `rho` it is NaN without a graph.
    """

    weights: np.ndarray
    loadings: np.ndarray
    effects: np.ndarray
    memberships: np.ndarray
    edge_rates: np.ndarray
    rho: float

    def relabelled(self, order: np.ndarray) -> Self:
        """Put factors and blocks in another order."""
        return replace(
            self,
            weights=self.weights[:, order],
            loadings=self.loadings[:, order],
            memberships=self.memberships[:, order],
            edge_rates=self.edge_rates[np.ix_(order, order)],
        )

    def scaled(self, totals: np.ndarray | float = 1.0) -> Self:
        """Trade scale between W and H until H's columns sum to `totals`. At 1, W is in counts and is identified."""
        scale = self.loadings.sum(axis=0) / totals
        return replace(self, weights=self.weights * scale, loadings=self.loadings / scale)


def one_hot(groups: np.ndarray, n_groups: int) -> sparse.csr_array:
    """Return groups × cells, 1 where the cell is in the group."""
    return sparse.csr_array((np.ones(len(groups)), (groups, np.arange(len(groups)))), (n_groups, len(groups)))


def budget_posterior(factors: np.ndarray, prior_rate: float) -> tuple[float, np.ndarray]:
    """Shape and rates (a column) of the budgets, given W or H."""
    return BUDGET_SHAPE + SHAPE * factors.shape[1], prior_rate + factors @ np.ones((factors.shape[1], 1))


def log_block_prior(loadings: np.ndarray, totals: np.ndarray, sharpness: np.ndarray | float = SHARPNESS) -> np.ndarray:
    """Genes × blocks: log probability of each block, given H and its column `totals`."""
    scores = sharpness * np.log(loadings / totals)
    scores -= scores.max(axis=1, keepdims=True)
    return scores - np.log(np.exp(scores).sum(axis=1, keepdims=True))
