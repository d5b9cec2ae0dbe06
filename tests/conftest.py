import pytest
from hypothesis import HealthCheck, settings

import genlib as gl

# Seeded, and patient: an example may have to compile a kernel.
settings.register_profile(
    "genlib",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("genlib")


@pytest.fixture
def threads():
    """Sets the thread count for one test."""
    before = gl.get_num_threads()
    yield gl.set_num_threads
    gl.set_num_threads(before)
