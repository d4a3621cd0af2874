import pytest

from jagsflow import rjags as rj


@pytest.fixture(autouse=True)
def base_modules_only():
    """Modules belong to the process, so no test may leave one loaded."""
    yield
    for name in rj.list_modules()[2:]:
        rj.unload_module(name, quiet=True)
