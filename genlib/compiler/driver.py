"""The one loop nest: walks a plan's tiles and calls its kernels on each."""

from typing import Any

from genlib.compiler.routines import (
    Routine,
    Variable,
    Word,
    as_long_as,
    call,
    choose,
    counting,
    fetch_add,
    greatest,
    least,
    peek,
    peek_c_int,
    poke,
    read_clock,
    read_record,
    return_always,
    return_if,
    when,
)
from genlib.runtime.native import protocol
from genlib.runtime.native.protocol import LINE, WORD

_POLL_ELEMENTS = 1 << 20  # between looks at the clock: at most a tenth of a second's work
_TICK_BITS = 26  # signals are handled each 2**26 ns, since getting the GIL can take 5 ms
_INTERRUPTED = -1


def _place_tile(plan: Word, header: Any, scratch: Word, number: Word) -> tuple[Word, Word]:
    """Note where a tile starts along each axis, and return its shape."""
    rows, columns, left = Variable(1), Variable(1), Variable(number)
    for from_last in counting(1, header.axes + 1):
        axis, position = header.axes - from_last, Variable(0)
        loop = read_record(protocol.Loop, plan + protocol.HEADER_BYTES + axis * protocol.LOOP_BYTES)
        with when(loop.tiles > 1):
            position.value = left.value % loop.tiles * loop.tile
            left.value //= loop.tiles
        poke(scratch + protocol.POSITIONS + axis * WORD, position.value)
        extent = least(loop.tile, loop.extent - position.value)
        rows.value = choose(axis == header.row_axis, extent, rows.value)
        columns.value = choose(axis == header.column_axis, extent, columns.value)
    return rows.value, columns.value


def _fill_operands(
    plan: Word, header: Any, arrays: Word, scratch: Word, unit: Word, step: Word
) -> Word:
    """Write the operands of a step for the present tile. Returns the next step."""
    count, first = read_record(protocol.StepWords, step).operands, step + protocol.STEP_BYTES
    size = protocol.OPERAND_BYTES + header.axes * WORD
    for slot in counting(0, count):
        at = first + slot * size
        operand = read_record(protocol.OperandWords, at)
        base = choose(operand.source == protocol.PLAN, plan + header.constants, 0)
        base = choose(operand.source == protocol.SCRATCH, scratch, base)
        address = Variable(base + operand.offset + unit * operand.unit_stride)
        with when(operand.source >= 0):
            address.value += peek(peek(arrays + operand.source * WORD) + protocol.ARRAY_DATA)
        for offset in counting(0, header.axes * WORD, WORD):
            stride = peek(at + protocol.OPERAND_BYTES + offset)
            address.value += peek(scratch + protocol.POSITIONS + offset) * stride
        entry = scratch + protocol.OPERANDS + slot * 3 * WORD
        poke(entry, address.value)
        poke(entry + WORD, operand.row_stride)
        poke(entry + 2 * WORD, operand.stride)
    return first + count * size


def _extent(wanted: Word, rows: Word, columns: Word) -> Word:
    return choose(
        wanted == protocol.ROWS, rows, choose(wanted == protocol.COLUMNS, columns, wanted)
    )


@Routine
def _call_step(at: Word, operands: Word, rows: Word, columns: Word, is_first: Word) -> Word:
    step = read_record(protocol.StepWords, at)
    with when(step.flags & protocol.BOUNDED):
        height, width = least(rows, peek(operands)), least(columns, peek(operands + 3 * WORD))
        return_always(call(step.kernel, operands + 6 * WORD, height, width, step.flags))
    with when(step.flags & protocol.CLIPPED == 0):
        is_fresh = is_first & (step.flags & protocol.CONTINUES == 0)
        flags = step.flags | is_fresh * protocol.FRESH
        return_always(call(step.kernel, operands, rows, columns, flags))
    is_down = step.rows == peek(operands + WORD)
    start = greatest(peek(operands), 0)
    length = least(choose(is_down, rows, columns), peek(operands + 3 * WORD)) - start
    return_if(length <= 0, 0)
    for entry in counting(operands + 6 * WORD, operands + 3 * WORD * step.operands, 3 * WORD):
        poke(entry, peek(entry) + start * peek(entry + choose(is_down, WORD, 2 * WORD)))
    rows, columns = choose(is_down, length, rows), choose(is_down, columns, length)
    return call(step.kernel, operands + 6 * WORD, rows, columns, step.flags)


@Routine
def _is_interrupted(plan: Word, scratch: Word, thread: Word) -> Word:
    """Whether a signal's handler has raised. `thread` is the state that the GIL was left with."""
    python = read_record(protocol.PythonApi, plan - protocol.API_BYTES)
    return_if(call(python.PyThread_get_thread_ident) != peek(python.main_thread), 0)
    before = peek(scratch + protocol.CLOCK + WORD)
    read_clock(scratch + protocol.CLOCK)
    now = peek(scratch + protocol.CLOCK + WORD)
    return_if((before < 0) | (before >> _TICK_BITS == now >> _TICK_BITS), 0)
    call(python.PyEval_RestoreThread, thread)
    has_raised = call(python.PyErr_CheckSignals) & 1
    call(python.PyEval_SaveThread)
    return has_raised


@Routine
def _drive(plan: Word, arrays: Word, scratch: Word, claims: Word, thread: Word) -> Word:
    """Claim units from the counter at `claims` until none is left, or the flag after it is set."""
    header = read_record(protocol.Header, plan)
    status, unpolled, claimed = Variable(0), Variable(0), Variable(0)

    def claim() -> Word:
        claimed.value = fetch_add(claims, header.batch)
        return claimed.value < header.units

    def run_tile(unit: Word, tile: Word, is_first: Word, end: Word) -> None:
        number = unit // header.parts * header.span + tile
        rows, columns = _place_tile(plan, header, scratch, number)
        following = Variable(plan + header.body)
        for _ in as_long_as(lambda: following.value < plan + end):
            at = following.value
            following.value = _fill_operands(plan, header, arrays, scratch, unit, at)
            step = read_record(protocol.StepWords, at)
            height, width = _extent(step.rows, rows, columns), _extent(step.columns, rows, columns)
            status.value |= _call_step(at, scratch + protocol.OPERANDS, height, width, is_first)
            unpolled.value += height * width
            with when((unpolled.value >= _POLL_ELEMENTS) & (thread != 0)):
                unpolled.value = 0
                return_if(peek(claims + WORD), status.value)
                return_if(_is_interrupted(plan, scratch, thread), _INTERRUPTED)

    for _ in as_long_as(claim):
        for nth in counting(claimed.value, least(claimed.value + header.batch, header.units)):
            unit = choose(header.backward, header.units - 1 - nth, nth)
            first = unit % header.parts * header.tiles_per_part
            stop = least(first + header.tiles_per_part, header.span)
            for tile in counting(first, stop):
                end = choose(tile == stop - 1, header.constants, header.ending)
                run_tile(unit, tile, tile == first, end)
    return status.value


def _span(array: Word) -> tuple[Word, Word]:
    """The addresses between which an ndarray's elements lie."""
    start = Variable(peek(array + protocol.ARRAY_DATA))
    end = Variable(start.value + peek(peek(array + protocol.ARRAY_DTYPE) + protocol.DTYPE_ITEMSIZE))
    for axis in counting(0, peek_c_int(array + protocol.ARRAY_RANK)):
        extent = peek(peek(array + protocol.ARRAY_SHAPE) + axis * WORD)
        reach = (extent - 1) * peek(peek(array + protocol.ARRAY_STRIDES) + axis * WORD)
        start.value += least(reach, 0)
        end.value += greatest(reach, 0)
    return start.value, end.value


@Routine
def _clashes(arrays: Word, inputs: Word, guard: Word) -> int:
    low, high = _span(peek(arrays + inputs * WORD))
    for number in counting(0, inputs):
        start, end = _span(peek(arrays + number * WORD))
        may_not_meet = (guard != protocol.IN_PLACE) | (start != low) | (end != high)
        return_if((start < high) & (low < end) & may_not_meet, 1)
    return 0


@Routine
def _enter(self: Word, arrays: Word, count: Word) -> Word:
    """A METH_FASTCALL builtin whose `self` is the plan, as bytes. Returns a Python int."""
    python = read_record(protocol.PythonApi, self + protocol.BYTES_DATA)
    plan = self + protocol.BYTES_DATA + protocol.API_BYTES
    header = read_record(protocol.Header, plan)
    with when(header.guard), when(_clashes(arrays, count - 1 - header.shared, header.guard)):
        return_always(call(python.PyLong_FromSsize_t, protocol.CLASH))
    memory = call(python.PyMem_RawMalloc, header.scratch + LINE)
    with when(memory == 0):
        return_always(call(python.PyErr_NoMemory))
    scratch = (memory + LINE - 1) & -LINE
    poke(scratch, 0)
    poke(scratch + WORD, 0)
    poke(scratch + protocol.CLOCK + WORD, -1)
    parameters = plan + protocol.HEADER_BYTES + header.axes * protocol.LOOP_BYTES
    poke(scratch + protocol.OPERANDS - WORD, parameters)
    claims, thread = Variable(scratch), Variable(0)
    with when(header.shared):
        claims.value = peek(peek(arrays + (count - 1) * WORD) + protocol.ARRAY_DATA)
    with when(header.releases_gil):
        thread.value = call(python.PyEval_SaveThread)
    status = _drive(plan, arrays, scratch, claims.value, thread.value)
    with when(thread.value):
        call(python.PyEval_RestoreThread, thread.value)
    call(python.PyMem_RawFree, memory)
    return_if(status == _INTERRUPTED, 0)
    return call(python.PyLong_FromSsize_t, status)
