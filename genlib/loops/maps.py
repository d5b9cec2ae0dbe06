"""The loops that give a result for each element."""

from genlib import abi, lanes
from genlib.loops.ports import FAR, Port, load_all, prefetch_all


def map_kernel(values, inputs, output, width):
    """Write `values` of the inputs to the last operand, which overlaps each exactly or not at all.

    If `values` also gives a mask, the kernel returns whether that was set for any element.
    """
    count = len(inputs) + 1

    @abi.traced
    def vector(tiles, row, column, size, streaming, order):
        if streaming:
            prefetch_all(inputs, tiles, row, column, width, FAR)
        result = values(*load_all(inputs, tiles, row, column, width, size, order))
        result, misfit = result if isinstance(result, tuple) else (result, None)
        output.store(tiles[-1], row, column, result, size, streaming, order)
        return misfit is not None and lanes.any_true(misfit & abi.live(width, size))

    @abi.kernel
    def sweep(operands: int, rows: int, columns: int, flags: int, order: str):
        tiles = abi.tiles(operands, count)
        misfit = False
        for row in range(rows):
            head, streaming = abi.alignment(tiles[-1], row, columns, flags, width)
            tail = columns - (columns - head) % width
            column = head
            while column < tail and streaming:
                misfit |= vector(tiles, row, column, width, True, order)
                column += width
            while column < tail:
                misfit |= vector(tiles, row, column, width, False, order)
                column += width
            for is_tail in range(2):
                column, size = (tail, columns - tail) if is_tail else (0, head)
                if size:
                    misfit |= vector(tiles, row, column, size, False, order)
        return misfit

    return sweep


def several_kernel(values, inputs, results, width):
    """Write each of `values`' results to an operand of its own, once every input has been read."""
    count = len(inputs) + results

    @abi.traced
    def vector(tiles, row, column, size, order):
        computed = values(*load_all(inputs, tiles, row, column, width, size, order))
        for tile, x in zip(tiles[len(inputs) :], computed, strict=True):
            abi.store(tile, row, column, x.element, x, size, False, "native")

    @abi.kernel
    def sweep(operands: int, rows: int, columns: int, flags: int, order: str):
        tiles, tail = abi.tiles(operands, count), columns - columns % width
        for row in range(rows):
            for column in range(0, tail, width):
                vector(tiles, row, column, width, order)
            if tail < columns:
                vector(tiles, row, tail, columns - tail, order)
        return 0

    sweep.parts = values, inputs, width
    return sweep


def one_result_kernel(parts, number, name):
    """Of what `several_kernel` writes."""
    (values, inputs, width), carrier = parts, getattr(lanes, "bool_" if name == "bool" else name)
    return map_kernel(lambda *x: values(*x)[number], inputs, Port(carrier, "native"), width)
