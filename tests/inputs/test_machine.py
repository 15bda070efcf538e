"""Limits on memory, Ctrl-C, and calls from several threads."""

import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import psutil
import pytest
from threadpoolctl import ThreadpoolController

from grnscape._core import memory
from grnscape._core.blas import one_blas_thread
from grnscape._core.tasks import run_tasks
from grnscape._math.solvers.descent import Solver


@pytest.mark.parametrize("controller", ["", "memory"])
def test_the_limit_of_a_cgroup_above_counts_and_its_cache_is_free(controller, tmp_path, monkeypatch):
    limit, usage, prefix = memory.CGROUP_FILES[controller]
    for group, most in (("job", "300000000"), ("job/step", "max")):
        (folder := tmp_path / controller / group).mkdir(parents=True)
        for name, text in ((limit, most), (usage, "200000000"), ("memory.stat", f"{prefix}inactive_file 100000000")):
            (folder / name).write_text(text + "\n")
    (tmp_path / "self").write_text(f"3:cpu,cpuacct:/\n0:{controller}:/job/step\n")
    monkeypatch.setattr(memory, "MEMBERSHIP", tmp_path / "self")
    monkeypatch.setattr(memory, "CGROUPS", tmp_path)
    memory.require_memory(1.9e8, "This", "")
    with pytest.raises(ValueError, match=r"0\.2 GB is free under the limit of this job"):
        memory.require_memory(2.1e8, "This", "")


@pytest.mark.skipif(not psutil.LINUX, reason="only Linux enforces it")
def test_ulimit_counts():
    process = psutil.Process()
    before = process.rlimit(psutil.RLIMIT_AS)
    process.rlimit(psutil.RLIMIT_AS, (process.memory_info().vms + 10**8, before[1]))
    try:
        with pytest.raises(ValueError, match="ulimit -v"):
            memory.require_memory(2e8, "This", "")
    finally:
        process.rlimit(psutil.RLIMIT_AS, before)


@pytest.mark.skipif(psutil.WINDOWS, reason="no pthread_kill")
def test_ctrl_c_stops_the_caller_and_the_solver():
    values = np.random.default_rng(0).normal(size=(40, 200))
    problem = np.float32([np.corrcoef(values.T), np.full((200, 200), 0.01), np.zeros((200, 200))])
    Solver(2).solve(*problem[:, :2, :2].copy())  # compiles
    ended = threading.Event()

    def solve_for_long(_):
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        try:
            while time.monotonic() < start + 10:
                Solver(200).solve(*problem)
        finally:
            ended.set()

    before, start = signal.signal(signal.SIGINT, signal.default_int_handler), time.monotonic()
    with pytest.raises(KeyboardInterrupt):
        list(run_tasks(solve_for_long, [0], n_jobs=1, label=""))
    signal.signal(signal.SIGINT, before)
    assert ended.wait(2)
    assert time.monotonic() - start < 2


def test_the_last_of_two_threads_restores_blas():
    blas = ThreadpoolController().select(user_api="blas")

    def on(pool, function, *arguments):
        return pool.submit(function, *arguments).result()

    def counts():
        return [library["num_threads"] for library in blas.info()]

    with ThreadPoolExecutor(1) as setter:  # threadpoolctl lets one living thread own OpenBLAS
        original = on(setter, lambda: blas.limit(limits=3))
    before, calls = counts(), (one_blas_thread(), one_blas_thread())
    with ThreadPoolExecutor(1) as first, ThreadPoolExecutor(1) as second:
        on(first, calls[0].__enter__)
        on(second, calls[1].__enter__)
        on(first, calls[0].__exit__, None, None, None)
        during = on(second, counts)
        on(second, calls[1].__exit__, None, None, None)
        after = counts()
    original.restore_original_limits()
    assert set(during) <= {1}
    assert after == before
