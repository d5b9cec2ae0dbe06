"""Declared stencils, from the settings to a call."""

import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import genlib as gl
from support import projects
from support.depth import full_only, library
from support.memory import guarded
from support.patches import MODES, SOURCES, windows_of
from support.processes import genlib, python

DECLARATIONS = """
[function.across]
args = ["image"]
body = "image[0, 1] - image[0, -1]"

[stencil.slopes]
dtypes = ["float32", "uint8"]
body = { dx = "across(x)", far = "x[-2, 32] - x" }

[stencil.diffuse]
dtypes = ["float64"]
args = ["u", "rate"]
params = { dt = 0.5, u_m1 = 0.0 }
body = "u + dt * rate * (u[-1] - 2 * u[0] + u[+1]) + u_m1"
reference = "u + dt * rate * (np.roll(u, 1) - 2 * u + np.roll(u, -1)) + u_m1"

[stencil.rise]
dtypes = ["uint8"]
accumulator = "int16"
result = "int24"
body = "x[1, 0, 0] - x"
"""
pytestmark = pytest.mark.xdist_group("stencils")
rng = np.random.default_rng(0)


@pytest.fixture(scope="module")
def own(tmp_path_factory):
    return projects.build(tmp_path_factory.mktemp("own"), DECLARATIONS)


@pytest.mark.parametrize("mode", [*filter(None, MODES)])
@pytest.mark.parametrize("source", SOURCES)
def test_any_source_and_mode(own, source, mode):
    a = rng.integers(0, 99, (7, 2, 80)).astype("f4")
    windows = windows_of(a, {0: 5, 2: 65}, mode, 3).reshape(*a.shape, 5, 65)
    dx, far = da.compute(*own.slopes(SOURCES[source](a), axis=(0, 2), mode=mode, cval=3))
    assert_array_equal(dx, windows[..., 2, 33] - windows[..., 2, 31])
    assert_array_equal(far, windows[..., 0, 64] - a)


def test_integers_are_read_as_floats_unless_it_says(own):
    a = guarded(1 << 20).reshape(4, 256, 1024)
    a[...] = rng.integers(0, 256, a.shape)
    padded = np.pad(a.astype("f4"), [(0, 0), (0, 0), (1, 1)], "edge")
    assert_array_equal(own.slopes(a)[0], padded[..., 2:] - padded[..., :-2], strict=True)
    got = own.rise(a, mode="wrap")
    assert got.dtype == "int24" and (np.asarray(got) == np.roll(a, -1, 0) - a.astype(int)).all()


def test_arguments_broadcast_and_out_may_be_one(own):
    u, rate = rng.random((3, 200_000)), np.array([[1.0], [2], [3]])
    want = u + 0.25 * rate * (np.roll(u, 1, 1) - 2 * u + np.roll(u, -1, 1))
    assert own.diffuse(u, rate, dt=0.25, mode="wrap", out=u) is u
    assert_allclose(u, want, 1e-14, 1e-14)
    for dt in (1, 1, 2):
        assert own.diffuse(np.array([0.0, 8, 0]), 1, dt=dt)[0] == 8 * dt


def test_a_data_array_gives_one(own):
    u = library("xarray").DataArray([[0.0, 8, 0]], {"y": [5], "x": [1, 2, 3]})
    assert own.diffuse(u, 1).sel(y=5, x=1) == 4
    assert own.diffuse(u, 1, axis="y").equals(u)


def test_refusals(own):
    with pytest.raises(ValueError, match="the stencil has 2 offsets, but the array has only 1"):
        own.slopes(np.ones(3, "f4"))
    with pytest.raises(ValueError, match="mode cannot be None"):
        own.diffuse(np.ones(3), 1, mode=None)
    with pytest.raises(TypeError, match="would ignore the mask"):
        own.diffuse(np.ma.masked_less([1.0, 5], 2), 1)
    with pytest.raises(TypeError, match="not offered"):
        gl.rolling(own.diffuse, np.ones(3), 1, window=2)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ('body = "x[0, 1] + x[1]"', "as many offsets as the first, which has 2"),
        ('body = "x[int32(x)]"', "offsets are whole numbers, as in x[-1, 0], not `int32(x)`"),
        ('body = "x[0.5]"', "offsets are whole numbers"),
        ('body = "x[1:]"', "offsets are whole numbers"),
        ('body = "x[()]"', "from 1 to 8 offsets, not 0"),
        ('body = "x[-33]"', "from -32 to 32, not -33"),
        ('body = "(2 * x)[1]"', "only an argument has neighbours"),
        ('body = "2 * x"', "declare it as [elementwise]"),
        ('accumulator = "real"\nbody = "x[1]"', "unknown type"),
        ('params = { mode = 1 }\nbody = "x[1]"', "'mode' already has a meaning"),
    ],
)
def test_mistakes_are_reported_at_their_line(tmp_path, keys, message):
    (tmp_path / "genlib.toml").write_text(
        f'package = "p"\n[stencil.s]\ndtypes = ["float32"]\n{keys}\n'
    )
    status, output = projects.run(tmp_path, "generate")
    assert status == 2 and "genlib.toml:4" in output and message in output


@full_only
def test_the_commands(tmp_path):
    settings, cache = tmp_path / "genlib.toml", {"GENLIB_CACHE_DIR": tmp_path / "cache"}
    settings.write_text(f'package = "own"\n{DECLARATIONS}')
    assert genlib(tmp_path, "generate")[0] == genlib(tmp_path, "verify")[0] == 0
    assert "Stencils\n  slopes" in genlib(tmp_path, "list")[1]
    assert "x_m2_p32 - x" in genlib(tmp_path, "show", "slopes", "uint8")[1]
    assert genlib(tmp_path, "build", "--ops=slopes", "--dtypes=uint8", **cache)[0] == 0
    code = "import own, sys; own.slopes(np.ones((9, 9), 'u1')); print('numba' in sys.modules)"
    assert python(code, tmp_path, **cache) == "False"
    settings.write_text(settings.read_text().replace("u[-1] - 2", "u[1] - 2"))
    status, output = genlib(tmp_path, "generate")[0] or genlib(tmp_path, "verify", "diffuse")
    assert status == 1 and "the reference gives" in output
