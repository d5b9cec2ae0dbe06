"""The public codecs and casts."""

from __future__ import annotations

import operator
from typing import Any, Literal

import numpy as np

from genlib.runtime.formats import Format, named, resolve, swapped
from genlib.runtime.operands import as_bytes, as_operand, as_target
from genlib.runtime.transfer import DONE, replay, transfer

Overflow = Literal["ignore", "raise", "saturate"]
Casting = Literal["no", "equiv", "safe", "same_kind", "unsafe"]


def view_bytes(
    data: Any, dtype: Format, operation: str, count: int = -1, offset: int = 0
) -> np.ndarray:
    """`count` elements of contiguous bytes, or all that follow `offset`."""
    raw, count, offset = as_bytes(data, operation), operator.index(count), operator.index(offset)
    size, left = dtype.itemsize, len(raw) - offset
    if offset < 0 or left < 0:
        raise ValueError(f"{operation}: offset {offset} is outside the {len(raw)} bytes of data")
    if count == -1:
        count = left // size
        if left % size:
            raise ValueError(
                f"{operation}: {left} bytes are {count} {dtype.name} elements of {size} bytes "
                f"and {left % size} left over"
            )
    elif count < 0:
        raise ValueError(f"{operation}: count must be -1 or more, not {count}")
    elif count * size > left:
        raise ValueError(
            f"{operation}: {count} {dtype.name} elements need {count * size} bytes, "
            f"but only {left} follow offset {offset}"
        )
    return np.ndarray(count, dtype._storage, raw, offset)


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
    given = resolve(dtype, "decode")
    source = view_bytes(data, given, "decode", count, offset)
    if out is None:
        result = named(given._codec.value if to is None else resolve(to, "decode").name)
        if result._numpy is None:
            raise TypeError(f"decode gives a NumPy array, which cannot be {result}; use astype")
        out = target = np.empty(len(source), result._value)
        fresh = True
    else:
        (target, result), fresh = as_target(out, "decode", "out"), False
        if to is not None and resolve(to, "decode").name != result.name:
            raise ValueError(f"decode: to is {resolve(to)}, but out is {result}")
        if target.shape != source.shape:
            raise ValueError(
                f"decode: out has shape {target.shape}, but there are {len(source)} elements"
            )
    transfer(target, result, source, given, "ignore", fresh, key)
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
    (source, given), to = as_operand(a, "encode"), resolve(dtype, "encode")
    size, fresh = source.size * to.itemsize, out is None
    if fresh:
        out = raw = np.empty(size, np.uint8)
    else:
        raw = as_bytes(out, "encode", writable="out")
        if len(raw) != size:
            raise ValueError(
                f"encode: {source.size} {to.name} elements need {size} bytes, but out has {len(raw)}"
            )
    transfer(np.ndarray(source.shape, to._storage, raw), to, source, given, overflow, fresh, key)
    return out


def byteswap(a: Any, *, inplace: bool = False) -> Any:
    """Reverse the bytes of each element and keep the dtype, as `ndarray.byteswap` does.

    >>> gl.byteswap(np.array([1, 256], "i2"))
    array([256,   1], dtype=int16)
    """
    if inplace:
        array, dtype = as_target(a, "byteswap", "the array")
        _swap_bytes(array, array, dtype)
        return a
    array, dtype = as_operand(a, "byteswap")
    result = np.empty_like(array, order="A")
    _swap_bytes(result, array, dtype)
    return result if isinstance(a, np.ndarray) else _present(result, dtype)


def _swap_bytes(target: np.ndarray, source: np.ndarray, dtype: Format) -> None:
    dtype = named("uint8") if dtype.itemsize == 1 else dtype
    transfer(target, swapped(dtype), source, dtype, fresh=target is not source)


def astype(a: Any, dtype: Any, *, overflow: Overflow = "ignore") -> Any:
    """A new C-ordered array of `a`'s values: a Buffer where NumPy lacks the format.

    >>> gl.astype(np.array([[1.9, 1e9], [-1.9, np.nan]]).T, "int16")
    array([[    1,    -1],
           [32767,     0]], dtype=int16)
    """
    (source, given), to = as_operand(a, "astype"), resolve(dtype, "astype")
    result = np.empty(source.shape, to._storage)
    transfer(result, to, source, given, overflow, fresh=True)
    return _present(result, to)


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
    target, to = as_target(dst, "assign", "the destination")
    if type(src) in (int, float, complex):
        src, overflow = _weak_scalar(src, to, casting, overflow)
        casting = "unsafe"
    source, given = as_operand(src, "assign")
    if given is not to or casting != "same_kind":
        _check_casting(given, to, casting)
    transfer(target, to, source, given, overflow, key=key)


def _check_casting(given: Format, to: Format, casting: Casting) -> None:
    allowed = np.can_cast(given._value, to._value, casting)
    if casting in ("no", "equiv"):
        allowed = given is to or (casting == "equiv" and given.name == to.name)
    if not allowed:
        raise TypeError(f"cannot cast {given} to {to} according to the rule {casting!r}")


def _weak_scalar(
    number: complex, to: Format, casting: Casting, overflow: Overflow
) -> tuple[Any, Overflow]:
    """A Python number adopts the destination's type if it is of no higher kind, as in NumPy 2."""
    weak = named(np.result_type(to._value, number).name)
    _check_casting(to if weak._value == to._value else weak, to, casting)
    if not isinstance(number, int):
        return number, overflow
    if to._value.kind in "iu" and overflow == "ignore":
        overflow = "raise"
    if -(2**63) <= number < 2**64:
        return number, overflow
    # Rounded to odd, so that the cast still rounds once; a float64 destination needs no help.
    dropped = abs(number).bit_length() - 53
    kept = number >> dropped | bool(number % (1 << dropped))
    if to._value.kind in "iu" and overflow == "raise":
        raise OverflowError(f"the value {number} does not fit in {to.name}")
    return float(number if to.name in ("float64", "complex128") else kept << dropped), overflow


def _present(array: np.ndarray, dtype: Format) -> Any:
    if dtype._numpy is not None:
        return array
    from genlib.runtime.buffer import Buffer  # which is built on this module

    return Buffer._over(array, dtype)
