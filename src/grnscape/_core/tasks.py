"""Running tasks on threads, or on a cluster."""

import operator
import pickle
import threading
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from itertools import islice
from typing import Any, Protocol

import joblib

from grnscape._core.blas import one_blas_thread
from grnscape._core.checks import require_extra
from grnscape._core.logs import progress

type Mapper = Callable[[Callable, Iterable], Iterable]

_worker = threading.local()


class Tasks[Task](Protocol):
    """A known number of tasks, each of which may be read only when it is due."""

    def __len__(self) -> int: ...
    def __iter__(self) -> Iterator[Task]: ...


def count_workers(n_jobs: int | None) -> int:
    """Threads to use: every allowed core for None, and negative numbers as in joblib."""
    if n_jobs == 0:
        raise ValueError("`n_jobs` cannot be 0. Use None for all cores.")
    return joblib.effective_n_jobs(-1 if n_jobs is None else n_jobs)


def checkpoint() -> None:
    """End the task on this thread if nobody waits for it any more, as after Ctrl-C."""
    if hasattr(_worker, "abandoned") and _worker.abandoned.is_set():
        raise CancelledError


@contextmanager
def threads(n_workers: int) -> Iterator[Mapper]:
    """Yield a `map` on threads, for many short rounds of tasks. BLAS runs on one thread meanwhile."""
    with _pool(n_workers) as pool:
        yield pool.map if n_workers > 1 else map


def run_tasks[Task, Result](
    function: Callable[[Task], Result], tasks: Tasks[Task], *, n_jobs: int | None, label: str
) -> Iterator[Result]:
    """Yield ``function(task)`` in order, computed on threads.

    `function` must release the GIL (numba's ``nogil``, BLAS). BLAS runs on one thread meanwhile, so cores are not
    oversubscribed and results do not depend on `n_jobs`. A task that may take a second calls `checkpoint`.
    """
    workers = count_workers(n_jobs)
    with _pool(workers) as pool:
        yield from _in_order(lambda task: pool.submit(function, task), tasks, 2 * workers, label)


def run_on_cluster[Task, Result](
    function: Callable[[Task], Result], tasks: Tasks[Task], *, client: Any, label: str
) -> Iterator[Result]:
    """Yield ``function(task)`` in order, computed by a dask client. The function travels to each worker once."""
    import cloudpickle

    def submit(*call: Any) -> Future:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")  # scattered data would die with its worker
            return client.submit(*call, pure=False)

    shared = submit(pickle.loads, cloudpickle.dumps(function))
    yield from _in_order(partial(submit, operator.call, shared), tasks, 1 + sum(client.nthreads().values()), label)


def require_client(client: Any) -> None:
    """Refuse anything but a dask client, or None."""
    if client is not None and not isinstance(client, require_extra("distributed", "dask").Client):
        raise TypeError(f"`client` must be a dask.distributed.Client, not {type(client).__name__}.")


@contextmanager
def _pool(n_workers: int) -> Iterator[ThreadPoolExecutor]:
    """Yield threads that an error or Ctrl-C does not wait for. Each ends at its next `checkpoint`."""
    abandoned = threading.Event()
    pool = ThreadPoolExecutor(n_workers, initializer=setattr, initargs=(_worker, "abandoned", abandoned))
    with one_blas_thread():
        try:
            yield pool
            pool.shutdown()
        finally:
            abandoned.set()
            pool.shutdown(wait=False, cancel_futures=True)


def _in_order[Task](submit: Callable[[Task], Future], tasks: Tasks[Task], ahead: int, label: str) -> Iterator[Any]:
    futures, pending = map(submit, tasks), deque[Future]()
    with progress(label, len(tasks)) as step:
        try:
            for _ in range(len(tasks)):
                checkpoint()
                pending.extend(islice(futures, ahead - len(pending)))
                yield pending.popleft().result()
                step()
        finally:
            for future in pending:
                future.cancel()
