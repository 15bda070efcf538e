"""What is known of the pairs of genes beforehand, and how that enters Eq. 5."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Prior:
    """Knowledge shared by all cells."""

    is_tf: np.ndarray | None
    """Which fitted genes are transcription factors, if that is known."""
