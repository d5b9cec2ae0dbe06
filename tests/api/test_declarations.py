"""Parameters, functions, several results, results' formats and functions of rows."""

import inspect
import pickle
import typing

import dask.array as da
import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import genlib as gl
from genlib.runtime.native import loader
from support import projects
from support.depth import full_only
from support.memory import guarded
from support.processes import ROOT, python

DECLARATIONS = """
[function.sin]  # which hides the built-in one
args = ["x", "by"]
body = "x * by"

[reduction.capped]
dtypes = ["float32"]
params = { start = -inf, gain = 2.0, cap = 1e9, times = 1, negates = false }
identity = "start"
step = "minimum(maximum(acc, sin(x, gain / 2)), cap)"
merge = "minimum(maximum(a, b), cap)"
finish = "where(negates, -acc, acc) * times"

[reduction.rough_total]
dtypes = ["float32"]
identity = "0"
step = "acc + x"
merge = "a + b"
result = "bfloat16"

[reduction.rough_pair]
like = "rough_total"
dtypes = ["float32"]
finish = { total = "acc", whole = "int64(acc) + 2**25 + 2**17" }

[reduction.pair]
like = "rough_total"
dtypes = ["float32"]
finish = { total = "acc", mean = "acc / count" }
result = "float32"

[reduction.old_total]
like = "rough_total"
dtypes = ["float32"]
result = "ibm32"

[reduction.small_total]
like = "rough_total"
dtypes = ["float32"]
result = "int4p"

[reduction.tenths_total]
dtypes = ["tenths"]
identity = "0"
step = "acc + x"
merge = "a + b"
combine = "a + b"

[format.tenths]
carrier = "int8"
value = "float32"
decode = "raw / 10"

[elementwise.split]
dtypes = ["float32", "int16"]
params = { at = 300, scale = 1.0 }
body = { above = "x + at > 0", scaled = "x * (1 - scale)", rough = "x + 2**-30 * float64(x)" }
result = { rough = "bfloat16" }

[elementwise.times]
dtypes = ["float32"]
params = { by = 1.0 }
body = "x * by"

[elementwise.shifted]
dtypes = ["tenths"]
params = { raw_x = 0.0 }  # as the kernel would call the stored word
body = "x + raw_x"

[elementwise.nibbles]
dtypes = ["uint8"]
body = "x >> 4"
result = "uint4p"

[template.rms_norm]
source = "rms_norm.j2"
dtypes = ["float32"]
args = ["x", "weight"]
params = { eps = 0.0 }
gives = "row"
"""
rng = np.random.default_rng(0)
pytestmark = pytest.mark.xdist_group("declarations")


@pytest.fixture(scope="module")
def own(tmp_path_factory):
    source = (ROOT / "examples/tinynet/templates/rms_norm.py.j2").read_text()
    return projects.build(tmp_path_factory.mktemp("own"), DECLARATIONS, rms_norm=source)


def test_every_part_reads_the_parameters(own):
    x = np.array([[1, 4], [3, 2]], "f4")
    assert own.capped(x) == 4
    assert own.capped(x, 0, gain=4, cap=7, times=3, negates=True).tolist() == [-18, -21]
    assert own.capped(x[:0], start=np.float32(5)) == 5
    assert own.capped(np.arange(2**20, dtype="f4"), cap=99.5) == 99.5  # in two passes


@full_only
def test_parameters_reach_every_traversal(own):
    x, options = rng.random((70, 40), "f4"), {"cap": 1.9, "gain": 4, "times": 3}
    each, by = np.minimum(2 * x, 1.9) * 3, np.arange(70) % 2
    assert_allclose(
        own.capped(x, 1, where=x < 0.5, **options), each.max(1, where=x < 0.5, initial=0), 1e-6
    )
    assert_allclose(
        gl.grouped(own.capped, x, by=by, axis=0, **options),
        [each[::2].max(0), each[1::2].max(0)],
        1e-6,
    )
    assert_allclose(gl.cumulative(own.capped, x, **options), np.maximum.accumulate(each, 1), 1e-6)
    pairs = gl.rolling(own.capped, x, window=2, **options)[:, 1:]
    assert_allclose(pairs, np.maximum(each[:, 1:], each[:, :-1]), 1e-6)
    chunked = da.from_array(x, (30, 9))
    lazy = own.capped(chunked, 0, **options), own.capped(chunked, 0)
    assert_allclose(da.compute(*pickle.loads(pickle.dumps(lazy))), [each.max(0), x.max(0)], 1e-6)


def test_a_new_value_compiles_nothing(own, monkeypatch):
    x = np.array([1, 4], "f4")
    own.capped(x), own.split(x)
    monkeypatch.setattr(loader, "_load_built", None)
    for n in range(5, 400):
        assert own.capped(x, gain=n) == 2 * n and own.split(x, scale=n)[1][0] == 1 - n


@pytest.mark.parametrize(
    "options, error",
    [
        ({"gain": "2"}, "gain must be a real number"),
        ({"gain": np.ones(2)}, "gain must be a real number"),
        ({"times": 0.5}, "times must be an integer"),
        ({"times": 2**63}, "does not fit in int64"),
        ({"negates": 1}, "negates must be True or False"),
    ],
)
def test_a_parameter_of_the_wrong_kind(own, options, error):
    with pytest.raises((TypeError, OverflowError), match=error):
        own.capped(np.ones(2, "f4"), **options)


def test_a_parameter_may_have_a_name_that_the_kernel_uses(own):
    assert own.shifted(gl.Buffer.wrap(bytes([15]), "tenths"), raw_x=2).tolist() == [3.5]


def test_signatures_hints_and_docstrings(own):
    parameters = inspect.signature(own.split).parameters
    assert [(x.default, x.annotation) for x in (parameters["at"], parameters["scale"])] == [
        (300, int),
        (1.0, float),
    ]
    assert parameters["at"].kind is inspect.Parameter.KEYWORD_ONLY
    assert len(typing.get_args(typing.get_type_hints(own.split)["return"])) == 3
    assert "Returns above, scaled, rough as bfloat16." in own.split.__doc__
    assert "Parameters: at=300, scale=1.0." in own.split.__doc__


def test_several_results(own):
    x = np.array([257, -301, 32767], "f4")  # the first is a tie, but for the float64 term
    for given in (x, gl.lazy(x) + 0, gl.stack(list(x))):
        above, scaled, rough = own.split(given, scale=0.5)
        assert (above.tolist(), scaled.dtype, scaled.tolist()) == (
            [1, 0, 1],
            "f4",
            (x / 2).tolist(),
        )
        assert (rough.dtype, np.asarray(rough).tolist()) == ("bfloat16", [258, -302, 32768])
    assert own.split(x.astype("i2"))[0].tolist() == [True, False, True]  # which did not wrap
    assert own.split(np.float32(257)) == (True, 0, 258)
    out = np.empty(3, "?"), x, np.empty(3, ">f8")
    assert own.split(x, out=out, scale=2) is out
    assert (x.tolist(), out[2].tolist()) == ([-257, 301, -32767], [258, -302, 32768])
    for chunked in (da.from_array(x, 2), gl.lazy(da.from_array(x, 2)) + 0):
        above, _, rough = da.compute(*own.split(chunked, at=0))
        assert (above.tolist(), rough.tolist()) == ([0, 1, 0], [-258, 302, -32768])
    for wrong, error in [
        (x, "tuple of 3"),
        ((out[0], x, x), "overlap"),
        ((out[0], x, np.empty((2, 3))), "out has shape"),
        ((out[0], x, np.empty(3, int)), "cannot cast"),
    ]:
        with pytest.raises((TypeError, ValueError), match=error):
            own.split(x, out=wrong)


def test_a_repeated_call_is_still_checked(own):
    x = np.arange(100, dtype="f4")
    for by in (2, 3):
        assert_array_equal(own.times(x, by=by), x * by)
        assert_array_equal(own.times(x[1:], by=by, out=np.empty(99, "f4")), x[1:] * by)
    own.times(x[:-1], by=2, out=x[1:])
    assert x.tolist() == [0, *range(0, 198, 2)]
    with pytest.raises(ValueError, match="read-only"):
        own.times(x[1:], out=np.frombuffer(bytes(396), "f4"))


def test_a_result_in_any_format(own):
    assert bytes(own.nibbles(np.array([0x10, 0x20, 0xF0], "u1"))) == b"\x21\x0f"
    x = rng.integers(0, 999, (4, 9)).astype("f4")
    want = x.sum(0).astype(ml_dtypes.bfloat16).astype("f4")
    assert own.rough_total(x, 0).dtype == "bfloat16"
    assert own.rough_total(x[:, 0]) == want[0]
    for got in (
        own.rough_total(x, 0),
        own.rough_total(x, 0, out=np.empty(9)),
        own.rough_total(da.from_array(x, 2), 0),
        own.rough_total(np.ma.array(x), 0),
        gl.fuse(lambda a: own.rough_total(a + 0, 0))(x),
    ):
        assert_array_equal(np.asarray(got), want)


def test_a_result_is_cast_to_its_format_by_the_usual_rules(own):
    x = np.array([[-1000, -8.9, 7.9, 22, np.nan]], "f4")
    assert np.asarray(own.small_total(x, 0)).tolist() == [-8, -8, 7, 7, 0]
    assert own.rough_pair(np.ones(1, "f4")) == (1, 2**25 + 2**18)  # a tie, if float32 came first


def test_results_in_formats_go_to_out(own):
    x, out = np.array([[257, 0], [0, 3]], "f4"), (np.empty(2), np.empty(2, int))
    assert gl.fuse(lambda a: own.rough_pair(a + 0, 0))(x, out=out) is out
    assert (out[0].tolist(), out[1].tolist()) == ([256, 3], [2**25 + 2**18] * 2)
    with pytest.raises(ValueError, match="out has shape"):
        own.rough_total(x, 0, out=np.empty((2, 2)))
    with pytest.raises(TypeError, match="takes no `out`"):
        own.rough_total(da.from_array(x), 0, out=out[0])


@pytest.mark.parametrize("chunked", [False, True])
def test_masked_arrays_give_masked_results(own, chunked):
    x = np.ma.array([[250, 9], [7, 9], [9, 9]], "f4", mask=[[0, 1], [0, 1], [1, 1]])
    given = da.from_array(x, 2) if chunked else x
    results = da.compute(own.rough_total(given, 0), *own.pair(given, 0))
    assert [each.tolist() for each in results] == [[256, None], [257, None], [128.5, None]]
    assert da.compute(own.rough_total(given[:, 1]))[0] is np.ma.masked
    assert own.rough_total(x, 0, out=np.ma.ones(2)).tolist() == [256, None]
    assert own.rough_total(x, 0, out=np.ones(2)).tolist() == [256, 0]


@full_only
def test_a_missing_result_is_not_lost_in_a_cast(own):
    x, options = np.array([1, 2], "f4"), {"by": [0, 2], "min_count": 1}
    assert_array_equal(gl.grouped(own.rough_total, x, **options), [1, np.nan, 2])
    assert list(gl.grouped(own.old_total, x, fill_value=-1, **options)) == [1, -1, 2]
    assert list(gl.grouped(own.old_total, x, by=[0, 1], min_count=1)) == [1, 2]
    old = gl.Buffer.zeros(3, "ibm32")
    for op, given, out in [
        (own.old_total, x, None),
        (own.old_total, da.from_array(x), None),
        (own.rough_total, x, np.empty(3, int)),
        (gl.sum, x, old),
    ]:
        with pytest.raises(ValueError, match="no NaN; pass a fill_value"):
            da.compute(gl.grouped(op, given, out=out, **options))
    assert not any(old)
    with pytest.raises(OverflowError, match="99 does not fit in int4p"):
        gl.grouped(own.small_total, x, fill_value=99, **options)


def test_arguments_go_to_the_smallest_type_that_holds_them(own):
    for given, chosen in {"i1": "f8", "?": "f8", "u2": "f4", "f2": "f4", "i4": "f4"}.items():
        assert own.split(np.ones(2, given))[1].dtype == chosen  # int16 times a float is float64
    for given in ("f8", "c8"):
        with pytest.raises(gl.UnsupportedDTypeError):
            own.split(np.ones(2, given))


def test_default_for_a_format_whose_result_type_is_not_listed(own):
    assert own.tenths_total_methods("tenths")[2](1.5, 2) == np.float32(3.5)


def normalised(x, weight, axis):
    return x / np.sqrt((x.astype("f8") ** 2).mean(axis, keepdims=True)) * weight


def test_a_function_of_rows_takes_any_source_and_axis(own, threads):
    x = rng.integers(1, 99, (3, 37, 50)).astype(">i2")
    for given in (x, x.T.copy().T, gl.lazy(x) + 0, gl.stack(list(x)), gl.astype(x, "uint12p")):
        for axis in (0, 1, -1):
            assert_allclose(own.rms_norm(given, x[0], axis), normalised(x, x[0], axis), 1e-6)
    large, results = rng.random((300, 3001), "f4"), []
    for count in (1, 3):
        threads(count)
        results.append(own.rms_norm(large, 1))
    assert_array_equal(*results)
    assert_array_equal(own.rms_norm(large, 1, out=large), results[0])
    assert own.rms_norm(large[:, :0], 1).shape == (300, 0)
    edge = guarded(1).view("f4")[-19:]
    edge[:] = 3
    assert own.rms_norm(edge, edge, eps=7, out=np.empty(38)[::2]).tolist() == [2.25] * 19
    with pytest.raises(np.exceptions.AxisError):
        own.rms_norm(edge, 1, axis=1)
    with pytest.raises(ValueError, match="out has shape"):
        own.rms_norm(edge, 1, out=np.empty((2, 19)))


def test_a_function_of_rows_is_cached(own):
    own.rms_norm(np.ones(4, "f4"), np.ones(4, "f4"))
    code = f"""
import sys
sys.path.insert(0, {own.__path__[0] + "/.."!r})
import {own.__name__} as own
print(own.rms_norm(np.ones(4, "f4"), np.ones(4, "f4"), eps=3)[0], "numba" in sys.modules)
"""
    assert python(code) == "0.5 False"
