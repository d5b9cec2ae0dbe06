"""Every source through every traversal. A cell equals NumPy's answer, or is listed as refused."""

import itertools
from pathlib import Path

import dask
import dask.array as da
import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

import genlib as gl
from support import projects
from support.depth import library, sweep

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
    "masked array": lambda: np.ma.array(np.where(MASK, 1e9, FLOATS), "f4", mask=MASK),
    "opened file": opened,
    "dask array": lambda: da.from_array(FLOATS, ((4, 0, 2), (1, 40, 23))),
    "DataArray": lambda: library("xarray").DataArray(FLOATS, dims=("row", "column")),
}


def assigned(a):
    target = np.empty(VALUES.shape[::-1], ">f4").T
    gl.assign(target, a)
    return target


def windows(x, length):
    return sliding_window_view(
        np.pad(x, [(0, 0), (length - 1, 0)], constant_values=np.nan), length, 1
    )


def clipped(x):
    for _ in range(5):
        x = x[abs(x - np.nanmedian(x)) <= 3 * np.nanstd(x)]
    return x.mean(), np.median(x), x.std(), x.size


# Each has a call, given the source, its axes and the project's package; and a reference, given the
# values, which are NaN where they are masked.
TRAVERSALS = {
    "assign": (lambda a, axes, own: assigned(a), lambda x: x),
    "astype": (lambda a, axes, own: gl.astype(a, "f8"), lambda x: x),
    "user's map": (lambda a, axes, own: own.above(a, level=7), lambda x: np.maximum(x - 7, 0)),
    "whole fold": (lambda a, axes, own: gl.sum(a), np.nansum),
    "fold along an axis": (
        lambda a, axes, own: tuple(gl.sum(a, axis) for axis in axes),
        lambda x: (np.nansum(x, 0), np.nansum(x, 1)),
    ),
    "user's fold": (
        lambda a, axes, own: own.distance(a, axes[0], centre=7),
        lambda x: np.nansum(abs(x - 7), 0),
    ),
    "where": (
        lambda a, axes, own: gl.sum(a, axes[1], where=WHERE),
        lambda x: np.nansum(x, 1, where=WHERE),
    ),
    "grouped": (
        lambda a, axes, own: gl.grouped(gl.sum, a, by=LABELS, axis=axes[1]),
        lambda x: np.transpose([np.nansum(x[:, n == LABELS], 1) for n in range(5)]),
    ),
    "rolling": (
        lambda a, axes, own: gl.rolling(gl.sum, a, window=3, axis=axes[1]),
        lambda x: np.nansum(windows(x, 3), 2),
    ),
    "cumulative": (
        lambda a, axes, own: gl.cumulative(gl.sum, a, axis=axes[0]),
        lambda x: np.nancumsum(x, 0),
    ),
    "quantile": (
        lambda a, axes, own: gl.quantile(a, [0.3, 0.99], axes[1]),
        lambda x: np.nanquantile(x, [0.3, 0.99], 1),
    ),
    "sigma clipping": (
        lambda a, axes, own: tuple(vars(gl.sigma_clipped_stats(a)).values()),
        clipped,
    ),
    "histogram": (
        lambda a, axes, own: gl.histogram(a, 30),
        lambda x: np.histogram(x[~np.isnan(x)], 30),
    ),
}

# A map's result has nowhere to keep a mask.
REFUSALS = {
    ("masked array", "assign"): "assign would ignore the mask; pass a.compressed",
    ("masked array", "astype"): "astype would ignore the mask; pass a.compressed",
    ("masked array", "user's map"): "above would ignore the mask; pass a.compressed",
}


@pytest.fixture(scope="module")
def own(tmp_path_factory):
    return projects.build(tmp_path_factory.mktemp("own"), DECLARATIONS)


@pytest.mark.parametrize(
    ("source", "traversal"),
    sweep(itertools.product(SOURCES, TRAVERSALS), *zip(SOURCES, TRAVERSALS, strict=True)),
)
def test_cell(source, traversal, own, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    given, (call, reference) = SOURCES[source](), TRAVERSALS[traversal]
    axes = given.dims if source == "DataArray" else (0, 1)
    if message := REFUSALS.get((source, traversal)):
        with pytest.raises(TypeError, match=message):
            call(given, axes, own)
        return
    got = call(given, axes, own)
    want = reference(np.where(MASK & (source == "masked array"), np.nan, VALUES))
    got, want = (x if isinstance(x, tuple) else (x,) for x in (got, want))
    is_lazy = source == "dask array" and traversal != "assign"
    assert all(isinstance(x, da.Array) == is_lazy for x in got)
    for each, right in zip(dask.compute(*got), want, strict=True):
        assert each.shape == np.shape(right) and not np.ma.is_masked(each)
        np.testing.assert_allclose(each, right, 2e-7)
