"""Fetching public files, checked against their SHA-256 and cached."""

import os
import warnings
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pooch
from anndata import AnnData
from scipy import sparse


def fetch(
    dataset: str, source: str, sha256: str, cache_dir: str | os.PathLike | None, *, name: str | None = None
) -> Path:
    """Return the local copy of `source`, a ``owner/repository/commit/path`` on GitHub, downloading it if need be.

    The copy keeps the file's own name, unless `name` gives another.
    """
    root = cache_dir or os.environ.get("GRNSCAPE_DATA") or pooch.os_cache("grnscape")
    url = f"https://raw.githubusercontent.com/{source}"
    return Path(pooch.retrieve(url, f"sha256:{sha256}", fname=name or Path(source).name, path=Path(root) / dataset))


def read_rda(path: Path) -> dict:
    """Return the objects of an R data file by name."""
    import rdata

    with warnings.catch_warnings(action="ignore", category=UserWarning):  # R classes are read as plain lists
        return rdata.read_rda(path)


def from_r(matrix: SimpleNamespace) -> AnnData:
    """Turn R's features × cells ``dgCMatrix`` around."""
    features, cells = (pd.DataFrame(index=np.asarray(names, str)) for names in matrix.Dimnames)
    values = sparse.csr_matrix((matrix.x, matrix.i, matrix.p), shape=(len(cells), len(features)), dtype=np.float32)
    return AnnData(values, obs=cells, var=features)
