"""How to make a call again, on arrays of the same layouts, without the checks that it passed."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from genlib.runtime.native.protocol import DISJOINT, IN_PLACE
from genlib.runtime.overlap import is_laid_like
from genlib.runtime.planning.program import Program


class Repeat(NamedTuple):
    """`run` takes arrays that start where these do. It gives new results, or None if it cannot.

    If it `writes`, the last array is the destination, and it gives non-zero if it cannot.
    """

    run: Callable[..., Any]
    arrays: Sequence[np.ndarray]
    nbytes: int
    writes: bool = False


class Outcome(NamedTuple):
    results: Any  # one, or a tuple; None once they are in `out`
    repeat: Repeat | None = None


def guarded_run(
    program: Program, inputs: Sequence[np.ndarray], target: np.ndarray, may_coincide: bool = True
) -> Callable[..., int]:
    """It declines if the target overlaps an input, unless element for element."""
    are_alike = may_coincide and all(not x.ndim or is_laid_like(target, x) for x in inputs)
    return program.guarded(IN_PLACE if are_alike else DISJOINT).run
