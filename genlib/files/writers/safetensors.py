"""safetensors."""

from __future__ import annotations

import json
import struct
from typing import Any

from genlib.files.readers.safetensors import TYPES
from genlib.files.stored import block_length
from genlib.files.writers.parts import PLAIN_TYPES, Data, Order, Part

_CODES = dict.fromkeys(PLAIN_TYPES) | {name: code for code, name in TYPES.items()}
_METADATA = "__metadata__"


def parts(order: Order) -> list[Part]:
    metadata = {**(order.like.header if order.like else {}), **order.header}
    for text in (*order.arrays, *metadata, *metadata.values()):
        if not isinstance(text, str):
            raise TypeError(f"{order.name} has only text as its names and metadata, not {text!r}")
    if _METADATA in order.arrays:
        raise ValueError(f"{order.name} cannot have a tensor called {_METADATA}")
    # Beside floats, integers are indices and counts, which a narrow float would spoil.
    are_floats = {name: x.dtype.kind in "fc" for name, x in order.arrays.items()}
    spares = order.dtype and order.dtype.value.kind == "f" and any(are_floats.values())
    tensors = {}
    for name, values in order.arrays.items():
        own = order._replace(dtype=None) if spares and not are_floats[name] else order
        tensors[name] = data = Data(values, own.format(_CODES, "little", values))
        if (values.shape or (1,))[-1] % block_length(data.format):
            raise ValueError(
                f"{order.name} cannot hold {name!r} as {data.format}: its rows are odd"
            )
    # The widest come first, so that each is aligned.
    names = sorted(tensors, key=lambda name: -tensors[name].format.itemsize)
    index: dict[str, Any] = {_METADATA: metadata} if metadata else {}
    end = 0
    for name in names:
        data = tensors[name]
        place = end, (end := end + data.nbytes)
        index[name] = {
            "dtype": _CODES[data.format.name],
            "shape": data.values.shape,
            "data_offsets": place,
        }
    text = json.dumps(index, separators=(",", ":"), ensure_ascii=False).encode()
    text += b" " * (-len(text) % 8)
    return [struct.pack("<Q", len(text)) + text, *(tensors[name] for name in names)]
