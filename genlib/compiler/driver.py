"""The one loop nest: walks a plan's tiles and calls its kernels on each."""

from typing import Any

from genlib.compiler.translating import kernel, loop
from genlib.compiler.words import call, fetch_add, peek, peek_c_int, poke, read_clock, read_record
from genlib.runtime.native import protocol
from genlib.runtime.native.protocol import LINE, WORD

_POLL_ELEMENTS = 1 << 20  # between looks at the clock: at most a tenth of a second's work
_TICK_BITS = 26  # signals are handled each 2**26 ns, since getting the GIL can take 5 ms
_INTERRUPTED = -1


@loop
def _place_tile(plan: int, header: Any, scratch: int, number: int) -> tuple[int, int]:
    """Note where a tile starts along each axis, and return its shape."""
    rows = columns = 1
    for axis in range(header.axes - 1, -1, -1):
        along = read_record(
            protocol.Loop, plan + protocol.HEADER_BYTES + axis * protocol.LOOP_BYTES
        )
        position = 0
        if along.tiles > 1:
            number, position = number // along.tiles, number % along.tiles * along.tile
        poke(scratch + protocol.POSITIONS + axis * WORD, position)
        extent = min(along.tile, along.extent - position)
        rows = extent if axis == header.row_axis else rows
        columns = extent if axis == header.column_axis else columns
    return rows, columns


@loop
def _fill_operands(plan: int, header: Any, arrays: int, scratch: int, unit: int, step: int) -> int:
    """Write the operands of a step for the present tile. Returns the next step."""
    count, first = read_record(protocol.StepWords, step).operands, step + protocol.STEP_BYTES
    size = protocol.OPERAND_BYTES + header.axes * WORD
    for slot in range(count):
        at = first + slot * size
        operand = read_record(protocol.OperandWords, at)
        address = operand.offset + unit * operand.unit_stride
        if operand.source >= 0:
            address += peek(peek(arrays + operand.source * WORD) + protocol.ARRAY_DATA)
        elif operand.source == protocol.SCRATCH:
            address += scratch
        elif operand.source == protocol.PLAN:
            address += plan + header.constants
        for offset in range(0, header.axes * WORD, WORD):
            stride = peek(at + protocol.OPERAND_BYTES + offset)
            address += peek(scratch + protocol.POSITIONS + offset) * stride
        entry = scratch + protocol.OPERANDS + slot * 3 * WORD
        poke(entry, address)
        poke(entry + WORD, operand.row_stride)
        poke(entry + 2 * WORD, operand.stride)
    return first + count * size


@loop
def _extent(wanted: int, rows: int, columns: int) -> int:
    return rows if wanted == protocol.ROWS else columns if wanted == protocol.COLUMNS else wanted


@loop
def _call_step(step: Any, operands: int, rows: int, columns: int, is_first: bool) -> int:
    if step.flags & protocol.BOUNDED:
        height, width = min(rows, peek(operands)), min(columns, peek(operands + 3 * WORD))
        return call(step.kernel, operands + 6 * WORD, height, width, step.flags)
    if not step.flags & protocol.CLIPPED:
        is_fresh = is_first and not step.flags & protocol.CONTINUES
        return call(step.kernel, operands, rows, columns, step.flags | is_fresh * protocol.FRESH)
    is_down = step.rows == peek(operands + WORD)
    start = max(peek(operands), 0)
    length = min(rows if is_down else columns, peek(operands + 3 * WORD)) - start
    if length <= 0:
        return 0
    for entry in range(operands + 6 * WORD, operands + 3 * WORD * step.operands, 3 * WORD):
        poke(entry, peek(entry) + start * peek(entry + (WORD if is_down else 2 * WORD)))
    rows, columns = (length, columns) if is_down else (rows, length)
    return call(step.kernel, operands + 6 * WORD, rows, columns, step.flags)


@loop
def _is_interrupted(plan: int, scratch: int, thread: int) -> int:
    """Whether a signal's handler has raised. `thread` is the state that the GIL was left with."""
    python = read_record(protocol.PythonApi, plan - protocol.API_BYTES)
    if call(python.PyThread_get_thread_ident) != peek(python.main_thread):
        return 0
    before = peek(scratch + protocol.CLOCK + WORD)
    read_clock(scratch + protocol.CLOCK)
    if before < 0 or before >> _TICK_BITS == peek(scratch + protocol.CLOCK + WORD) >> _TICK_BITS:
        return 0
    call(python.PyEval_RestoreThread, thread)
    has_raised = call(python.PyErr_CheckSignals) & 1
    call(python.PyEval_SaveThread)
    return has_raised


@loop
def _drive(plan: int, arrays: int, scratch: int, claims: int, thread: int) -> int:
    """Claim units from the counter at `claims` until none is left, or the flag after it is set."""
    header, status, unpolled = read_record(protocol.Header, plan), 0, 0
    claimed = fetch_add(claims, header.batch)
    while claimed < header.units:
        for nth in range(claimed, min(claimed + header.batch, header.units)):
            unit = header.units - 1 - nth if header.backward else nth
            first = unit % header.parts * header.tiles_per_part
            stop = min(first + header.tiles_per_part, header.span)
            for tile in range(first, stop):
                number = unit // header.parts * header.span + tile
                rows, columns = _place_tile(plan, header, scratch, number)
                at = plan + header.body
                while at < plan + (header.constants if tile == stop - 1 else header.ending):
                    step = read_record(protocol.StepWords, at)
                    at = _fill_operands(plan, header, arrays, scratch, unit, at)
                    height = _extent(step.rows, rows, columns)
                    width = _extent(step.columns, rows, columns)
                    operands = scratch + protocol.OPERANDS
                    status |= _call_step(step, operands, height, width, tile == first)
                    unpolled += height * width
                    if unpolled >= _POLL_ELEMENTS and thread:
                        unpolled = 0
                        if peek(claims + WORD):
                            return status
                        if _is_interrupted(plan, scratch, thread):
                            return _INTERRUPTED
        claimed = fetch_add(claims, header.batch)
    return status


@loop
def _span(array: int) -> tuple[int, int]:
    """The addresses between which an ndarray's elements lie."""
    start = peek(array + protocol.ARRAY_DATA)
    end = start + peek(peek(array + protocol.ARRAY_DTYPE) + protocol.DTYPE_ITEMSIZE)
    for axis in range(peek_c_int(array + protocol.ARRAY_RANK)):
        extent = peek(peek(array + protocol.ARRAY_SHAPE) + axis * WORD)
        reach = (extent - 1) * peek(peek(array + protocol.ARRAY_STRIDES) + axis * WORD)
        start, end = start + min(reach, 0), end + max(reach, 0)
    return start, end


@loop
def _clashes(arrays: int, inputs: int, guard: int) -> bool:
    low, high = _span(peek(arrays + inputs * WORD))
    for number in range(inputs):
        start, end = _span(peek(arrays + number * WORD))
        may_meet = guard == protocol.IN_PLACE and start == low and end == high
        if start < high and low < end and not may_meet:
            return True
    return False


@kernel
def _enter(self: int, arrays: int, count: int, unused: int) -> int:
    """A METH_FASTCALL builtin whose `self` is the plan, as bytes. Returns a Python int."""
    python = read_record(protocol.PythonApi, self + protocol.BYTES_DATA)
    plan = self + protocol.BYTES_DATA + protocol.API_BYTES
    header = read_record(protocol.Header, plan)
    if header.guard and _clashes(arrays, count - 1 - header.shared, header.guard):
        return call(python.PyLong_FromSsize_t, protocol.CLASH)
    memory = call(python.PyMem_RawMalloc, header.scratch + LINE)
    if not memory:
        return call(python.PyErr_NoMemory)
    claims = scratch = (memory + LINE - 1) & -LINE
    poke(scratch, 0)
    poke(scratch + WORD, 0)
    poke(scratch + protocol.CLOCK + WORD, -1)
    parameters = plan + protocol.HEADER_BYTES + header.axes * protocol.LOOP_BYTES
    poke(scratch + protocol.OPERANDS - WORD, parameters)
    if header.shared:
        claims = peek(peek(arrays + (count - 1) * WORD) + protocol.ARRAY_DATA)
    thread = call(python.PyEval_SaveThread) if header.releases_gil else 0
    status = _drive(plan, arrays, scratch, claims, thread)
    if thread:
        call(python.PyEval_RestoreThread, thread)
    call(python.PyMem_RawFree, memory)
    return 0 if status == _INTERRUPTED else call(python.PyLong_FromSsize_t, status)
