"""Messages and progress bars."""

import logging
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from tqdm.auto import tqdm

SECONDS_BETWEEN_LOGS = 10
FOLLOW_SCANPY = 1  # the logger's level until a program sets one

logger = logging.getLogger("grnscape")


def is_shown(level: int) -> bool:
    """Whether scanpy's verbosity lets this level through, or else the program's own setting of `logging`."""
    if logger.level != FOLLOW_SCANPY:
        return logger.isEnabledFor(level)
    scanpy = sys.modules.get("scanpy")  # if it was never imported, its verbosity is the default
    asked = logging.root.level < logging.WARNING and logging.root.isEnabledFor(level)
    return asked or level >= (scanpy.settings.verbosity.level if scanpy else logging.WARNING)


_handler = logging.StreamHandler(sys.stderr)
_handler.addFilter(lambda _: not logging.root.handlers)  # a program that set up logging gets each line once
logger.addHandler(_handler)
logger.addFilter(lambda record: is_shown(record.levelno))
logger.setLevel(logger.level or FOLLOW_SCANPY)


@contextmanager
def progress(label: str, total: int) -> Iterator[Callable[[], None]]:
    """Yield a function to call after each step. It draws a bar or, without a terminal, logs now and then."""
    done, logged = 0, time.monotonic()
    disable = None if total > 1 and is_shown(logging.WARNING) else True
    with tqdm(total=total, desc=label, disable=disable, delay=1, leave=False) as bar:

        def step() -> None:
            nonlocal done, logged
            done += 1
            bar.update()
            if bar.disable and done < total and time.monotonic() - logged > SECONDS_BETWEEN_LOGS:
                logger.info("%s: %d%%", label, 100 * done // total)
                logged = time.monotonic()

        yield step
