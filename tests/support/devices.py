"""Device arrays of any format and layout, as a foreign library would offer them."""

import numpy as np
import pytest

import genlib as gl

try:
    from genlib.lanes.gpu import SIMULATED, cuda
except ImportError as error:
    pytest.skip(str(error), allow_module_level=True)

needs_device = pytest.mark.skipif(not cuda.is_available(), reason="there is no CUDA GPU here")
needs_hardware = pytest.mark.skipif(
    SIMULATED or not cuda.is_available(), reason="there is no real CUDA GPU here"
)


class Foreign:
    """A copy of all the memory under a Buffer, seen in the same way."""

    def __init__(self, host, misalign=0, **interface):
        host = gl.Buffer.wrap(host)
        reaches = [(n - 1) * step for n, step in zip(host.shape, host.strides, strict=True)]
        before = -sum(min(reach, 0) for reach in reaches) if host.size else 0
        size = sum(map(abs, reaches)) + host.itemsize if host.size else 0
        raw = np.zeros(misalign + size + 1, "u1")
        if size:
            raw[misalign:-1] = gl.Buffer.from_address(host.address_of() - before, size, "u1")
        self.memory, self.offset = cuda.to_device(raw), misalign + before
        self.dtype, self.shape, self.strides = host.dtype, host.shape, host.strides
        self.extra = interface

    @property
    def __cuda_array_interface__(self):
        own = self.memory.__array_interface__ if SIMULATED else self.memory.__cuda_array_interface__
        is_numpys = isinstance(self.dtype, np.dtype)
        return {
            "version": 3,
            "shape": self.shape,
            "strides": self.strides,
            "typestr": self.dtype.str if is_numpys else f"|V{self.dtype.itemsize}",
            "data": (own["data"][0] + self.offset, False),
            **self.extra,
        }

    def view(self, start, shape, strides, dtype=None):
        """Another array over this memory, from `start` bytes past this one's."""
        other = object.__new__(Foreign)
        changes = {"offset": self.offset + start, "shape": shape, "strides": strides}
        other.__dict__ = self.__dict__ | changes | {"dtype": np.dtype(dtype or self.dtype)}
        return other

    def copy_to_host(self):
        raw = self.memory.copy_to_host()
        layout = {"shape": self.shape, "strides": self.strides, "offset": self.offset}
        return gl.Buffer.wrap(raw, self.dtype, **layout)


def fetch(array):
    return np.asarray(array.copy_to_host())
