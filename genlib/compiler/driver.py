"""The one loop nest: walks a plan's tiles and calls its kernels on each. Compiled, not run."""

from genlib.compiler.inlining import inline, kernel
from genlib.compiler.words import call, fetch_add, peek, peek_c_int, poke, read_clock, read_record
from genlib.runtime.native import protocol
from genlib.runtime.native.protocol import LINE, WORD, Header

_POLL_ELEMENTS = 1 << 20  # between looks at the clock: at most a tenth of a second's work
_TICK_BITS = 26  # signals are handled each 2**26 ns, since getting the GIL can take 5 ms
_INTERRUPTED = -1


@inline
def _place_tile(plan: int, header: Header, scratch: int, number: int) -> tuple[int, int]:
    """Note where a tile starts along each axis, and return its shape."""
    rows = columns = 1
    for axis in range(header.axes - 1, -1, -1):
        loop = read_record(protocol.Loop, plan + protocol.HEADER_BYTES + axis * protocol.LOOP_BYTES)
        position = 0
        if loop.tiles > 1:
            position = number % loop.tiles * loop.tile
            number //= loop.tiles
        poke(scratch + protocol.POSITIONS + axis * WORD, position)
        if axis == header.row_axis:
            rows = min(loop.tile, loop.extent - position)
        if axis == header.column_axis:
            columns = min(loop.tile, loop.extent - position)
    return rows, columns


@inline
def _fill_operands(plan: int, header: Header, arrays: int, scratch: int, unit: int, at: int) -> int:
    """Write the operands of the step at `at` for the present tile. Returns the next step."""
    count = read_record(protocol.StepWords, at).operands
    at += protocol.STEP_BYTES
    for slot in range(count):
        operand = read_record(protocol.OperandWords, at)
        at += protocol.OPERAND_BYTES
        address = operand.offset + unit * operand.unit_stride
        if operand.source >= 0:
            address += peek(peek(arrays + operand.source * WORD) + protocol.ARRAY_DATA)
        elif operand.source == protocol.SCRATCH:
            address += scratch
        elif operand.source == protocol.PLAN:
            address += plan + header.constants
        for axis in range(header.axes):
            address += peek(scratch + protocol.POSITIONS + axis * WORD) * peek(at)
            at += WORD
        entry = scratch + protocol.OPERANDS + slot * 3 * WORD
        poke(entry, address)
        poke(entry + WORD, operand.row_stride)
        poke(entry + 2 * WORD, operand.stride)
    return at


@inline
def _extent(wanted: int, rows: int, columns: int) -> int:
    return rows if wanted == protocol.ROWS else columns if wanted == protocol.COLUMNS else wanted


@inline
def _call_clipped(step: protocol.StepWords, operands: int, rows: int, columns: int) -> int:
    is_down = step.rows == peek(operands + WORD)
    start = max(0, peek(operands))
    length = min(rows if is_down else columns, peek(operands + 3 * WORD)) - start
    if length <= 0:
        return 0
    for entry in range(operands + 6 * WORD, operands + 3 * WORD * step.operands, 3 * WORD):
        poke(entry, peek(entry) + start * peek(entry + (WORD if is_down else 2 * WORD)))
    rows, columns = (length, columns) if is_down else (rows, length)
    return call(step.kernel, operands + 6 * WORD, rows, columns, step.flags)


@inline
def _is_interrupted(plan: int, scratch: int, thread: int) -> bool:
    """Whether a signal's handler has raised. `thread` is the state that the GIL was left with."""
    python = read_record(protocol.PythonApi, plan - protocol.API_BYTES)
    if call(python.PyThread_get_thread_ident) != peek(python.main_thread):
        return False
    before = peek(scratch + protocol.CLOCK + WORD)
    read_clock(scratch + protocol.CLOCK)
    if before < 0 or before >> _TICK_BITS == peek(scratch + protocol.CLOCK + WORD) >> _TICK_BITS:
        return False
    call(python.PyEval_RestoreThread, thread)
    has_raised = call(python.PyErr_CheckSignals) & 1
    call(python.PyEval_SaveThread)
    return has_raised != 0


@inline
def _drive(plan: int, header: Header, arrays: int, scratch: int, claims: int, thread: int) -> int:
    """Claim units from the counter at `claims` until none is left, or the flag after it is set."""
    status = unpolled = 0
    while True:
        claimed = fetch_add(claims, header.batch)
        if claimed >= header.units:
            return status
        for nth in range(claimed, min(claimed + header.batch, header.units)):
            unit = header.units - 1 - nth if header.backward else nth
            first = unit % header.parts * header.tiles_per_part
            last = min(first + header.tiles_per_part, header.span) - 1
            for tile in range(first, last + 1):
                number = unit // header.parts * header.span + tile
                rows, columns = _place_tile(plan, header, scratch, number)
                end = header.constants if tile == last else header.ending
                at = plan + header.body
                while at < plan + end:
                    step = read_record(protocol.StepWords, at)
                    at = _fill_operands(plan, header, arrays, scratch, unit, at)
                    height = _extent(step.rows, rows, columns)
                    width = _extent(step.columns, rows, columns)
                    fresh = tile == first and not step.flags & protocol.CONTINUES
                    flags = step.flags | (protocol.FRESH if fresh else 0)
                    operands = scratch + protocol.OPERANDS
                    if flags & protocol.CLIPPED:
                        status |= _call_clipped(step, operands, height, width)
                    else:
                        status |= call(step.kernel, operands, height, width, flags)
                    unpolled += height * width
                    if unpolled >= _POLL_ELEMENTS and thread:
                        unpolled = 0
                        if peek(claims + WORD):
                            return status
                        if _is_interrupted(plan, scratch, thread):
                            return _INTERRUPTED


@inline
def _span(array: int) -> tuple[int, int]:
    """The addresses between which an ndarray's elements lie."""
    start = peek(array + protocol.ARRAY_DATA)
    end = start + peek(peek(array + protocol.ARRAY_DTYPE) + protocol.DTYPE_ITEMSIZE)
    for axis in range(peek_c_int(array + protocol.ARRAY_RANK)):
        extent = peek(peek(array + protocol.ARRAY_SHAPE) + axis * WORD)
        reach = (extent - 1) * peek(peek(array + protocol.ARRAY_STRIDES) + axis * WORD)
        start, end = start + min(reach, 0), end + max(reach, 0)
    return start, end


@inline
def _clashes(arrays: int, inputs: int, guard: int) -> bool:
    low, high = _span(peek(arrays + inputs * WORD))
    for number in range(inputs):
        start, end = _span(peek(arrays + number * WORD))
        is_in_place = guard == protocol.IN_PLACE and start == low and end == high
        if start < high and low < end and not is_in_place:
            return True
    return False


@kernel
def _enter(self: int, arrays: int, count: int, unused: int) -> int:
    """A METH_FASTCALL builtin whose `self` is the plan, as bytes. Returns a Python int."""
    python = read_record(protocol.PythonApi, self + protocol.BYTES_DATA)
    plan = self + protocol.BYTES_DATA + protocol.API_BYTES
    header = read_record(Header, plan)
    if header.guard and _clashes(arrays, count - 1 - header.shared, header.guard):
        return call(python.PyLong_FromSsize_t, protocol.CLASH)
    memory = call(python.PyMem_RawMalloc, header.scratch + LINE)
    if not memory:
        return call(python.PyErr_NoMemory)
    scratch = (memory + LINE - 1) & -LINE
    poke(scratch, 0)
    poke(scratch + WORD, 0)
    poke(scratch + protocol.CLOCK + WORD, -1)
    parameters = plan + protocol.HEADER_BYTES + header.axes * protocol.LOOP_BYTES
    poke(scratch + protocol.OPERANDS - WORD, parameters)
    claims = (
        peek(peek(arrays + (count - 1) * WORD) + protocol.ARRAY_DATA) if header.shared else scratch
    )
    thread = call(python.PyEval_SaveThread) if header.releases_gil else 0
    status = _drive(plan, header, arrays, scratch, claims, thread)
    if thread:
        call(python.PyEval_RestoreThread, thread)
    call(python.PyMem_RawFree, memory)
    return 0 if status == _INTERRUPTED else call(python.PyLong_FromSsize_t, status)
