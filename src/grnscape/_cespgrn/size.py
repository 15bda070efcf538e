"""How many anchors a fit gets, and how much memory it needs."""

import math

from grnscape._cespgrn.settings import Settings

CELLS_PER_ANCHOR = 8
MAX_ANCHORS = 600
MIN_ANCHORS = 100
ANCHOR_ENTRIES = 40_000_000  # anchors × genes², which sets the cost
MIN_ANCHORS_PER_SLIDE = 30
MAX_ANCHORS_ON_REQUEST = 4_000


def count_anchors(n_slide: int, n_cells: int, n_genes: int, settings: Settings) -> int:
    """Return the number of anchors for a slide that has `n_slide` of all `n_cells` cells."""
    share = n_slide / n_cells
    if settings.n_anchors is not None:
        return min(math.ceil(settings.n_anchors * share), n_slide)
    if settings.published:
        return n_slide
    affordable = min(max(ANCHOR_ENTRIES / n_genes**2, MIN_ANCHORS), MAX_ANCHORS)
    wanted = min(max(affordable * share, MIN_ANCHORS_PER_SLIDE), n_slide / CELLS_PER_ANCHOR)
    # A narrow kernel must span a few bins. On a surface, a bandwidth σ reaches about 2σ of the cells.
    sizes = settings.sample_sizes or [2 * bandwidth * n_slide for bandwidth in settings.bandwidths or [math.inf]]
    wanted = max(wanted, min(4 * n_slide / min(sizes), MAX_ANCHORS_ON_REQUEST))
    return min(math.ceil(wanted), n_slide)


def peak_bytes(slide_sizes: list[int], n_genes: int, settings: Settings, n_workers: int) -> float:
    """Estimate the memory that a fit needs beyond its input."""
    n_cells = sum(slide_sizes)
    anchors = [count_anchors(size, n_cells, n_genes, settings) for size in slide_sizes]
    geometry = 36 * max(anchors) ** 2
    networks = (8 * max(anchors) + 4 * sum(anchors)) * n_genes**2
    scores = 24 * max(slide_sizes) * n_genes
    workspace = n_workers * 300 * n_genes**2
    return geometry + networks + scores + workspace
