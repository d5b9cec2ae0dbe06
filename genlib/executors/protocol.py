"""What an executor is, and which one a task needs."""

from typing import Protocol

from genlib.executors import host
from genlib.operations.protocol import Task
from genlib.runtime.guard import imported
from genlib.runtime.repeats import Outcome

# The first that any array needs. A device alone can say why it does not mix with another.
_EXECUTORS = {
    "cuda": "genlib.executors.cuda",
    "dask": "genlib.executors.dask",
    "chunks": "genlib.executors.chunks",
}


class Executor(Protocol):
    def execute(self, task: Task) -> Outcome:
        """Or raise TypeError, naming the operation and what it goes over."""


def executor_for(task: Task) -> Executor:
    places = [x.place for x in (*task.operands, *task.outs) if x.place]
    if places:
        return imported(next(x for place, x in _EXECUTORS.items() if place in places))  # type: ignore[no-any-return]
    return host
