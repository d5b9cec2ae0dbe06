"""Makes an `np.ma` array of values and a mask. As an operation, it works on chunks too."""

import numpy as np

from genlib.operations.protocol import Operation, ResultType, Task
from genlib.runtime.repeats import Outcome
from genlib.runtime.sources import View
from genlib.traversals.maps.writing import converted
from genlib.traversals.over import Elements


class Masking(Operation):
    """The values are new, so the result may have their memory."""

    name, loops = "a mask", (Elements,)

    def results(self, task: Task) -> list[ResultType]:
        return [ResultType(task.sources[0].format.decoded, is_masked=True)]

    def on_host(self, task: Task) -> Outcome:
        values, mask = (
            x.array
            if type(x) is View and x.format is x.format.decoded
            else converted(x, x.format.decoded)
            for x in task.sources
        )
        return Outcome(np.ma.array(values, mask=np.broadcast_to(mask, values.shape).copy())[()])
