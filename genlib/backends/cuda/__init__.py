"""The public functions on device arrays. Their arguments are checked as on the host."""

from __future__ import annotations

import math
from typing import Any

from genlib.backends.cuda import allocation, transfers
from genlib.backends.cuda.device_folds import reduce
from genlib.backends.cuda.device_maps import write
from genlib.backends.cuda.device_values import BlockValues, Values, values_of
from genlib.backends.cuda.device_views import DeviceView, as_bytes, as_target, as_view, is_on_device
from genlib.runtime.orders import Format
from genlib.storage.arrays import as_target as as_host_target
from genlib.storage.casting import (
    Casting,
    assigned,
    check_casting,
    check_decode_target,
    check_encode_target,
    decoded_format,
)
from genlib.storage.foreign import refusal
from genlib.storage.formats import resolve
from genlib.storage.memory import count_elements

__all__ = [
    "assign",
    "astype",
    "decode",
    "encode",
    "leaf",
    "reduce",
    "values_of",
    "with_nan_extremes",
]


def leaf(a: Any) -> tuple[DeviceView, Format]:
    view = as_view(a, "lazy")
    return view, view.format


def assign(dst: Any, src: Any, casting: Casting, overflow: str) -> None:
    if not is_on_device(dst):
        host = as_host_target(dst, "assign", "the destination")
        values = values_of(src, "assign")
        check_casting(values.format, host.format, casting, src)
        transfers.download(host, values, overflow)
        return
    target = as_target(dst, "assign", "the destination")
    if is_on_device(src):
        values = values_of(src, "assign")
        check_casting(values.format, target.format, casting, src)
        write(target, values, overflow)
    else:
        transfers.upload(target, assigned(src, target.format, casting, overflow), overflow)


def astype(a: Any, dtype: Any, overflow: str) -> Any:
    values = values_of(a, "astype")
    result = allocation.allocate(values.views[0], values.shape, resolve(dtype, "astype"), "astype")
    write(result, values, overflow)
    return result.owner


def decode(data: Any, dtype: Any, to: Any, count: int, offset: int, out: Any) -> Any:
    given, raw = resolve(dtype, "decode"), as_bytes(as_view(data, "decode"), "decode")
    count = count_elements(raw.shape[0], given, count, offset, "decode")
    if out is None:
        target = allocation.allocate(raw, (count,), decoded_format(given, to), "decode")
    else:
        target = as_target(out, "decode", "out")
        check_decode_target(target.shape, target.format, to, count)
    if given.block:
        blocks = raw.packed((given.block.nbytes(count),), raw.format, int(offset))
        write(target, BlockValues((count,), given, (blocks,)), "ignore")
    else:
        write(target, Values.of(raw.packed((count,), given, int(offset))), "ignore")
    return target.owner


def encode(a: Any, dtype: Any, overflow: str, out: Any) -> Any:
    to, values = resolve(dtype, "encode"), values_of(a, "encode")
    if to.block:
        raise refusal(f"encoding {to}", "cuda")
    count = math.prod(values.shape)
    if out is None:
        raw = allocation.allocate(values.views[0], (count * to.itemsize,), resolve("u1"), "encode")
    else:
        raw = as_bytes(as_target(out, "encode", "out"), "encode")
        check_encode_target(raw.shape[0], values.shape, to)
    write(raw.packed(values.shape, to), values, overflow)
    return raw.owner


def with_nan_extremes(a: Any, *results: Any) -> tuple[Any, ...]:
    """The results of `stats`. Integers have no NaN, so the extremes of none are floats."""
    values, (*counts, _, _, total, mean, std) = values_of(a, "stats"), results
    if values.format.value.kind == "f" or 0 not in values.shape or 0 in mean.shape:
        return results
    return *counts, *(astype(mean, "float64", "ignore") for _ in range(2)), total, mean, std
