"""The stochastic block model of the input graph.

Genes g and h in blocks k and l are joined at the rate Λ_kl = η_kl M_kl, where η ~ Beta(1, 1), and M is 1 on the
diagonal and ρ ~ Beta(1, 5) off it. As published, an edge is Bernoulli(Λ). Corrected for degree, it is
Poisson(θ_g θ_h Λ). Every sum over pairs of genes is taken through block totals, so the cost follows the edges.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy import sparse, special

from grnscape._core.compile import compiled
from grnscape._methods.ggeraphf.tuning import CHANCE, RHO_GRID, RHO_PRIOR

TINY = 1e-300
RATE_LIMITS = (1e-12, 1 - 1e-9)


@dataclass(frozen=True)
class Graph:
    """A symmetric 0/1 `adjacency`, each gene's `propensities` θ, and a mask of `regulators`.

    A pair is observed if it has a regulator and neither propensity is zero. The edges' say in each gene's block is
    multiplied by `weight`.
    """

    adjacency: sparse.csr_array
    propensities: np.ndarray
    regulators: np.ndarray
    bernoulli: bool
    weight: float = 1.0

    @classmethod
    def published(cls, adjacency: sparse.csr_array) -> Self:
        """Observe every pair, and treat all genes alike."""
        n_genes = adjacency.shape[0]
        return cls(adjacency, np.ones(n_genes), np.ones(n_genes, bool), bernoulli=True)

    @classmethod
    def degree_corrected(cls, adjacency: sparse.csr_array, regulators: np.ndarray) -> Self:
        """Set θ to the gene's degree over its class's mean, shrunk as far as Poisson noise explains the spread."""
        degrees = np.diff(adjacency.indptr)
        propensities = np.zeros(len(degrees))
        for members in (regulators & (degrees > 0), ~regulators & (degrees > 0)):
            if members.any():
                mean, variance = degrees[members].mean(), degrees[members].var()
                trust = 1 - mean / max(variance, mean)
                propensities[members] = 1 + trust * (degrees[members] / mean - 1)
        return cls(adjacency, propensities, regulators, bernoulli=False)

    @cached_property
    def _arrays(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        indptr, indices = self.adjacency.indptr.astype(np.int64), self.adjacency.indices.astype(np.uint32)
        return indptr, indices, self.propensities, self.regulators.astype(np.uint8)

    def _totals(self, memberships: np.ndarray) -> np.ndarray:
        """Σθ in each block over a gene's possible partners: regulators for a target (row 0), all for a regulator."""
        return np.stack([self.propensities * self.regulators, self.propensities]) @ memberships

    def tally(self, memberships: np.ndarray) -> Tally:
        """Count the edges and the observed pairs between every two blocks."""
        weighted = self.propensities[:, None] * memberships
        regulators, everyone = self._totals(memberships)
        targets, own = everyone - regulators, weighted[self.regulators]
        pairs = np.outer(everyone, everyone) - np.outer(targets, targets) - own.T @ own
        edges = memberships.T @ (self.adjacency @ memberships)
        once = 1 - np.eye(len(edges)) / 2
        return Tally(edges * once, np.maximum(pairs * once, 1e-9), self.bernoulli)

    def update(self, memberships: np.ndarray, log_prior: np.ndarray, rates: np.ndarray) -> None:
        """Set each gene's `memberships`, in turn, to its posterior given all the others'."""
        self._sweep(memberships, log_prior, log_prior, rates, np.empty((0, 2)))

    def draw(
        self,
        memberships: np.ndarray,
        log_prior: np.ndarray,
        log_proposed: np.ndarray,
        rates: np.ndarray,
        rng: np.random.Generator,
    ) -> np.ndarray:
        """Draw each gene's one-hot `memberships`, in turn.

        Each gene first takes a Metropolis step, with its block summed out, from the loadings behind `log_prior` to
        those behind `log_proposed`. Return which genes accepted.
        """
        return self._sweep(memberships, log_prior, log_proposed, rates, rng.random((len(memberships), 2)))

    def _sweep(
        self, memberships: np.ndarray, current: np.ndarray, proposed: np.ndarray, rates: np.ndarray, dice: np.ndarray
    ) -> np.ndarray:
        accepted = np.ones(len(memberships), bool)
        priors = np.stack(np.broadcast_arrays(current, proposed, memberships)[:2])
        terms = self.weight * np.stack(edge_terms(rates, self.bernoulli))
        totals, scratch = self._totals(memberships), np.empty((4, len(rates)))
        _visit_genes(*self._arrays, memberships, totals, priors, terms, dice, accepted, scratch)
        return accepted


def edge_terms(rates: np.ndarray, bernoulli: bool) -> tuple[np.ndarray, np.ndarray]:
    """Return what each edge adds to the log-likelihood, and what each observed pair takes from it."""
    return (special.logit(rates), -np.log1p(-rates)) if bernoulli else (np.log(rates), rates)


@dataclass(frozen=True)
class Tally:
    """Blocks × blocks: `edges`, and `pairs` weighted by θθ. They are all that the posterior of Λ and ρ needs.

    Given ρ, a rate is uniform up to 1 within a block and up to ρ between blocks. Its posterior is therefore a
    truncated Beta or Gamma, and ρ's, with the rates integrated out, is tabulated on a grid.
    """

    edges: np.ndarray
    pairs: np.ndarray
    bernoulli: bool

    def log_likelihood(self, rates: np.ndarray) -> float:
        """Log-likelihood of the graph, less that under one rate for all pairs."""
        pooled = np.clip(np.triu(self.edges).sum() / np.triu(self.pairs).sum(), *RATE_LIMITS)
        (per_edge, per_pair), (flat_edge, flat_pair) = (edge_terms(x, self.bernoulli) for x in (rates, pooled))
        return float(np.triu(self.edges * (per_edge - flat_edge) - self.pairs * (per_pair - flat_pair)).sum())

    def follows_blocks(self) -> bool:
        """Whether the edges depend on the blocks more than chance allows, by a likelihood-ratio test."""
        n_rates = len(self.edges) * (len(self.edges) + 1) // 2
        gain = self.log_likelihood((self.edges / self.pairs).clip(*RATE_LIMITS))
        return bool(2 * gain > special.chdtri(n_rates - 1, CHANCE))

    def mean(self) -> tuple[np.ndarray, float]:
        """Return ρ's posterior mean, after Λ's given that."""
        rho = float(np.dot(*self._rho_posterior()))
        limits, shape = mask(len(self.edges), rho), self.edges + 1
        mass = self._cdf(shape, self._second, limits)
        free = shape / (shape + self._second if self.bernoulli else self._second)
        rates = free * self._cdf(shape + 1, self._second, limits) / np.maximum(mass, TINY)
        return np.where(mass > 1e-200, rates, limits).clip(*RATE_LIMITS), rho

    def draw(self, rng: np.random.Generator) -> tuple[np.ndarray, float]:
        """Draw Λ and ρ."""
        grid, probabilities = self._rho_posterior()
        rho = float(rng.choice(grid, p=probabilities))
        limits, shape = mask(len(self.edges), rho), self.edges + 1
        level = rng.random(shape.shape) * self._cdf(shape, self._second, limits)
        if self.bernoulli:
            rates = special.betaincinv(shape, self._second, level)
        else:
            rates = special.gammaincinv(shape, level) / self._second
        rates = np.where(level > 0, rates, limits)
        return (np.triu(rates) + np.triu(rates, 1).T).clip(*RATE_LIMITS), rho

    @cached_property
    def _second(self) -> np.ndarray:
        """The Beta's second shape, or the Gamma's rate."""
        return np.maximum(self.pairs - self.edges, 0) + 1 if self.bernoulli else self.pairs

    def _cdf(self, shape: np.ndarray, second: np.ndarray, limits: np.ndarray) -> np.ndarray:
        return special.betainc(shape, second, limits) if self.bernoulli else special.gammainc(shape, second * limits)

    def _rho_posterior(self) -> tuple[np.ndarray, np.ndarray]:
        between = ~np.tri(len(self.edges), dtype=bool)
        pooled = (self.edges[between].sum() + 1) / (self.pairs[between].sum() + 2)
        grid = np.exp(np.linspace(np.log(min(pooled, 1) / (2 + 50 / (1 + self.edges[between].sum()))), -1e-3, RHO_GRID))
        masses = self._cdf(self.edges[between] + 1, self._second[between], grid[:, None])
        log_density = np.log(np.maximum(masses, TINY) / grid[:, None]).sum(axis=1)
        log_density += RHO_PRIOR[0] * np.log(grid) + (RHO_PRIOR[1] - 1) * np.log1p(-grid)  # per unit of log ρ
        return grid, special.softmax(log_density)


def mask(n_blocks: int, rho: float) -> np.ndarray:
    """Return M: 1 within blocks and ρ between them."""
    return np.where(np.eye(n_blocks, dtype=bool), 1.0, rho)


@compiled(error_model="numpy", fastmath={"reassoc", "contract"})
def _visit_genes(
    indptr: np.ndarray,
    indices: np.ndarray,
    propensities: np.ndarray,
    is_regulator: np.ndarray,
    memberships: np.ndarray,
    totals: np.ndarray,
    priors: np.ndarray,
    terms: np.ndarray,
    dice: np.ndarray,
    accepted: np.ndarray,
    scratch: np.ndarray,
) -> None:
    """Update each gene's block: to its posterior if there are no `dice`, and otherwise by a draw."""
    n_genes, n_blocks = memberships.shape
    neighbours, evidence, posteriors = scratch[0], scratch[1], scratch[2:]
    for gene in range(n_genes):
        theta, regulator = propensities[gene], is_regulator[gene]
        for block in range(n_blocks):
            neighbours[block] = 0
            totals[0, block] -= regulator * theta * memberships[gene, block]
            totals[1, block] -= theta * memberships[gene, block]
        for edge in range(indptr[gene], indptr[gene + 1]):
            for block in range(n_blocks):
                neighbours[block] += memberships[indices[edge], block]
        for block in range(n_blocks):
            fit = 0.0
            for other in range(n_blocks):
                fit += neighbours[other] * terms[0, block, other]
                fit -= theta * totals[regulator, other] * terms[1, block, other]
            evidence[block] = fit

        posterior, log_mass = posteriors[0], _normalise(priors[0, gene], evidence, posteriors[0])
        if len(dice):
            accepted[gene] = np.log(dice[gene, 0]) <= _normalise(priors[1, gene], evidence, posteriors[1]) - log_mass
            if accepted[gene]:
                posterior = posteriors[1]
            left, chosen = dice[gene, 1], 0
            for block in range(n_blocks - 1):
                left -= posterior[block]
                chosen += left >= 0
            for block in range(n_blocks):
                posterior[block] = block == chosen

        for block in range(n_blocks):
            memberships[gene, block] = posterior[block]
            totals[0, block] += regulator * theta * posterior[block]
            totals[1, block] += theta * posterior[block]


@compiled(error_model="numpy")
def _normalise(log_prior: np.ndarray, evidence: np.ndarray, posterior: np.ndarray) -> float:
    """Fill `posterior`, and return the log of its normalising constant."""
    top, mass = -np.inf, 0.0
    for block in range(len(posterior)):
        top = max(top, log_prior[block] + evidence[block])
    for block in range(len(posterior)):
        posterior[block] = np.exp(log_prior[block] + evidence[block] - top)
        mass += posterior[block]
    for block in range(len(posterior)):
        posterior[block] /= mass
    return top + np.log(mass)
