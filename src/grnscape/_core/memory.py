"""Working in blocks, and refusing what would not fit."""

import psutil

VALUES_PER_BLOCK = 4_000_000


def blocks(total: int, size: int) -> list[slice]:
    """Cut ``range(total)`` into slices of at most `size`."""
    size = max(size, 1)
    return [slice(start, min(start + size, total)) for start in range(0, total, size)]


def blocks_of(n_rows: int, width: float) -> list[slice]:
    """Cut rows of `width` values each into blocks that are cheap to hold."""
    return blocks(n_rows, int(VALUES_PER_BLOCK / max(width, 1)))


def require_memory(n_bytes: float, job: str, remedy: str) -> None:
    """Refuse a job that needs more memory than is free."""
    free = psutil.virtual_memory().available
    if n_bytes > free:
        raise ValueError(f"{job} needs about {n_bytes / 1e9:,.1f} GB, and {free / 1e9:,.1f} GB is free. {remedy}")
