"""For each pair of genes, two weighted sums of genes whose correlation is the pair's partial correlation.

Conditioning on all other genes wastes the evidence: what a regulator's many targets leave of it is mostly counting
noise. So an edge of the pooled network is probed from its better side, as the residual of one gene against an estimate
of the other from all the rest, given only the first gene's other neighbours. Other pairs take the two residuals.
"""

from dataclasses import dataclass

import numpy as np

from grnscape._cespgrn.penalty import hub_standing
from grnscape._cespgrn.solver import Solver, partial_correlation

PENALTY = 3.5  # in standard errors of a correlation
MIN_PENALTY = 0.04
HUB_RANGE = (0.25, 4.0)
FIDELITY_RANGE = (0.15, 0.97)
EM_STEPS = 15
MIN_WEIGHT = 0.02
CLEAR_WEIGHT = 0.1
MAX_EDGES_PER_GENE = 6


@dataclass(frozen=True)
class Probes:
    """Weighted sums of genes, and which two belong to each pair in ``np.triu_indices`` order."""

    weights: np.ndarray
    """Sums × genes."""
    centres: np.ndarray
    """The gene that each sum stands for."""
    left: np.ndarray
    right: np.ndarray
    support: np.ndarray
    """For each pair: 0 if the pooled network lacks the edge, rising to 1 if it clearly has it."""


def design_probes(correlation: np.ndarray, reliability: np.ndarray, n_cells: int, possible: np.ndarray) -> Probes:
    """Choose probes from the pooled `correlation` alone, which says nothing about change."""
    n_genes = len(correlation)
    first, second = np.triu_indices(n_genes, 1)
    fidelity = np.clip(np.sqrt(reliability), *FIDELITY_RANGE)
    allowed = np.zeros((n_genes, n_genes), bool)
    allowed[first, second] = allowed[second, first] = possible
    precision = _latent_precision(correlation, fidelity, max(PENALTY / n_cells**0.5, MIN_PENALTY), allowed)
    covariance, inverse, gain = _observe(np.linalg.inv(precision.astype(np.float64)), fidelity)

    strength = np.abs(partial_correlation(precision))[first, second]
    edges = np.argsort(-strength, kind="stable")[: min((strength > MIN_WEIGHT).sum(), MAX_EDGES_PER_GENE * n_genes)]
    genes, partners = np.r_[first[edges], second[edges]], np.r_[second[edges], first[edges]]
    sums, information = np.zeros((len(genes), n_genes)), np.zeros(len(genes))
    for gene in np.unique(genes):
        rows = np.flatnonzero(genes == gene)
        estimates = gain[partners[rows]]
        estimates -= np.outer(estimates[:, gene] / inverse[gene, gene], inverse[gene])  # now without the gene itself
        unmixing = np.linalg.inv(estimates @ covariance @ estimates.T)
        sums[rows] = unmixing @ estimates
        information[rows] = inverse[gene, gene] * (fidelity[gene] / precision[gene, gene]) ** 2 / unmixing.diagonal()
    better = np.arange(len(edges)) + len(edges) * (information[len(edges) :] > information[: len(edges)])

    left, right, support = first.copy(), second.copy(), np.zeros(len(first))
    support[edges] = np.minimum(strength[edges] / CLEAR_WEIGHT, 1)
    left[edges], right[edges] = n_genes + genes[better], 2 * n_genes + np.arange(len(edges))
    weights = np.vstack([precision / fidelity, inverse, sums[better]]).astype(np.float32)
    centres = np.r_[:n_genes, :n_genes, partners[better]]
    return Probes(weights, centres, left, right, support)


def _latent_precision(correlation: np.ndarray, fidelity: np.ndarray, penalty: float, allowed: np.ndarray) -> np.ndarray:
    """Fit a graphical lasso to the expression behind the counting noise, by expectation–maximisation.

    Targets of one regulator look linked where it is noisy, so the penalty shifts from pairs with a hub to the rest.
    """
    solver, latent, factors = Solver(len(correlation)), correlation, 1.0
    lasso = np.where(allowed, penalty * np.outer(fidelity, fidelity), np.inf).astype(np.float32)
    np.fill_diagonal(lasso, 0)
    for _ in range(EM_STEPS):
        precision = solver.solve(latent, np.minimum(lasso * factors, 1), np.zeros_like(lasso))[0]
        model = np.linalg.inv(precision)
        covariance, _, gain = _observe(model, fidelity)
        latent = model + gain @ (correlation - covariance) @ gain.T
        scale = latent.diagonal() ** -0.5
        latent = (latent + latent.T) * (scale * scale[:, None] / 2)

        standing = hub_standing(np.abs(partial_correlation(precision)) * allowed) + 1e-6
        factors = np.clip(np.median(standing) / standing, *HUB_RANGE)
    return precision


def _observe(latent: np.ndarray, fidelity: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the covariance of the noisy scores, its inverse, and the weights that estimate each gene from them."""
    covariance = latent * np.outer(fidelity, fidelity) + np.diag(1 - fidelity**2)
    inverse = np.linalg.inv(covariance)
    return covariance, inverse, (latent * fidelity) @ inverse
