"""The public codecs and casts."""

from __future__ import annotations

from typing import Any

import numpy as np

from genlib.api.job import Job
from genlib.api.public import public
from genlib.arrays.casting import Casting, Overflow
from genlib.arrays.dtypes import resolve
from genlib.arrays.hints import Values
from genlib.arrays.places import is_instance
from genlib.operations.casts import Assign, Byteswap, Cast, Decode, Encode
from genlib.traversals.byte_streams import Packing, Unpacking
from genlib.traversals.over import Elements


@public
def decode(
    data: Any, dtype: Any, *, to: Any = None, count: int = -1, offset: int = 0, out: Any = None
) -> Job[Values]:
    r"""Copy bytes in the format `dtype` into a 1-D native array, casting on the way.

    `offset` is in bytes and `count` in elements. `to` defaults to `out`'s dtype, else to the
    format's value type. `out` is 1-D, and is returned.

    >>> gl.decode(b"\x00\x01\xff\xfe", ">i2", to="float32")
    array([ 1., -2.], dtype=float32)
    """
    over = Unpacking(resolve(dtype, "decode"), count, offset)
    return Job(Decode(to), {"data": data}, over, out=out)


@public
def encode(a: Any, dtype: Any, *, overflow: Overflow = "raise", out: Any = None) -> Job[Values]:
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
    return Job(Encode(resolve(dtype, "encode"), overflow), {"a": a}, Packing(), out=out)


@public
def byteswap(a: Any, *, inplace: bool = False) -> Job[Values]:
    """Reverse the bytes of each element and keep the dtype, as `ndarray.byteswap` does.

    >>> gl.byteswap(np.array([1, 256], "i2"))
    array([256,   1], dtype=int16)
    """
    has_dtype = isinstance(a, np.ndarray) or is_instance(a, "dask.array", "Array")
    operation = Byteswap(a.dtype if has_dtype else None)
    return Job(operation, {"a": a}, Elements(), out=a if inplace else None)


@public
def astype(a: Any, dtype: Any, *, overflow: Overflow = "ignore") -> Job[Values]:
    """A new C-ordered array of `a`'s values: a Buffer where NumPy lacks the format.

    >>> gl.astype(np.array([[1.9, 1e9], [-1.9, np.nan]]).T, "int16")
    array([[    1,    -1],
           [32767,     0]], dtype=int16)
    """
    return Job(Cast(resolve(dtype, "astype"), overflow), {"a": a}, Elements())


@public
def assign(
    dst: Any, src: Any, *, casting: Casting = "same_kind", overflow: Overflow = "ignore"
) -> Job[None]:
    """Broadcast `src` into `dst`, casting and swapping bytes in the same pass.

    `casting` is checked as by `np.copyto`. If the two overlap, the result is that of copying
    `src` first.

    >>> planes = np.empty((3, 2), "f4")
    >>> gl.assign(planes, np.array([[1, 2, 3], [4, 5, 6]], ">i2").T)
    >>> planes.tolist()
    [[1.0, 4.0], [2.0, 5.0], [3.0, 6.0]]
    """
    if dst is None:
        raise TypeError("assign: the destination must be an array, not None")
    return Job(Assign(casting, overflow), {"src": src}, Elements(), out=dst)
