"""From cells and their course to a network for each cell."""

from dataclasses import replace

import numpy as np
from scipy import sparse
from threadpoolctl import threadpool_limits

from grnscape._math.cells import Cells
from grnscape._math.embedding import denoised_states
from grnscape._math.geometry import anchored_populations
from grnscape._math.levels import gene_levels
from grnscape._math.tuning import FALSE_DISCOVERY_RATE, OFF
from grnscape._methods.dynamics import tuning
from grnscape._methods.dynamics.confidence import edge_qvalues
from grnscape._methods.dynamics.course import Course
from grnscape._methods.dynamics.direction import Edges, leads, orient
from grnscape._methods.dynamics.effects import lagged_effects, standardised
from grnscape._methods.dynamics.past import past_by_velocity, past_in_time
from grnscape._results.field import Broad, Confidence, Field


def fit(course: Course, tfs: np.ndarray, *, seed: int, n_jobs: int | None) -> Field:
    """Fit one directed network from the `tfs`, which are positions, and fade each edge where its genes are off."""
    order, rng = course.canonical_order(), np.random.default_rng(seed)
    course = course.take(order)
    with threadpool_limits(1):
        states = denoised_states(course.cells, rng, n_jobs)
        coordinates = states.overall.astype(np.float64)
        timed = np.arange(len(order)) if course.time is None else np.flatnonzero(np.isfinite(course.time))
        edges = _edges(course.take(timed), coordinates[timed], tfs)
        qvalues = edge_qvalues(edges, course.cells, states, n_jobs)
        field = _field(edges, qvalues, *_anchors(course.cells, coordinates, rng))
    return field.of_cells(np.argsort(order))


def _edges(course: Course, states: np.ndarray, tfs: np.ndarray) -> Edges:
    changes = []
    if course.splicing is None:
        levels = responses = course.cells.normalised()[:, course.cells.fitted].toarray()
    else:
        spliced, unspliced = course.splicing
        levels, responses = np.log1p(spliced), np.log1p(unspliced + tuning.SPLICED_SHARE * spliced)
        spread = np.maximum(spliced.std(axis=0), 1e-6)
        velocity = course.splicing.velocity() / spread
        past = past_by_velocity(states, spliced / spread, velocity) if course.time is None else None
        changes.append(leads(standardised(spliced[:, tfs]), velocity[:, tfs]))
    levels = standardised(levels[:, tfs])
    if course.time is not None:
        past = past_in_time(states, course.time, course.branches)
        before = past @ (past @ levels)
        changes.append(leads((levels + before) / 2, levels - before))
    return orient(lagged_effects(levels, responses, past, tfs), sum(changes) / len(changes) ** 0.5, tfs)


def _anchors(cells: Cells, states: np.ndarray, rng: np.random.Generator) -> tuple[sparse.csr_array, np.ndarray]:
    """Return each cell's mix of anchors, and anchors × genes of levels from 0 to 1."""
    if cells.depth is None:  # such values may have no zeros, so their size must say where a gene is off
        values = cells.fitted_values().toarray()
        values = sparse.csr_array(values - values.min(axis=0))
        cells = replace(cells, values=values, fitted=np.arange(values.shape[1]), depth=np.ones(len(cells)))
    populations = anchored_populations(states, min(len(cells) // tuning.CELLS_PER_ANCHOR, tuning.MAX_ANCHORS), rng)
    mixing = sparse.block_diag([population.mixing for population in populations], format="csr")
    mixing = mixing[np.argsort(np.concatenate([population.rows for population in populations]))]
    return mixing, np.vstack([levels.overall for levels in gene_levels(cells, populations)])


def _field(edges: Edges, qvalues: np.ndarray, mixing: sparse.csr_array, levels: np.ndarray) -> Field:
    """Hold the sure edges at the anchors, with where they are on, and all others as the broad network."""
    is_sure, n_cells = qvalues < FALSE_DISCOVERY_RATE, mixing.sum(axis=0)
    sure = np.flatnonzero(is_sure)
    presence = levels[:, edges.source[sure]] * levels[:, edges.target[sure]]
    on = presence > OFF * (n_cells @ presence**2) / np.maximum(n_cells @ presence, 1e-30)

    def in_columns(values: np.ndarray) -> sparse.csr_array:
        stored = sparse.csr_array(values.astype(np.float32))
        return sparse.csr_array((stored.data, sure[stored.indices], stored.indptr), shape=(len(levels), len(is_sure)))

    return Field(
        *edges[:3],
        in_columns(presence * edges.weights[sure]),
        mixing,
        np.zeros(len(levels), int),
        Broad((edges.weights * ~is_sure)[None], levels),
        Confidence(in_columns(on * -np.log10(np.maximum(qvalues[sure], 1e-300))), n_cells),
    )
