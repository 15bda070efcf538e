"""CeSpGRN from cells to networks: each slide is fitted alone, by one of two estimators."""

import numpy as np

from grnscape._core.blas import one_blas_thread
from grnscape._core.logs import progress
from grnscape._math.cells import Cells, groups
from grnscape._math.pooled.prior import Prior
from grnscape._math.solvers.backend import Backend
from grnscape._methods.cespgrn import default, published
from grnscape._methods.cespgrn.result import Fit, join
from grnscape._methods.cespgrn.settings import Settings
from grnscape._methods.cespgrn.size import count_anchors


def fit(cells: Cells, slides: np.ndarray, prior: Prior, settings: Settings, *, seed: int, backend: Backend) -> Fit:
    """Fit each population of each slide alone, and join the results."""
    estimator = {"default": default, "published": published}[settings.estimator]
    rows, parts = [], []
    with one_blas_thread(), progress("Slides", len(groups(slides))) as step:
        for slide in groups(slides):
            slide = slide[cells.take(slide).canonical_order()]
            n_anchors, rng = count_anchors(len(slide), len(cells), settings), np.random.default_rng(seed)
            for members, part in estimator.fit(cells.take(slide), n_anchors, prior, settings, rng, backend):
                rows.append(slide[members])
                parts.append(part)
            step()
    return join(parts, np.argsort(np.concatenate(rows)))
