import array
import copy
import ctypes
import gc
import itertools
import mmap
import pickle
import weakref

import ml_dtypes
import numpy as np
import pytest
from hypothesis import given, strategies as st

import genlib as gl
from support import formats
from support.depth import library
from support.formats import NAMES
from support.processes import python


def listed(b):
    return np.asarray(b).tolist()


@pytest.mark.parametrize("name", NAMES)
def test_slicing_elements_and_pickling(name):
    values = (np.arange(24).reshape(2, 3, 4) % 8).astype(formats.value_type(name))
    b = gl.Buffer.copy_of(values, ">" + name)
    for index in (
        1,
        (..., 2),
        (slice(None, None, -1), None, slice(1, 3)),
        (0, slice(0, 0)),
        (1, 2, 3, ...),
    ):
        assert listed(b[index]) == values[index].tolist()
    assert b[1, -1, 1] == values[1, -1, 1] and b[1, -1, 1].dtype == values.dtype
    assert listed(b.T.reshape(6, -1)) == values.T.reshape(6, -1).tolist()
    assert (b.size, b.ndim, len(b), b.nbytes) == (24, 3, 2, 24 * formats.itemsize(name))
    b.T[1:3, 0] = 1
    values.T[1:3, 0] = 1
    for twin in (pickle.loads(pickle.dumps(b.T)), copy.deepcopy(b.T), b.T.copy()):
        assert (twin.dtype, twin.tobytes(), listed(twin)) == (
            b.dtype,
            b.T.tobytes(),
            values.T.tolist(),
        )
    assert listed(gl.Buffer.zeros(2, name)) == [0, 0]


def test_elements_are_exact_and_a_refused_write_changes_nothing():
    b = gl.Buffer.copy_of([2**64 - 1, 2**53 + 1, 3], ">u8")
    assert [int(x) for x in b] == [2**64 - 1, 2**53 + 1, 3]
    for index, value, error in [
        (3, 1, IndexError),
        ((0, 0), 1, IndexError),
        ([0], 1, IndexError),
        (True, 1, IndexError),
        (1.0, 1, IndexError),
        (..., [1, 2, -3], OverflowError),
        (..., [1, 2], ValueError),
        (0, np.nan, OverflowError),
        (0, "1", TypeError),
    ]:
        with pytest.raises(error):
            b[index] = value
    assert listed(b) == [2**64 - 1, 2**53 + 1, 3]


def test_view_address_and_repr():
    b = gl.Buffer.wrap(bytes(range(24)), "u1", shape=(2, -1))
    words = b.view(">u4").view(">int24")
    assert (words.shape, words[1, 0], words.dtype, words.dtype.itemsize) == (
        (2, 4),
        0x0C0D0E,
        ">int24",
        3,
    )
    assert words.address_of(1, -1) == b.address_of() + 21
    assert (
        repr(b.T) == "Buffer([0, 12, 1, 13, 2, 14, ...], dtype='uint8', "
        "shape=(12, 2), strides=(1, 12), readonly=True)"
    )
    with pytest.raises(IndexError):
        b.address_of(2)
    with pytest.raises(ValueError):
        b.T.reshape(5)


@given(
    st.lists(
        st.tuples(
            st.integers(0, 4), st.integers(-9, 9) | st.sampled_from([2**62, -(2**62), 2**63 - 1])
        ),
        max_size=3,
    ),
    st.integers(-1, 26),
)
def test_a_view_is_accepted_exactly_when_it_stays_inside(axes, offset):
    shape, strides = [n for n, _ in axes], [s for _, s in axes]
    starts = [
        offset + sum(i * s for i, s in zip(index, strides, strict=True))
        for index in itertools.product(*map(range, shape))
    ]
    data = bytes(range(24))
    if 0 <= offset <= 24 and all(0 <= start <= 21 for start in starts):
        b = gl.Buffer.wrap(data, ">uint24", shape=shape, strides=strides, offset=offset)
        assert gl.sum(b) == sum(int.from_bytes(data[at : at + 3]) for at in starts)
    else:
        with pytest.raises(ValueError, match="24"):
            gl.Buffer.wrap(data, ">uint24", shape=shape, strides=strides, offset=offset)


@pytest.mark.parametrize(
    "layout",
    [
        {"shape": -2},
        {"shape": (2**40, 2**40)},
        {"shape": (2**62, 2**62), "strides": (0, 0)},
        {"strides": 4},
        {"shape": 2, "strides": (4, 4)},
        {"offset": 1},
        {"shape": (-1, 3)},
    ],
)
def test_other_bad_layouts(layout):
    with pytest.raises(ValueError):
        gl.Buffer.wrap(bytes(16), "i4", **layout)


def test_mmap(tmp_path):
    path = tmp_path / "données 1.raw"
    path.write_bytes(bytes(range(8)))
    with pytest.raises(ValueError, match="read-only"):
        gl.Buffer.mmap(path, ">i2").fill(0)
    gl.Buffer.mmap(path, ">i2", mode="c").fill(9)
    gl.Buffer.mmap(str(path), ">i2", offset=2, shape=2, mode="r+").fill(-1)
    assert path.read_bytes() == b"\x00\x01\xff\xff\xff\xff\x06\x07"
    with pytest.raises(ValueError, match=r"données 1\.raw.*0 to 10, but there are 8"):
        gl.Buffer.mmap(path, ">i2", shape=5)
    for target, mode in ((path, "w+"), (tmp_path, "r")):
        with pytest.raises(ValueError):
            gl.Buffer.mmap(target, "u1", mode=mode)
    path.write_bytes(b"")
    assert gl.sum(gl.Buffer.mmap(path, ">ibm32")) == 0


def test_maps_hold_no_descriptors_and_are_released(tmp_path):
    path = tmp_path / "frame"
    path.write_bytes(b"\0\3")
    code = f"""
import resource
resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64))
print(gl.sum(gl.stack([gl.Buffer.mmap({str(path)!r}, ">i2") for _ in range(2000)])))
print({str(path)!r} in open("/proc/self/maps").read())
"""
    assert python(code).split() == ["6000", "False"]


def test_operators_build_expressions():
    b = gl.Buffer.copy_of([0, 1, 0], ">int24")
    assert (gl.count_nonzero(b == 0), gl.count_nonzero(b != b[::-1]), gl.sum(1 - 2 * b)) == (
        2,
        0,
        1,
    )
    assert (b == None, b != "0", {b: 1}[b]) == (False, True, 1)  # noqa: E711
    with pytest.raises(TypeError, match="truth value"):
        bool(b == 0)
    same = b
    b += 2
    assert b is same and bytes(b) == b"\0\0\2\0\0\3\0\0\2"
    with pytest.raises(TypeError, match="same_kind"):
        b /= 2


def test_views_keep_their_memory():
    owner = np.arange(4, dtype="i8")
    alive = weakref.ref(owner)
    part = np.asarray(gl.Buffer.from_address(owner.ctypes.data, 32, "i8", owner=owner)[1:])
    del owner
    gc.collect()
    assert alive() is not None and part.tolist() == [1, 2, 3]
    del part
    assert alive() is None
    growing, mapped = bytearray(8), mmap.mmap(-1, 8)
    views = [gl.Buffer.wrap(data, "i2")[1:] for data in (growing, mapped)]
    for free in (growing.clear, mapped.close):
        with pytest.raises(BufferError):
            free()
    assert [gl.sum(view) for view in views] == [0, 0]


def test_from_address_refuses_what_cannot_be_memory():
    assert len(gl.Buffer.from_address(0, 0, "f4")) == 0
    for address, nbytes in ((0, 4), (-8, 4), (8, -4), (2**64 - 2, 4), (8, 6)):
        with pytest.raises(ValueError):
            gl.Buffer.from_address(address, nbytes, "f4")


def pairs_of_views(dtype):
    def make():
        return gl.Buffer.copy_of(np.arange(7 * 300 * 41).reshape(7, 300, 41) % 251, dtype)

    picks = [lambda b: b, lambda b: b.T, lambda b: b[::-1, 1:, :40], lambda b: b[0, 0, :5]]
    for first, second in itertools.product(picks, repeat=2):
        yield first(make()), second(make()[::-1])


@pytest.mark.parametrize("dtype", [">int24", "f8"])
def test_bulk_operations_count_in_c_order(dtype):
    for a, b in pairs_of_views(dtype):
        want, theirs = np.array(a).ravel(), np.array(b).ravel()
        if a.size == b.size:
            a.swap(b)
            assert (listed(a.reshape(-1)), listed(b.reshape(-1))) == (
                theirs.tolist(),
                want.tolist(),
            )
            b.swap(a)
        count = a.copy_prefix(b)
        want[:count] = theirs[:count]
        assert count == min(a.size, b.size)
        np.testing.assert_array_equal(np.ravel(a), want)
        to, origins = (np.random.default_rng(0).integers(-x.size, x.size, 3000) for x in (a, b))
        assert a.copy_indexed(to.astype(">i4"), b, origins[::-1]) == 3000
        for i, j in zip(to, origins[::-1], strict=True):
            want[i] = theirs[j]
        np.testing.assert_array_equal(np.ravel(a), want)
        for pattern in (5, [1, 2, 3], range(70_001)):
            assert a.fill(pattern) == a.size
            np.testing.assert_array_equal(np.ravel(a), np.resize(pattern, a.size))


def test_bulk_operations_on_overlapping_views():
    b = gl.Buffer.copy_of(np.arange(90_000).reshape(300, 300), "i8")
    want = np.array(b.T).ravel()[: 299 * 300]
    b[1:].copy_prefix(b.T)
    np.testing.assert_array_equal(np.ravel(b[1:]), want)
    row = gl.Buffer.copy_of([3, 2, 1, 0], "i8")
    row.fill(row[:3][::-1])
    assert listed(row) == [1, 2, 3, 1]
    row.copy_indexed(row, gl.Buffer.copy_of([10**9] * 4, "i8"), range(4))
    assert listed(row) == [1, 10**9, 10**9, 10**9]
    assert row.copy_indexed(itertools.count(1), row, iter([0, 1, 2])) == 3
    assert listed(row) == [1] * 4


def test_refused_bulk_operations_write_nothing():
    a, b = gl.Buffer.copy_of([1, 2, 3], "i2"), gl.Buffer.copy_of([7, 8, 9], "i2")
    frozen = gl.Buffer.wrap(bytes(6), "i2")
    refused = [
        (ValueError, lambda: a.fill([])),
        (OverflowError, lambda: a.fill([0, 40_000])),
        (ValueError, lambda: a.swap(b[:2])),
        (ValueError, lambda: a.swap(frozen)),
        (ValueError, lambda: a[1:].swap(a[:-1])),
        (ValueError, lambda: frozen.copy_prefix(a)),
        (TypeError, lambda: a.copy_prefix(gl.astype(b, ">i2"))),
        (IndexError, lambda: a.copy_indexed([0, 3], b, [0, 1])),
        (IndexError, lambda: a.copy_indexed([0, 1], b, np.array([0, -4]))),
        (IndexError, lambda: a.copy_indexed([0, 1], b, np.array([0, 2**64 - 1], "u8"))),
        (IndexError, lambda: a.copy_indexed([0, 2**70], b, [0, 1])),
        (IndexError, lambda: a.copy_indexed(itertools.count(), b, itertools.repeat(0))),
        (TypeError, lambda: a.copy_indexed([0.0], b, [0])),
        (TypeError, lambda: a.copy_indexed(np.array([True]), b, [0])),
    ]
    for error, call in refused:
        with pytest.raises(error):
            call()
    assert (listed(a), listed(b)) == ([1, 2, 3], [7, 8, 9])


def test_foreign_inputs_are_read_and_written_in_place(tmp_path):
    mapped = np.memmap(tmp_path / "a", ">i2", "w+", shape=4)
    others = [bytearray(4), memoryview(bytearray(16)).cast("h")[::2], array.array("d", [0] * 4)]
    for data in (
        *others,
        mmap.mmap(-1, 4),
        mapped,
        (ctypes.c_float * 4)(),
        np.zeros(4, ml_dtypes.bfloat16),
    ):
        gl.assign(data, [1, 2, 3, 4], casting="unsafe")
        gl.Buffer.wrap(data)[0] = 5
        assert (data[0], gl.sum(data)) == (5, 14)
    assert gl.sum(b"\x01\xff") == 256


def test_unreadable_inputs_are_refused():
    for data in (
        "12",
        None,
        [[1], "a"],
        np.zeros(2, "M8[s]"),
        np.zeros(2, ml_dtypes.int4),
    ):
        with pytest.raises((TypeError, ValueError)):
            gl.sum(data)
    for data in (np.ma.array([1], mask=True), np.array([None]), [1, 2], "12"):
        with pytest.raises(TypeError):
            gl.decode(data, "u1")


def test_array_protocols_and_dlpack():
    b = gl.Buffer.copy_of([[1, 2], [3, 4]], "f4")
    np.asarray(b.T)[0, 1] = 7
    np.from_dlpack(b)[0, 0] = 9
    assert listed(b) == [[9, 2], [7, 4]]

    class OnlyDLPack:
        __dlpack__, __dlpack_device__ = b.__dlpack__, b.__dlpack_device__

    assert gl.max(OnlyDLPack()) == 9
    for dtype in (">f4", "int24"):
        with pytest.raises(BufferError, match="astype"):
            gl.Buffer.zeros(2, dtype).__dlpack__()
    with pytest.raises(ValueError, match="copy"):
        np.asarray(gl.Buffer.zeros(2, "int24"), copy=False)


@pytest.mark.parametrize(
    "name", ["float32", "bfloat16", "float8_e4m3fn", "float8_e5m2", "complex64"]
)
def test_pytorch_tensors_both_ways(name):
    torch = library("torch")
    tensor = torch.arange(6.0).reshape(2, 3).to(getattr(torch, name)).requires_grad_()
    assert gl.sum(tensor.T, 1).tolist() == [3, 5, 7]
    gl.assign(tensor[0], 2)
    back = torch.from_dlpack(gl.Buffer.wrap(tensor))
    assert (back.dtype, back.data_ptr()) == (tensor.dtype, tensor.data_ptr())
    assert back.tolist() == [[2, 2, 2], [3, 4, 5]]
    with pytest.raises(TypeError, match="resolve_conj"):
        gl.sum(torch.ones(2, dtype=torch.complex64).conj())


@pytest.mark.parametrize("dtype", ["int24", "uint12p", "q8_0"])
def test_a_decoded_copy_refuses_writes_that_would_be_lost(dtype):
    buffer = gl.Buffer.zeros(32, dtype)
    with pytest.raises(ValueError, match="read-only"):
        np.asarray(buffer)[0] = 1
    assert np.array(buffer).flags.writeable
