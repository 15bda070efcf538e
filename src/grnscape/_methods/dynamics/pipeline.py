"""From cells and their course to a network for each cell."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from grnscape._math.cells import Cells
from grnscape._math.embedding import denoised_states, principal_components
from grnscape._math.geometry import anchored_populations
from grnscape._math.levels import gene_levels
from grnscape._math.tuning import CELLS_PER_ANCHOR, FALSE_DISCOVERY_RATE, MAX_ANCHORS, N_COMPONENTS, OFF
from grnscape._methods.dynamics.confidence import edge_qvalues, is_minor
from grnscape._methods.dynamics.course import Course
from grnscape._methods.dynamics.direction import Edges, leads, leads_in_time, orient
from grnscape._methods.dynamics.effects import lagged_effects, standardised
from grnscape._methods.dynamics.past import past_by_velocity, past_in_time
from grnscape._results.field import Broad, Confidence, Field, in_columns, sure_where_on


def fit(course: Course, tfs: np.ndarray, *, seed: int, n_jobs: int | None) -> Field:
    """Fit one directed network from the `tfs`, which are positions, and fade each edge where its genes are off."""
    order, rng = course.canonical_order(), np.random.default_rng(seed)
    course = course.take(order)
    cells = course.cells
    timed = np.arange(len(order)) if course.time is None else np.flatnonzero(np.isfinite(course.time))
    states = denoised_states(cells, rng, n_jobs)
    is_tiny = cells.values.shape[1] <= N_COMPONENTS  # too few genes to tell signal from noise by their agreement
    coordinates = principal_components(cells) if is_tiny else states.overall.astype(np.float64)
    edges = _edges(course.take(timed), coordinates[timed], tfs)
    field = _field(edges, edge_qvalues(edges, cells, states, n_jobs), *_anchors(cells, coordinates, rng))
    return field.of_cells(np.argsort(order))


def _edges(course: Course, states: np.ndarray, tfs: np.ndarray) -> Edges:
    """Take the past from a time if there is one, and who leads from all that there is."""
    acting, transcribed = course.levels()
    levels, evidence = standardised(acting[:, tfs]), []
    if course.time is not None:
        past, future = (past_in_time(states, sign * course.time, course.branches) for sign in (1, -1))
        evidence.append(leads_in_time(levels, past, future))
    if course.splicing is not None:
        position, velocity = course.splicing.motion()
        evidence.append(leads(position[:, tfs], velocity[:, tfs]))
        if course.time is None:
            past = past_by_velocity(states, position, velocity)
    effects = lagged_effects(levels, standardised(transcribed), past, tfs)
    return orient(effects, np.sum(evidence, axis=0) / np.sqrt(len(evidence)), tfs)


def _anchors(cells: Cells, states: np.ndarray, rng: np.random.Generator) -> tuple[sparse.csr_array, np.ndarray]:
    """Return each cell's mix of anchors, and anchors × genes of levels from 0 to 1."""
    if cells.depth is None:  # such values may have no zeros, so their size must say where a gene is off
        values = cells.fitted_values().toarray()
        values = sparse.csr_array(values - values.min(axis=0))
        cells = replace(cells, values=values, fitted=np.arange(values.shape[1]), depth=np.ones(len(cells)))
    populations = anchored_populations(states, min(len(cells) // CELLS_PER_ANCHOR, MAX_ANCHORS), rng)
    mixing = sparse.block_diag([population.mixing for population in populations], format="csr")
    mixing = mixing[np.argsort(np.concatenate([population.rows for population in populations]))]
    return mixing, np.vstack([levels.overall for levels in gene_levels(cells, populations)])


def _field(edges: Edges, qvalues: np.ndarray, mixing: sparse.csr_array, levels: np.ndarray) -> Field:
    """Hold the sure edges at the anchors, with where they are on, and all others as the broad network."""
    is_sure = (qvalues < FALSE_DISCOVERY_RATE) & ~is_minor(edges, levels.shape[1])
    sure, n_cells = np.flatnonzero(is_sure), mixing.sum(axis=0)
    weights = (edges.weights * (1 - (1 - OFF) * qvalues)).astype(np.float32)  # shrunk as far as they are in doubt
    presence = levels[:, edges.source[sure]] * levels[:, edges.target[sure]]
    return Field(
        *edges[:3],
        in_columns(presence * weights[sure], sure, len(is_sure)),
        mixing,
        np.zeros(len(levels), int),
        Broad((weights * ~is_sure)[None], levels),
        Confidence(in_columns(sure_where_on(presence, qvalues[sure], n_cells), sure, len(is_sure)), n_cells),
    )
