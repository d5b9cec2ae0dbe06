"""NumPy's .npy files."""

from __future__ import annotations

import io

from numpy.lib import format as npy

from genlib.files.writers.parts import Data, Order, Part
from genlib.fusion.pickling import leaves_of
from genlib.runtime.format import Format
from genlib.runtime.planning.axes import Shape
from genlib.runtime.sources import View


def parts(order: Order) -> list[Part]:
    order.fields(())
    values, own = order.values, order.values._format
    dtype = order.dtype or (own if own.numpy is not None else own.decoded)
    # As in `np.save`, what lies in Fortran order stays so.
    arrays = [x for x in leaves_of(values) if len(x.shape) > 1]
    is_fortran = bool(arrays) and all(
        type(x) is View and x.shape == values.shape and x.array.flags.fnc for x in arrays
    )
    return [head(dtype, values.shape, is_fortran), Data(values, dtype, is_fortran)]


def head(dtype: Format, shape: Shape, fortran_order: bool) -> bytes:
    """NumPy pads it, so that it has the same length for a vector of any size."""
    if dtype.numpy is None:
        raise ValueError(f"a .npy file cannot hold {dtype}; safetensors or a raw file may")
    header = io.BytesIO()
    fields = {"descr": dtype.numpy.str, "fortran_order": fortran_order, "shape": shape}
    npy.write_array_header_1_0(header, fields)
    return header.getvalue()
