"""The words that the planner writes and the driver reads. All are 64-bit integers.

A plan is the interpreter's functions, a header, the axes, the steps to run on each tile, the
steps to run after a unit's last tile, and then constants. Any parameters precede the steps.
"""

from typing import NamedTuple

WORD = 8
LINE = 64

# What a kernel is compiled for: a byte order, a number of channels, a stride, or nothing.
Variant = str | int | None

# Flags that a kernel receives.
FRESH = 1  # the states hold nothing yet
STREAM = 2  # the operands are too large for the caches
# A flag for the driver: an earlier step has filled this one's states, so it is never FRESH.
CONTINUES = 4
# And another: the addresses of the step's first two operands are where, along the tile, its work
# starts and ends. The first one's row stride says which way that is, ROWS or COLUMNS.
CLIPPED = 8
# And a third: those two addresses are the most rows and columns that the step may have.
BOUNDED = 16

# What kernels report: a value that does not fit; a label too large; a result's alert; and that it
# has no elements. Each further message of a reduction has the last two again, two bits higher.
MISFIT, STRAY, ALERT, EMPTY = 1, 2, 4, 8

# How a source goes on past its edges. A kernel gets the number of one.
EDGE_MODES = ("reflect", "mirror", "nearest", "wrap", "constant")

# A step's shape is a number, or one of the tile's extents.
ROWS, COLUMNS = -1, -2

# Where an operand lies: in the call's array of that number, or in one of these.
SCRATCH, PLAN, NOWHERE = -1, -2, -3

# Scratch starts with the driver's own: a counter and a flag as in a shared plan's last array, the
# time, each axis's position, the address of the plan's parameters, and a kernel's operands.
CLOCK = 2 * WORD
POSITIONS = 4 * WORD
OPERANDS = POSITIONS + 67 * WORD  # NumPy has at most 64 axes, and the planner may add two
MAX_OPERANDS = 256
SCRATCH_RESERVED = OPERANDS + 3 * WORD * MAX_OPERANDS

# What a guarded plan returns, having done nothing, if an input's span meets the output's.
CLASH = 2
# A plan's guard: none; against any such input; or against any but one with the output's very span.
UNGUARDED, DISJOINT, IN_PLACE = range(3)

# Where CPython keeps a bytes object's contents, and NumPy 2 the fields of an array and a dtype.
BYTES_DATA = bytes.__basicsize__ - 1
ARRAY_DATA, ARRAY_RANK, ARRAY_SHAPE, ARRAY_STRIDES, _, ARRAY_DTYPE = (
    object.__basicsize__ + WORD * n for n in range(6)
)
DTYPE_ITEMSIZE = object.__basicsize__ + 3 * WORD


class PythonApi(NamedTuple):
    """The addresses of the interpreter's functions that the driver calls."""

    PyEval_SaveThread: int
    PyEval_RestoreThread: int
    PyMem_RawMalloc: int
    PyMem_RawFree: int
    PyErr_NoMemory: int
    PyLong_FromSsize_t: int
    PyErr_CheckSignals: int
    PyThread_get_thread_ident: int
    main_thread: int  # the address of its identity


class Header(NamedTuple):
    """Tiles are numbered in loop order. Each `span` of them is cut into `parts` units."""

    scratch: int  # bytes
    releases_gil: int
    shared: int  # whether the call's last array is a counter of claimed units, and a flag to stop
    guard: int
    axes: int
    row_axis: int
    column_axis: int
    units: int
    batch: int  # units that a thread claims at once
    span: int
    parts: int
    tiles_per_part: int
    backward: int
    body: int  # byte offsets from the header
    ending: int
    constants: int


class Loop(NamedTuple):
    extent: int
    tile: int
    tiles: int


class StepWords(NamedTuple):
    """Followed by its operands."""

    kernel: int
    rows: int
    columns: int
    flags: int
    operands: int


class OperandWords(NamedTuple):
    """Followed by its stride along each axis."""

    source: int
    offset: int
    unit_stride: int
    row_stride: int
    stride: int


API_BYTES, LOOP_BYTES, STEP_BYTES, OPERAND_BYTES, HEADER_BYTES = (
    WORD * len(record._fields) for record in (PythonApi, Loop, StepWords, OperandWords, Header)
)
