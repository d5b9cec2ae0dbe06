"""What an executor is, and which one a task needs."""

from typing import Protocol

from genlib.executors import host
from genlib.operations.protocol import Task
from genlib.runtime.guard import imported
from genlib.runtime.repeats import Outcome

# A device comes first, since it alone can say why it does not mix with another.
_EXECUTORS = {"cuda": "genlib.executors.cuda", "dask": "genlib.executors.dask"}


class Executor(Protocol):
    def execute(self, task: Task) -> Outcome:
        """Or raise TypeError, naming the operation and what it goes over."""


def executor_for(task: Task) -> Executor:
    places = {x.place for x in (*task.operands, *task.outs)}
    for place, module in _EXECUTORS.items():
        if place in places:
            return imported(module)  # type: ignore[no-any-return]
    return host
