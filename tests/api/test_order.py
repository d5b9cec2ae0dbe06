"""Declared reductions that depend on the order. A hash shows any two elements that trade places."""

import itertools

import dask.array as da
import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from numpy.testing import assert_allclose, assert_array_equal

import genlib as gl
from support import projects
from support.depth import full_only, library, sweep

BASE = 6364136223846793005
HASHED = f"""
[reduction.hashed]
dtypes = ["int64"]
identity = {{ gain = "1", total = "0" }}
lift = {{ gain = "{BASE}", total = "x" }}
merge = {{ gain = "a.gain * b.gain", total = "a.total * b.gain + b.total" }}
finish = "acc.total"
"""
DECLARATIONS = f"""{HASHED}ordered = true

[reduction.stepped]
dtypes = ["int64"]
identity = "0"
step = "acc * {BASE} + x"

[reduction.numbered]
dtypes = ["int64"]
identity = "0"
step = "acc * {BASE} + index"

[reduction.both]
dtypes = ["int64"]
of = ["hashed", "stepped"]

[reduction.resonator]
dtypes = ["float64"]
params = {{ one = -0.5, two = 0.25 }}
domain = {{ one = [-1, 0], two = [0, 0.5] }}
identity = {{ last = "0", before = "0" }}
step = {{ last = "x - one * acc.last - two * acc.before", before = "acc.last" }}
finish = "acc.last"
"""
pytestmark = pytest.mark.xdist_group("order")
rng = np.random.default_rng(0)


@pytest.fixture(scope="module")
def own(tmp_path_factory):
    return projects.build(tmp_path_factory.mktemp("own"), DECLARATIONS)


@pytest.fixture(params=["hashed", "stepped"])
def op(request, own):
    return getattr(own, request.param)


def numbers(*shape):
    return rng.integers(0, 1000, shape)


def running(a, keep=True):
    """Along the last axis. BASE is odd, so it has an inverse."""
    keep = np.broadcast_to(keep, a.shape)
    up, down = (
        np.where(keep, np.uint64(x), np.uint64(1)).cumprod(-1) for x in (BASE, pow(BASE, -1, 2**64))
    )
    return ((a.astype("u8") * keep * down).cumsum(-1) * up).view("i8")


def hashed(a, axes=None, keep=True):
    axes = range(a.ndim) if axes is None else sorted(np.atleast_1d(axes))
    moved = (np.moveaxis(x, axes, range(-len(axes), 0)) for x in np.broadcast_arrays(a, keep))
    return running(*(x.reshape(*x.shape[: -len(axes)], -1) for x in moved))[..., -1]


def test_the_reference():
    assert hashed(np.array([[1, 2], [3, 4]]), None, [True, False]) == BASE + 3


LAYOUTS = {
    "plain": lambda a: a,
    "reversed": lambda a: np.flip(np.flip(a).copy()),
    "transposed": lambda a: np.asfortranarray(a, ">i2"),
    "stacked": lambda a: gl.stack(list(a)) if len(a) < 50 else a,
    "expression": lambda a: gl.lazy(a + 1) - 1,
    "chunked": lambda a: da.from_array(a, tuple(-(-n // 3) for n in a.shape)),
}
SHAPES = [(2_000_003,), (3, 700_001), (70_001, 30), (5, 67, 1031), (40, 3, 37, 2)]


@pytest.mark.parametrize("layout", sweep(LAYOUTS, "reversed", "transposed", "stacked"))
def test_any_axes(op, layout):
    for a in (numbers(*shape) for shape in SHAPES):
        given, keep = LAYOUTS[layout](a), rng.random(a.shape[-1]) < 0.7
        for count in range(1, a.ndim + 1):
            for axes in itertools.combinations(range(a.ndim)[::-1], count):
                assert_array_equal(op(given, axes), hashed(a, axes))
        assert_array_equal(op(given, where=keep), hashed(a, None, keep))


def test_a_stack_that_is_not_the_first_axis(op):
    a, b = numbers(4, 9000), numbers(3, 1, 1)
    assert op(gl.stack(list(a)) + b) == hashed(a + b)


@full_only
@pytest.mark.parametrize("layout", sweep(LAYOUTS, "plain"))
def test_running_and_grouped(op, layout):
    for a in (numbers(*shape) for shape in SHAPES[:4]):
        for axis, length in enumerate(a.shape):
            given, last = LAYOUTS[layout](a), np.moveaxis(a, axis, -1)
            got = np.asarray(gl.cumulative(op, given, axis=axis))
            assert_array_equal(np.moveaxis(got, axis, -1), running(last))
            by = np.where(np.arange(length) % 500 < 99, 1, rng.integers(-1, 3, length))
            got = np.moveaxis(np.asarray(gl.grouped(op, given, by=by, axis=axis, size=3)), axis, 0)
            assert_array_equal(got, [hashed(last, -1 % a.ndim, by == n) for n in range(3)])


@full_only
@pytest.mark.parametrize("layout", LAYOUTS)
def test_groups_and_blocks_of_several_axes(op, layout):
    a, by = numbers(6, 300, 70), rng.integers(0, 3, (6, 300, 70))
    given = LAYOUTS[layout](a)
    assert_array_equal(gl.grouped(op, given, by=by), [hashed(a, None, by == n) for n in range(3)])
    blocks = hashed(a.reshape(2, 3, 6, 50, 2, 35), (1, 3, 5))
    assert_array_equal(gl.coarsen(op, given, window=(3, 50, 35)), blocks)


def in_windows(a, sides, axes):
    """A leading zero changes no hash, but one between two rows would."""
    rims = [(dict(zip(axes, sides, strict=True)).get(n, 1) - 1, 0) for n in range(a.ndim)]
    views = (sliding_window_view(np.pad(x, rims), sides, axes) for x in (a, a >= 0))
    return hashed(next(views), range(a.ndim, a.ndim + len(axes)), next(views))


@pytest.mark.parametrize("layout", sweep(LAYOUTS, "plain"))
def test_windows(op, layout):
    cases = [((9001,), (n,), (0,)) for n in (3, 77)] + [((45, 70), (13,), (n,)) for n in (0, 1)]
    cases += [((45, 70), sides, (0, 1)) for sides in ((2, 3), (14, 9), (3, 40))]
    for shape, sides, axes in [*cases, ((9, 20, 33), (3, 14), (0, 2))]:
        a = numbers(*shape)
        got = gl.rolling(op, LAYOUTS[layout](a), window=sides, axis=axes)
        assert_array_equal(got, in_windows(a, sides, axes))


@full_only
@pytest.mark.parametrize("window", [100, 400_000])
def test_windows_along_a_long_row(own, window):
    a = numbers(2_000_003)
    sums, gain = running(a).view("u8"), np.uint64(pow(BASE, window, 2**64))
    sums[window:] -= sums[:-window] * gain
    assert_array_equal(gl.rolling(own.hashed, a, window=window), sums.view("i8"))


@full_only
def test_an_index_with_no_merge(own):
    places = np.arange(6 * 35).reshape(6, 35)
    assert own.numbered(places.T.copy().T * 0) == hashed(places)
    got = gl.rolling(own.numbered, places * 0, window=(2, 3))
    assert_array_equal(got, in_windows(places, (2, 3), (0, 1)))
    assert_array_equal(
        gl.rolling(own.numbered, places, window=4)[5], in_windows(places[0], (4,), (0,))
    )


def test_a_composition_keeps_the_order_of_its_strictest_part(own):
    a = numbers(900, 1001)
    assert own.both(a.T) == (hashed(a.T),) * 2


@full_only
@pytest.mark.parametrize("axis", [0, 1])
def test_a_recursive_filter(own, axis):
    a = rng.normal(size=(301, 1003))
    want = library("scipy.signal").lfilter([1], [1, -1.6, 0.8], a, axis)
    assert_allclose(gl.cumulative(own.resonator, a, axis=axis, one=-1.6, two=0.8), want, atol=1e-12)


@full_only
def test_verify_checks_only_what_is_claimed(tmp_path):
    projects.write(tmp_path, DECLARATIONS, "claims")
    assert projects.run(tmp_path, "generate")[0] == 0
    status, output = projects.run(tmp_path, "verify", "hashed", "stepped", "resonator")
    assert status == 0, output


ONE = '[reduction.one]\ndtypes = ["float32"]\n'
BEST = f"""{ONE}identity = {{ best = "-inf", at = "int64(0)" }}
lift = {{ best = "x", at = "index" }}
finish = "acc.at"
merge.best = "maximum(a.best, b.best)"
merge.at = "where(b.best > a.best, b.at, a.at)"
"""


@pytest.mark.parametrize(
    "text",
    [HASHED, BEST, HASHED.replace(str(BASE), "keep") + "params = { keep = 1 }"],
    ids=["always", "on ties", "with another parameter"],
)
def test_a_merge_that_does_not_commute_is_refused(tmp_path, text):
    projects.write(tmp_path, text)
    status, output = projects.run(tmp_path, "generate")
    assert status == 2 and "ordered = true" in output and "b = { " in output
    assert not (tmp_path / "kernels").exists()


@pytest.mark.parametrize("accumulator", ["float16", "float32", "float64"])
def test_a_merge_that_only_rounds_is_not(tmp_path, accumulator):
    mean = """identity = { n = "0", mean = "0" }\nlift = { n = "1", mean = "sin(x) / 3" }
merge = { n = "a.n + b.n", mean = "a.mean + (b.mean - a.mean) * b.n / maximum(a.n + b.n, 1)" }
finish = "acc.mean - 0.27"\n"""
    projects.write(tmp_path, f'{ONE}accumulator = "{accumulator}"\n{mean}')
    assert projects.run(tmp_path, "generate")[0] == 0


def test_a_lift_needs_a_merge(tmp_path):
    projects.write(tmp_path, f'{ONE}identity = "0"\nlift = "x"')
    status, output = projects.run(tmp_path, "generate")
    assert status == 2 and "'merge' is missing, which `lift` needs" in output
