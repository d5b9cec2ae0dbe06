"""Makes an `np.ma` array of values and a mask. As an operation, it works on chunks too."""

from typing import Any

import numpy as np

from genlib.operations.protocol import Operation, ResultType, Task
from genlib.runtime.repeats import Outcome
from genlib.traversals.maps.writing import converted
from genlib.traversals.over import Elements


class Masking(Operation):
    name, loops = "a mask", (Elements,)

    def results(self, task: Task) -> list[ResultType]:
        return [ResultType(task.sources[0].format.decoded, is_masked=True)]

    def on_host(self, task: Task) -> Outcome:
        return Outcome(with_mask(*(converted(x, x.format.decoded) for x in task.sources)))


def with_mask(values: Any, mask: Any) -> Any:
    """The result may have the memory of `values`. A Buffer's are decoded."""
    array = np.asarray(values) if isinstance(values, np.ndarray | np.generic) else np.array(values)
    whole = np.empty(array.shape, bool)
    whole[...] = mask
    return np.ma.MaskedArray(array, whole)[()]
