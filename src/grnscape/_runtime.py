"""Logging, progress, threads and memory: what every long job shares."""

import importlib
import logging
import operator
import pickle
import sys
import time
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from types import ModuleType
from typing import Any, TypeAlias, TypeVar

import joblib
import psutil
from threadpoolctl import threadpool_limits
from tqdm.auto import tqdm

Task = TypeVar("Task")
Result = TypeVar("Result")
Mapper: TypeAlias = Callable[[Callable, Iterable], Iterable]

SECONDS_BETWEEN_LOGS = 10

logger = logging.getLogger("grnscape")
if logger.level == logging.NOTSET:
    logger.setLevel(logging.INFO)
_handler = logging.StreamHandler(sys.stderr)
_handler.addFilter(lambda _: not logging.getLogger().handlers)  # a program that set up logging gets each line once
logger.addHandler(_handler)


def count_workers(n_jobs: int | None) -> int:
    """Threads to use: every allowed core for None, and negative numbers as in joblib."""
    if n_jobs == 0:
        raise ValueError("`n_jobs` cannot be 0. Use None for all cores.")
    return joblib.effective_n_jobs(-1 if n_jobs is None else n_jobs)


def blocks(total: int, size: int) -> list[slice]:
    """Cut ``range(total)`` into slices of at most `size`."""
    size = max(size, 1)
    return [slice(start, min(start + size, total)) for start in range(0, total, size)]


@contextmanager
def progress(label: str, total: int) -> Iterator[Callable[[], None]]:
    """Yield a function to call after each step. It draws a bar or, without a terminal, logs now and then."""
    done, logged = 0, time.monotonic()
    with tqdm(total=total, desc=label, disable=None if total > 1 else True, delay=1, leave=False) as bar:

        def step() -> None:
            nonlocal done, logged
            done += 1
            bar.update()
            if bar.disable and done < total and time.monotonic() - logged > SECONDS_BETWEEN_LOGS:
                logger.info("%s: %d%%", label, 100 * done // total)
                logged = time.monotonic()

        yield step


@contextmanager
def threads(n_workers: int) -> Iterator[Mapper]:
    """Yield a `map` on threads, for many short rounds of tasks. BLAS runs on one thread meanwhile."""
    with threadpool_limits(1), ThreadPoolExecutor(n_workers) as pool:
        yield pool.map if n_workers > 1 else map


def run_tasks(
    function: Callable[[Task], Result], tasks: Sequence[Task], *, n_jobs: int | None, label: str
) -> Iterator[Result]:
    """Yield ``function(task)`` in order, computed on threads.

    `function` must release the GIL (numba's ``nogil``, BLAS). BLAS runs on one thread meanwhile, so cores are not
    oversubscribed and results do not depend on `n_jobs`. Few tasks are in flight, so Ctrl-C waits for those alone.
    """
    workers = count_workers(n_jobs)
    pending: deque[Future[Result]] = deque()
    with threadpool_limits(1), progress(label, len(tasks)) as step:
        pool = ThreadPoolExecutor(workers)
        try:
            for position in range(len(tasks)):
                ahead = tasks[position + len(pending) : position + 2 * workers]
                pending.extend(pool.submit(function, task) for task in ahead)
                yield pending.popleft().result()
                step()
        finally:
            pool.shutdown(cancel_futures=True)


def run_on_cluster(
    function: Callable[[Task], Result], tasks: Sequence[Task], *, client: Any, label: str
) -> Iterator[Result]:
    """Yield ``function(task)`` in order, computed by a dask client. The function travels to each worker once."""
    import cloudpickle

    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")  # scattered data would die with its worker
        shared = client.submit(pickle.loads, cloudpickle.dumps(function), pure=False)
    pending = deque(client.submit(operator.call, shared, task, pure=False) for task in tasks)
    with progress(label, len(tasks)) as step:
        try:
            while pending:
                yield pending.popleft().result()
                step()
        finally:
            client.cancel([*pending, shared])


def require_choice(argument: str, value: object, choices: Iterable[object]) -> None:
    """Refuse a value that is not among the choices."""
    if value not in (choices := list(choices)):
        raise ValueError(f"`{argument}` must be one of {choices}, not {value!r}.")


def require_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise ImportError(f"This needs {module}. Install it with: pip install 'grnscape[{extra}]'") from error


def require_memory(n_bytes: float, job: str, remedy: str) -> None:
    """Refuse a job that needs more memory than is free."""
    free = psutil.virtual_memory().available
    if n_bytes > free:
        raise ValueError(f"{job} needs about {n_bytes / 1e9:,.1f} GB, and {free / 1e9:,.1f} GB is free. {remedy}")
