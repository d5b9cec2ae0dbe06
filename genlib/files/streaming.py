"""Statistics and conversions of a stream of chunks."""

from __future__ import annotations

import io
from collections.abc import Iterable
from typing import IO

import numpy as np
from numpy.lib import format as npy

from genlib.api.summaries import Stats, as_stats
from genlib.backends import partials
from genlib.files.reading import Input
from genlib.runtime import registry
from genlib.runtime.misfits import misfits_counted_from
from genlib.runtime.orders import Format
from genlib.runtime.planning.axes import Shape
from genlib.runtime.requests import Request, settle
from genlib.runtime.sources import View
from genlib.runtime.writing import write


def statistics(dtype: Format, chunks: Iterable[np.ndarray]) -> Stats:
    request = Request(registry.built_in().reductions["stats"])
    call = settle(request, (1,), [dtype])
    so_far: list[partials.Partial] = []
    for chunk in chunks:
        so_far = [partials.merge(call, [*so_far, partials.take(call, [View(chunk, dtype)])])]
    return as_stats([result[0] for result in partials.finish(call, so_far)], not so_far[0].length)


def convert(
    source: Input,
    chunks: Iterable[np.ndarray],
    to: Format,
    overflow: str,
    sink: IO[bytes],
    as_npy: bool,
) -> int:
    """Returns the number of elements."""
    shape = (0,) if source.shape is None else source.shape
    if as_npy:
        sink.write(_npy_header(to, shape, source.fortran_order))
    elif source.fortran_order and sum(extent > 1 for extent in shape) > 1:
        raise ValueError(
            f"{source.name} is in Fortran order, so its raw elements would come out transposed; "
            "give DST a name that ends in .npy"
        )
    buffer, count = np.empty(source.chunk_length, to.storage), 0
    for chunk in chunks:
        with misfits_counted_from((count,)):
            write(View(buffer[: len(chunk)], to), View(chunk, source.dtype), overflow)
        sink.write(buffer[: len(chunk)].view(np.uint8).data)
        count += len(chunk)
    if as_npy and source.shape is None:
        sink.seek(0)
        sink.write(_npy_header(to, (count,), False))
    sink.flush()
    return count


def _npy_header(dtype: Format, shape: Shape, fortran_order: bool) -> bytes:
    """NumPy pads it, so that it has the same length for a vector of any size."""
    if dtype.numpy is None:
        raise ValueError(f"a .npy file cannot hold {dtype}; give DST another name for raw bytes")
    header = io.BytesIO()
    fields = {"descr": dtype.numpy.str, "fortran_order": fortran_order, "shape": shape}
    npy.write_array_header_1_0(header, fields)
    return header.getvalue()
