"""Copies, casts and expressions on a device, against the CPU's."""

import gc
import itertools
import math
import re
import weakref

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st

import genlib as gl
from genlib_kernels._manifest import PACKAGE
from support.depth import examples, sweep
from support.devices import SIMULATED, Foreign, cuda, fetch, needs_device, needs_hardware
from support.formats import NAMES, assert_same, itemsize, orders, stored
from support.layouts import lay_out, strided_views
from support.projects import build

pytestmark = [
    needs_device,
    pytest.mark.filterwarnings("ignore::RuntimeWarning"),  # NumPy's, inside the simulator
]

EDGES = [0, 0.5, 1, 1.5, 127.5, 255, 449, 465, 2049, 32768, 61440, 65520, 2.0**23, 2.0**31]
EDGES += [2.0**63, 2.0**64, 3.4e38, 1e76, 2.0**-25, 3e-3, 1e-40, 1 + 2.0**-8 + 2.0**-40, math.inf]


def samples(dtype):
    """Values at the edges of every range, and random bits."""
    edges = stored([*EDGES, *(-x for x in EDGES), math.nan], dtype).tobytes()
    noise = np.random.default_rng(0).bytes(18 * itemsize(dtype[1:]))
    return gl.Buffer.wrap(edges + noise, dtype)


def values(data, dtype):
    return gl.decode(data, dtype).tolist()


@pytest.mark.filterwarnings("ignore::numpy.exceptions.ComplexWarning")
@pytest.mark.parametrize("source", sweep(NAMES, "float32"))
def test_every_pair_of_formats(source, monkeypatch, tune):
    if SIMULATED:  # where each thread is a real one. Compiled code would be cached with the change.
        monkeypatch.setitem(PACKAGE.modules["cuda/kernels.py"].loaded.__dict__, "MAX_THREADS", 4)
    tune("layouts._MAX_BLOCKS", 1)
    rng = np.random.default_rng(NAMES.index(source))
    for target, overflow in itertools.product(
        sweep(NAMES, "int16", "ibm32"), ("ignore", "saturate")
    ):
        given, to = (rng.choice(list(orders(name))) + name for name in (source, target))
        host = samples(given)
        got = fetch(gl.encode(Foreign(host), to, overflow=overflow))
        assert_same(values(got, to), values(gl.encode(host, to, overflow=overflow), to), host)


@pytest.mark.parametrize("target", sweep(NAMES, "int16"))
def test_misfits_are_named_as_on_the_host(target):
    for source in ("<float64", ">int64", "<complex64"):
        host = samples(source)[:24].reshape(4, 6).T
        try:
            gl.encode(host, target)
        except OverflowError as error:
            with pytest.raises(OverflowError, match=re.escape(str(error))):
                gl.encode(Foreign(host), target)
        else:
            assert len(gl.encode(Foreign(host), target)) == 24 * itemsize(target)


@pytest.mark.parametrize("name", sweep(NAMES, "int24"))
def test_decode_at_any_offset_and_swaps_keep_every_bit(name):
    raw = np.random.default_rng(1).integers(0, 256, 41 * itemsize(name) + 8, "u1")
    for order, offset in itertools.product(orders(name), (0, 1, 4)):
        options = {"count": 41 - offset, "offset": offset}
        got = fetch(gl.decode(cuda.to_device(raw), order + name, **options))
        want = gl.decode(raw, order + name, **options)
        assert got.dtype == want.dtype
        assert_same(got.tolist(), want.tolist())
    big = gl.Buffer.wrap(raw, f">{name}", shape=40)
    assert bytes(fetch(gl.encode(Foreign(big), f"<{name}"))) == bytes(gl.encode(big, f"<{name}"))


def counting(shape):
    return np.arange(math.prod(shape)).reshape(shape) % 101


@settings(max_examples=examples(3, 25))
@given(strided_views(), st.sampled_from(["u1", ">i2", "int24", "f4", ">f8", "c16"]), st.data())
def test_any_layout(layout, dtype, data):
    source = lay_out(counting, dtype, layout)
    to = data.draw(st.sampled_from([dtype, ">c8"] if dtype == "c16" else [dtype, "u1", ">f4"]))
    spaced = gl.Buffer.zeros((2, *source.shape, data.draw(st.sampled_from([1, 1, 2]))), to)
    target = Foreign(spaced[..., 0], data.draw(st.sampled_from([0, 0, 1])))
    gl.assign(target, Foreign(source), casting="unsafe")
    np.testing.assert_array_equal(fetch(target), np.stack([source, source]))
    assert np.count_nonzero(fetch(target.memory)) == np.count_nonzero(
        gl.encode(target.copy_to_host(), to)
    )


@pytest.mark.parametrize("dtype", sweep(["u1", ">i2", "int24", "f8", "c16"], ">i2"))
def test_transposes_through_tiles(dtype):
    host = stored(counting((2, 67, 75)), dtype)
    flipped = gl.Buffer.wrap(
        host, dtype, shape=(2, 75, 67), strides=[host.strides[n] for n in (0, 2, 1)]
    )
    assert bytes(fetch(gl.encode(Foreign(flipped), dtype))) == flipped.tobytes()


def test_loops_stride_over_a_small_grid(tune):
    tune("layouts._MAX_BLOCKS", 1)
    a = counting((3, 40, 70)).astype("f4")
    views = a.T, a.reshape(-1)[1:], a[:, ::3, ::2], a, a[:, :, :5], a.transpose(0, 2, 1)
    for view in views[: examples(3, 6)]:
        np.testing.assert_array_equal(fetch(gl.astype(Foreign(view), "i2")), view)


@needs_hardware
@pytest.mark.parametrize("dtype", sweep(["u1", ">i2", "f4", "f8", "c16"], ">i2"))
def test_arrays_that_fill_the_gpu(dtype):
    a = np.random.default_rng(0).integers(0, 100, (3, 1001, 1400)).astype(dtype)
    tall, deep = a.reshape(-1, 3), a.reshape(-1, 2, 3)
    for view in (a, a[:, 1:, 3:], a[::-1, ::2, ::-3], a.T, a.mT, tall.T, tall[:, :2], deep.mT):
        for to in (dtype, "c8" if dtype == "c16" else "f4"):
            np.testing.assert_array_equal(fetch(gl.astype(Foreign(view), to)), view)


def test_overlap_gives_the_result_of_copying_first():
    host = np.arange(1600, dtype="i4")
    for target, source in (
        ((4, (1599,), (4,)), (0, (1599,), (4,))),
        ((0, (40, 40), (160, 4)), (0, (40, 40), (4, 160))),
        ((0, (1600,), (4,)), (6396, (1600,), (-4,))),
        ((0, (1600,), (4,), "f4"), (0, (1600,), (4,))),
        ((0, (800,), (8,), "f8"), (0, (800,), (4,))),
        ((0, (40, 40), (160, 4)), (160, (40,), (4,))),
    ):
        memory, want = Foreign(host), host.copy()
        gl.assign(memory.view(*target), memory.view(*source))
        pair = [np.ndarray(v[1], (*v, "i4")[3], want, v[0], v[2]) for v in (target, source)]
        pair[0][...] = pair[1].copy()
        np.testing.assert_array_equal(fetch(memory), want)


def test_transfers_in_slabs(monkeypatch):
    monkeypatch.setattr("genlib.executors.cuda.transfers._SLAB_BYTES", 100)
    host = counting((3, 2, 40)).astype(">i2")
    for source in (host, host[::-1, :, ::-1], host[0, 0], host[:, :1, :1], 7, gl.lazy(host) * 2):
        want = np.empty(host.shape, "f4")
        gl.assign(want, source)
        for layout in (np.zeros(host.shape, "f4"), np.zeros(host.shape, ">f8", "F")):
            device = Foreign(layout)
            gl.assign(device, source)
            gl.assign(layout, device)
            assert np.array_equal(fetch(device), want) and np.array_equal(layout, want)
    gl.assign(want, gl.lazy(Foreign(host[0])) + 1)
    np.testing.assert_array_equal(want[2], host[0] + 1)
    host[2, 1, 5] = 300
    for dst, src in ((Foreign(host.astype("i1")), host), (host.astype("i1"), Foreign(host))):
        with pytest.raises(OverflowError, match=r"300 at index \(2, 1, 5\)"):
            gl.assign(dst, src, overflow="raise")


def test_empty_and_scalar_shapes():
    assert gl.astype(Foreign(np.empty((0, 3))), "f4").shape == (0, 3)
    one = Foreign(np.array(2.5))
    gl.assign(one, gl.lazy(one) * 3)
    assert fetch(gl.astype(one, "i2")) == 7


def test_an_expression_is_one_kernel(monkeypatch):
    from genlib.executors.cuda.device_driver import Queue

    a, b = stored(counting((6, 40)), ">int24"), np.linspace(1, 2, 40).astype(">f2")
    c = counting((6, 1)).astype("c16")

    def formula(a, b, c):
        return np.where(a > 9, (a - 3) / b, np.sqrt(b)) + c * 2j

    launches, launch = [], Queue.launch
    monkeypatch.setattr(Queue, "launch", lambda *args: launches.append(launch(*args)))
    e = formula(*(gl.lazy(Foreign(x)) for x in (a, b, c)))
    want = formula(*map(gl.lazy, (a, b, c))).evaluate()
    np.testing.assert_allclose(fetch(e.evaluate()), want, 1e-15)
    assert len(launches) == 1 and "def bind(" in e.source()
    raw = Foreign(np.array([10, -1, 30], ">i2"))
    np.testing.assert_array_equal(
        fetch(gl.astype(gl.scaled(raw, 0.5, 1, missing=-1), "f4")), [6, np.nan, 16]
    )


def test_a_plan_serves_other_arrays_and_constants(monkeypatch):
    def run(start, scale, misalign=0):
        host = np.arange(start, start + 6, dtype="f4")
        a, out = Foreign(host, misalign), Foreign(np.zeros(6, "c16"))
        gl.assign(out, gl.lazy(a) * np.complex128(scale))
        assert fetch(out).tolist() == (host * scale).tolist()
        assert gl.sum(gl.lazy(a) * scale.real) == host.sum() * scale.real
        return weakref.ref(a)

    given = run(0, 2 + 1j)
    with monkeypatch.context() as patch:
        patch.delattr("genlib.executors.cuda.layouts.Arrangement.place")  # which planning needs
        run(7, -3 + 5j)
    run(1, 4j, misalign=1)
    run(2, 1 + 4j, misalign=4)
    gc.collect()
    assert given() is None


def test_a_users_format(tmp_path):
    declared = 'carrier = "int16"\nvalue = "float32"\ndecode = "float32(raw) / 128"\n'
    build(tmp_path, f'[format.q8_7]\n{declared}encode = "int16(x * 128)"')
    raw = gl.encode(Foreign(np.array([1.5, -2])), ">q8_7")
    assert bytes(fetch(raw)) == b"\x00\xc0\xff\x00"
    assert fetch(gl.decode(raw, ">q8_7")).tolist() == [1.5, -2]
    assert gl.sum(Foreign(gl.Buffer.wrap(fetch(raw), ">q8_7"))) == -0.5


def test_nothing_falls_back_to_the_host():
    host = np.ones(4, "f4")
    device = cuda.to_device(host)
    for call in (
        lambda: gl.median(device),
        lambda: gl.sum([device, device]),
        lambda: gl.byteswap(device),
        lambda: gl.stack([device, device]),
        lambda: (gl.stack([host, host]) + device).evaluate(),
        lambda: gl.Buffer.wrap(device),
        lambda: gl.Buffer.copy_of(gl.lazy(device) + 1),
        lambda: gl.Buffer.empty(4, "f4").fill(gl.lazy(device) + 1),
    ):
        with pytest.raises(TypeError, match=r"no GPU kernel.*gl\.assign"):
            call()
    for call in (
        lambda: (gl.lazy(device) + host).evaluate(),
        lambda: gl.decode(device, "f4", out=host),
        lambda: gl.decode(host, "f4", out=device),
        lambda: gl.encode(device, "f4", out=bytearray(16)),
        lambda: gl.sum(device, out=np.empty((), "f4")),
        lambda: gl.average(device, weights=host),
        lambda: gl.average(host, weights=device),
        lambda: gl.sum(np.ones((2, 4)), 0, out=device),
    ):
        with pytest.raises(TypeError, match=r"not on the device.*gl\.assign"):
            call()


def test_refusals_match_the_hosts():
    host = np.ones((2, 3), "f4")
    device = Foreign(host)
    for error, message, call in (
        (TypeError, "same_kind", lambda: gl.assign(Foreign(host.astype("i2")), device)),
        (TypeError, "cannot hold int24", lambda: gl.astype(device, "int24")),
        (TypeError, "mask", lambda: gl.sum(Foreign(host, mask=device))),
        (ValueError, "read-only", lambda: gl.assign(Foreign(host, data=(8, True)), 0)),
        (ValueError, "broadcast", lambda: gl.assign(device, Foreign(host.T))),
        (ValueError, "overflow must be", lambda: gl.astype(device, "f4", overflow="wrap")),
        (ValueError, "contiguous", lambda: gl.decode(Foreign(host.T), "f4")),
        (ValueError, "8 left over", lambda: gl.decode(device, "c16")),
        (ValueError, "need 12 bytes", lambda: gl.encode(device, "i2", out=device)),
        (gl.UnsupportedDTypeError, "U1", lambda: gl.sum(Foreign(host, typestr="<U1"))),
    ):
        with pytest.raises(error, match=message):
            call()
