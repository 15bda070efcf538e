"""Fetching public files, checked against their SHA-256 and cached."""

import os
from pathlib import Path

import pooch


def fetch(dataset: str, source: str, sha256: str, cache_dir: str | os.PathLike | None) -> Path:
    """Return the local copy of `source`, a ``owner/repository/commit/path`` on GitHub, downloading it if need be."""
    root = cache_dir or os.environ.get("GRNSCAPE_DATA") or pooch.os_cache("grnscape")
    url = f"https://raw.githubusercontent.com/{source}"
    return Path(pooch.retrieve(url, f"sha256:{sha256}", fname=Path(source).name, path=Path(root) / dataset))
