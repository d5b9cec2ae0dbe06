"""A user's stencils."""

import numpy as np

from genlib.arrays.buffer import present
from genlib.arrays.memory import stored_as
from genlib.operations.declared_maps import Apply, check_outs
from genlib.operations.protocol import Task, each_of
from genlib.runtime.format import named
from genlib.runtime.repeats import Outcome
from genlib.runtime.sources import View
from genlib.traversals.filters.running import Filtering
from genlib.traversals.filters.stencils import Stencil
from genlib.traversals.folds.requests import choose_kernel
from genlib.traversals.patches import Patches


class ApplyStencil(Apply):
    loops = (Patches,)

    def on_host(self, task: Task) -> Outcome:
        (formula, written, finals), declared = self._kernel(task), self.declared
        assert isinstance(task.over, Patches)
        if task.outs:
            check_outs(task, task.shape, finals)
        listed = choose_kernel(task.name, [x.format for x in task.sources], declared.results)
        to = named(declared.reads[listed.name])
        work = Stencil(
            formula.module.kernel(formula.role, formula.owner, to.order),
            (to,) * len(task.sources),
            tuple(declared.taps),
            tuple(np.array(x).tobytes() for x in self.params),
            tuple(written),
        )
        filtering = Filtering(task.name, work, task.over, task.sources)
        if not declared.stored:
            return filtering.outcome(task.outs, bool(self.count))
        results = zip(each_of(filtering.outcome((), True).results), written, finals, strict=True)
        cast = [present(stored_as(View(x, own), to, "ignore", task.name)) for x, own, to in results]
        return Outcome(tuple(cast) if self.count else cast[0])
