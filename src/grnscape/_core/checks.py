"""Refusing bad arguments, and naming them in a message."""

import importlib
from collections.abc import Iterable
from numbers import Integral
from types import ModuleType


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


def require_count(argument: str, value: object) -> None:
    """Refuse a number of things that is not a positive whole number."""
    if not (isinstance(value, Integral) and int(value) >= 1):
        raise ValueError(f"`{argument}` must be a whole number of at least 1, not {value!r}.")


def show(names: Iterable[object], most: int = 5) -> str:
    """List the first few names, for a message."""
    names = [str(name) for name in names]
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(map(repr, names[:most])) + rest
