"""Placing a network's named boxes and edges so that they keep clear of each other. Lengths are in points."""

import networkx as nx
import numpy as np

SPACING = 56
SWEEPS = 12
TRIES = 40
MOST_UNTANGLED = 300
GAP = 2.5
BENDS = (0, 0.08, -0.08, 0.16, -0.16, 0.26, -0.26, 0.4, -0.4, 0.6, -0.6, 0.85, -0.85)
ARC_POINTS = 17
LEAST_PARTING = 0.2  # the bend of two edges between the same boxes
HEAD = 7


def frame_for(halves: np.ndarray, n_edges: int) -> np.ndarray:
    """Return the width and height that boxes of these half sizes need."""
    room = max(SPACING**2, 7 * 4 * halves.prod(axis=1).mean())
    area = room * max(len(halves), min(0.6 * n_edges, 1.5 * len(halves)), 14)
    return np.sqrt(area) * np.array([1.1, 1 / 1.1])


def place_boxes(ends: np.ndarray, halves: np.ndarray, frame: np.ndarray) -> np.ndarray:
    """Return the boxes' centres in the `frame`, given edges × 2 `ends` and boxes × 2 half sizes.

    Networkx lays out points, and knows nothing of names. So from its layout each box in turn moves to the best of
    some random places, which come nearer with each sweep.
    """
    graph = nx.empty_graph(len(halves))
    graph.add_edges_from(ends.tolist())
    steps = nx.floyd_warshall_numpy(graph)
    steps[np.isinf(steps)] = steps[np.isfinite(steps)].max() / 2 + 2  # keeps separate parts near each other
    start = nx.kamada_kawai_layout(graph, dist={box: dict(enumerate(row)) for box, row in enumerate(steps)})
    centres = np.array(list(start.values()))
    centres = halves + (frame - 2 * halves) * (centres - centres.min(axis=0)) / (np.ptp(centres, axis=0) + 1e-9)

    rng = np.random.default_rng(0)
    for reach in np.geomspace(1.5 * SPACING, 0.25 * SPACING, SWEEPS):
        for box in graph:
            tries = centres[box] + reach * rng.normal(size=(TRIES, 2))
            tries = np.vstack([centres[box], tries.clip(halves[box], frame - halves[box])])
            centres[box] = tries[_costs(box, tries, centres, ends, halves).argmin()]
    return centres


def route_edges(ends: np.ndarray, centres: np.ndarray, halves: np.ndarray, frame: np.ndarray) -> list[np.ndarray]:
    """Return each edge as a line of points: straight, or the flattest arc that passes behind the fewest boxes.

    Two edges that run opposite ways each bend to their own right.
    """
    along, pairs, routes = np.linspace(0, 1, ARC_POINTS)[:, None], set(map(tuple, ends)), []
    for pair in ends:
        (start, stop), others = centres[pair], np.delete(np.arange(len(centres)), pair)
        bends = [bend for bend in BENDS if bend >= LEAST_PARTING or tuple(pair[::-1]) not in pairs]
        bulges = np.reshape(bends if len(ends) <= MOST_UNTANGLED else bends[0], (-1, 1, 1)) * 2 * along * (1 - along)
        arcs = (1 - along) * start + along * stop + bulges * (stop - start)[::-1] * [1, -1]
        inside = ((arcs >= 0) & (arcs <= frame)).all(axis=(1, 2))
        arcs = arcs[inside] if inside.any() else arcs[:1].clip(0, frame)
        hits = _hits(arcs[:, :-1, None], arcs[:, 1:, None], centres[others], halves[others] + GAP / 2)
        routes.append(arcs[hits.any(axis=1).sum(axis=1).argmin()])
    return routes


def as_arrow(route: np.ndarray, half: np.ndarray, width: float) -> tuple[np.ndarray, np.ndarray]:
    """Return the shaft of a line of this `width`, and the corners of a head that touches the box at its end."""
    lengths = np.r_[0, np.linalg.norm(np.diff(route, axis=0), axis=1).cumsum()]

    def at(distances: np.ndarray) -> np.ndarray:
        return np.column_stack([np.interp(distances, lengths, axis) for axis in route.T])

    fine, size = np.arange(0, lengths[-1], 0.25), HEAD + width
    reach = fine[~_all(np.abs(at(fine) - route[-1]) < half + 1)].max(initial=0)
    tip, neck, base = at(reach - size * np.array([0, 0.8, 1]))
    wing = 0.45 * (tip - base)[::-1] * [1, -1]
    return np.vstack([route[lengths < reach - size], neck]), np.array([tip, base + wing, base - wing])


def _costs(box: int, tries: np.ndarray, centres: np.ndarray, ends: np.ndarray, halves: np.ndarray) -> np.ndarray:
    """Score places for one box. Worst is to cover a box, then to hide an edge, then to cross one."""
    is_own, others = (ends == box).any(axis=1), np.arange(len(centres)) != box
    partners, rest = ends[is_own].sum(axis=1) - box, ends[~is_own]
    offsets = np.abs(tries[:, None] - centres)
    distances = np.hypot(offsets[..., 0], offsets[..., 1]) / SPACING
    costs = 1000.0 * _all(offsets < halves + halves[box] + 2 * GAP)[:, others].sum(axis=1)
    costs += 0.5 * (distances[:, partners] ** 1.5).sum(axis=1) + 0.5 * (1 / (distances[:, others] ** 3 + 0.05)).sum(1)
    if len(ends) > MOST_UNTANGLED:
        return costs
    here, there = tries[:, None, None], centres[partners, None]
    in_the_way = others & (np.arange(len(centres)) != partners[:, None])
    costs += 15 * (_hits(here, there, centres, halves + GAP) & in_the_way).sum(axis=(1, 2))
    first, second = centres[rest.T]
    costs += 15 * _hits(first, second, tries[:, None], halves[box] + GAP).sum(axis=1)
    straddles = _cross(there - here, first - here) * _cross(there - here, second - here) < 0
    is_straddled = _cross(second - first, here - first) * _cross(second - first, there - first) < 0
    return costs + 0.7 * (straddles & is_straddled).sum(axis=(1, 2))


def _hits(start: np.ndarray, stop: np.ndarray, centres: np.ndarray, halves: np.ndarray) -> np.ndarray:
    """Whether segments meet boxes: they do unless x, y or the segment's normal separates them."""
    arm, offset = (stop - start) / 2, (stop + start) / 2 - centres
    reach = halves[..., 0] * np.abs(arm[..., 1]) + halves[..., 1] * np.abs(arm[..., 0])
    return _all(np.abs(offset) < halves + np.abs(arm)) & (np.abs(_cross(arm, offset)) < reach)


def _all(flags: np.ndarray) -> np.ndarray:
    return flags[..., 0] & flags[..., 1]  # far quicker than reducing an axis of two


def _cross(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    return one[..., 0] * other[..., 1] - one[..., 1] * other[..., 0]
