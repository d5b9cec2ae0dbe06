"""GGUF. The `gguf` package parses the header, through a subclass that bounds its work."""

from __future__ import annotations

import struct
from typing import Any, BinaryIO

import numpy as np
from gguf import GGUFEndian, GGUFReader, GGUFValueType

from genlib.files.faults import HeaderFault
from genlib.files.stored import Stored, built_in, known

_MAX_HEADER_BYTES = 256 << 20
_MAX_ITEMS = 1 << 15  # keys, or tensors
_MAX_NAME_BYTES = 1 << 16  # in the specification
_MAX_RANK = 64
_MAX_STRINGS = 1 << 22  # in all of the arrays; a large tokenizer has about 2**20
_TYPES = {
    **{f"I{bits}": f"int{bits}" for bits in (8, 16, 32, 64)},
    **{f"F{bits}": f"float{bits}" for bits in (16, 32, 64)},
    "BF16": "bfloat16",
}
_BLOCKS = ("Q8_0", "Q4_0", "Q4_1", "Q5_0", "Q5_1", "Q4_K", "Q5_K", "Q6_K", "MXFP4")


def read(stream: BinaryIO, size: int) -> list[Stored]:
    with np.errstate(over="raise"):  # it adds and multiplies in NumPy's integers
        reader = _BoundedReader(stream)
    order = "big" if reader.endianess == GGUFEndian.BIG else "little"
    fields = (x for x in reader.fields.values() if x.types[:1] != [GGUFValueType.ARRAY])
    header = known({x.name: _value(x) for x in fields if not x.name.startswith("GGUF.")})
    tensors = []
    for tensor in reader.tensors:
        code, shape = tensor.tensor_type.name, tuple(tensor.shape.tolist()[::-1])
        # Writers disagree on whether the fields of a block are swapped.
        if code in _TYPES or (code in _BLOCKS and order == "little"):
            dtype = built_in(_TYPES.get(code, code.lower()), order)
            tensors.append(Stored(dtype, shape, tensor.data_offset, tensor.name, header=header))
        else:
            refusal = f"holds {order}-endian {code}, for which there is no format"
            tensors.append(Stored(None, shape, key=tensor.name, refusal=refusal, header=header))
    return tensors


def _value(field: Any) -> Any:
    is_text = field.types[:1] == [GGUFValueType.STRING]
    return bytes(field.parts[-1]).decode(errors="replace") if is_text else field.contents()


class _BoundedReader(GGUFReader):  # type: ignore[misc]
    """The base trusts every count, and makes arrays for each word of a vocabulary."""

    _strings = 0

    def _get(self, offset: int, dtype: Any, count: int = 1, override_order: Any = None) -> Any:
        dtype = np.dtype(dtype).newbyteorder(override_order or self.byte_order)
        self._check_end(int(offset) + int(count) * dtype.itemsize)
        return np.frombuffer(self.data, dtype, int(count), int(offset))

    def _check_end(self, end: int) -> None:
        if end > len(self.data):
            raise HeaderFault(f"is truncated: it needs {end} bytes, but has {len(self.data)}")
        if end > _MAX_HEADER_BYTES and not hasattr(self, "data_offset"):
            raise ValueError(f"it is longer than {_MAX_HEADER_BYTES >> 20} MiB")

    def _get_field_parts(self, orig_offs: int, raw_type: int) -> Any:
        """No array says anything about a tensor, so each is stepped over."""
        if raw_type != GGUFValueType.ARRAY:
            return super()._get_field_parts(orig_offs, raw_type)
        return self._array_end(orig_offs) - orig_offs, [], [], [GGUFValueType.ARRAY]

    def _array_end(self, at: int) -> int:
        kind = GGUFValueType(self._get(at, np.uint32)[0])
        count, at = int(self._get(at + 4, np.uint64)[0]), at + 12
        if kind in self.gguf_scalar_to_np:
            at += count * int(np.dtype(self.gguf_scalar_to_np[kind]).itemsize)
            self._check_end(at)
            return at
        self._strings += count * (1 if kind == GGUFValueType.STRING else _MAX_STRINGS // _MAX_ITEMS)
        if self._strings > _MAX_STRINGS:
            raise ValueError(f"its arrays have too many items, {count} in one")
        length_at = struct.Struct(">Q" if self.endianess == GGUFEndian.BIG else "<Q").unpack_from
        data, last = self.data.data, min(len(self.data), _MAX_HEADER_BYTES) - 8
        for _ in range(count):
            if at > last:
                self._check_end(at + 8)
            at = (
                self._array_end(at)
                if kind == GGUFValueType.ARRAY
                else at + 8 + length_at(data, at)[0]
            )
        return at

    def _build_fields(self, offs: int, count: int) -> Any:
        return super()._build_fields(offs, _at_most(_MAX_ITEMS, count, "keys"))

    def _build_tensor_info(self, offs: int, count: int) -> Any:
        return super()._build_tensor_info(offs, _at_most(_MAX_ITEMS, count, "tensors"))

    def _get_tensor_info_field(self, orig_offs: int) -> Any:
        length = _at_most(_MAX_NAME_BYTES, self._get(orig_offs, np.uint64)[0], "bytes in a name")
        _at_most(_MAX_RANK, self._get(orig_offs + 8 + length, np.uint32)[0], "axes")
        return super()._get_tensor_info_field(orig_offs)


def _at_most(limit: int, count: int, things: str) -> int:
    if count > limit:
        raise ValueError(f"it claims {count} {things}, but may have {limit}")
    return int(count)
