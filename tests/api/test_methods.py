import importlib

import numba
import numpy as np
import pytest

import genlib as gl
import genlib_kernels
from genlib_kernels.reduce import float32
from support.depth import sweep
from support.formats import in_both_orders, stored
from support.reference import formats_of

STEPS = {"sum": np.add, "prod": np.multiply, "min": np.minimum, "max": np.maximum}


@pytest.mark.parametrize("op", STEPS)
def test_dispatch_for_every_format(op):
    for dtype in in_both_orders(sweep(formats_of(op), "int16"))[:: 1 if op == "sum" else 3]:
        row = stored(np.arange(37) % 3 + 1, dtype)
        whole = getattr(gl, op)(row)
        first, last, default = getattr(genlib_kernels, f"{op}_methods")(dtype)
        assert (
            last(row) == getattr(genlib_kernels, f"monotonic_{op}")(dtype, row.tobytes()) == whole
        )
        acc = np.full(37, 2, whole.dtype)
        want = STEPS[op](acc, np.asarray(row).astype(acc.dtype))
        first(acc, row)
        np.testing.assert_array_equal(acc, want)
        assert default(acc[0], acc[2]) == STEPS[op](acc[0], acc[2])
        assert default(acc[0], acc[2]).dtype == whole.dtype


def test_typed_kernels_read_a_row_in_its_own_byte_order():
    for dtype in ("<f4", ">f4"):
        assert float32.sum_last(np.frombuffer(np.ones(10, dtype).tobytes(), dtype)) == 10


def test_typed_kernels_check_their_arguments():
    acc, row = np.zeros(3, "f4"), np.ones(3, "f4")
    refused = [
        (TypeError, lambda: float32.sum_last(row.astype("f8"))),
        (ValueError, lambda: float32.sum_last(row[None])),
        (ValueError, lambda: float32.max_last(row[:0])),
        (TypeError, lambda: float32.sum_first(acc.astype("f8"), row)),
        (ValueError, lambda: float32.sum_first(acc, row[:2])),
        (ValueError, lambda: float32.sum_first(np.broadcast_to(acc, 3), row)),
        (ValueError, lambda: float32.sum_default(row, 1)),
        (TypeError, lambda: float32.sum_default(1j, 1)),
        (OverflowError, lambda: genlib_kernels.max_methods("i2")[2](70_000, 1)),
        (gl.UnsupportedDTypeError, lambda: genlib_kernels.max_methods("c8")),
        (ValueError, lambda: genlib_kernels.monotonic_sum("f4", bytes(6))),
    ]
    for error, call in refused:
        with pytest.raises(error):
            call()
    assert not acc.any()


@pytest.mark.parametrize(
    ("op", "name"),
    sweep(
        [("sum", "float32"), ("max", "int16"), ("prod", "complex64"), ("min", "bool")],
        ("sum", "float32"),
    ),
)
def test_typed_kernels_inside_njit(op, name):
    module = importlib.import_module(f"genlib_kernels.reduce.{name}")
    first, last, default = (
        getattr(module, f"{op}_{step}") for step in ("first", "last", "default")
    )

    @numba.njit
    def reduce_both_ways(a, acc):
        for row in a[1:]:
            first(acc, row)
        return default(last(a[0]), last(a[1]))

    base = (np.arange(3 * 70).reshape(3, 70) % 7 == 0) + np.ones((), name)
    for a in (base, base[:, ::-2]):
        acc = getattr(gl, op)(a[:1], 0)
        assert reduce_both_ways(a, acc) == getattr(gl, op)(a[:2])
        np.testing.assert_array_equal(acc, getattr(gl, op)(a, 0))


def test_njit_callers_are_checked_too():
    sum_first, max_last = float32.sum_first, float32.max_last
    fold, extreme = numba.njit(lambda a, b: sum_first(a, b)), numba.njit(lambda a: max_last(a))
    a = np.arange(100, dtype="f4")
    fold(a[1:], a[:-1])
    assert a[1:].tolist() == list(range(1, 199, 2))
    for call in (lambda: fold(a, a[1:]), lambda: extreme(a[:0])):
        with pytest.raises(ValueError):
            call()
    with pytest.raises(numba.TypingError, match="must be 1-D float32"):
        fold(a, a.astype("f8"))
