"""Checks a block format's kernels against its declaration, evaluated bit by bit in NumPy."""

from __future__ import annotations

from typing import Any

import numpy as np

from genlib.api import conversions
from genlib.arrays.buffer import Buffer
from genlib.spec.block_tables import Field, Packing
from genlib.spec.format_tables import FormatSpec
from genlib.verification.comparison import Mismatch, mismatch, slack_of, wrong_places
from genlib.verification.interpreter import cast, evaluate

_ELEMENTS = 1 << 14
_LONGEST_TAIL = 300


def check_blocks(dtype: FormatSpec) -> None:
    packing, random = dtype.packing, np.random.default_rng(0)
    assert packing is not None
    raw = random.integers(0, 256, (_ELEMENTS // packing.count, packing.size), np.uint8)
    for mark, order in (("<", "little"), (">", "big")):
        name, want = mark + dtype.name, _decoded(raw, dtype, packing, order)
        unit = 1 if packing.is_stream else packing.count
        for count in (*range(0, _LONGEST_TAIL, unit), want.size):
            got = conversions.decode(raw, name, count=count)
            for at in np.flatnonzero(wrong_places(got, want[:count], slack_of(dtype)))[:1]:
                shown = {"block": raw[at // packing.count], "i": at % packing.count}
                raise mismatch(f"decoding {name}", shown, got[at], want[at], "the declaration")
        if dtype.encode is not None:
            _check_encoder(dtype, packing, name, order, want.reshape(len(raw), -1))


def _check_encoder(
    dtype: FormatSpec, packing: Packing, name: str, order: Any, values: np.ndarray
) -> None:
    """Values that the format holds must come back closer than they are to zero, or as they were."""
    assert packing.encode is not None and dtype.encode is not None
    fits = np.isfinite(values) & ~(
        evaluate(dtype.overflows, {"x": values}) if dtype.overflows else np.False_
    )
    x = values[fits.all(1)]
    words = evaluate(dtype.encode, {"x": x})
    fields = [
        (field, evaluate(packing.encode[field.name], {"x": words})) for field in packing.fields
    ]
    bits = np.hstack([_bits(items, field, len(x), order) for field, items in fields])
    want = _decoded(np.packbits(bits, 1, order), dtype, packing, order).reshape(x.shape)
    got = np.asarray(Buffer.copy_of(x, name))
    for row in np.flatnonzero(wrong_places(got, want, slack_of(dtype)).any(1))[:1]:
        raise mismatch(f"encoding {name}", {"x": x[row]}, got[row], want[row], "the declaration")
    # Quantising again may move a value, since a block's own scale need not be the best one.
    errors = abs(got.astype(complex) - x).max(1, initial=0)
    allowed = 0 if packing.is_stream else abs(x.astype(complex)).max(1, initial=0) / 2
    (wrong,) = np.nonzero(~(errors <= allowed))
    if len(wrong) > (0 if packing.is_stream else len(x) // 2):
        where = f"encoding {name}, then decoding"
        raise mismatch(where, {"x": x[wrong[0]]}, got[wrong[0]], x[wrong[0]], "a round trip")
    if not len(x):
        raise Mismatch(f"every block of {name} that was tried overflows its own encoder")


def _decoded(raw: np.ndarray, dtype: FormatSpec, packing: Packing, order: Any) -> np.ndarray:
    bits = np.unpackbits(raw, 1, bitorder=order)
    values = {field.variable.detail: _items(bits, field, order) for field in packing.fields}
    words = evaluate(packing.decode, {**values, "i": np.arange(packing.count)[None]})
    return evaluate(
        dtype.decode, {"raw": np.broadcast_to(words, (len(raw), packing.count))}
    ).ravel()


def _weights(field: Field, order: Any) -> np.ndarray:
    return np.arange(field.bits, dtype=np.uint64)[:: 1 if order == "little" else -1]


def _items(bits: np.ndarray, field: Field, order: Any) -> np.ndarray:
    """A row of the field's items for each block."""
    own = bits[:, field.start : field.end].reshape(len(bits), -1, field.bits)
    words: np.ndarray = (own << _weights(field, order)).sum(-1)
    if field.type.startswith("int"):
        return cast(words.view(np.int64) << 64 - field.bits >> 64 - field.bits, field.type)
    return words.astype(f"u{np.dtype(field.type).itemsize}").view(field.type)


def _bits(items: np.ndarray, field: Field, rows: int, order: Any) -> np.ndarray:
    words = np.broadcast_to(items, (rows, field.length or 1)).view(f"u{items.itemsize}")
    bits: np.ndarray = (words[..., None] >> _weights(field, order) & 1).astype(np.uint8)
    return bits.reshape(rows, field.end - field.start)
