"""For an edge, two weighted sums of genes whose correlation in some cells says how strong the edge is there.

Conditioning on all other genes wastes the evidence: what a regulator's many targets leave of it is mostly counting
noise. So an edge is probed from its better side, as the residual of one gene against an estimate of the other from all
the rest, given only the first gene's other neighbours.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import sparse

from grnscape._math.pooled.latent import LatentModel

SCORE, RESIDUAL, ESTIMATE = range(3)


@dataclass(frozen=True)
class Probes:
    """Both sums of each edge, as edges × (3 · genes) weights on the rows of `basis`."""

    left: sparse.csr_array
    right: sparse.csr_array
    lever: np.ndarray
    """How far the sums' correlation falls when the edge switches off. The model itself predicts no correlation."""
    genes: np.ndarray
    """Edges × 2: the genes that the two sums stand for."""

    @classmethod
    def plain(cls, first: np.ndarray, second: np.ndarray, kind: int, lever: np.ndarray, n_genes: int) -> Self:
        """Pair the two genes' own scores, or their residuals."""
        rows = sparse.eye_array(3 * n_genes, dtype=np.float32, format="csr")
        return cls(rows[kind * n_genes + first], rows[kind * n_genes + second], lever, np.column_stack([first, second]))

    @classmethod
    def of_model(cls, model: LatentModel, first: np.ndarray, second: np.ndarray) -> Self:
        """Probe edges that the `model` has."""
        n_genes, inverse, gain = len(model.fidelity), model.observed_precision, model.gain
        genes, partners = np.r_[first, second], np.r_[second, first]
        spread = model.covariance - model.doubt  # the covariance of the estimates
        information, entries = np.zeros(len(genes)), [np.zeros((3, 0))]
        order = np.argsort(genes, kind="stable")
        degrees = np.bincount(genes)[genes[order]]
        for degree in np.unique(degrees):  # genes with as many edges are solved together
            rows = order[degrees == degree].reshape(-1, degree, 1)
            gene, others = genes[rows[:, :1]], partners[rows]
            own = gain[others, gene].astype(float) / inverse[gene, gene]  # taking this out leaves the gene itself out
            covariance = spread[others, others.mT] - own * own.mT * inverse[gene, gene]
            unmixing = np.linalg.inv(covariance + 1e-6 * np.eye(degree))
            sharpness = inverse[gene, gene] * (model.fidelity[gene] / model.precision[gene, gene]) ** 2
            information[rows] = sharpness / np.abs(unmixing.diagonal(0, 1, 2))[..., None]
            columns = np.dstack([ESTIMATE * n_genes + others.mT, RESIDUAL * n_genes + gene])
            weights = np.dstack([unmixing, -unmixing @ own])
            entries.append(np.stack(np.broadcast_arrays(weights, rows, columns)).reshape(3, -1))
        values, *places = np.hstack(entries)
        sums = sparse.csr_array((values, np.array(places, np.int64)), shape=(len(genes), 3 * n_genes), dtype=np.float32)
        better = np.arange(len(first)) + len(first) * (information[len(first) :] > information[: len(first)])
        lever = -model.precision[first, second] * np.sqrt(information[better])
        return replace(cls.plain(genes[better], partners[better], RESIDUAL, lever, n_genes), right=sums[better])

    @classmethod
    def stack(cls, *parts: Self) -> Self:
        """Put several sets of probes one after another."""
        return cls(
            sparse.vstack([part.left for part in parts], format="csr"),
            sparse.vstack([part.right for part in parts], format="csr"),
            np.concatenate([part.lever for part in parts]),
            np.vstack([part.genes for part in parts]),
        )

    def take(self, edges: np.ndarray) -> Self:
        """Return some of the probes."""
        return type(self)(self.left[edges], self.right[edges], self.lever[edges], self.genes[edges])


def basis(model: LatentModel) -> np.ndarray:
    """Return (3 · genes) × genes: the maps from scores to scores, to residuals, and to estimates of z."""
    return np.vstack([np.eye(len(model.fidelity), dtype=np.float32), model.observed_precision, model.gain])
