"""Holding BLAS to one thread, and leaving it as it was found, however many threads call."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from threading import RLock
from typing import Any

from threadpoolctl import ThreadpoolController

_lock = RLock()
_callers: set[object] = set()
_limits: dict[str, Any] = {}  # by library, each with the setting to go back to


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Limit BLAS and OpenMP within a block, or a function that this decorates.

    Some libraries have a setting for each thread, which each caller restores. Others have one for the process, which
    the last caller to leave restores.
    """
    controller, caller = ThreadpoolController(), object()
    try:
        with _lock:
            _callers.add(caller)
            for path in {library["filepath"] for library in controller.info()} - _limits.keys():
                _limits[path] = _on_own_thread(partial(controller.select(filepath=path).limit, limits=1))
        with controller.limit(limits=1):
            yield
    finally:
        with _lock:
            _callers.discard(caller)
            while _limits and not _callers:
                _on_own_thread(_limits.popitem()[1].restore_original_limits)


def _on_own_thread(function: Callable[[], Any]) -> Any:
    """Call on a thread that then ends, so that only settings of the whole process last."""
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(function).result()
