"""Other libraries' arrays that are not in memory, but have a shape and can be sliced."""

from __future__ import annotations

import operator
import threading
from typing import Any

import numpy as np

from genlib.arrays.chunked import Chunked
from genlib.arrays.metadata import Metadata, Unwrapped
from genlib.arrays.stores import Store
from genlib.runtime.planning.axes import Shape
from genlib.traversals.boxes import Box

# Few of them can be used from two threads, and netCDF4 cannot even for two files.
_lock = threading.RLock()


class Foreign(Store):
    """An element says what its pieces are like, since its own `dtype` may be the stored one."""

    def __init__(self, given: Any, chunk: Any = None, has_mask: bool = False) -> None:
        self.given, self.shape = given, tuple(map(operator.index, given.shape))
        self.chunk = _chunk(chunk or getattr(given, "chunks", None), len(self.shape))
        with _lock:
            first = np.asanyarray(given[tuple(slice(0, min(x, 1)) for x in self.shape)])
        self.values = first.dtype
        self.has_mask = has_mask or isinstance(first, np.ma.MaskedArray)
        fields = [("values", self.values), ("mask", bool)]
        self.dtype = np.dtype(fields, align=True) if self.has_mask else self.values

    def read_into(self, box: Box, out: np.ndarray) -> None:
        with _lock:
            piece = np.asanyarray(self.given[box])
        kind = type(self.given).__name__
        if piece.shape != out.shape:
            raise ValueError(f"a slice of this {kind} has shape {piece.shape}, not {out.shape}")
        if not np.can_cast(piece.dtype, self.values) or (np.ma.is_masked(piece) > self.has_mask):
            raise TypeError(
                f"a slice of this {kind} has a mask or a type, {piece.dtype}, that its first "
                f"element, of {self.values}, does not allow for; read it whole first"
            )
        if self.has_mask:
            out["values"], out["mask"] = np.ma.getdata(piece), np.ma.getmask(piece)
        else:
            out[...] = piece

    @property
    def limits(self) -> list[float] | None:
        """Of the floats that it takes, if it packs them as integers, as netCDF4 does."""
        stored = np.dtype(getattr(self.given, "dtype", self.values))
        if not (stored.kind in "iu" and self.values.kind == "f"):
            return None
        is_unsigned = str(getattr(self.given, "_Unsigned", "")).lower() == "true"
        ends = np.iinfo(f"u{stored.itemsize}" if is_unsigned else stored)
        scale, bias = getattr(self.given, "scale_factor", 1), getattr(self.given, "add_offset", 0)
        return sorted(x * float(scale) + float(bias) for x in (ends.min, ends.max))

    def write(self, box: Box, values: np.ndarray) -> None:
        if self.has_mask and (limits := self.limits):  # then only the mask can stand for NaN
            values = np.ma.fix_invalid(values.clip(limits[0], limits[1]), fill_value=limits[0])
        with _lock:
            self.given[box] = values


def unwrapped(given: Any, chunk: Any = None, has_mask: bool = False) -> Unwrapped:
    """What is not an array of numbers, such as labels of text, is read at once."""
    if (
        not all(given.shape or [0])
        or (store := Foreign(given, chunk, has_mask)).values.kind in "OSTUMm"
    ):
        whole = np.asanyarray(given[(slice(None),) * len(given.shape)])
        return Unwrapped(whole if np.ma.is_masked(whole) else np.ma.getdata(whole))
    if not store.has_mask:
        return Unwrapped(Chunked.of(store))
    return Unwrapped(
        Chunked.of(store, "values"), Chunked.of(store, "mask"), Metadata(is_masked=True)
    )


def _chunk(stated: Any, rank: int) -> Shape:
    is_usable = isinstance(stated, tuple | list) and len(stated) == rank
    return (
        tuple(stated)
        if is_usable and all(type(x) is int and x > 0 for x in stated)
        else (1,) * rank
    )
