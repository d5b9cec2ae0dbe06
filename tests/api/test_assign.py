import numpy as np
import pytest
from hypothesis import given, settings, strategies as st

import genlib as gl
from support.depth import examples, sweep
from support.formats import SWEPT, in_both_orders
from support.layouts import lay_out, strided_views
from support.memory import peak_memory

SIZES = sweep(["u1", ">i2", "f4", "f8", "c16"], ">i2", "f4")


def counted(shape, dtype="i8"):
    return (np.arange(np.prod(shape, dtype=int)) % 251).astype(dtype).reshape(shape)


@pytest.mark.filterwarnings("ignore::numpy.exceptions.ComplexWarning")
@settings(max_examples=examples(100, 400))
@given(data=st.data(), layout=strided_views())
def test_any_formats_and_layouts(data, layout):
    source = data.draw(st.sampled_from(in_both_orders(SWEPT)))
    target = data.draw(st.sampled_from([source, "int32", "float32", ">int24", ">float64"]))
    src = lay_out(lambda shape: counted(shape) % 8, source, layout)
    order = data.draw(st.permutations(range(src.ndim)))
    steps = [data.draw(st.sampled_from([1, 1, 1, -1, 2])) for _ in order]
    padding = data.draw(st.sampled_from([0, 0, 1]))
    frame = gl.Buffer.zeros([src.shape[n] * abs(steps[n]) + padding for n in order], target)
    strides = [frame.strides[order.index(n)] * steps[n] for n in range(src.ndim)]
    offset = sum(-s * (n - 1) for s, n in zip(strides, src.shape, strict=True) if s < 0)
    dst = gl.Buffer.wrap(frame, target, shape=src.shape, strides=strides, offset=offset)
    gl.assign(dst, src, casting="unsafe")
    np.testing.assert_array_equal(dst, src)
    assert np.asarray(frame).sum(dtype="c16") == np.asarray(src).sum(dtype="c16")


@pytest.mark.parametrize("dtype", SIZES)
def test_transposes_of_every_size_around_the_block(dtype):
    for rows in (1, 2, 9, 15, 16, 17, 33, 130, 512):
        for columns in (3, 15, 16, 31, 32, 33, 257):
            a = counted((rows, columns), dtype)
            assert gl.astype(a.T, dtype).tobytes() == a.T.tobytes()


@pytest.mark.parametrize("channels", range(2, 9))
@pytest.mark.parametrize("dtype", SIZES[:4])
def test_channels_split_and_join(dtype, channels):
    for length in (9, 31, 33, 5003):
        pixels = counted((length, channels), dtype)
        planes = gl.astype(pixels.T, dtype)
        np.testing.assert_array_equal(planes, pixels.T)
        np.testing.assert_array_equal(gl.astype(planes.T, dtype), pixels)


@pytest.mark.parametrize("pair", sweep(["u1 u1", "f4 f4", ">i2 f4", "f8 f8"], "f4 f4", ">i2 f4"))
def test_transposes_too_large_for_the_caches(pair):
    source, target = pair.split()
    a = counted((3001, 2999), source)
    out = np.empty((2999, 3001), target)
    assert peak_memory(lambda: gl.assign(out, a.T)) < 1 << 20
    np.testing.assert_array_equal(out, a.T)


def test_broadcasting():
    for shape in ((), (1,), (3,), (70, 1), (1, 70, 3), (1, 1, 5, 1, 1)):
        dst = np.zeros((5, 70, 3), ">f4")
        gl.assign(dst, counted(shape, "i2"))
        want = np.zeros_like(dst)
        np.copyto(want, counted(shape, "i2"))
        np.testing.assert_array_equal(dst, want)
    for shape in ((2,), (2, 5, 70, 3), (0,)):
        with pytest.raises(ValueError, match=r"into shape \(5, 70, 3\)"):
            gl.assign(dst, np.ones(shape, "i2"))
    gl.assign(np.zeros((0, 3)), np.ones(3))


@pytest.mark.parametrize("casting", ["no", "equiv", "safe", "same_kind", "unsafe", "sloppy"])
def test_casting_is_checked_as_numpy_does(casting):
    sources = [np.ones(2, d) for d in ("?", "u1", ">i2", "i2", "i8", "f4", "f8")]
    # NumPy allows a Python number under "no", yet refuses it under the looser "equiv".
    for src in sources if casting == "equiv" else [*sources, 1, 1.5, True, 300, -1, [1, 2]]:
        for dtype in ("?", "u1", "i2", "f4"):
            outcomes = []
            for copy in (np.copyto, gl.assign):
                dst = np.zeros(2, dtype)
                try:
                    copy(dst, src, casting=casting)
                    outcomes.append(dst.tolist())
                except (TypeError, ValueError, OverflowError) as error:
                    assert not dst.any()
                    outcomes.append(type(error))
            assert outcomes[0] == outcomes[1], (src, dtype)


def test_dropping_an_imaginary_part_warns():
    with pytest.warns(np.exceptions.ComplexWarning):
        assert gl.astype([1 + 2j], "f4").tolist() == [1]


@settings(max_examples=examples(100, 300))
@given(data=st.data(), rows=st.integers(1, 4), columns=st.sampled_from([1, 3, 40, 9000]))
def test_overlap_gives_the_result_of_copying_first(data, rows, columns):
    memory = counted(40 * rows * columns + 64, "u1")

    def view():
        dtype = np.dtype(data.draw(st.sampled_from(["u2", "u2", ">u2", "u4"])))
        step = data.draw(st.sampled_from([1, 1, 2, -1]))
        whole = np.ndarray((rows, columns * 2), dtype, memory, data.draw(st.integers(0, 9)))
        if data.draw(st.booleans()):
            whole = whole.reshape(-1, rows).T
        return whole[:, ::step][:, :columns]

    dst, src = view(), view()
    want = src.astype(dst.dtype)
    gl.assign(dst, src)
    np.testing.assert_array_equal(dst, want)


def test_overlap_costs_a_temporary_only_when_it_must():
    a = np.zeros((2000, 2000), "i4")
    flat = a.ravel()
    pairs = [(a[1:], a[:-1]), (a[:, :-1], a[:, 1:]), (a[::2], a[1::2]), (a, a), (a.view("f4"), a)]
    for dst, src in [*pairs, (flat[:2_000_000], flat[::2]), (a, a[5])]:
        assert peak_memory(lambda: gl.assign(dst, src)) < 1 << 20  # noqa: B023


def test_overflow_in_place_still_names_the_right_element():
    a = np.array([1, 2, -3, 4], "i4")
    with pytest.raises(OverflowError, match="-3 at index 2"):
        gl.assign(a.view(">u4"), a, casting="unsafe", overflow="raise")


@pytest.mark.parametrize(
    ("dst", "error"),
    [
        ([0], TypeError),
        (np.int8(0), TypeError),
        (b"a", ValueError),
        (np.broadcast_to(0, 2), ValueError),
    ],
)
def test_destination_must_be_writable_memory(dst, error):
    with pytest.raises(error):
        gl.assign(dst, 1)
