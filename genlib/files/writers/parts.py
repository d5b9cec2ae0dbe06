"""What a writer is asked for, and what it makes of that: bytes, and values to be streamed."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from typing import IO, Any, NamedTuple

import numpy as np

from genlib.api.conversions import assign, encode
from genlib.arrays.casting import Overflow, misfits_counted_from
from genlib.arrays.spools import Spool
from genlib.executors.chunks.streaming import in_c_order
from genlib.files.catalogue import Catalogue
from genlib.files.stored import Header, Stored, block_length, built_in, span
from genlib.fusion.expression import Expression, lazy
from genlib.fusion.pickling import is_stored_whole, leaves_of
from genlib.runtime.format import Format
from genlib.runtime.planning.axes import Shape

PLAIN_TYPES = (
    *("uint8", "int8", "uint16", "int16", "uint32", "int32", "uint64", "int64"),
    *("float32", "float64"),
)


class Like(NamedTuple):
    catalogue: Catalogue
    unit: Stored | None = None  # by default, the only array

    @property
    def header(self) -> Header:
        return self.catalogue.header(self.unit)


class Order(NamedTuple):
    name: str  # of the file, fit to print
    arrays: Mapping[Any, Expression]  # by None, unless the kind has names for them
    dtype: Format | None
    like: Like | None
    header: Mapping[str, Any]

    @property
    def values(self) -> Expression:
        return self.arrays[None]

    def format(self, held: Collection[str], order: str, values: Expression | None = None) -> Format:
        """That asked for; or the values' own; or the first of those `held` that loses nothing."""
        own = (self.values if values is None else values)._format
        wider = (x for x in held if built_in(x).numpy and np.can_cast(own.value, x))
        name = (
            self.dtype.name
            if self.dtype
            else own.name
            if own.name in held
            else next(wider, own.name)
        )
        if name not in held:
            raise ValueError(f"{self.name} cannot hold {name}; it may have {', '.join(held)}")
        return built_in(name, order)

    def fields(self, known: Collection[str], made_anew: Collection[str] = ()) -> dict[str, Any]:
        """Those of `header`, for a kind that has only certain ones."""
        for name in (x for x in self.header if x not in known and x not in made_anew):
            raise ValueError(
                f"{self.name} has no field {name!r}; it has {', '.join(known) or 'none'}"
            )
        return {name: x for name, x in self.header.items() if name not in made_anew}

    def check_rank(self, least: int, most: int) -> None:
        if not least <= self.values.ndim <= most:
            raise ValueError(
                f"{self.name} may have {least} to {most} axes, not the shape {self.values.shape}"
            )


class Data(NamedTuple):
    values: Expression
    format: Format
    fortran_order: bool = False
    # What is written of a piece's bytes, given where it starts.
    finished: Callable[[Shape, np.ndarray], Any] | None = None
    has_whole_rows: bool = False  # in each piece

    @property
    def nbytes(self) -> int:
        return span(self.format, self.values.shape)

    def pieces(self) -> Iterator[tuple[Shape, Any]]:
        values = _transposed(self.values) if self.fortran_order else self.values
        values = values if values.ndim else values[None]
        unit = math.lcm(block_length(self.format), block_length(values._format))
        if values.size:
            yield from in_c_order(
                values, values.shape[-1] if self.has_whole_rows else unit, self.format.itemsize
            )


Part = bytes | Data


def write_parts(parts: Sequence[Part], sink: IO[bytes], overflow: Overflow) -> None:
    for part in parts:
        if isinstance(part, bytes):
            sink.write(part)
            continue
        part = _verbatim(part)
        for origin, raw in encoded(part.pieces(), part.format, overflow, part.fortran_order):
            sink.write(part.finished(origin, raw) if part.finished else raw.data)


def encoded(
    pieces: Iterable[tuple[Shape, Any]], to: Format, overflow: Overflow, is_reversed: bool = False
) -> Iterator[tuple[Shape, np.ndarray]]:
    """The bytes of each, which the next overwrites. Floats go to the nearest integer."""
    memory = np.empty(0, np.uint8)
    for origin, values in pieces:
        nbytes = span(to, values.shape)
        memory = memory if nbytes <= len(memory) else np.empty(nbytes, np.uint8)
        is_rounded = to.value.kind in "iu" and lazy(values).dtype.kind == "f"
        with misfits_counted_from(origin, is_reversed):
            encode(
                np.rint(lazy(values)) if is_rounded else values,
                to,
                overflow=overflow,
                out=memory[:nbytes],
            )
        yield origin, memory[:nbytes]


def _verbatim(data: Data) -> Data:
    """Blocks that are in the format already are copied. Encoding anew may change them."""
    source = data.values._form is None and data.format.block and leaves_of(data.values)[0]
    if source and is_stored_whole(source) and source.format is data.format:
        return Data(lazy(source.array.view(np.uint8)), built_in("uint8"))
    return data


def _transposed(values: Expression) -> Expression:
    try:
        return values.T
    except ValueError:  # a stack's axis cannot move
        assign(array := Spool(values.shape, values.dtype).array, values)
        return lazy(array.T)
