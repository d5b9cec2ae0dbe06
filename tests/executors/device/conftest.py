import pytest

from genlib.runtime import plans


@pytest.fixture
def tune(monkeypatch):
    """Changes one of the planners' constants, and drops the plans that were made without that."""

    def tune(name, value):
        monkeypatch.setattr(f"genlib.executors.cuda.{name}", value)
        plans._plans.clear()

    yield tune
    plans._plans.clear()
