"""How many anchors a fit gets, and how much memory it needs."""

import math

from grnscape._core.memory import VALUES_PER_BLOCK
from grnscape._math.tuning import CELLS_PER_ANCHOR, MAX_ANCHORS, SMALLEST_GROUP
from grnscape._methods.cespgrn.settings import Settings
from grnscape._methods.cespgrn.tuning import MOST_ANCHORS


def count_anchors(n_slide: int, n_cells: int, settings: Settings) -> int:
    """Return the number of anchors for a slide that has `n_slide` of all `n_cells` cells."""
    share = n_slide / n_cells
    if settings.n_anchors is not None:
        return min(math.ceil(settings.n_anchors * share), n_slide)
    if settings.preset == "published":
        return n_slide
    wanted = min(max(MAX_ANCHORS * share, SMALLEST_GROUP), n_slide / CELLS_PER_ANCHOR)
    # A narrow kernel must span a few bins. On a surface, a bandwidth σ reaches about 2σ of the cells.
    sizes = settings.sample_sizes or [2 * bandwidth * n_slide for bandwidth in settings.bandwidths or [math.inf]]
    wanted = max(wanted, min(4 * n_slide / min(sizes), MOST_ANCHORS))
    return min(math.ceil(wanted), n_slide)


def count_at_once(n_genes: int, n_workers: int) -> int:
    """Return how many populations the default estimator fits side by side. Each holds its own genes × genes arrays."""
    return max(min(n_workers, 4 * VALUES_PER_BLOCK // n_genes**2), 1)


def peak_bytes(slide_sizes: list[int], n_genes: int, settings: Settings, n_workers: int) -> float:
    """Estimate the memory that a fit needs beyond its input."""
    anchors = [count_anchors(size, sum(slide_sizes), settings) for size in slide_sizes]
    geometry, scores = 36 * max(anchors) ** 2, 24 * max(slide_sizes) * n_genes
    if settings.estimator == "default":
        matrices = 130 * count_at_once(n_genes, n_workers) + 10 * n_workers + 6 * len(anchors)
        return geometry + scores + matrices * n_genes**2
    return geometry + scores + (8 * max(anchors) + 4 * sum(anchors) + 300 * n_workers) * n_genes**2
