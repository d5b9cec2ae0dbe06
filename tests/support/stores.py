"""Arrays that are not in memory, and pieces so small that any array has many."""

import contextlib
import importlib

import numpy as np
import pytest

_SIZED = ("layout", "operands", "running", "streaming")


class Dataset:
    """Like another library's: a shape and slicing. It counts how often each chunk is read."""

    def __init__(self, array, chunks):
        self._array, self.chunks = array, chunks
        self.shape, self.dtype = array.shape, array.dtype
        self.readings = np.zeros(
            [-(-n // side) for n, side in zip(array.shape, chunks, strict=True)], int
        )

    def __getitem__(self, box):
        assert all(x.step is None for x in box)
        if self._array[box].size > 1 or any(x.start for x in box):
            pairs = zip(box, self.chunks, strict=True)
            self.readings[*(slice(x.start // n, -(-x.stop // n)) for x, n in pairs)] += 1
        return self._array[box].copy()

    def __setitem__(self, box, values):
        self._array[box] = values


@contextlib.contextmanager
def small_pieces(piece=1 << 10, large=1 << 13):
    """In bytes."""
    with pytest.MonkeyPatch.context() as patch:
        for module in (importlib.import_module(f"genlib.executors.chunks.{x}") for x in _SIZED):
            for name, size in (("PIECE_BYTES", piece), ("LARGE_PIECE_BYTES", large)):
                patch.setattr(module, name, size, raising=False)
        patch.setattr("genlib.arrays.spools.IN_MEMORY_BYTES", large)
        patch.setattr("genlib.arrays.stores._CELL_BYTES", piece // 4)
        yield
