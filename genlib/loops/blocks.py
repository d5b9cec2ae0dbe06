"""The loops over blocks. Each factory makes a kernel out of one format's layout and coder.

A span is a few blocks, which fill whole vectors. In one, every element's place is a constant, so
`i` is a NumPy array and a field is read by shuffles. Part of a span goes through the stack.

Blocks come as two operands. The address of `starts` is that of a block, and how far the address of
`numbers` lies past it is the number of the element, counted from that block. Nothing that is
written may overlap what is read.
"""

import functools
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

from genlib import abi, lanes

_WORTH_ALIGNING = 512  # elements
_STRETCH = 1024  # elements that are unpacked at once, if they are wanted in another order


class Field(NamedTuple):
    type: Callable[..., Any]
    bits: int
    start: int
    length: int | None


class Unpacking(NamedTuple):
    kernel: Callable[..., Any]
    itemsize: int


class Layout(NamedTuple):
    fields: dict[str, Field]
    carrier: Callable[..., Any]
    itemsize: int
    count: int  # type: ignore[assignment]
    size: int
    is_stream: bool
    width: int
    blocks: int

    def places(self, field, blocks, items):
        """In bits, from the start of the span."""
        return tuple(np.ravel(8 * self.size * blocks + field.start + field.bits * items).tolist())

    def bits_counter(self):
        """How many bits so many elements take, from the start of a block."""
        count, bits, is_stream = self.count, 8 * self.size, self.is_stream

        @abi.loop
        def bits_of(length):
            return length * (bits // count) if is_stream else (length + count - 1) // count * bits

        return bits_of


class Items:
    """A field with a length, of the block that each lane is in."""

    def __init__(self, layout, field, blocks, read):
        self.layout, self.field, self.blocks, self.read = layout, field, blocks, read

    def __getitem__(self, index):
        field, blocks = self.field, self.blocks
        if isinstance(index, int | np.ndarray):
            return self.read(field, self.layout.places(field, blocks, index))
        places = self.layout.places(field, np.unique(blocks)[:, None], np.arange(field.length))
        firsts = ((blocks - blocks[0]) * field.length).astype(np.int32)
        return lanes.lookup(self.read(field, places), lanes.int32(index) + firsts)


def _vectors(layout, decode, source, order):
    """Each vector of the span at `source`, with the number of its first element."""

    @functools.cache  # a store might alias a field, for all that LLVM knows
    def read(field, places):
        return abi.read_bits(source, size, field.type, field.bits, places, order)

    size = layout.blocks * layout.size
    everything = np.arange(layout.blocks * layout.count, dtype=np.int32)
    for first in range(0, len(everything), layout.width):
        blocks, i = np.divmod(everything[first : first + layout.width], layout.count)
        items = {name: Items(layout, field, blocks, read) for name, field in layout.fields.items()}
        block = SimpleNamespace(**{k: x if x.field.length else x[0] for k, x in items.items()})
        with np.errstate(all="ignore"):
            yield first, lanes.splat(decode(block, i), len(i))


def _run_reader(layout, decode):
    count, size, itemsize = layout.count, layout.size, layout.itemsize
    span, span_bytes = layout.blocks * count, layout.blocks * size
    values_bytes, bits_of = span * itemsize, layout.bits_counter()

    @abi.traced
    def unpack_span(source, target, order):
        for first, x in _vectors(layout, decode, source, order):
            lanes.store(target + first * itemsize, layout.carrier, x)

    @abi.traced
    def stream_span(source, target, order):
        for first, x in _vectors(layout, decode, source, order):
            abi.stream(target + first * itemsize, x)

    @abi.loop
    def read_run(start, first, length, target, streaming, order):
        """Unpack `length` elements, from number `first`. No byte past the last one's is read."""
        blocks, values = abi.stack_bytes(span_bytes), abi.stack_bytes(values_bytes)
        while length > 0:
            source, skipped = start + first // count * size, first % count
            is_whole = skipped == 0 and length >= span
            taken = length - length % span if is_whole else min(length, span - skipped)
            head = (-target & 63) // itemsize
            if length > _WORTH_ALIGNING and 0 < head < span and (skipped | head % count) == 0:
                is_whole, taken = False, head  # the rest then fills whole cache lines
            landing, end = target, target + taken * itemsize
            if not is_whole:
                lanes.move(blocks, source, bits_of(skipped + taken) + 7 >> 3)
                source, landing, end = blocks, values, values + values_bytes
            elif streaming and (target | values_bytes) & 15 == 0:
                while landing < end:
                    stream_span(source, landing, order)
                    source, landing = source + span_bytes, landing + values_bytes
            while landing < end:
                unpack_span(source, landing, order)
                source, landing = source + span_bytes, landing + values_bytes
            if not is_whole:
                lanes.move(target, values + skipped * itemsize, taken * itemsize)
            first, length, target = first + taken, length - taken, target + taken * itemsize

    return read_run


def unpack_kernel(layout, decode):
    """Read any tile. The operands are `numbers`, `starts`, the memory and the output."""
    read_run, itemsize = _run_reader(layout, decode), layout.itemsize
    span, stretch_bytes = layout.blocks * layout.count, _STRETCH * itemsize

    @abi.traced
    def copy(target, source):
        lanes.store(target, layout.carrier, lanes.load(source, layout.carrier, 1))

    @abi.loop
    def reach(extent, hop, step, taken):
        """How many positions on an axis share a stretch, of which `taken` elements are in use."""
        if hop or abs(step) > taken + span:
            return 1
        return min(extent, (_STRETCH - taken) // abs(step) + 1) if step else extent

    @abi.kernel
    def unpack(operands: int, rows: int, columns: int, flags: int, order: str):
        numbers, starts, _, output = abi.tiles(operands, 4)
        # Along each axis, the block moves by `hop` bytes and the element's number by `step`.
        hop, step = starts.stride, numbers.stride - starts.stride
        row_hop, row_step = starts.row_stride, numbers.row_stride - starts.row_stride
        is_direct = hop == 0 and step == 1 and (columns >= span or row_hop != 0 or rows == 1)
        height, width = 1, columns
        if not is_direct and rows > 1 and (hop or abs(row_step) < abs(step)):
            height = reach(rows, row_hop, row_step, 1)
            width = reach(columns, hop, step, (height - 1) * abs(row_step) + 1)
        elif not is_direct:
            width = reach(columns, hop, step, 1)
            height = reach(rows, row_hop, row_step, (width - 1) * abs(step) + 1)
        stretch = abi.raw_stack_bytes(stretch_bytes)
        streaming = is_direct and flags & abi.STREAM != 0
        for top in range(0, rows, height):
            for left in range(0, columns, width):
                down, across = min(height, rows - top) - 1, min(width, columns - left) - 1
                start = starts.address + top * row_hop + left * hop
                number = numbers.address - starts.address + top * row_step + left * step
                before = max(0, -down * row_step) + max(0, -across * step)
                length = down * abs(row_step) + across * abs(step) + 1
                target = output.address + top * output.row_stride + left * itemsize
                landing = target if is_direct else stretch
                read_run(start, number - before, length, landing, streaming, order)
                for row in range(0 if is_direct else down + 1):
                    source = stretch + (before + row * row_step) * itemsize
                    for column in range(across + 1):
                        copy(target + column * itemsize, source + column * step * itemsize)
                    target += output.row_stride
        return 0

    unpack.parts = Unpacking(unpack, itemsize)  # `taking.py` and `padding.py` read through it
    return unpack


def pack_kernel(layout, encode, together):
    """Write rows that start on a block. The operands are the input, `numbers`, `starts`, and a
    mask of the bits that may be kept, if they are in a row's last byte but in no element.
    """
    count, size, itemsize = layout.count, layout.size, layout.itemsize
    blocks, bits_of = layout.blocks if together else 1, layout.bits_counter()
    span, span_bytes, values_bytes = blocks * count, blocks * size, blocks * count * itemsize

    @abi.traced
    def pack_span(source, target, order):
        numbers, items = np.arange(blocks)[:, None], []
        encoded = encode(lanes.load(source, layout.carrier, span))
        for field, x in zip(layout.fields.values(), encoded, strict=True):
            places = layout.places(field, numbers, np.arange(field.length or 1))
            items.append((x, field.bits, places))
        abi.write_bits(target, span_bytes, tuple(items), order)

    @abi.traced
    def merge_byte(target, source, mask, kept):
        old, new = (lanes.load(address, lanes.uint8, 1) for address in (target, source))
        lanes.store(target, lanes.uint8, new & mask | old & ~lanes.uint8(mask) & kept)

    @abi.kernel
    def pack(operands: int, rows: int, columns: int, flags: int, order: str):
        values, numbers, starts, kept = abi.tiles(operands, 4)
        last_values, last_blocks = abi.stack_bytes(values_bytes), abi.stack_bytes(span_bytes)
        spans, left = columns // span, columns % span
        whole, spare = bits_of(left) >> 3, bits_of(left) & 7
        for row in range(rows):
            start = starts.address + row * starts.row_stride
            target = start + (numbers.address + row * numbers.row_stride - start) // count * size
            source = values.address + row * values.row_stride
            if left:
                lanes.move(last_values, source + spans * values_bytes, left * itemsize)
            for _ in range(spans):
                pack_span(source, target, order)
                source, target = source + values_bytes, target + span_bytes
            if left:
                pack_span(last_values, last_blocks, order)
                lanes.move(target, last_blocks, whole)
            if spare:
                mask = 0xFF00 >> spare if order == "big" else (1 << spare) - 1
                merge_byte(target + whole, last_blocks + whole, mask, kept.address)
        return 0

    return pack
