"""`assign` between host and device. Each side converts what it sends, a slab at a time."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from genlib.arrays.device_views import DeviceView
from genlib.arrays.mapped import is_mapped
from genlib.executors.cuda import allocation, device_driver, device_maps
from genlib.executors.cuda.device_values import Values
from genlib.runtime.format import Format
from genlib.runtime.planning.axes import Shape
from genlib.runtime.planning.routes import conversions
from genlib.runtime.sources import Source, View
from genlib.traversals.maps.writing import check_broadcast, check_fits, converted, write

_SLAB_BYTES = 64 << 20  # enough to hide the cost of a copy's start and of the wait for its end


def upload(target: DeviceView, source: Source, overflow: str) -> None:
    given, to = source.format, target.format
    array = source.array if type(source) is View else converted(source, given)
    check_broadcast(array.shape, target.shape)
    is_verbatim = _is_verbatim(given, to, overflow)
    if 0 in target.shape:
        return
    if overflow == "raise":
        check_fits(View(array, given), to)
    array = np.broadcast_to(array[(0,) * (array.ndim - len(target.shape)) + (...,)], target.shape)
    with device_driver.Queue([target], "assign") as queue:
        for index in _slabs(target.shape, to):
            part, host = target.part(index), array[(*index, ...)]
            host = host[(..., *(slice(None if step else 1) for step in host.strides))]
            if not (is_verbatim and host.flags.c_contiguous):
                host = converted(View(host, given), to, overflow)
            if part.is_contiguous and host.size == math.prod(part.shape):
                queue.upload(part, host)
            else:
                staged = allocation.scratch(target, host.nbytes).packed(host.shape, to)
                queue.upload(staged, host)
                device_maps.run(queue, part, Values.of(staged), "ignore")


def download(target: View, values: Values, overflow: str) -> None:
    if type(target) is not View:  # blocks are packed on the host
        plain = View(np.empty(values.shape, values.format.value), values.format.decoded)
        download(plain, values, "ignore")
        write(target, plain, overflow)
        return
    array, to, like = target.array, target.format, values.views[0]
    device_maps.check(array.shape, to, values, overflow)
    if not array.size:
        return
    is_verbatim = values.formula is None and _is_verbatim(values.format, to, overflow)
    with device_driver.Queue(values.views, "assign") as queue:
        if overflow == "raise" and is_mapped(array) and device_maps.has_misfit(queue, values, to):
            raise device_maps.misfit_error(queue, values, like._replace(format=to))
        for index in _slabs(array.shape, to):
            part, host = values.part(array.shape, index), array[(*index, ...)]
            staged = part.views[0]
            if not (is_verbatim and staged.is_contiguous):
                staged = allocation.scratch(like, host.nbytes).packed(part.shape, to)
                if device_maps.run(queue, staged, part, overflow):
                    raise device_maps.misfit_error(queue, values, staged)
            landing = host if host.flags.c_contiguous else np.empty(host.shape, host.dtype)
            queue.download(landing, staged)
            if landing is not host:
                write(View(host, to), View(landing, to))


def _is_verbatim(given: Format, to: Format, overflow: str) -> bool:
    return not conversions(given, to, overflow) and given is to


def _slabs(shape: Shape, dtype: Format) -> Iterator[tuple[Any, ...]]:
    """Indices of parts, in C order, that are each at most a slab."""
    if math.prod(shape) * dtype.itemsize <= _SLAB_BYTES:
        yield ()
        return
    height = max(1, _SLAB_BYTES // (math.prod(shape[1:]) * dtype.itemsize))
    for start in range(0, shape[0], height):
        yield from ((slice(start, start + height), *rest) for rest in _slabs(shape[1:], dtype))
