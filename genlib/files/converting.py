"""Writes a command's inputs in another format, as bare elements or as a kind of file."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import IO, Any, NamedTuple

import numpy as np

from genlib.api.conversions import encode
from genlib.arrays.casting import Overflow
from genlib.arrays.dtypes import resolve
from genlib.executors.chunks.progress import reported
from genlib.files import kinds, saving
from genlib.files.reading import Advance, Input
from genlib.files.stored import block_length, key_text, splits_a_block
from genlib.files.writers import npy
from genlib.files.writers.parts import Data, Like, Order, encoded, write_parts
from genlib.fusion.expression import lazy
from genlib.runtime.format import Format
from genlib.runtime.planning.axes import Shape


class Output(NamedTuple):
    name: str
    kind: kinds.FileKind | None  # None for bare elements
    dtype: Format | None  # by default, each input's own
    overflow: Overflow
    header: dict[str, Any]

    @property
    def is_plain_npy(self) -> bool:
        return self.kind is kinds.NPY and kinds.has_suffix(self.name, kinds.NPY)


def convert(sources: Sequence[Input], output: Output, sink: IO[bytes], advance: Advance) -> int:
    """Returns the number of elements."""
    first = sources[0]
    if first.catalogue is None and (output.kind is None or output.is_plain_npy):
        return _streamed(first, output, sink, advance)
    if first.path is None:
        raise ValueError(f"a pipe converts only to raw elements or a .npy, not to {output.name}")
    arrays = {key_text(x.stored.key) or "data": lazy(x.values()) for x in sources}
    with reported(advance, sum(x.stored.nbytes for x in sources), len(sources)):
        if output.kind is None:
            (values,) = arrays.values()
            to = _bare_format(first, output.dtype or values._format)
            write_parts([Data(values, to)], sink, output.overflow)
        else:
            is_alike = first.catalogue and first.catalogue.kind.name == output.kind.name
            like = Like(first.catalogue, first.stored) if first.catalogue and is_alike else None
            named: Any = (
                arrays
                if output.kind is kinds.SAFETENSORS
                else dict(zip([None], arrays.values(), strict=True))
            )
            order = Order(output.name, named, output.dtype, like, output.header)
            saving.write(sink, output.kind, order, output.overflow)
    sink.flush()
    return sum(x.size for x in arrays.values())


def _streamed(source: Input, output: Output, sink: IO[bytes], advance: Advance) -> int:
    stored, count = source.stored, 0
    own = resolve(stored.scalings[-1].dtype) if stored.scalings else stored.format
    if output.kind:
        to = output.dtype or (own if own.numpy is not None else own.decoded)
        head = npy.head(to, stored.shape, stored.fortran_order)
    else:
        to, head = _bare_format(source, output.dtype or own), b""

    def counted() -> Iterator[tuple[Shape, Any]]:
        nonlocal count
        for chunk in source.chunks(advance, block_length(to)):
            count += math.prod(chunk.values.shape)
            if source.is_endless:
                _check_rows(source.name, to, (count,))
            yield chunk

    for _, raw in encoded(counted(), to, output.overflow):
        sink.writelines([head, raw.data])
        head = b""
    if output.kind and source.is_endless:
        sink.seek(0)
        sink.write(npy.head(to, (count,), False))
    sink.flush()
    return count


def _bare_format(source: Input, to: Format) -> Format:
    shape = source.stored.shape
    is_transposed = sum(extent > 1 for extent in shape) > 1 or to.block is not None
    if source.stored.fortran_order and is_transposed and len(shape) > 1:
        raise ValueError(
            f"{source.name} is in Fortran order, so its raw elements would come out transposed; "
            "give DST a name that ends in .npy"
        )
    if not (to.block and source.stored.format is to):  # whose bytes are only copied
        encode(np.empty(0, to.value), to)  # refuses a format that can only be read
    _check_rows(source.name, to, shape)
    return to


def _check_rows(name: str, to: Format, shape: Shape) -> None:
    if splits_a_block(to, shape):
        raise ValueError(
            f"a row of {to.name} is whole blocks of {block_length(to)} elements, but a row of "
            f"{name} has {(shape or (1,))[-1]}"
        )
