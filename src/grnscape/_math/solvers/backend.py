"""What computes a fit, and where."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, Self

from grnscape._core.checks import require_choice, require_extra
from grnscape._core.tasks import Tasks, count_workers, require_client, run_on_cluster, run_tasks
from grnscape._math.solvers.engine import Engine

SOLVERS = ("auto", "descent", "admm")


@dataclass(frozen=True)
class Backend:
    """An engine, and the threads or the cluster that run its tasks. None of them changes the model."""

    n_jobs: int | None = None
    engine: Engine = field(default_factory=Engine)
    client: Any = None

    @classmethod
    def choose(cls, solver: str, device: str | None, client: Any, n_jobs: int | None) -> Self:
        """Check a tool's arguments. "auto" takes ADMM on a GPU, and coordinate descent on a CPU."""
        count_workers(n_jobs)
        require_choice("solver", solver, SOLVERS)
        require_client(client)
        device = "cpu" if device is None else str(device)
        if solver == "descent" and device != "cpu":
            raise ValueError(f"`solver='descent'` runs on the CPU only. Use `solver='admm'` on {device!r}.")
        if solver != "admm" and device == "cpu":
            return cls(n_jobs, Engine(), client)
        require_extra("torch", "torch")
        from grnscape._math.solvers.torch_engine import TorchEngine

        return cls(n_jobs, TorchEngine(device), client)

    def run[Task, Result](self, function: Callable[[Task], Result], tasks: Tasks[Task], label: str) -> Iterator[Result]:
        """Yield ``function(task)`` in order. `function` changes nothing, as it may run on another machine."""
        if self.client is None or len(tasks) == 1:
            return run_tasks(function, tasks, n_jobs=self.engine.count_threads(self.n_jobs), label=label)
        return run_on_cluster(function, tasks, client=self.client, label=label)
