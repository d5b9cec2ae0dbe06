"""A value that its destination cannot hold raises OverflowError, and nothing is written."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import genlib as gl
from support.depth import full_only, sweep

UNTOUCHED = 7


def late_misfit(columns):
    """Only the last column's results pass int8: its sum, extremes, median and index."""
    a = np.zeros((201, columns), "i2")
    a[:, -1] = np.arange(201) + 100
    return a


CALLS = {
    "sum": lambda a, out: gl.sum(a, 0, out=out),
    "mean": lambda a, out: gl.mean(a, 0, out=out),
    "argmax": lambda a, out: gl.argmax(a, 0, out=out),
    "minmax": lambda a, out: gl.minmax(a, 0, out=(np.empty(out.shape, "i2"), out)),
    "masked": lambda a, out: gl.sum(a, 0, out=out, where=np.ones(a.shape[1], bool)),
    "median": lambda a, out: gl.median(a, 0, out=out),
    "picked": lambda a, out: gl.quantile(a, 1, 0, method="lower", out=out),
    "cumsum": lambda a, out: gl.cumsum(a[-1], out=out),
    "rolling": lambda a, out: gl.rolling(gl.max, a[-1], window=3, out=out),
    "grouped": lambda a, out: gl.grouped(gl.sum, a[-1], by=np.arange(len(out)), out=out),
    "expression": lambda a, out: gl.sum(gl.lazy(a) + 0, 0, out=out),
    "stack": lambda a, out: gl.sum(gl.stack(a[-3:]), 0, out=out),
    "fused": lambda a, out: gl.fuse(lambda x: np.sum(x + x, axis=0))(a, out=out),
}


@pytest.mark.parametrize("columns", [5, *sweep([300_000])])
@pytest.mark.parametrize("call", sweep(CALLS, "sum", "argmax", "median", "cumsum", "fused"))
def test_an_integer_out(call, columns):
    a, out = late_misfit(columns), np.full(columns, UNTOUCHED, "i1")
    CALLS[call](np.zeros_like(a), out)  # which leaves a plan for the next call to repeat
    assert not out.any()
    out[:] = UNTOUCHED
    with pytest.raises(OverflowError):
        CALLS[call](a, out)
    assert (out == UNTOUCHED).all()


@pytest.mark.parametrize("dtype", ["uint8", ">int24", "uint4p"])
def test_the_sign_and_any_format_of_out_count(dtype):
    out = gl.Buffer.zeros(2, dtype)
    gl.sum([[7, 0], [8, 3]], 0, out=out)
    with pytest.raises(OverflowError):
        gl.sum([[1, -(2**23)], [1, -1]], 0, out=out)
    assert np.asarray(out).tolist() == [15, 3]


@pytest.mark.parametrize("values", [[1, 300], (1, -129), [[1, 2], [3, 128]], range(126, 130, 2)])
def test_python_integers_in_a_list(values):
    out = np.full(np.shape(values), UNTOUCHED, "i1")
    for attempt in (lambda: gl.assign(out, values), lambda: gl.astype(values, "i1")):
        with pytest.raises(OverflowError):
            attempt()
    assert (out == UNTOUCHED).all()
    gl.assign(out, values, overflow="saturate")
    assert_array_equal(out, np.clip(values, -128, 127))


@full_only
@pytest.mark.parametrize(
    ("dtype", "top"),
    [
        ("uint8", 255),
        (">int24", 2**23 - 1),
        ("uint12p", 4095),
        ("i8", 2**63 - 1),
        ("u8", 2**64 - 1),
    ],
)
def test_a_buffers_operators(dtype, top):
    buffer = gl.Buffer.copy_of([1, top - 1], dtype)
    buffer += 1
    for op, other in (("add", 1), ("mul", 2), ("lshift", 1), ("pow", 2)):
        with pytest.raises(OverflowError):
            getattr(buffer, f"__i{op}__")(other)
    assert np.asarray(buffer).tolist() == [2, top]
    buffer -= 2
    assert np.asarray(buffer).tolist() == [0, top - 2]


def test_an_unsigned_buffer_does_not_go_below_zero():
    for dtype in ("u1", "u8"):
        buffer = gl.Buffer.copy_of([5, 0], dtype)
        with pytest.raises(OverflowError):
            buffer -= 1
        assert np.asarray(buffer).tolist() == [5, 0]


@pytest.mark.parametrize("mapper", [gl.Buffer.mmap, np.memmap])
def test_a_mapped_file_is_checked_first(tmp_path, mapper):
    length, path = 1_000_000, tmp_path / "out.raw"
    path.write_bytes(bytes(length))
    target, values = mapper(path, "i1", mode="r+"), np.ones(length, "i4")
    target = np.asarray(target)  # which no longer says that it is mapped
    gl.assign(np.empty(length, "i1"), values, overflow="raise")  # leaves a plan to repeat
    values[-1] = 999
    for attempt in (
        lambda: gl.assign(target, values, overflow="raise"),
        lambda: gl.encode(values, "i1", out=target),
    ):
        with pytest.raises(OverflowError, match="999999"):
            attempt()
    assert path.read_bytes() == bytes(length)


def test_a_destination_that_overlaps_its_source_is_checked_first():
    a = np.ones(1_000_000, "i4")
    gl.assign(a.view("u4"), a, casting="unsafe", overflow="raise")
    a[-1] = 2**30
    before = a.copy()
    for target, source in ((a.view("i2")[: len(a)], a), (a, gl.lazy(a) * 4)):
        with pytest.raises(OverflowError):
            gl.assign(target, source, overflow="raise")
    assert_array_equal(a, before)
