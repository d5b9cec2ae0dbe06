import inspect
import re
import subprocess
import sys

import numpy as np
import pytest

import genlib as gl
from genlib.compiler import selection
from genlib.runtime import registry
from support.depth import library
from support.memory import peak_memory
from support.processes import ROOT, python
from support.projects import SUMSQ, WEIGHTED_MEAN, build, run, write

DECLARATIONS = WEIGHTED_MEAN
DECLARATIONS += r"""
[reduction.sumsq]
doc = 'Quotes \"\"\" and \N stay text.'
dtypes = ["float", "int16", "q15"]
identity = "0"
step = "acc + x * x"
merge = "a + b"

[reduction.average]
dtypes = ["int16", "float32"]
identity = "0"
step = "acc + x"
merge = "a + b"
finish = { mean = "acc / count", total = "acc", turned = "complex_of(0, acc)" }

[elementwise.lerp]
dtypes = ["float"]
args = ["a", "b", "t"]
body = "a + (b - a) * t"

# Names that the generated code uses too.
[elementwise.range]
dtypes = ["int32"]
args = ["row", "size", "min"]
body = "row // size > min"

[reduction.int]
dtypes = ["uint8"]
args = ["count", "index"]
identity = { count = "0", acc = "0" }
step = { count = "acc.count + count", acc = "acc.acc + index" }
merge = { count = "a.count + b.count", acc = "a.acc + b.acc" }
finish = { count = "acc.count + uint64(count)", size = "acc.acc" }

[reduction.shadows]
dtypes = ["float32"]
args = ["x", "w"]
identity = { w = "0", t = "0" }
step = { w = "acc.w + w", t = "acc.t + x * w" }
merge = { w = "a.w + b.w", t = "a.t + b.t" }
finish = "acc.t / acc.w"

[elementwise.sweep]
dtypes = ["int64"]
args = ["a", "b"]
body = "(a == uint64(b)) & (uint8(a) < 300)"

[elementwise.sweep_vector]
dtypes = ["int64"]
body = "-x"

[format.nonzero]
carrier = "int16"
overflows = "x == 0"

[format.q15]
carrier = "int16"
value = "float32"
decode = "float32(raw) / 32768"
encode = "int16(x * 32768)"

[format.offset16]
carrier = "uint16"
value = "int32"
decode = "int32(raw) - 32768"
encode = "x + 32768"

[format.squared8]
carrier = "uint8"
value = "uint16"
decode = "uint16(raw) ** 2"

[template.peek]
source = "peek.j2"
dtypes = ["q15", "int24"]
"""
PEEK = """{% import "genlib/macros.j2" as macros %}
{% call macros.module("Reads one value.") %}
import numba


{{ macros.decode(dtype) -}}
@numba.njit
def peek(address):
    raw = lanes.load(address, {{ dtype.carrier }}, 1, "big")
    return lanes.first({{ "_decode(raw)" if dtype.is_coded else "raw" }})
{% endcall %}
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("project")


@pytest.fixture(scope="module")
def kernels(folder):
    return build(folder, DECLARATIONS, peek=PEEK)


def test_reductions_have_axes_orders_and_broadcasting(kernels):
    a = np.random.default_rng(0).integers(1, 300, (5, 70, 3))
    np.testing.assert_array_equal(kernels.sumsq(a.astype(">i2").T, (0, 2)), (a**2).sum((0, 2)))
    assert kernels.sumsq(gl.astype([3, 4], ">bfloat16"), keepdims=True).tolist() == [25]
    x, w = a.astype(">f4"), np.array([1, 2, 5], "i2")
    got = kernels.weighted_mean(x, w, axis=-1, out=np.empty((5, 70)))
    np.testing.assert_allclose(got, np.average(a, -1, w), 1e-6)
    assert kernels.weighted_mean(x[0, 0], 2).dtype == np.float32
    assert kernels.weighted_mean(np.float32(3), np.arange(1.0, 2e6)) == 3
    assert kernels.weighted_mean(x, x.astype("<f4")) == kernels.weighted_mean(x, x)
    assert kernels.sumsq([1, 2, 9]) == 86  # which no listed type holds, so float32 takes them
    with pytest.raises(
        gl.UnsupportedDTypeError, match="sumsq does not support complex128; it supports int16"
    ):
        kernels.sumsq(np.ones(3, complex))
    with pytest.raises(ValueError):
        kernels.weighted_mean(np.ones(3), np.ones(2))


def test_a_result_is_never_cut_short_by_default(kernels):
    for dtype, types in (("i2", "f8 i8 c16"), ("f4", "f4 f4 c8")):
        results = kernels.average(np.array([1, 2], dtype))
        assert results == (1.5, 3, 3j) and [x.dtype for x in results] == types.split()


def test_the_arguments_dimensions_must_agree(kernels):
    a = pytest.importorskip("xarray").DataArray(np.ones((2, 2)), dims=("y", "x"))
    for x in (a, gl.lazy(a) + 1):
        with pytest.raises(ValueError, match="goes by position"):
            kernels.weighted_mean(x, a.T)


def test_an_elementwise_result_has_its_arguments_kind(kernels):
    xr, pd, pl = map(library, ("xarray", "pandas", "polars"))
    a = xr.DataArray([[1.0, 2], [3, 5]], {"x": [7, 8]}, ("y", "x"), name="rain")
    xr.testing.assert_identical(kernels.lerp(a, a.T * 3, 0.5), a * 2)
    xr.testing.assert_identical(kernels.lerp(a.chunk(1), 0.0, 0.5).compute(), a / 2)
    column = pd.Series([2.0, 4], ["b", "a"], name="rain")
    pd.testing.assert_series_equal(kernels.lerp(0.0, column, 0.5), column / 2)
    pd.testing.assert_frame_equal(kernels.lerp(column.to_frame(), 0.0, 0.5), column.to_frame() / 2)
    assert kernels.lerp(pl.Series("rain", [2.0]), 0.0, 0.5).equals(pl.Series("rain", [1.0]))
    with pytest.raises(ValueError, match="indexes"):
        kernels.lerp(column, column.sort_index(), 0.5)


def test_a_reduction_is_masked_grouped_rolling_and_cumulative(kernels):
    f, x, w = kernels.weighted_mean, np.array([1, 5, 9, 3], "f4"), np.array([3, 1, 1, 1], "f4")
    assert f(x, w, where=x < 9) == f(x, np.ma.array(w, mask=x == 9)) == np.float32(2.2)
    assert gl.grouped(f, x, w, by=[0, 0, 1, 1]).tolist() == [2, 6]
    assert gl.rolling(f, x, 2, window=2).tolist() == [1, 3, 7, 6]
    assert gl.cumulative(f, x, w).tolist()[:2] == [1, 2]


def test_elementwise_promotes_broadcasts_and_overlaps(kernels):
    a, b = np.arange(210.0).reshape(70, 3).astype("f4"), np.full(3, 8, ">f2")
    got = kernels.lerp(a, b, 0.25)
    assert got.dtype == np.float32 and got.tolist() == (a + (8 - a) / 4).tolist()
    assert kernels.lerp(0, 1, 0.5) == 0.5
    want = (a + a[::-1]) / 2
    assert kernels.lerp(a, a[::-1], 0.5, out=a) is a and a.tolist() == want.tolist()
    for out, error in ((np.zeros((70, 3), "i4"), TypeError), (np.zeros(3), ValueError)):
        with pytest.raises(error):
            kernels.lerp(a, b, 0.5, out=out)
        assert not out.any()


def test_expressions_and_stacks_are_read_in_place(kernels):
    a = np.full((1500, 1500), 3, "f4")
    out, e = np.empty_like(a), gl.lazy(a) * 2
    assert peak_memory(lambda: kernels.lerp(e, a, 0.5, out=out)) < 1 << 20
    assert (out == 4.5).all()
    assert peak_memory(lambda: kernels.weighted_mean(e, gl.stack([a, e]))) < 1 << 20
    assert kernels.weighted_mean(gl.stack([a, e]), gl.stack([e, a])) == 4


def test_authors_names_do_not_clash_with_the_generated_codes(kernels):
    assert kernels.range(
        np.array([7, 7, -(2**31)], "i4"), np.array([2, 0, -1], "i4"), 2
    ).tolist() == [True, False, False]
    assert kernels.shadows(np.ones(100, "f4"), 1) == 1
    assert kernels.sweep([2**62 + 1, 2**62, -1], [2**62, 2**62, -1]).tolist() == [
        False,
        True,
        False,
    ]
    assert kernels.sweep_vector(2) == -2
    assert kernels.int(np.ones(70, "u1"), 2) == (140, 140)


def test_a_formats_order_statistics_can_be_built(kernels):
    chosen = selection.select([registry.built_in()], ["median"], ["q15"], everything=False)
    assert any(kernel.module.name == f"{kernels.__name__}.codec.q15" for kernel in chosen)


def test_a_format_gets_the_built_in_operations(kernels):
    a = gl.astype(np.array([[0.5, -0.25], [-1, 0.75]]), ">q15")
    assert a.tobytes() == bytes.fromhex("4000e00080006000")
    assert (gl.max(a, 0).tolist(), gl.argmin(a), gl.stats(a).sum) == ([0.5, 0.75], 2, 0)
    assert kernels.sumsq(a) == 1.875
    assert gl.astype(a, "bfloat16").tobytes() == gl.astype(np.asarray(a), "bfloat16").tobytes()
    with pytest.raises(OverflowError, match=r"1\.0 at index 1 does not fit in q15"):
        gl.encode([0.0, 1.0], "q15")
    assert gl.decode(
        gl.encode([-40_000, 5, 1e9], "offset16", overflow="saturate"), "offset16"
    ).tolist() == [-32768, 5, 32767]
    assert gl.Buffer.zeros(1, ">offset16").tobytes() == b"\x80\x00"
    assert gl.sum(gl.Buffer.wrap(b"\x03\x10", "squared8")) == 265
    with pytest.raises(OverflowError, match="index 1"):
        gl.encode([1, 0], "nonzero")
    with pytest.raises(gl.UnsupportedDTypeError, match="declares no `encode`"):
        gl.encode([1], "squared8")


def test_a_template_can_use_the_macros_and_lanes(kernels):
    data = np.frombuffer(b"\xc0\x00\x01", "u1")
    for name, want in (("q15", -0.5), ("int24", -0x3FFFFF)):
        module = __import__(f"{kernels.__name__}.peek.{name}", fromlist=["peek"])
        assert module.peek(data.ctypes.data) == want


def test_the_package_is_first_class(kernels, folder):
    assert kernels.sumsq.__doc__.startswith(r"Quotes \"\"\" and \N stay text.")
    assert list(inspect.signature(kernels.weighted_mean).parameters) == [
        "x",
        "w",
        "axis",
        "out",
        "keepdims",
        "where",
    ]
    lint = [
        sys.executable,
        "-m",
        "ruff",
        "check",
        "--no-cache",
        "--config",
        ROOT / "pyproject.toml",
    ]
    assert (
        subprocess.run([*lint, "--exclude", "peek", folder / kernels.__name__], cwd=ROOT).returncode
        == 0
    )
    code = f"import sys, {kernels.__name__} as k; k.sumsq([1.0]); print(*sys.modules)"
    assert not {"jinja2", "click"} & set(python(code, folder).split())


def test_packages_may_share_an_operations_name_but_not_redefine_a_format(kernels, tmp_path):
    q15 = DECLARATIONS[DECLARATIONS.index("[format.q15]") : DECLARATIONS.index("[format.offset16]")]
    other = build(tmp_path / "same", SUMSQ.replace("x * x", "x") + q15)
    assert (other.sumsq(np.float32(3)), kernels.sumsq(np.float32(3))) == (3, 9)
    with pytest.raises(ValueError, match="define the format 'q15' differently"):
        build(tmp_path / "other", q15.replace("32768", "16384"))


@pytest.mark.parametrize(("version", "age"), [(1, "an older"), (2, "an older"), (99, "a newer")])
def test_a_package_of_another_release_says_to_regenerate(tmp_path, version, age):
    write(tmp_path)
    run(tmp_path, "generate")
    manifest = tmp_path / "kernels/_manifest.py"
    manifest.write_text(
        re.sub(r"format_version=\d+", f"format_version={version}", manifest.read_text())
    )
    with pytest.raises(
        AssertionError, match=f"ImportError: kernels is from {age}.*`genlib generate`"
    ):
        python("import kernels", tmp_path)


def test_regenerating_under_a_running_process_is_refused_not_misread(tmp_path):
    package = build(tmp_path, SUMSQ)
    write(tmp_path, SUMSQ.replace("x * x", "x"), package.__name__)
    run(tmp_path, "generate")
    with pytest.raises(ImportError, match="restart Python"):
        package.sumsq(np.ones(3, "f4"))


def test_later_functions_work_and_yield_their_names(tmp_path):
    declarations = '''
[elementwise.hypot]
dtypes = ["float32"]
args = ["sin", "power"]
body = """
round = round(sin(sin * pi) * 10)
pi = erf(power) + power(power, 3)
round + pi
"""'''
    kernels, (a, b) = build(tmp_path, declarations), np.array([[0.5, 0.1], [0, 9]], "f4")
    assert kernels.hypot(a, b).tolist() == [10, 733]
    assert run(tmp_path, "verify")[0] == 0
