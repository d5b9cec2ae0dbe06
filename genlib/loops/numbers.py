"""Single integers in memory, for the loops that go one element at a time."""

from genlib import abi, lanes


@abi.traced
def number_at(address, element):
    return lanes.first(lanes.int64(lanes.load(address, element, 1)))


@abi.traced
def put_int32(address, number):
    lanes.store(address, lanes.int32, lanes.int32(number))


@abi.loop
def add_to(address, amount):
    """Adds to a word, and returns what it was."""
    before = abi.peek(address)
    abi.poke(address, before + amount)
    return before


@abi.loop
def _copy_each(target, target_step, source, source_step, count, size: int):
    for n in range(count):
        lanes.move(target + n * target_step, source + n * source_step, size)


@abi.loop
def copy_items(target, target_step, source, source_step, count, size):
    """Of 1, 4 or 8 bytes, at any strides."""
    if target_step == size and source_step == size:
        lanes.move(target, source, max(count, 0) * size)
    elif size == 4:
        _copy_each(target, target_step, source, source_step, count, 4)
    elif size == 8:
        _copy_each(target, target_step, source, source_step, count, 8)
    else:
        _copy_each(target, target_step, source, source_step, count, 1)
