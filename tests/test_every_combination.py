"""Every source, operation, traversal and executor, against the table in docs/api.md."""

import functools
import inspect
import itertools
from pathlib import Path

import dask
import dask.array as da
import numpy as np
import pytest

import genlib as gl
from support import projects
from support.chunks import fields
from support.depth import IS_FULL, library
from support.offered import offered
from support.stores import Dataset, small_pieces

DECLARATIONS = """
[format.eighths]
carrier = "int16"
value = "float32"
decode = "float32(raw) / 8"

[format.pixels]
carrier = "uint12"
value = "float32"

[elementwise.above]
dtypes = ["float64"]
params = { level = 0.0 }
body = "maximum(x - level, 0)"

[stencil.rise]
dtypes = ["float64"]
body = "x[1] - x"

[template.first]
source = "first.j2"
dtypes = ["float64"]
gives = "value"

[reduction.distance]
dtypes = ["float64"]
params = { centre = 0.0 }
identity = "0"
step = "acc + abs(x - centre)"
merge = "a + b"
"""
pytestmark = pytest.mark.xdist_group("table")
rng = np.random.default_rng(0)
VALUES = rng.integers(0, 20, (6, 64))
VALUES[:, 5::32] = 127  # outliers, for clipping
MASK, WHERE = rng.random((2, *VALUES.shape)) < [[[0.1]], [[0.7]]]
MASK[:, ::4], WHERE[:, ::4] = False, True  # so that no part is empty
CHUNKS = ((4, 0, 2), (1, 40, 23))
LABELS = rng.permutation(64) % 5
FLOATS = VALUES.astype("f4")


def packed(bits, dtype):
    """High bit first."""
    stream = np.packbits(VALUES[..., None] >> np.arange(bits)[::-1] & 1)
    return gl.Buffer.wrap(stream, dtype, shape=VALUES.shape)


def blocks():
    stored = np.empty((6, 2), [("scale", "<f2"), ("codes", "i1", 32)])
    stored["scale"], stored["codes"] = -1, -VALUES.reshape(6, 2, 32)
    return gl.Buffer.wrap(stored.tobytes(), "q8_0", shape=VALUES.shape)


def opened():
    """A FITS image with a scale and a zero point."""
    cards = {"SIMPLE": "T", "BITPIX": 16, "NAXIS": 2, "NAXIS1": 64, "NAXIS2": 6}
    cards |= {"BSCALE": 0.25, "BZERO": 100}
    header = "".join(f"{key:8}= {value:>20}".ljust(80) for key, value in cards.items()) + "END"
    pixels = (4 * (VALUES - 100)).astype(">i2").tobytes()
    Path("image.fits").write_bytes(header.ljust(2880).encode() + pixels.ljust(2880, b"\0"))
    return gl.open("image.fits")


# Each holds VALUES.
SOURCES = {
    "native array": lambda: FLOATS,
    "big-endian strided array": lambda: FLOATS[::-1].T.repeat(2, 0).astype(">f4")[::2].T[::-1],
    "packed Buffer": lambda: packed(24, ">int24"),
    "bit stream": lambda: packed(12, ">pixels"),
    "scaled block": blocks,
    "user's format": lambda: gl.Buffer.wrap((8 * VALUES).astype("i2"), "eighths"),
    "expression": lambda: gl.lazy(FLOATS + FLOATS[0]) - FLOATS[0],
    "scaled": lambda: gl.scaled((2 * VALUES - 6).astype(">i2"), 0.5, 3, dtype="f4"),
    "stack": lambda: gl.stack([*FLOATS[:3], *FLOATS[3:].astype(">f4")]),
    "taken": lambda: gl.take(FLOATS[:, ::-1], NUMBERS[::-1], axis=1),
    "masked array": lambda: np.ma.array(np.where(MASK, 1e9, FLOATS), "f4", mask=MASK),
    "opened file": opened,
    "masked expression": lambda: gl.lazy(SOURCES["masked array"]()) + 0,
    "DataFrame": lambda: library("pandas").DataFrame(FLOATS),
    "DataArray": lambda: library("xarray").DataArray(FLOATS, dims=("row", "column")),
}


def clipped(x):
    for _ in range(5):
        x = x[abs(x - np.median(x)) <= 3 * x.std()]
    return x.mean(), np.median(x), x.std(), x.size


def summary(x):
    return x.size, 0, 0, x.min(), x.max(), x.sum(), x.mean(), x.std()


# Each has its row of the table, its function and options, and its results for some elements.
STATISTICS = {
    "sum": ("Reductions", "sum", {}, np.sum),
    "stats": ("Reductions", "stats", {}, summary),
    "user's reduction": ("Reductions", "distance", {"centre": 7}, lambda x: abs(x - 7).sum()),
    "median": ("Medians", "median", {}, np.median),
    "quantiles": ("Medians", "quantile", {"q": [0.3, 1]}, lambda x: np.quantile(x, [0.3, 1])),
    "clipping": ("sigma_clipped_stats", "sigma_clipped_stats", {}, clipped),
}
# The same, but that the results are of the whole array.
OTHERS = {
    "histogram": ("histogram", "histogram", {"bins": 30}, lambda x: np.histogram(x, 30)),
    "top k": ("top_k", "top_k", {"k": 3}, None),
    "convolution": ("convolve", "convolve", {"weights": [1, 1, 2]}, None),
    "stencil": ("stencils", "rise", {"mode": "wrap"}, lambda x: np.roll(x, -1, 1) - x),
    "cast": ("assign", "astype", {"dtype": "f8"}, lambda x: x),
    "user's map": ("elementwise", "above", {"level": 7}, lambda x: np.maximum(x - 7, 0)),
    "user's rows": ("rows", "first", {}, lambda x: x[:, 0]),
}
OPERATIONS, NUMBERS = STATISTICS | OTHERS, np.arange(64)
# Each has a function and its options, and the columns that each of its results takes in.
TRAVERSALS = {
    "Axes": (None, {}, [NUMBERS]),
    "Groups": (gl.grouped, {"by": LABELS}, [NUMBERS[n == LABELS] for n in range(5)]),
    "Blocks": (gl.coarsen, {"window": 10}, np.split(NUMBERS, range(10, 64, 10))),
    "Windows": (gl.rolling, {"window": 9}, [NUMBERS[max(n - 8, 0) : n + 1] for n in NUMBERS]),
    "Windows with edges": (
        gl.rolling,
        {"window": 5, "mode": "wrap"},
        [np.arange(n - 4, n + 1) for n in NUMBERS],
    ),
    "Running": (gl.cumulative, {}, [NUMBERS[: n + 1] for n in NUMBERS]),
}
FIRST = """from genlib import abi, lanes

@abi.each_row
def _row(x, out, length):
    lanes.store(out, lanes.float64, lanes.load(x, lanes.float64, 1))
"""


@pytest.fixture(scope="module")
def own(tmp_path_factory):
    return projects.build(tmp_path_factory.mktemp("own"), DECLARATIONS, first=FIRST)


@pytest.fixture(autouse=True)
def pieces():
    with small_pieces(200, 300):
        yield


def on(executor, given):
    if executor == "host":
        return given
    if executor == "chunks" and isinstance(given, np.ndarray):
        return Dataset(given, (4, 23))
    if executor == "chunks":
        return gl.lazy(given) + Dataset(np.zeros(VALUES.shape, "i1"), (4, 23))
    if hasattr(given, "chunk"):
        return given.chunk(dict(zip(given.dims, (4, 23), strict=True)))
    return da.from_array(given if isinstance(given, np.ndarray) else gl.lazy(given), CHUNKS)


def computed(results, executor):
    assert {*map(dask.is_dask_collection, fields(results))} == {executor == "dask"}
    return dask.compute(*fields(results))


def check_statistic(function, options, reference, given, executor, traversal, keep):
    form, own_options, members = TRAVERSALS[traversal]
    call = functools.partial(form, function) if form else function
    call = functools.partial(call, given, **options, **own_options)
    named = getattr(given, "dims", (0, 1))[1]
    for where in (True, WHERE):
        rows = zip(VALUES, keep & where, strict=True)
        want = np.array([[reference(x[n][kept[n]]) for n in members] for x, kept in rows], "f8")
        want = np.moveaxis(want if form else want[:, 0], *((-1, 0) if want.ndim > 2 else (0, 0)))
        got = np.array(computed(call(axis=named, where=where), executor)).reshape(want.shape)
        np.testing.assert_allclose(got, want, 1e-6, 1e-6)
    if "out" not in inspect.signature(function).parameters:
        return
    out = np.empty(want.shape[::-1], ">f8").T
    if executor == "dask":
        with pytest.raises(TypeError, match="of a dask array is lazy, so it takes no `out`"):
            call(axis=1, out=out)
    else:
        assert call(axis=1, where=WHERE, out=out) is out
        np.testing.assert_allclose(out, want, 1e-6, 1e-6)


def check_other(name, call, reference, given, executor, keep):
    if name == "histogram":
        got, want = call(given, where=WHERE), reference(VALUES[keep & WHERE])
    elif name == "top k":
        order = np.argsort(np.where(keep & WHERE, -VALUES, 1), kind="stable")[:, :3]
        got, want = call(given, where=WHERE), (np.take_along_axis(VALUES, order, 1), order)
    elif name == "convolution":
        sums = (
            np.roll(x, -1, 1) + x + 2 * np.roll(x, 1, 1)
            for x in (VALUES * (keep & WHERE), 1.0 * (keep & WHERE))
        )
        with np.errstate(invalid="ignore"):
            got, want = call(given, where=WHERE, mode="wrap"), (4 * np.divide(*sums),)
    elif not keep.all():  # such a result has nowhere to keep a mask
        with pytest.raises(TypeError, match="would ignore the mask"):
            call(given)
        return
    else:
        got, want = call(given), (reference(VALUES),)
    for each, right in zip(computed(got, executor), want, strict=True):
        np.testing.assert_allclose(each, right, 1e-6, strict=False)
    if name not in ("histogram", "top k", "convolution") and (name == "cast" or executor != "dask"):
        out = np.empty(want[0].shape[::-1], ">f4").T
        gl.assign(out, given) if name == "cast" else call(given, out=out)
        np.testing.assert_array_equal(out, want[0])


CELLS = [*itertools.product(SOURCES, OPERATIONS, ["host", "chunks", "dask"])]


SAMPLE = [cell for cell in CELLS[::197] if cell[1] != "stats"]  # whose kernels take half a minute


@pytest.mark.parametrize(("source", "operation", "executor"), CELLS if IS_FULL else SAMPLE)
def test_cell(source, operation, executor, own, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    given, (row, name, options, reference) = on(executor, SOURCES[source]()), OPERATIONS[operation]
    function, keep = getattr(own, name, None) or getattr(gl, name), ~MASK | ("masked" not in source)
    own_mode = {"mode": "largest"} if name == "top_k" else {}
    for traversal, (form, own_options, _) in TRAVERSALS.items():
        if form and executor not in offered(row, traversal.split()[0]):
            with pytest.raises(TypeError, match=f"{form.__name__} of {name} is not offered"):
                form(function, given, **options | own_options | own_mode)
        elif operation in STATISTICS:
            check_statistic(function, options, reference, given, executor, traversal, keep)
    if operation in OTHERS:
        assert executor in set().union(*(offered(row, x) for x in ("Axes", "Windows", "Elements")))
        check_other(
            operation, functools.partial(function, **options), reference, given, executor, keep
        )
