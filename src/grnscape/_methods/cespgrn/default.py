"""The default estimator: cell states are taken out, and each edge is placed where the cells show it."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from grnscape._core.logs import logger
from grnscape._core.tasks import count_workers, run_tasks
from grnscape._math.cells import Cells, labels_of
from grnscape._math.clusters import Cluster, assign, divide, intermixed_types
from grnscape._math.embedding import denoised_states
from grnscape._math.geometry import Population, anchored_populations, straight_population
from grnscape._math.kernel import local_mean
from grnscape._math.levels import Levels, gene_levels
from grnscape._math.pooled.prior import Prior
from grnscape._math.pooled.residuals import autocorrelation, remove_states, residuals
from grnscape._math.scores import depth_covariates, gene_scores
from grnscape._math.solvers.backend import Backend
from grnscape._math.tuning import NEIGHBOURHOOD
from grnscape._methods.cespgrn.estimates import Estimate, Task, from_departures, from_local_solves
from grnscape._methods.cespgrn.openness import pooled_openness
from grnscape._methods.cespgrn.result import Fit, describe
from grnscape._methods.cespgrn.settings import Settings, choose_kernels
from grnscape._methods.cespgrn.size import count_at_once
from grnscape._methods.cespgrn.tuning import HARD_CUT
from grnscape._results.field import Broad, Confidence, Field, in_columns, sure_where_on


def fit(
    cells: Cells, n_anchors: int, prior: Prior, settings: Settings, rng: np.random.Generator, backend: Backend
) -> Iterator[tuple[np.ndarray, Fit]]:
    """Yield the rows and the fit of each population of one slide."""
    by_name = np.argsort(cells.fitted)  # so that the order of the genes changes nothing
    cells, known = replace(cells, fitted=cells.fitted[by_name]), prior.reordered(by_name)
    states = denoised_states(cells, rng, backend.n_jobs)
    scores, depth = gene_scores(cells, backend.n_jobs), depth_covariates(cells)
    tree = divide(states, scores, depth)
    if patterned := _is_patterned(cells, scores, depth, tree, backend):
        logger.info("Expression is mostly a fine pattern in space, so a network is solved at every place.")
        tree = Cluster(tree.rows)
    populations = _populations(cells, states.overall.astype(np.float64), tree, n_anchors, rng)
    clusters = assign(tree, states)

    def fit_population(item: tuple[Population, Levels]) -> tuple[np.ndarray, Fit]:
        population, levels = item
        own = cells.take(rows := population.rows)
        if patterned:  # only the broad trend goes
            scores[rows] -= population.mixing @ local_mean(population, scores[rows], NEIGHBOURHOOD)
        drift = states._replace(outside=states.outside[rows])
        data = residuals(own, scores[rows], depth[rows], drift, clusters[rows], backend.n_jobs)
        kernels, openness = choose_kernels(population, settings), pooled_openness(own, population)
        task = Task(data, population, kernels, levels, known, openness, cells.spatial, settings, backend)
        estimate = from_local_solves(task) if patterned else from_departures(task)
        field = _field(task, estimate, prior, by_name)
        return rows, describe(field, estimate.converged, kernels, estimate.penalties, estimate.shares, task.trust)

    items = list(zip(populations, gene_levels(cells, populations), strict=True))
    at_once = count_at_once(prior.n_genes, count_workers(backend.n_jobs))
    return run_tasks(fit_population, items, n_jobs=at_once, label="Populations")


def _is_patterned(cells: Cells, scores: np.ndarray, depth: np.ndarray, tree: Cluster, backend: Backend) -> bool:
    """Whether most of what the clusters leave of a cell's expression is shared with its neighbour in space."""
    if cells.coordinates is None or not cells.spatial:
        return False
    left = scores.copy()
    remove_states(left, depth, labels_of(tree.leaves()), cells.batches, backend.n_jobs)
    return bool(autocorrelation(left, cells.coordinates).mean() > 1 / 2)


def _populations(
    cells: Cells, states: np.ndarray, tree: Cluster, n_anchors: int, rng: np.random.Generator
) -> list[Population]:
    """Place the anchors. In a tissue of intermixed types, each stands for one type at one place."""
    if cells.coordinates is None:
        return anchored_populations(states, n_anchors, rng)
    types = intermixed_types(tree, cells.coordinates) if cells.spatial else []
    if len(types) < 2:
        return anchored_populations(cells.coordinates, n_anchors, rng)
    logger.info("%d types of cell are intermixed, so cells borrow from their own type first.", len(types))
    across = np.linalg.norm(np.ptp(cells.coordinates, axis=0)) or 1
    joint = np.hstack([cells.coordinates, across * np.eye(len(types))[labels_of(types)]])
    return [
        straight_population(rows, joint[rows], math.ceil(n_anchors * len(rows) / len(cells)), rng)
        for rows in (population.rows for population in anchored_populations(states, n_anchors, rng))
    ]


def _field(task: Task, estimate: Estimate, prior: Prior, by_name: np.ndarray) -> Field:
    """Fade each edge with its genes and its peaks, mark where it is on, and put the genes back in their order."""
    population, edges = task.population, estimate.edges
    weights = estimate.weights * task.presence(edges)
    support = task.prior.support_of(*task.prior.ends(edges), task.openness)
    closed = 1 - (support + HARD_CUT) / (support.max(axis=0) + HARD_CUT)
    weights *= 1 - task.trust * closed
    if task.settings.prior_mode == "hard":
        weights *= support >= HARD_CUT

    evidence = sure_where_on(weights, estimate.qvalues, population.sizes)

    rows = np.zeros((prior.n_genes,) * 2, np.int32)
    rows[prior.pairs] = np.arange(len(prior.pairs[0]))
    rows = (rows + rows.T)[np.ix_(by_name, by_name)][task.prior.pairs]
    broad = np.zeros((1, len(rows)), np.float32)
    broad[0, rows] = estimate.broad
    broad[0, rows[edges]] = 0
    return Field(
        *prior.edges,
        in_columns(weights, rows[edges], len(rows)),
        population.mixing,
        np.zeros(len(weights), int),
        Broad(broad, task.levels.overall[:, np.argsort(by_name)]),
        Confidence(in_columns(evidence, rows[edges], len(rows)), population.mixing.sum(axis=0)),
    )
