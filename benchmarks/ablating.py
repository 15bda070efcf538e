"""Changing tuning constants for a while."""

import sys
from contextlib import ExitStack, contextmanager
from unittest.mock import patch


@contextmanager
def constants(package="", **values):
    """Set constants in every module of a `package` that has imported them."""
    with ExitStack() as stack:
        for module in [module for name, module in sys.modules.items() if name.startswith(f"grnscape._{package}")]:
            for name in values.keys() & vars(module).keys():
                stack.enter_context(patch.object(module, name, values[name]))
        yield
