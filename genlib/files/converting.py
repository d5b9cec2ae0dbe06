"""Writes an input's elements in another format, a chunk at a time."""

from __future__ import annotations

import math
from typing import IO

import numpy as np

from genlib.api.conversions import encode
from genlib.arrays.casting import Overflow, misfits_counted_from
from genlib.files import npy_header
from genlib.files.reading import Advance, Input
from genlib.files.stored import block_length, span, splits_a_block
from genlib.runtime.format import Format
from genlib.runtime.planning.axes import Shape


def convert(
    source: Input, to: Format, overflow: Overflow, sink: IO[bytes], as_npy: bool, advance: Advance
) -> int:
    """Returns the number of elements."""
    shape, fortran_order = source.stored.shape, source.stored.fortran_order
    header = npy_header.written(to, shape, fortran_order) if as_npy else b""
    is_transposed = sum(extent > 1 for extent in shape) > 1 or to.block is not None
    if fortran_order and is_transposed and len(shape) > 1 and not as_npy:
        raise ValueError(
            f"{source.name} is in Fortran order, so its raw elements would come out transposed; "
            "give DST a name that ends in .npy"
        )
    if not (to.block and source.stored.format is to):  # whose bytes are only copied
        encode(np.empty(0, to.value), to)  # refuses a format that can only be read
    _check_rows(source.name, to, shape)
    memory, count = np.empty(0, np.uint8), 0
    for origin, values in source.chunks(advance, block_length(to)):
        count += math.prod(values.shape)
        if source.is_endless:
            _check_rows(source.name, to, (count,))
        nbytes = span(to, values.shape)
        memory = memory if nbytes <= len(memory) else np.empty(nbytes, np.uint8)
        with misfits_counted_from(origin):
            encode(values, to, overflow=overflow, out=memory[:nbytes])
        sink.writelines([header, memory[:nbytes].data])
        header = b""
    if as_npy and source.is_endless:
        sink.seek(0)
        sink.write(npy_header.written(to, (count,), False))
    sink.flush()
    return count


def _check_rows(name: str, to: Format, shape: Shape) -> None:
    if splits_a_block(to, shape):
        raise ValueError(
            f"a row of {to.name} is whole blocks of {block_length(to)} elements, but a row of "
            f"{name} has {(shape or (1,))[-1]}"
        )
