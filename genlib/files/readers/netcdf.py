"""Classic NetCDF: CDF-1, 2 and 5. No library tells where the variables of all three lie."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from genlib.files import conventions
from genlib.files.faults import read_exactly
from genlib.files.stored import Stored, known

_MAX_HEADER_BYTES = 64 << 20
_MAX_ITEMS = 1 << 16  # in a list
_MAX_RANK = 64
_DIMENSIONS, _VARIABLES, _ATTRIBUTES = 10, 11, 12
_TYPES = dict(
    enumerate(["i1", "S1", ">i2", ">i4", ">f4", ">f8", "u1", ">u2", ">u4", ">i8", ">u8"], 1)
)


class _Variable(NamedTuple):
    name: str
    dimensions: list[tuple[str, int]]  # the length of the records' is 0
    attributes: dict[str, Any]
    dtype: np.dtype[Any]
    begin: int

    @property
    def has_records(self) -> bool:
        return bool(self.dimensions) and not self.dimensions[0][1]

    @property
    def record_bytes(self) -> int:
        return math.prod(n for _, n in self.dimensions[1:]) * self.dtype.itemsize


def read(stream: BinaryIO, size: int) -> list[Stored]:
    header = _Parser(stream)
    records = header.count()
    dimensions = header.items(_DIMENSIONS, lambda: (header.name(), header.count()))
    attributes = header.attributes()
    variables = header.items(_VARIABLES, lambda: header.variable(dimensions))
    # Each variable's part of a record is padded, unless it is the only one.
    parts = [x.record_bytes for x in variables if x.has_records]
    pitch = sum(parts) if len(parts) == 1 else sum(n + -n % 4 for n in parts)
    if records == 256**header.count_bytes - 1:  # it was written to a pipe
        start = min((x.begin for x in variables if x.has_records), default=size)
        records = max(size - start, 0) // max(pitch, 1)
    units = []
    for x in variables:
        shape = tuple(n or records for _, n in x.dimensions)
        if all(shape) and x.begin < stream.tell():
            raise ValueError(f"{x.name!r} begins inside it")
        unit = conventions.variable(
            x.dtype,
            shape,
            x.attributes,
            is_netcdf=True,
            offset=x.begin * all(shape),
            key=x.name,
            is_secondary=[x.name] == [name for name, _ in x.dimensions],
            pitch=pitch * x.has_records,
            header=known(x.attributes),
        )
        units.append((unit, x.attributes))
    root = Stored(None, (), key="/", refusal="is a group", is_array=False, header=known(attributes))
    return [root, *conventions.with_roles(units)]


class _Parser:
    def __init__(self, stream: BinaryIO) -> None:
        self.stream, version = stream, read_exactly(stream, 4)[3]
        self.count_bytes, self.offset_bytes = 8 if version == 5 else 4, 4 if version == 1 else 8

    def padded(self, nbytes: int) -> bytes:
        if self.stream.tell() + nbytes > _MAX_HEADER_BYTES:
            raise ValueError(f"it is longer than {_MAX_HEADER_BYTES >> 20} MiB")
        return read_exactly(self.stream, nbytes + -nbytes % 4)[:nbytes]

    def number(self, nbytes: int = 4) -> int:
        return int.from_bytes(self.padded(nbytes))

    def count(self, most: float = math.inf) -> int:
        if (count := self.number(self.count_bytes)) > most:
            raise ValueError(f"it has {count} where at most {most} may stand")
        return count

    def name(self) -> str:
        return self.padded(self.count()).decode(errors="replace")

    def dtype(self) -> np.dtype[Any]:
        if (code := self.number()) not in _TYPES:
            raise ValueError(f"there is no type {code}")
        return np.dtype(_TYPES[code])

    def items(self, tag: int, item: Callable[[], Any]) -> list[Any]:
        found, count = self.number(), self.count(_MAX_ITEMS)
        if found != tag and (found or count):
            raise ValueError(f"a list has the tag {found}, not {tag}")
        return [item() for _ in range(count)]

    def attributes(self) -> dict[str, Any]:
        return dict(self.items(_ATTRIBUTES, self._attribute))

    def _attribute(self) -> tuple[str, Any]:
        name, dtype = self.name(), self.dtype()
        data = self.padded(self.count() * dtype.itemsize)
        return name, conventions.plain(data if dtype.kind == "S" else np.frombuffer(data, dtype))

    def variable(self, dimensions: list[tuple[str, int]]) -> _Variable:
        name = self.name()
        own = [dimensions[self.count(len(dimensions) - 1)] for _ in range(self.count(_MAX_RANK))]
        if not all(length for _, length in own[1:]):
            raise ValueError(f"the records of {name!r} are not along its first axis")
        attributes, dtype, _ = (
            self.attributes(),
            self.dtype(),
            self.count(),
        )  # which may have wrapped
        return _Variable(name, own, attributes, dtype, self.number(self.offset_bytes))
