"""safetensors: the length of a JSON index, the index, and then little-endian data with no holes."""

from __future__ import annotations

import json
from dataclasses import replace
from typing import Any, BinaryIO

from genlib.files.faults import HeaderFault, quoted, read_exactly
from genlib.files.stored import UNKNOWN_SIZE, Stored, block_length, built_in, known

_MAX_HEADER_BYTES = 100_000_000  # in the specification
TYPES = {
    **{f"I{bits}": f"int{bits}" for bits in (8, 16, 32, 64)},
    **{f"U{bits}": f"uint{bits}" for bits in (8, 16, 32, 64)},
    **{f"F{bits}": f"float{bits}" for bits in (16, 32, 64)},
    **{"BOOL": "bool", "BF16": "bfloat16", "C64": "complex64", "F4": "float4_e2m1p"},
    **{"F8_E4M3": "float8_e4m3fn", "F8_E5M2": "float8_e5m2", "F8_E8M0": "float8_e8m0fnu"},
    **{"F8_E4M3FNUZ": "float8_e4m3fnuz", "F8_E5M2FNUZ": "float8_e5m2fnuz"},
}


def read(stream: BinaryIO, size: int) -> list[Stored]:
    length = int.from_bytes(read_exactly(stream, 8), "little")
    if length > _MAX_HEADER_BYTES:
        raise ValueError(f"it claims {length} bytes, but may have {_MAX_HEADER_BYTES}")
    index = json.loads(read_exactly(stream, length).decode(), object_pairs_hook=_without_repeats)
    if not isinstance(index, dict):
        raise ValueError("it is not a JSON object")
    header = known(dict(index.pop("__metadata__", None) or {}))
    tensors = [replace(_tensor(*each, 8 + length), header=header) for each in index.items()]
    covered, room = 0, size - 8 - length
    for begin, end in sorted(fields["data_offsets"] for fields in index.values()):
        if begin != covered or end < begin:
            raise ValueError(f"its tensors overlap, or leave a hole, at offset {covered}")
        covered = end
    if covered != room and size != UNKNOWN_SIZE:
        fault = "is truncated" if covered > room else "has more than its tensors"
        raise HeaderFault(f"{fault}: they need {quoted(covered)} bytes, and there are {room}")
    return tensors


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(found := dict(pairs)) < len(pairs):
        raise ValueError("a name occurs twice")
    return found


def _tensor(name: str, fields: Any, start: int) -> Stored:
    match fields:
        case {"dtype": str(code), "shape": list(shape), "data_offsets": [begin, end]} if (
            all(type(number) is int and 0 <= number < 2**64 for number in (*shape, begin, end))
            and len(shape) <= 64
        ):
            pass
        case _:
            raise ValueError(f"{name!r} is described as {fields}")
    dtype = built_in(TYPES[code], "little") if code in TYPES else None
    # Here the rows of packed values run on, but a Buffer starts each on a byte.
    if dtype is None or (shape or [1])[-1] % block_length(dtype):
        refusal = f"holds {quoted(code)} in the shape {quoted(shape)}, for which there is no format"
        return Stored(None, tuple(shape), key=name, refusal=refusal)
    tensor = Stored(dtype, tuple(shape), start + begin, name)
    if tensor.nbytes != end - begin:
        raise ValueError(f"{name!r} is {code} of shape {shape}, but has {end - begin} bytes")
    return tensor
