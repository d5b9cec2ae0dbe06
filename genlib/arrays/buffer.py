"""Buffer: a typed, strided view over bytes in any format. NumPy does its shape arithmetic."""

from __future__ import annotations

import math
import operator
import os
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np

from genlib.arrays import dlpack, elements, indexed, memory
from genlib.arrays.adapters import torch
from genlib.arrays.dtypes import DType, dtype_of, resolve
from genlib.arrays.mapped import create_file, map_file, mapping_of
from genlib.arrays.memory import ShapeLike
from genlib.arrays.operators import Operators
from genlib.arrays.places import is_instance
from genlib.arrays.slicing_by_dask import is_dask_asking, reader_of
from genlib.arrays.sources import (
    Deferred,
    Viewable,
    as_bytes,
    as_memory,
    as_target,
    as_values,
    as_view,
    check_target,
    has_memory,
)
from genlib.runtime.format import Format
from genlib.runtime.guard import imported
from genlib.runtime.overlap import address_of
from genlib.runtime.sources import View
from genlib.traversals.maps.writing import check_fits, converted, write

_SHOWN = 6


class Buffer(Viewable, Operators):
    r"""A typed, N-dimensional, strided view over bytes, in any format.

    Make one with `wrap`, `mmap`, `from_address`, `empty`, `zeros` or `copy_of`.

    >>> samples = gl.Buffer.wrap(b"\x00\x00\x01\xff\xff\xfe", ">int24")
    >>> samples
    Buffer([1, -2], dtype='>int24', shape=(2,), readonly=True)
    >>> gl.sum(samples)
    np.int64(-1)
    """

    __slots__ = ("__weakref__", "_lent")
    _lent: np.ndarray  # set once its address is out, so that `close` leaves that valid

    def __init__(self, *args: object, **kwargs: object) -> None:
        raise TypeError("make a Buffer with wrap, mmap, from_address, empty, zeros or copy_of")

    @classmethod
    def _over(cls, array: np.ndarray, dtype: Format) -> Buffer:
        self = object.__new__(cls)
        self._array, self._format, self._leaves = array, dtype, (array,)
        return self

    @classmethod
    def _of(cls, view: View) -> Buffer:
        if type(view) is View:
            return cls._over(view.array, view.format)
        return imported("genlib.arrays.block_buffer").over_blocks(view)  # type: ignore[no-any-return]

    @classmethod
    def wrap(
        cls,
        data: Any,
        dtype: Any = None,
        *,
        shape: ShapeLike | None = None,
        strides: ShapeLike | None = None,
        offset: int = 0,
    ) -> Buffer:
        """View `data` without a copy. `strides` and `offset` are in bytes.

        With no layout given, an array whose items are the size of `dtype` keeps its own.
        Otherwise `data` must be contiguous, and is read as 1-D unless there is a `shape`.
        A bit-packed or block format has `strides` only for its leading axes.
        """
        if not has_memory(data):
            raise TypeError(f"Buffer.wrap needs memory to view, not a {type(data).__name__}")
        if is_instance(data, "torch", "Tensor") and data.is_cpu:
            torch.pin(data)
            if data.requires_grad:  # autograd would not see a write
                data = cls._of(torch.read_only_view_of(data, "Buffer.wrap"))
        given = (
            as_view(data, "Buffer.wrap").format if dtype is None else resolve(dtype, "Buffer.wrap")
        )
        has_layout = shape is not None or strides is not None or offset
        if not has_layout and given.block and getattr(data, "_format", None) is given:
            return cls._of(data._view())
        if not (has_layout or given.block or isinstance(data, bytes | bytearray)):
            array = as_memory(data, "Buffer.wrap")
            if array.itemsize == given.itemsize:
                return cls._over(array.view(given.storage), given)
        raw = as_bytes(data, "Buffer.wrap")
        return cls._of(memory.lay_over(raw, given, shape, strides, offset, "Buffer.wrap"))

    @classmethod
    def mmap(
        cls,
        path: str | os.PathLike[str],
        dtype: Any,
        *,
        shape: ShapeLike | None = None,
        strides: ShapeLike | None = None,
        offset: int = 0,
        mode: Literal["r", "r+", "w+", "c"] = "r",
    ) -> Buffer:
        """View a file: read-only ("r"), writing through ("r+"), or copy-on-write ("c").

        "w+" makes a file of zero bytes that just holds `shape`, in place of any old one.
        """
        given = resolve(dtype, "Buffer.mmap")

        def lay_over(raw: np.ndarray) -> View:
            return memory.lay_over(raw, given, shape, strides, offset, os.fspath(path))

        if mode == "w+":
            create_file(path, _end_of(given, shape, strides, offset), lay_over)
        return cls._of(lay_over(map_file(path, "r+" if mode == "w+" else mode)))

    @classmethod
    def from_address(
        cls, address: int, nbytes: int, dtype: Any, *, owner: object = None, readonly: bool = False
    ) -> Buffer:
        """View foreign memory, which the caller vouches for. `owner` is kept alive."""
        given = resolve(dtype, "Buffer.from_address")
        owner = (owner, owner._array) if isinstance(owner, Buffer) else owner  # it may be closed
        raw = np.asarray(memory.Memory(address, nbytes, owner, readonly))
        return cls._of(memory.lay_over(raw, given, None, None, 0, "Buffer.from_address"))

    @classmethod
    def empty(cls, shape: ShapeLike, dtype: Any) -> Buffer:
        """New memory, with whatever it held."""
        given = resolve(dtype, "Buffer.empty")
        return cls._of(memory.packed_view(memory.as_shape(shape), given, "Buffer.empty"))

    @classmethod
    def zeros(cls, shape: ShapeLike, dtype: Any) -> Buffer:
        """New memory in which every element is 0."""
        given = resolve(dtype, "Buffer.zeros")
        if given.block:
            return cls._of(elements.clear(cls.empty(shape, given)._view()))
        array, zero = np.zeros(shape, given.storage), elements.zero(given)
        if any(zero.tobytes()):
            write(View(array, given), View(zero, given), fresh=True)
        return cls._over(array, given)

    @classmethod
    def copy_of(cls, values: Any, dtype: Any = None) -> Buffer:
        """A C-ordered copy. A value that `dtype` cannot hold raises OverflowError."""
        to = None if dtype is None else resolve(dtype, "Buffer.copy_of")
        source = as_values(values, to, "Buffer.copy_of")
        own = source.format.decoded if isinstance(values, Deferred) else source.format
        return cls._of(memory.stored_as(source, to or own, "raise", "Buffer.copy_of"))

    @property
    def dtype(self) -> Any:
        """A NumPy dtype, or else an object with `name` and `itemsize` that equals its name."""
        return dtype_of(self._format) if self._format.numpy is None else self._format.numpy

    @property
    def shape(self) -> tuple[int, ...]:
        return self._array.shape

    @property
    def strides(self) -> tuple[int, ...]:
        return self._array.strides

    @property
    def ndim(self) -> int:
        return self._array.ndim

    @property
    def size(self) -> int:
        return self._array.size

    @property
    def itemsize(self) -> Any:
        return self._array.itemsize

    @property
    def nbytes(self) -> int:
        return self._array.nbytes

    @property
    def readonly(self) -> bool:
        return not self._array.flags.writeable

    @property
    def T(self) -> Buffer:
        return self._over(self._array.T, self._format)

    def reshape(self, *shape: Any) -> Buffer:
        """A view in another shape; as in NumPy, a copy where the strides allow no view."""
        try:
            return self._over(self._array.reshape(*shape, copy=False), self._format)
        except ValueError:
            np.broadcast_to(0, self.shape).reshape(*shape)  # a wrong size raises before any copy
            return self.copy().reshape(*shape)

    def view(self, dtype: Any) -> Buffer:
        """The same bytes in another format. A change of item size resizes the last axis."""
        given, array = resolve(dtype, "Buffer.view"), self._array
        if given.itemsize != array.itemsize or given.block:
            array = array.view(np.uint8)
        if given.block:
            return self._of(memory.blocks_over(array, given, "Buffer.view"))
        return Buffer._over(array.view(given.storage), given)

    def copy(self) -> Buffer:
        """A writable, C-ordered copy of the bytes."""
        return reader_of(self) if is_dask_asking() else self._copy()

    def tobytes(self) -> bytes:
        """The stored bytes of the elements, in C order."""
        return (self if self._array.flags.c_contiguous else self.copy())._array.tobytes()

    __bytes__ = tobytes

    def address_of(self, *index: int) -> int:
        """The address of an element. Indices left off the end are 0."""
        self._lent = self._array
        return address_of(self._select(tuple(map(operator.index, index))))

    def copy_prefix(self, src: Any) -> int:
        """Copy as many of `src`'s first elements as fit, and return how many."""
        return elements.copy_prefix(
            self._writable(self._array), self._peer(src, "copy_prefix"), self._format
        )

    def swap(self, other: Any) -> None:
        """Exchange contents with `other`, which has the same format and size."""
        as_target(other, "swap", "the other array")
        elements.swap(self._writable(self._array), self._peer(other, "swap"), self._format)

    def fill(self, pattern: Any) -> int:
        """Repeat a scalar or a sequence over every element, and return how many there are."""
        target = self._writable(self._array)
        source = as_values(pattern, self._format, "fill")
        if 0 in source.shape:
            raise ValueError("fill: the pattern is empty")
        elements.fill(target, converted(source, self._format, "raise").ravel(), self._format)
        return self.size

    def copy_indexed(self, dst_indices: Iterable[int], src: Any, src_indices: Iterable[int]) -> int:
        """`self[i] = src[j]` in turn until either runs out of indices, which count in C order."""
        source = self._peer(src, "copy_indexed")
        return indexed.copy_indexed(self._writable(self._array), dst_indices, source, src_indices)

    def flush(self) -> None:
        """If this maps a file for writing, wait until what was written is on the disk."""
        if not self.readonly and (found := mapping_of(self._array)):
            found.file.flush()

    def close(self) -> None:
        """Flush, and let go of the memory. Views of it stay valid, and keep it until they go."""
        try:
            self.flush()
        finally:
            imported("genlib.arrays.closing").release(self)

    def __enter__(self) -> Self:
        self._view()  # refuses a closed one
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __len__(self) -> int:
        return len(self._array)

    def __iter__(self) -> Iterator[Any]:
        return map(self.__getitem__, range(len(self)))

    def __getitem__(self, index: Any) -> Any:
        parts = index if isinstance(index, tuple) else (index,)
        picked = self._over(self._select(parts), self._format)
        return picked if picked.shape or any(p is ... for p in parts) else picked._values()[()]

    def __setitem__(self, index: Any, values: Any) -> None:
        target = self._writable(self._select(index if isinstance(index, tuple) else (index,)))
        source = as_values(values, self._format, "Buffer")
        if target.ndim or type(source) is not View or source.shape:
            check_fits(source, self._format)
            write(View(target, self._format), source, "raise")
        else:  # one element is quicker to convert aside than to try first
            target[()] = converted(source, self._format, "raise")

    def __repr__(self) -> str:
        shown = [str(value) for value in self._head(min(self.size, _SHOWN))]
        listed = ", ".join(shown + ["..."] * (self.size > _SHOWN))
        layout = "" if self._array.flags.c_contiguous else f", strides={self.strides}"
        access = ", readonly=True" if self.readonly else ""
        return f"Buffer([{listed}], dtype='{self._format}', shape={self.shape}{layout}{access})"

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickle, (self.tobytes(), dtype_of(self._format), self.shape)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        if self._format.numpy is not None:
            return np.array(self._array.view(), dtype, copy=copy)
        if copy is False:
            raise ValueError(f"NumPy lacks {self._format}, so its values need a copy")
        values = np.asarray(self._values(), dtype)
        values.flags.writeable = bool(copy)  # or a write meant for the Buffer would be lost
        return values

    @property
    def __array_interface__(self) -> dict[str, Any]:
        if self._format.numpy is None:
            raise AttributeError(f"NumPy lacks {self._format}")
        self._lent = self._array
        return self._array.__array_interface__

    @property
    def __array_struct__(self) -> Any:
        """NumPy prefers this, and it holds the memory itself, where the other holds only `self`."""
        if self._format.numpy is None:
            raise AttributeError(f"NumPy lacks {self._format}")
        return self._array.__array_struct__

    if not TYPE_CHECKING:  # or a checker would accept any misspelt name

        def __getattr__(self, name: str) -> Any:
            is_like_an_array = name == "__array_ufunc__" and is_dask_asking()
            return None if is_like_an_array else object.__getattribute__(self, name)

    def __dlpack__(self, **options: Any) -> Any:
        return dlpack.export(self._array, self._format, options)

    def __dlpack_device__(self) -> tuple[int, int]:
        return self._array.__dlpack_device__()

    def _copy(self) -> Buffer:
        return self._over(elements.copy(self._array, self._format), self._format)

    def _values(self) -> np.ndarray:
        return imported("genlib").astype(self, self._format.decoded)  # type: ignore[no-any-return]

    def _head(self, count: int) -> Iterable[Any]:
        head = np.empty(count, self._array.dtype)
        elements.copy_prefix(head, self._array, self._format)
        return self._over(head, self._format)._values()

    def _select(self, parts: tuple[Any, ...]) -> np.ndarray:
        """Always a view, even of one element."""
        basic = [memory.basic_index(part) for part in parts]
        picked: np.ndarray = self._array[(*basic, *[...] * all(p is not ... for p in basic))]
        return picked

    def _writable(self, part: np.ndarray) -> np.ndarray:
        if self.readonly:
            raise ValueError("the Buffer is read-only")
        check_target(part, part, "Buffer", "the view")
        return part

    def _peer(self, other: Any, operation: str) -> np.ndarray:
        view = as_view(other, operation)
        if (given := view.format) is not self._format:
            raise TypeError(f"{operation} needs equal formats, not {self._format} and {given}")
        return view.array


def present(view: View) -> Any:
    """An array for the caller: its own, or a Buffer where NumPy lacks the format."""
    return Buffer._of(view) if view.format.numpy is None else view.array


def _end_of(dtype: Format, shape: ShapeLike | None, strides: ShapeLike | None, offset: int) -> int:
    """The bytes that a layout needs, if it is one."""
    if shape is None or min(memory.as_shape(shape), default=0) < 0:
        raise ValueError(f"Buffer.mmap: mode 'w+' needs the whole shape, not {shape}")
    extents, storage = memory.stored_shape(memory.as_shape(shape), dtype, "Buffer.mmap")
    nbytes = math.prod(extents) * storage.itemsize
    if nbytes and strides is not None:
        steps = zip(extents, (*memory.as_shape(strides), 1), strict=False)  # 1 for a row's bytes
        nbytes = sum(max((extent - 1) * step, 0) for extent, step in steps) + storage.itemsize
    return max(operator.index(offset), 0) + nbytes


def _unpickle(data: bytes, dtype: DType, shape: tuple[int, ...]) -> Buffer:
    return Buffer.wrap(bytearray(data), dtype, shape=shape)
