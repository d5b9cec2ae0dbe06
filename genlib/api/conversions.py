"""The public codecs and casts."""

from __future__ import annotations

import math
from collections.abc import Hashable
from typing import Any, Literal

import numpy as np

from genlib.runtime.formats import Format, named, resolve, swapped, verbatim
from genlib.runtime.transfer import DONE, check_fits, converted, replay, transfer
from genlib.storage.arrays import Deferred, Operand, as_bytes, as_operand, as_target, as_values
from genlib.storage.buffer import present
from genlib.storage.foreign import backend_for, kind_of
from genlib.storage.memory import vector_over

Overflow = Literal["ignore", "raise", "saturate"]
Casting = Literal["no", "equiv", "safe", "same_kind", "unsafe"]


def decode(
    data: Any, dtype: Any, *, to: Any = None, count: int = -1, offset: int = 0, out: Any = None
) -> Any:
    r"""Copy bytes in the format `dtype` into a 1-D native array, casting on the way.

    `offset` is in bytes and `count` in elements. `to` defaults to `out`'s dtype, else to the
    format's value type. `out` is 1-D, and is returned.

    >>> gl.decode(b"\x00\x01\xff\xfe", ">i2", to="float32")
    array([ 1., -2.], dtype=float32)
    """
    key = None if offset else replay(("decode", dtype, to, count), out, data)
    if key is DONE:
        return out
    if backend := backend_for(data, out):
        return backend.decode(data, dtype, to, count, offset, out)
    given = resolve(dtype, "decode")
    source = vector_over(as_bytes(data, "decode"), given, count, offset, "decode")
    fresh = out is None
    if fresh:
        result = decoded_format(given, to)
        out = target = np.empty(len(source), result._value)
    else:
        target, result = as_target(out, "decode", "out")
        check_decode_target(target.shape, result, to, len(source))
    transfer(target, result, source, given, "ignore", fresh, key)
    return out


def decoded_format(given: Format, to: Any) -> Format:
    result = named(given._codec.value if to is None else resolve(to, "decode").name)
    if result._numpy is None:
        raise TypeError(f"decode gives a NumPy array, which cannot be {result}; use astype")
    return result


def check_decode_target(shape: tuple[int, ...], dtype: Format, to: Any, count: int) -> None:
    if to is not None and resolve(to, "decode").name != dtype.name:
        raise ValueError(f"decode: to is {resolve(to)}, but out is {dtype}")
    if shape != (count,):
        raise ValueError(f"decode: out has shape {shape}, but there are {count} elements")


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
    shape = source._shape if isinstance(source, Deferred) else source[0].shape
    size, fresh = math.prod(shape) * to.itemsize, out is None
    if fresh:
        out = raw = np.empty(size, np.uint8)
    else:
        raw = as_bytes(out, "encode", writable="out")
        check_encode_target(len(raw), math.prod(shape), to)
    target = np.ndarray(shape, to._storage, raw)
    if isinstance(source, Deferred):
        source._write((target, to), overflow, fresh)
    else:
        transfer(target, to, *source, overflow, fresh, key)
    return out


def check_encode_target(nbytes: int, count: int, to: Format) -> None:
    if nbytes != count * to.itemsize:
        raise ValueError(
            f"encode: {count} {to.name} elements need {count * to.itemsize} bytes, "
            f"but out has {nbytes}"
        )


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
    array, dtype = as_operand(a, "byteswap")
    result = np.empty_like(array, order="A")
    _swap_bytes(result, array, dtype)
    return result if isinstance(a, np.ndarray) else present(result, dtype)


def _swap_bytes(target: np.ndarray, source: np.ndarray, dtype: Format) -> None:
    dtype = verbatim(dtype)
    transfer(target, swapped(dtype), source, dtype, fresh=target is not source)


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
        return present(*a._materialise(to, overflow))
    return present(converted(*as_values(a, to, "astype"), to, overflow), to)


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
    if type(dst) is np.ndarray and isinstance(src, Deferred):
        key: Hashable = casting, overflow, dst.shape, dst.strides, dst.dtype
        if dst.flags.writeable and src._replay(key, dst):
            return
    elif (key := replay((casting, overflow), dst, src)) is DONE:
        return
    if backend := backend_for(dst, src):
        backend.assign(dst, src, casting, overflow)
        return
    target, to = as_target(dst, "assign", "the destination")
    if isinstance(src, Deferred):
        check_casting(src._format, to, casting)
        src._write((target, to), overflow, False, key)
        return
    transfer(target, to, *assigned(src, to, casting, overflow), overflow, key=key)


def assigned(src: Any, to: Format, casting: Casting, overflow: str) -> Operand:
    """`src` as an operand, if it may be assigned to that format."""
    source, given = as_values(src, to, "assign")
    if type(src) in (int, float, complex):
        # As in NumPy 2, a Python number takes the destination's type if it is of no higher kind.
        weak = np.result_type(to._value, type(src)(0))
        check_casting(to if weak == to._value else named(weak.name), to, casting)
        if type(src) is int and to._value.kind in "iu" and overflow == "ignore":
            check_fits(source, given, to)
    else:
        check_casting(given, to, casting)
    return source, given


def check_casting(given: Format, to: Format, casting: Casting) -> None:
    if given is to and casting == "same_kind":
        return
    allowed = np.can_cast(given._value, to._value, casting)
    if casting in ("no", "equiv"):
        allowed = given is to or (casting == "equiv" and given.name == to.name)
    if not allowed:
        raise TypeError(f"cannot cast {given} to {to} according to the rule {casting!r}")
