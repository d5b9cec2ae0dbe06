"""Every window of an array, by padding it with NumPy."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

import genlib as gl
from support.chunks import scattered

MODES = {"reflect": "symmetric", "mirror": "reflect", "nearest": "edge", "wrap": "wrap"}
MODES |= {"constant": "constant", None: "constant"}
SOURCES = {
    "array": np.asarray,
    "reversed Fortran": lambda a: np.asfortranarray(np.flip(a).astype(">f4"))[
        (np.s_[::-1],) * a.ndim
    ],
    "expression": lambda a: gl.lazy(a + 1) - np.ones(a.shape[-1], a.dtype),
    "stack": lambda a: gl.stack(list(a)),
    "taken": lambda a: gl.take(a[::-1], np.arange(len(a))[::-1], axis=0),
    "dask": scattered,
}


def windows_of(a, sides, mode, cval=0, center=True, keep=True):
    """In float64 with NaN for what is left out, along a last axis. `sides` goes by axis."""
    axes, widths = sorted(sides), [(0, 0)] * a.ndim
    for axis, side in sides.items():
        ahead = (side - 1) // 2 * center
        widths[axis] = side - 1 - ahead, ahead
    outside = {"constant_values": cval if mode else np.nan} if MODES[mode] == "constant" else {}
    padded = np.pad(np.where(keep, a.astype("f8"), np.nan), widths, MODES[mode], **outside)
    return sliding_window_view(padded, [sides[n] for n in axes], axes).reshape(*a.shape, -1)
