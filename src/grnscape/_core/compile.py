"""Compiling numerical loops."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from numba import njit


def compiled(**options: Any) -> Callable[[Callable], Callable]:
    """Return numba's decorator for code that releases the GIL, and is cached on disk wherever a folder is writable."""

    def decorate(function: Callable) -> Callable:
        dispatcher = njit(nogil=True, **options)(function)
        with suppress(RuntimeError):  # in a read-only container, `cache=True` would fail the import
            dispatcher.enable_caching()
        return dispatcher

    return decorate
