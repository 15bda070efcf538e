"""Opening the files that users name."""

import gzip
import io
import os
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TextIO


def is_file(path: str | os.PathLike) -> bool:
    """Whether `open_bytes` would find this file."""
    return os.path.isfile(os.path.expanduser(path))


@contextmanager
def open_bytes(path: str | os.PathLike, kind: str) -> Iterator[Any]:
    """Open a file, which may be gzipped, and refuse one that is missing or damaged. `kind` is what it should be."""
    if not is_file(name := os.fspath(path)):
        raise ValueError(f"There is no file {name!r}.")
    path = Path(path).expanduser()
    try:
        with (gzip.open if path.suffix.lower() in (".gz", ".bgz") else open)(path, "rb") as file:
            yield file
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise ValueError(f"{name!r} is not {kind} in a whole gzip file: {error}. Fetch it again.") from error
    except UnicodeDecodeError as error:
        raise ValueError(f"{name!r} is not UTF-8 text. Save it as {kind} in UTF-8.") from error


@contextmanager
def open_text(path: str | os.PathLike, kind: str) -> Iterator[TextIO]:
    """Open a UTF-8 file as `open_bytes` does."""
    with open_bytes(path, kind) as file, io.TextIOWrapper(file, encoding="utf-8-sig") as text:
        yield text
