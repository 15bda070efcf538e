"""Running tasks on threads, or on a cluster."""

import operator
import pickle
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any, TypeAlias, TypeVar

import joblib
from threadpoolctl import threadpool_limits

from grnscape._core.logs import progress

Task = TypeVar("Task")
Result = TypeVar("Result")
Mapper: TypeAlias = Callable[[Callable, Iterable], Iterable]


def count_workers(n_jobs: int | None) -> int:
    """Threads to use: every allowed core for None, and negative numbers as in joblib."""
    if n_jobs == 0:
        raise ValueError("`n_jobs` cannot be 0. Use None for all cores.")
    return joblib.effective_n_jobs(-1 if n_jobs is None else n_jobs)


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
