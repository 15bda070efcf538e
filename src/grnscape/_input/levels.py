"""Expression as people look at it."""

import numpy as np
from anndata import AnnData
from scipy import sparse

from grnscape._input.expression import Expression
from grnscape._math.cells import log_normalise, typical_depth


def expression_levels(rna: AnnData, genes: np.ndarray, layer: str | None) -> sparse.csr_array:
    """Return cells × `genes`, which are positions: log-normalised if the matrix holds counts, and else as given."""
    expression = Expression(rna, layer, counts=None, undo_normalisation=False)
    values, depth = expression.columns(genes), expression.depth
    return values if depth is None else log_normalise(values, depth, typical_depth(depth))
