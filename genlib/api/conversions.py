"""The public codecs and casts."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from genlib.runtime.orders import Format, swapped
from genlib.runtime.sources import View
from genlib.runtime.writing import converted, write
from genlib.storage.arrays import Deferred, as_bytes, as_target, as_values, as_view
from genlib.storage.buffer import present
from genlib.storage.casting import (
    Casting,
    Overflow,
    assigned,
    check_casting,
    check_decode_target,
    check_encode_target,
    decoded_format,
)
from genlib.storage.foreign import backend_for, kind_of
from genlib.storage.formats import resolve, verbatim
from genlib.storage.memory import vector_over
from genlib.storage.shortcuts import DONE, replay, write_expression, write_under


def decode(
    data: Any, dtype: Any, *, to: Any = None, count: int = -1, offset: int = 0, out: Any = None
) -> Any:
    r"""Copy bytes in the format `dtype` into a 1-D native array, casting on the way.

    `offset` is in bytes and `count` in elements. `to` defaults to `out`'s dtype, else to the
    format's value type. `out` is 1-D, and is returned.

    >>> gl.decode(b"\x00\x01\xff\xfe", ">i2", to="float32")
    array([ 1., -2.], dtype=float32)
    """
    is_plain = type(data) is np.ndarray and not offset
    key = replay(("decode", dtype, to, count), out, data) if is_plain else None
    if key is DONE:
        return out
    if backend := backend_for(data, out):
        return backend.decode(data, dtype, to, count, offset, out)
    given = resolve(dtype, "decode")
    source = View(vector_over(as_bytes(data, "decode"), given, count, offset, "decode"), given)
    fresh = out is None
    if fresh:
        target = View.empty(source.shape, decoded_format(given, to))
        out = target.array
    else:
        target = as_target(out, "decode", "out")
        check_decode_target(target.shape, target.format, to, len(source.array))
    write_under(key, None, target, source, "ignore", fresh)
    return out


def encode(a: Any, dtype: Any, *, overflow: Overflow = "raise", out: Any = None) -> Any:
    r"""The bytes of `a` in the format `dtype`, in C order, as a 1-D uint8 array.

    A value that the format cannot hold raises OverflowError, unless `overflow` is "saturate"
    or "ignore". `out` is any writable, contiguous memory of the exact size, and is returned.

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
    source = a if isinstance(a, Deferred) else as_values(a, to, "encode")
    shape = source._shape if isinstance(source, Deferred) else source.shape
    size, fresh = math.prod(shape) * to.itemsize, out is None
    if fresh:
        out = raw = np.empty(size, np.uint8)
    else:
        raw = as_bytes(out, "encode", writable="out")
        check_encode_target(len(raw), math.prod(shape), to)
    target = View(np.ndarray(shape, to.storage, raw), to)
    if isinstance(source, Deferred):
        write_expression(target, source, overflow, fresh)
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
    if inplace:
        array, dtype = as_target(a, "byteswap", "the array")
        _swap_bytes(array, array, dtype)
        return a
    array, dtype = as_view(a, "byteswap")
    result = np.empty_like(array, order="A")
    _swap_bytes(result, array, dtype)
    return result if isinstance(a, np.ndarray) else present(result, dtype)


def _swap_bytes(target: np.ndarray, source: np.ndarray, dtype: Format) -> None:
    dtype = verbatim(dtype)
    write(View(target, swapped(dtype)), View(source, dtype), fresh=target is not source)


def astype(a: Any, dtype: Any, *, overflow: Overflow = "ignore") -> Any:
    """A new C-ordered array of `a`'s values: a Buffer where NumPy lacks the format.

    >>> gl.astype(np.array([[1.9, 1e9], [-1.9, np.nan]]).T, "int16")
    array([[    1,    -1],
           [32767,     0]], dtype=int16)
    """
    if backend := backend_for(a):
        return backend.astype(a, dtype, overflow)
    to = resolve(dtype, "astype")
    if isinstance(a, Deferred):
        write_expression(result := View.empty(a._shape, to), a, overflow, fresh=True)
        return present(*result)
    return present(*converted(as_values(a, to, "astype"), to, overflow))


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
    key = replay((casting, overflow), dst, src)
    if key is DONE:
        return
    if backend := backend_for(dst, src):
        backend.assign(dst, src, casting, overflow)
        return
    target = as_target(dst, "assign", "the destination")
    if isinstance(src, Deferred) and type(dst) is not np.ndarray:
        check_casting(src._format, target.format, casting)
        write_expression(target, src, overflow, fresh=False)
    else:
        write_under(key, src, target, assigned(src, target.format, casting, overflow), overflow)
