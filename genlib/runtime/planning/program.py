"""A loop nest and its steps, packed for the driver, and how that is run."""

import contextlib
import functools
import itertools
import math
import struct
from array import array
from collections.abc import Callable, Iterator, Sequence
from contextvars import ContextVar
from typing import NamedTuple

from genlib.runtime import plans
from genlib.runtime.guard import imported
from genlib.runtime.native import entry, protocol
from genlib.runtime.native.loader import Kernel
from genlib.runtime.native.protocol import LINE
from genlib.runtime.planning.axes import Axis

# Shorter vectors share the plan of this length, since planning each anew would take far longer
# than running it. It is too short to be split or streamed.
TEMPLATE_LENGTH = 1 << 16
# Waking a helper takes about as long as streaming this much.
_BYTES_PER_THREAD = 768 << 10
_BYTES_PER_CLAIM = 256 << 10
_GIL_ELEMENTS = 1 << 12  # less work than this is not worth a wait to get the GIL back
# The number of each of the header's words in a plan.
_AT = protocol.Header._make(
    n for n, _ in enumerate(protocol.Header._fields, len(protocol.PythonApi._fields))
)
_rehearsed: ContextVar[list[Kernel] | None] = ContextVar("rehearsed", default=None)


class Operand(NamedTuple):
    """An operand of a step. `strides` move it from tile to tile; scratch has none."""

    source: int
    offset: int
    row_stride: int
    stride: int
    strides: tuple[int, ...] = ()
    unit_stride: int = 0


CONSTANTS = Operand(protocol.PLAN, 0, 0, 0)
# They are these for each result: count, ddof, min_count, its alert's bit, fill value and initial.
RESULT_CONSTANTS = struct.Struct("3dq16s16s")


class Step(NamedTuple):
    kernel: Kernel
    places: Sequence[Operand]
    rows: int
    columns: int
    flags: int = 0


class Nest:
    """Axes in loop order. A tile spans two of them, and is one element deep in the others."""

    def __init__(
        self, axes: list[Axis], row_axis: int, column_axis: int, rows: int, columns: int
    ) -> None:
        self.axes, self.row_axis, self.column_axis = axes, row_axis, column_axis
        self.rows, self.columns = rows, columns
        self.scratch = self.most_scratch = protocol.SCRATCH_RESERVED
        sizes = {self.row_axis: self.rows, self.column_axis: self.columns}
        tiled = [(axis.extent, sizes.get(n, 1)) for n, axis in enumerate(self.axes)]
        self.loops = [protocol.Loop(n, tile, max(1, -(-n // tile))) for n, tile in tiled]

    def tiles(self, reduced: bool) -> int:
        pairs = zip(self.loops, self.axes, strict=True)
        return math.prod(loop.tiles for loop, axis in pairs if axis.reduced == reduced)

    def place(self, operand: int, source: int, offset: int) -> Operand:
        strides = tuple(axis.strides[operand] for axis in self.axes)
        return Operand(source, offset, strides[self.row_axis], strides[self.column_axis], strides)

    def reserve(self, size: int) -> int:
        """The offset of `size` bytes in each thread's scratch. Lowering `scratch` frees them."""
        offset = round_up(self.scratch, LINE)
        self.scratch = offset + size
        self.most_scratch = max(self.most_scratch, self.scratch)
        return offset


def round_up(number: int, multiple: int) -> int:
    return -(-number // multiple) * multiple


class Program:
    """A plan, and `run(*arrays)`, which gives non-zero if any kernel did.

    The arrays must be ndarrays of the planned shapes and strides.
    """

    __slots__ = ("_plan", "_threads", "nbytes", "run")
    run: Callable[..., int]

    def __init__(self, plan: bytes, useful_threads: int = 1) -> None:
        self._plan, self._threads, self.nbytes = plan, useful_threads, len(plan)
        self.run = entry.bind(plan)
        if useful_threads > 1:
            pool = imported("genlib.runtime.pool")  # which small arrays never need
            self.run = functools.partial(pool.share, self.run, useful_threads)

    def guarded(self, guard: int) -> "Program":
        """This plan, but giving CLASH at once if an input may overlap the last array."""
        words = array("q", self._plan)
        words[_AT.guard] = guard
        return Program(words.tobytes(), self._threads)

    def shortened(self, length: int) -> "Program":
        """This plan for a vector of `TEMPLATE_LENGTH` elements, cut down to `length`."""
        words = array("q", self._plan)
        loop = _AT[-1] + 1 + len(protocol.Loop._fields) * words[_AT.column_axis]
        tiles = -(-length // words[loop + 1])
        words[loop], words[loop + 2] = length, tiles
        words[_AT.releases_gil], words[_AT.shared] = length >= _GIL_ELEMENTS, False
        constants = protocol.API_BYTES + words[_AT.constants]
        if constants < self.nbytes:  # a reduction's
            for start in range(constants, self.nbytes, RESULT_CONSTANTS.size):
                struct.pack_into("d", words, start, length)
            words[_AT.span] = tiles
        else:
            words[_AT.units] = words[_AT.batch] = tiles
        return Program(words.tobytes())


class _Idle(Program):
    def __init__(self) -> None:
        self.run, self.nbytes = lambda *arrays: 0, plans.MAX_BYTES  # too large to be kept

    def guarded(self, guard: int) -> Program:
        return self


@contextlib.contextmanager
def rehearsal() -> Iterator[list[Kernel]]:
    """Inside, a new program only lists its kernels. None is compiled, and it runs nothing."""
    plans.forget()
    token = _rehearsed.set(kernels := list[Kernel]())
    try:
        yield kernels
    finally:
        _rehearsed.reset(token)


def assemble(
    nest: Nest,
    body: Sequence[Step],
    ending: Sequence[Step] = (),
    *,
    traffic: int = 0,
    parts: int = 1,
    tiles_per_part: int = 0,
    backward: bool = False,
    constants: bytes = b"",
    parameters: bytes = b"",
) -> Program:
    """A program that runs `body` on every tile, and `ending` after each unit's last one.

    The tiles of one result are cut into `parts` units. `traffic` is the bytes moved in all,
    which decides how many threads are worth waking.
    """
    if (rehearsed := _rehearsed.get()) is not None:
        rehearsed += [step.kernel for step in (*body, *ending)]
        return _Idle()
    span, units = nest.tiles(reduced=True), nest.tiles(reduced=False) * parts
    useful_threads = min(units, traffic // _BYTES_PER_THREAD)
    shared = useful_threads > 1
    steps = [_pack(part, len(nest.axes)) for part in (body, ending)]
    start = protocol.HEADER_BYTES + protocol.LOOP_BYTES * len(nest.loops) + len(parameters)
    header = protocol.Header(
        scratch=nest.most_scratch,
        releases_gil=math.prod(axis.extent or 1 for axis in nest.axes) >= _GIL_ELEMENTS,
        shared=shared,
        guard=protocol.UNGUARDED,
        axes=len(nest.axes),
        row_axis=nest.row_axis,
        column_axis=nest.column_axis,
        units=units,
        batch=max(1, units * _BYTES_PER_CLAIM // traffic) if shared else units,
        span=span,
        parts=parts,
        tiles_per_part=tiles_per_part or span,
        backward=backward,
        body=start,
        ending=start + len(steps[0]),
        constants=start + len(steps[0]) + len(steps[1]),
    )
    words = array("q", [*entry.python_api(), *header, *itertools.chain(*nest.loops)])
    return Program(b"".join([words, parameters, *steps, constants]), useful_threads)


def _pack(steps: Sequence[Step], axes: int) -> bytes:
    words: list[int] = []
    for kernel, places, rows, columns, flags in steps:
        words += protocol.StepWords(kernel.address(), rows, columns, flags, len(places))
        for source, offset, row_stride, stride, strides, unit_stride in places:
            words += protocol.OperandWords(source, offset, unit_stride, row_stride, stride)
            words += strides or (0,) * axes
    return array("q", words).tobytes()
