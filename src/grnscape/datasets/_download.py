"""Fetching public files, checked against their SHA-256 and cached."""

import os
import warnings
from pathlib import Path

import pooch


def fetch(dataset: str, source: str, sha256: str, cache_dir: str | os.PathLike | None) -> Path:
    """Return the local copy of `source`, a ``owner/repository/commit/path`` on GitHub, downloading it if need be."""
    root = cache_dir or os.environ.get("GRNSCAPE_DATA") or pooch.os_cache("grnscape")
    url = f"https://raw.githubusercontent.com/{source}"
    return Path(pooch.retrieve(url, f"sha256:{sha256}", fname=Path(source).name, path=Path(root) / dataset))


def read_rda(path: Path) -> dict:
    """Return the objects of an R data file by name."""
    import rdata

    with warnings.catch_warnings(action="ignore", category=UserWarning):  # R classes are read as plain lists
        return rdata.read_rda(path)
