"""Networks that vary from cell to cell."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy import sparse

from grnscape._math.kernel import Kernel
from grnscape._results.field import Broad, Confidence, Field


@dataclass(frozen=True)
class Fit:
    """The networks, and how they came about."""

    field: Field
    converged: np.ndarray
    """For each cell."""
    sample_size: np.ndarray
    """For each cell: the weighted geometric mean over members."""
    members: pd.DataFrame
    """The ``population``, kernel ``width``, ``penalty``, ``trust`` in the prior and ``weight`` of each member."""


def describe(
    field: Field,
    converged: np.ndarray,
    kernels: dict[float, Kernel],
    penalties: list[Sequence[float]],
    shares: np.ndarray | None = None,
    trust: float = 0.0,
) -> Fit:
    """Return one population's fit, given whether each anchor `converged` and each kernel's penalties and share."""
    shares = np.full(len(kernels), 1 / len(kernels)) if shares is None else shares
    log_size = shares @ np.log([kernel.sample_sizes for kernel in kernels.values()])
    members = [
        {"population": 0, "width": width, "penalty": penalty, "trust": trust, "weight": share / len(own)}
        for width, own, share in zip(kernels, penalties, shares, strict=True)
        for penalty in own
    ]
    return Fit(field, field.mixing @ ~converged == 0, np.exp(field.mixing @ log_size), pd.DataFrame(members))


def join(parts: list[Fit], order: np.ndarray) -> Fit:
    """Stack the fits of single populations, with the cells put back in `order`."""
    fields = [part.field for part in parts]
    mixing = sparse.block_diag([field.mixing for field in fields], format="csr")[order]
    mixing.sort_indices()
    populations = np.repeat(np.arange(len(parts)), [len(field.populations) for field in fields])
    anchors = sparse.vstack([field.anchors for field in fields], format="csr")
    field = replace(fields[0], anchors=anchors, mixing=mixing, populations=populations)
    if broads := [field.broad for field in fields if field.broad is not None]:
        field = replace(field, broad=Broad(*map(np.vstack, zip(*broads, strict=True))))
    if confidences := [field.confidence for field in fields if field.confidence is not None]:
        evidence, n_cells = zip(*confidences, strict=True)
        field = replace(field, confidence=Confidence(sparse.vstack(evidence, format="csr"), np.concatenate(n_cells)))
    elif mixing.nnz == mixing.shape[0] == mixing.shape[1]:  # every cell was solved, so row i shall be cell i
        identity = sparse.eye_array(len(order), dtype=np.float32, format="csr")
        field = replace(
            field, anchors=anchors[mixing.indices], mixing=identity, populations=populations[mixing.indices]
        )
    return Fit(
        field,
        converged=np.concatenate([part.converged for part in parts])[order],
        sample_size=np.concatenate([part.sample_size for part in parts])[order],
        members=pd.concat(
            [part.members.assign(population=place) for place, part in enumerate(parts)], ignore_index=True
        ),
    )
