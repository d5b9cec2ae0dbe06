"""A kernel that touched one byte too many would kill the process here."""

import sys

import numpy as np
import pytest

import genlib as gl
from support import formats
from support.depth import sweep
from support.memory import guarded

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs mprotect")
MEMORY = guarded(1 << 17) if sys.platform != "win32" else None


def against_guards(shape, dtype):
    nbytes = gl.Buffer.empty(shape, dtype).nbytes
    for memory in (MEMORY[:nbytes], MEMORY[len(MEMORY) - nbytes :]):
        yield gl.Buffer.wrap(memory, dtype, shape=shape)


@pytest.mark.parametrize("dtype", formats.in_both_orders(sweep(formats.NAMES, "int24", "float32")))
def test_vectors(dtype):
    for length in range(135):
        ones = np.ones(length, formats.value_type(dtype[1:]))
        for a in against_guards(length, dtype):
            gl.assign(a, ones)
            assert gl.sum(a) == gl.sum(a[::-1]) == length
            gl.assign(a[::-1], ones)
            assert gl.astype(a[::-1], ones.dtype).all()


@pytest.mark.parametrize("dtype", sweep(["u1", ">i2", ">int24", ">f4", ">f8"], ">i2", ">f4"))
def test_matrices(dtype):
    for rows in (2, 3, 8, 17, 33, 70):
        for columns in (2, 3, 7, 17, 33, 70):
            ones = gl.Buffer.copy_of(np.ones((columns, rows)), dtype)
            for a in against_guards((rows, columns), dtype):
                gl.assign(a, ones.T)
                assert a.T.tobytes() == ones.tobytes()
                assert set(gl.sum(a, 0)) == {rows} and set(gl.sum(a, 1)) == {columns}


@pytest.mark.parametrize("dtype", sweep(["u1", ">i2", "f4", ">f8"], ">i2"))
def test_items_a_few_bytes_apart(dtype):
    size = np.dtype(dtype).itemsize
    for stride in range(size + 1, 4 * size + 2):
        for rows, length in [(3, 40), *((1, n) for n in (1, 7, 8, 9, 16, 17, 32, 33, 100))]:
            strides = length * stride + 5, stride
            span = (rows - 1) * strides[0] + (length - 1) * stride + size
            for memory in (MEMORY[:span], MEMORY[len(MEMORY) - span :]):
                np.frombuffer(memory, "u1")[:] = np.random.default_rng(span).integers(0, 256, span)
                a = np.ndarray((rows, length), dtype, memory, strides=strides)
                assert gl.astype(a, dtype).tobytes() == a.tobytes()
