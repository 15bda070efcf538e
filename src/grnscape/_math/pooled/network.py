"""One direct network for all cells of a population, and how sure each of its edges is."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from grnscape._math import tuning
from grnscape._math.pooled.confidence import pooled_qvalues
from grnscape._math.pooled.latent import LatentModel, fidelity_of, fit_latent, penalty_level
from grnscape._math.pooled.prior import Prior
from grnscape._math.pooled.probes import RESIDUAL, SCORE, Probes
from grnscape._math.pooled.residuals import Residuals
from grnscape._math.solvers.engine import Engine


@dataclass(frozen=True)
class Pooled:
    """An edge is a position in the prior's pairs."""

    data: Residuals
    prior: Prior
    model: LatentModel
    penalties: Sequence[float]
    """On a typical pair."""
    qvalues: np.ndarray

    @cached_property
    def weights(self) -> np.ndarray:
        """Each edge's partial correlation as the counts show it, shrunk as far as the edge is in doubt."""
        return self.model.weights[self.prior.pairs] * (1 - (1 - tuning.OFF) * self.qvalues)

    def probes(self, edges: np.ndarray, strangers: np.ndarray) -> Probes:
        """Probe some `edges` of this network, and then pairs that it does not have."""
        n_genes, in_model = self.prior.n_genes, self.weights[edges] != 0
        own, beside, other = map(self.prior.ends, (edges[in_model], edges[~in_model], strangers))
        probes = Probes.stack(
            Probes.of_model(self.model, *own),
            Probes.plain(*beside, SCORE, self.data.correlation[beside], n_genes),
            Probes.plain(*other, RESIDUAL, self.weights[strangers], n_genes),
        )
        stacked = np.r_[np.flatnonzero(in_model), np.flatnonzero(~in_model), len(edges) + np.arange(len(strangers))]
        return probes.take(np.argsort(stacked))


def fit_pooled(
    data: Residuals,
    prior: Prior,
    engine: Engine,
    *,
    support: np.ndarray | None = None,
    trust: float = 0.0,
    beta: float | None = None,
    penalties: Sequence[float] | None = None,
    n_jobs: int | None = 1,
) -> Pooled:
    """Fit the network. Unless `penalties` are given, each pair's is a number of its own standard errors."""
    (n_cells, n_genes), support = data.scores.shape, prior.with_tf.astype(np.float32) if support is None else support
    relief, ridge = prior.relief(support, trust), prior.ridge(support, beta)
    fidelity = fidelity_of(data.noise, n_cells)
    fit = partial(fit_latent, data.correlation, fidelity, ridge=ridge, engine=engine, n_jobs=n_jobs)
    if penalties:
        models = [fit(each * relief, hubs=0) for each in penalties]
        penalty = np.mean(penalties) * relief
        precision = np.mean([model.precision for model in models], axis=0)
        model = LatentModel(precision, fidelity, all(model.converged for model in models))
    else:
        with_tf, without = (
            penalty_level(n_genes, count) for count in (len(prior.pairs[0]), n_genes * (n_genes - 1) / 2)
        )
        penalty = np.where(prior.with_tf, with_tf, without).astype(np.float32) * data.error * relief
        hubs = 1 - trust if prior.is_tf is None else 0  # a list of TFs, or trusted links, say who the hubs are
        model = fit(penalty, hubs=hubs)
        penalties = [with_tf * float(data.error.min())]
    qvalues = pooled_qvalues(data, model, prior, penalty, 1 / relief)
    return Pooled(data, prior, model, penalties, qvalues)
