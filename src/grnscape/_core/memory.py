"""Working in blocks, and refusing what would not fit."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil

VALUES_PER_BLOCK = 4_000_000
MEMBERSHIP = Path("/proc/self/cgroup")
CGROUPS = Path("/sys/fs/cgroup")
CGROUP_FILES = {  # versions 2 and 1: the limit, the usage, and the prefix of statistics that include subgroups
    "": ("memory.max", "memory.current", ""),
    "memory": ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_"),
}


def blocks(total: int, size: int) -> list[slice]:
    """Cut ``range(total)`` into slices of at most `size`."""
    size = max(size, 1)
    return [slice(start, min(start + size, total)) for start in range(0, total, size)]


def blocks_of(n_rows: int, width: float) -> list[slice]:
    """Cut rows of `width` values each into blocks that are cheap to hold."""
    return blocks(n_rows, int(VALUES_PER_BLOCK / max(width, 1)))


def require_memory(n_bytes: float, job: str, remedy: str) -> None:
    """Refuse a job that needs more memory than is free."""
    limits = [(psutil.virtual_memory().available, ""), *_cgroup_room(), *_process_room()]
    free, limit = min(limits)
    if n_bytes > free:
        free = max(free, 0)
        raise ValueError(
            f"{job} needs about {n_bytes / 1e9:,.1f} GB, and {free / 1e9:,.1f} GB is free{limit}. {remedy}"
        )


def _cgroup_room() -> Iterator[tuple[int, str]]:
    """Yield what is left in this process's cgroup and each above it, as Slurm and containers set them."""
    with suppress(OSError):  # only Linux has them
        for line in MEMBERSHIP.read_text().splitlines():
            _, controllers, group = line.split(":", 2)
            if controllers not in CGROUP_FILES:
                continue
            limit, usage, prefix = CGROUP_FILES[controllers]
            path = Path(group.lstrip("/"))
            for folder in (CGROUPS / controllers / part for part in (path, *path.parents)):
                with suppress(OSError, ValueError):  # not mounted here, or "max"
                    stat = dict(row.split() for row in (folder / "memory.stat").read_text().splitlines())
                    cache = sum(int(stat.get(f"{prefix}{age}_file", 0)) for age in ("active", "inactive"))
                    room = int((folder / limit).read_text()) - int((folder / usage).read_text()) + cache
                    yield room, " under the limit of this job or container"


def _process_room() -> Iterator[tuple[int, str]]:
    """Yield what ``ulimit`` leaves, on the systems that enforce it."""
    if hasattr(process := psutil.Process(), "rlimit"):
        held = process.memory_info()
        for kind, used, flag in ((psutil.RLIMIT_AS, held.vms, "v"), (psutil.RLIMIT_DATA, held.data, "d")):
            if (limit := process.rlimit(kind)[0]) != psutil.RLIM_INFINITY:
                yield limit - used, f" under `ulimit -{flag}`"
