from functools import cache

import pytest
from everywhere.calls import outcome, plain


@pytest.fixture(scope="session")
def expected():
    """The outcome of a call on the plain MuData."""
    return cache(lambda name: outcome(name, plain()))
