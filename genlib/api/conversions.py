"""The public codecs and casts."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy import ndarray

from genlib.runtime.orders import swapped
from genlib.runtime.sources import View
from genlib.storage.arrays import (
    Repeatable,
    Viewable,
    as_bytes,
    as_target,
    as_values,
    as_view,
)
from genlib.storage.buffer import present
from genlib.storage.casting import (
    Casting,
    Overflow,
    assigned,
    check_decode_target,
    check_encode_target,
    check_python_integers,
    decoded_format,
)
from genlib.storage.foreign import backend_for, kind_of
from genlib.storage.formats import resolve, verbatim
from genlib.storage.labels import check_labels
from genlib.storage.memory import packed_view, stored_as, stored_bytes, vector_over
from genlib.storage.shortcuts import DONE, replay, write_new, write_under


def decode(
    data: Any, dtype: Any, *, to: Any = None, count: int = -1, offset: int = 0, out: Any = None
) -> Any:
    r"""Copy bytes in the format `dtype` into a 1-D native array, casting on the way.

    `offset` is in bytes and `count` in elements. `to` defaults to `out`'s dtype, else to the
    format's value type. `out` is 1-D, and is returned.

    >>> gl.decode(b"\x00\x01\xff\xfe", ">i2", to="float32")
    array([ 1., -2.], dtype=float32)
    """
    key = None if offset or out is None else replay(("decode", dtype, to, count), out, data)
    if key is DONE:
        return out
    if backend := backend_for(data, out):
        return backend.decode(data, dtype, to, count, offset, out)
    given = resolve(dtype, "decode")
    vector = vector_over(as_bytes(data, "decode"), given, count, offset, "decode")
    if fresh := out is None:
        out = np.empty(vector.shape, decoded_format(given, to).value)
    if key is None and (key := replay((given, to, fresh), out, vector.array)) is DONE:
        return out
    target = as_target(out, "decode", "out")
    check_decode_target(target.shape, target.format, to, *vector.shape)
    write_under(key, None, target, vector, "ignore", fresh)
    return out


def encode(a: Any, dtype: Any, *, overflow: Overflow = "raise", out: Any = None) -> Any:
    r"""The bytes of `a` in the format `dtype`, in C order, as a 1-D uint8 array.

    A value that the format cannot hold raises OverflowError, unless `overflow` is "saturate"
    or "ignore". `out` is any writable, contiguous memory of the exact size, and is returned.
    In a bit-packed format, each row starts on a byte.

    >>> bytes(gl.encode([1, -2], ">i2"))
    b'\x00\x01\xff\xfe'
    >>> gl.encode([1, 40000], ">i2")
    Traceback (most recent call last):
    OverflowError: the value 40000 at index 1 does not fit in int16
    """
    key = replay(("encode", dtype, overflow), out, a)
    if key is DONE:
        return out
    if backend := backend_for(a, out):
        return backend.encode(a, dtype, overflow, out)
    to = resolve(dtype, "encode")
    is_repeatable = key is None and (type(a) is ndarray or isinstance(a, Repeatable))
    source = None if is_repeatable else as_values(a, to, "encode")
    shape, fresh = (a.shape if source is None else source.shape) or (1,), out is None
    if fresh:
        out = raw = np.empty(stored_bytes(shape, to, "encode"), np.uint8)
    else:
        raw = as_bytes(out, "encode", writable="out")
        check_encode_target(len(raw), shape, to)
    target = packed_view(shape, to, "encode", raw)
    if source is None:
        write_new(target, a, overflow, fresh, "encode")
    else:
        write_under(key, a, target, source, overflow, fresh)
    return out


def byteswap(a: Any, *, inplace: bool = False) -> Any:
    """Reverse the bytes of each element and keep the dtype, as `ndarray.byteswap` does.

    >>> gl.byteswap(np.array([1, 256], "i2"))
    array([256,   1], dtype=int16)
    """
    if kind_of(a) == "dask":
        return backend_for(a).byteswap(a, inplace)
    view = as_target(a, "byteswap", "the array") if inplace else as_view(a, "byteswap")
    if view.format.block:
        raise TypeError(f"byteswap: the elements of {view.format} share bytes; use gl.astype")
    result = view.array if inplace else np.empty_like(view.array, order="A")
    if (key := replay(("byteswap", view.format, inplace), result, view.array)) is not DONE:
        dtype = verbatim(view.format)
        write_under(
            key, None, View(result, swapped(dtype)), View(view.array, dtype), "ignore", not inplace
        )
    return (
        a
        if inplace
        else result
        if isinstance(a, np.ndarray)
        else present(View(result, view.format))
    )


def astype(a: Any, dtype: Any, *, overflow: Overflow = "ignore") -> Any:
    """A new C-ordered array of `a`'s values: a Buffer where NumPy lacks the format.

    >>> gl.astype(np.array([[1.9, 1e9], [-1.9, np.nan]]).T, "int16")
    array([[    1,    -1],
           [32767,     0]], dtype=int16)
    """
    if backend := backend_for(a):
        return backend.astype(a, dtype, overflow)
    to = resolve(dtype, "astype")
    if type(a) is ndarray or isinstance(a, Repeatable):
        result = packed_view(a.shape, to, "astype")  # type: ignore[union-attr]
        write_new(result, a, overflow, True, "astype")
    else:
        source = as_values(a, to, "astype")
        check_python_integers(a, source, to, overflow)
        result = stored_as(source, to, overflow, "astype")
    return present(result)


def assign(
    dst: Any, src: Any, *, casting: Casting = "same_kind", overflow: Overflow = "ignore"
) -> None:
    """Broadcast `src` into `dst`, casting and swapping bytes in the same pass.

    `casting` is checked as by `np.copyto`. If the two overlap, the result is that of copying
    `src` first.

    >>> planes = np.empty((3, 2), "f4")
    >>> gl.assign(planes, np.array([[1, 2, 3], [4, 5, 6]], ">i2").T)
    >>> planes.tolist()
    [[1.0, 4.0], [2.0, 5.0], [3.0, 6.0]]
    """
    if type(dst) is not ndarray and isinstance(dst, Viewable):
        key = replay((casting, overflow, dst._signature()), dst._array, src)
    else:
        key = replay((casting, overflow), dst, src)
    if key is DONE:
        return
    if backend := backend_for(dst, src):
        backend.assign(dst, src, casting, overflow)
        return
    if type(dst) is not ndarray:
        check_labels("assign", [dst, src])
    target = as_target(dst, "assign", "the destination")
    write_under(key, src, target, assigned(src, target.format, casting, overflow), overflow)
