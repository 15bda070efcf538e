"""CeSpGRN from cells to networks: each slide is fitted alone, by one of two estimators."""

import numpy as np
from threadpoolctl import threadpool_limits

from grnscape._cespgrn import default, published
from grnscape._cespgrn.backend import Backend
from grnscape._cespgrn.cells import Cells, groups
from grnscape._cespgrn.prior import Prior
from grnscape._cespgrn.result import Fit, join
from grnscape._cespgrn.settings import Settings
from grnscape._cespgrn.size import count_anchors
from grnscape._runtime import progress


def fit(cells: Cells, slides: np.ndarray, prior: Prior, settings: Settings, *, seed: int, backend: Backend) -> Fit:
    """Fit each population of each slide alone, and join the results."""
    estimator = default if settings.n_neighbors is None else published
    rows, parts = [], []
    with threadpool_limits(1), progress("Slides", len(groups(slides))) as step:
        for slide in groups(slides):
            slide = slide[cells.take(slide).canonical_order()]
            n_anchors, rng = count_anchors(len(slide), len(cells), settings), np.random.default_rng(seed)
            for members, part in estimator.fit(cells.take(slide), n_anchors, prior, settings, rng, backend):
                rows.append(slide[members])
                parts.append(part)
            step()
    return join(parts, np.argsort(np.concatenate(rows)))
