"""Labels of every kind that `grouped` takes."""

import datetime

import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import genlib as gl
from support import projects
from support.depth import full_only, library

pytestmark = pytest.mark.filterwarnings("error")
A, NAN = np.array([1.0, 2, 4, 8, 16]), np.nan
TEXT, GAPS = ["west", "east", "west", "north", "east"], ["b", None, "a", "b", "a"]
DATES = np.array(["2021", "2020", "NaT", "2020", "2021"], "M8[D]")


def sums(by, a=A, **options):
    return np.asarray(gl.grouped(gl.sum, a, by=by, **options)).tolist()


@pytest.mark.parametrize(
    ("by", "want"),
    [
        (np.array([1, NAN, 0, 1, 3], ">f4"), [4, 9, 0, 16]),
        ([1.0, -2.0, 0, 1, -0.0], [20, 9]),
        ([1, None, 0, 1, 0], [20, 9]),
        (np.ma.array([1, 0.5, 0, 1, 0], mask=[0, 1, 0, 0, 0]), [20, 9]),
        (np.ma.array([1, 2**63, 0, 1, 0], "u8", mask=[0, 1, 0, 0, 0]), [20, 9]),
        (gl.lazy(A) // 8, [7, 8, 16]),
        (TEXT, [18, 8, 5]),
        *[(np.array(TEXT, kind), [18, 8, 5]) for kind in "USTO"],
        (GAPS, [20, 9]),
        (["b", NAN, "a", "b", "a"], [20, 9]),
        (np.ma.array(TEXT, mask=[0, 0, 0, 1, 0]), [18, 5]),
        (np.ma.array(TEXT, object, mask=[0, 0, 0, 1, 0]), [18, 5]),
        (DATES, [10, 17]),
        (DATES - DATES[0], [10, 17]),
        (DATES.tolist(), [10, 17]),
        ([None] * 5, []),
    ],
)
def test_numpy_and_python(by, want):
    assert sums(by) == want


def test_pandas():
    pd = library("pandas")
    assert sums(pd.array([1, None, 0, 1, 0], "Int64")) == sums(pd.Series(GAPS)) == [20, 9]
    assert sums(pd.Series(GAPS, dtype="string")) == sums(pd.Index(GAPS, object)) == [20, 9]
    levels = pd.Categorical(["l", "h", None, "h", "l"], categories=list("lmh"))
    assert (
        sums(levels) == sums(pd.Series(levels)) == sums(pd.CategoricalIndex(levels)) == [17, 0, 10]
    )
    assert sums(levels, groups=["h", "x"]) == [10, 0]
    assert sums(pd.Categorical([70, 5, 5, 70, 5])) == [22, 9]
    assert sums(pd.cut(A, [0, 3, 99])) == [3, 28]
    dates = pd.Series(DATES)
    assert sums(dates) == sums(dates.dt.tz_localize("Asia/Tokyo")) == [10, 17]
    assert sums(dates.dt.to_period("Y")) == [10, 17]
    assert sums(dates, groups=["2021-01-01"]) == sums(dates, groups=[dates[0]]) == [17]
    assert sums(pd.MultiIndex.from_arrays([TEXT, [0, 0, 1, 0, 0]])) == [18, 8, 1, 4]
    with pytest.raises(TypeError, match="mixed kinds"):
        sums(pd.Series([1, "a", 1, 1, 1]))
    with pytest.raises(ValueError, match="indexes differ"):
        sums(pd.Series(TEXT)[::-1], pd.Series(A))


def test_polars_and_arrow():
    pl, pa = library("polars"), library("pyarrow")
    assert sums(pl.Series(GAPS)) == sums(pl.Series(GAPS, dtype=pl.Categorical)) == [20, 9]
    assert sums(pl.Series(GAPS, dtype=pl.Enum(["b", "z", "a"]))) == [9, 0, 20]
    assert sums(pl.Series(DATES)) == sums(pa.array(DATES.tolist())) == [10, 17]
    assert sums(pa.array(GAPS)) == sums(pa.array(GAPS).dictionary_encode()) == [20, 9]
    assert sums(pa.DictionaryArray.from_arrays([0, None, 1, 0, 1], ["b", "a"], ordered=True)) == [
        9,
        20,
    ]


@pytest.mark.parametrize(
    ("by", "groups", "want"),
    [
        ([7_000_001, 5, 5, 2**40, -5], [2**40, 5, -5, 6], [8, 6, 16, 0]),
        (np.uint8([1, 255, 1, 0, 2]), [257, -1, 1, 0.5], [0, 0, 5, 0]),
        (np.array([2**63 - 1, 2**63 - 2, 0, 0, 0]), [2**63 - 2], [2]),
        (np.float32([0.1, NAN, 0.1, np.inf, 2]), [2, 0.1, 1e300], [16, 5, 0]),
        (gl.Buffer.copy_of([3, 1, 3, 1, 0], "int24"), range(3, 0, -2), [5, 10]),
        (TEXT, ["west", "south", "east"], [5, 0, 18]),
        (np.array(TEXT), np.array(["westward", "west"]), [0, 5]),
        (DATES, [datetime.date(2021, 1, 1)], [17]),
        (DATES, np.array(["2020", "2020-01-01T12"], "M8[h]"), [10, 0]),
        (TEXT, [], []),
    ],
)
def test_listed_groups(by, groups, want):
    assert sums(by, groups=groups) == want


def test_long_and_of_several_axes():
    rng = np.random.default_rng(0)
    numbers, a = rng.integers(0, 50, (700, 900)), rng.integers(0, 9, (700, 900))
    want = np.bincount(numbers.ravel(), a.ravel()).tolist()
    for by in (numbers.astype("M8[D]").T.copy().T, np.char.zfill(numbers.astype("U2"), 2)):
        assert sums(by, a) == want
    assert sums(numbers * 1e-3, a, groups=np.arange(50)[::-1] * 1e-3) == want[::-1]


def test_labels_that_change_between_calls():
    by = np.array([0.0, 1, 0, 1, NAN])
    assert sums(by, size=2) == [5, 10]
    by[0] = 0.5
    with pytest.raises(ValueError, match="not whole"):
        sums(by, size=2)


def test_dask_labels():
    a = da.from_array(A, 2)
    assert sums(TEXT, a) == [18, 8, 5]
    assert sums(da.from_array(np.array([1, NAN, 0, 1, 0]), 3), a, size=2) == [20, 9]
    assert sums(da.from_array(np.array(TEXT), 3), a, groups=["west", "east"]) == [5, 18]
    with pytest.raises(ValueError, match="list its labels as `groups`"):
        sums(da.from_array(np.array(TEXT), 3), a)


def test_a_data_array_has_the_labels_that_occur():
    xr, pd = library("xarray"), library("pandas")
    days = pd.date_range("2020-03-01", periods=200)
    rain = xr.DataArray(
        np.random.default_rng(0).random((3, 200)), {"x": [-0.5, 2, -0.5], "time": days}
    )
    for by, axis in (("time.month", "time"), ("time.season", 1), ("time.month", None), ("x", "x")):
        got = gl.grouped(gl.mean, rain, by=rain[by], axis=axis)
        xr.testing.assert_allclose(got, rain.groupby(by).mean())
    got = gl.grouped(gl.mean, rain, by=rain["time.month"], axis="time", groups=[4, 1])
    assert got.month.values.tolist() == [4, 1] and got[:, 1].isnull().all()
    got = gl.grouped(gl.mean, rain, by=rain["time.month"], axis="time", size=13)
    assert got.month.values.tolist() == [*range(13)]


def test_a_parameter_called_groups_is_the_operations_own(tmp_path):
    declared = """[reduction.shifted]
dtypes = ["float64"]
params = { groups = 0.0 }
identity = "0"
step = "acc + x + groups"
merge = "a + b"
"""
    own = projects.build(tmp_path, declared)
    assert gl.grouped(own.shifted, A, by=[0, 0, 0, 0, 1], groups=10).tolist() == [55, 26]


@pytest.mark.parametrize(
    ("by", "options", "error", "message"),
    [
        ([0.5, 1, 1, 1, 1], {}, ValueError, "`by` has floats that are not whole.*`groups`"),
        ([np.inf, 1, 1, 1, 1], {}, ValueError, "not whole"),
        ([1, "a", 1, 1, 1], {}, TypeError, "`by` has labels of mixed kinds: numbers, text"),
        (A * 1j, {}, TypeError, "`by` must hold real numbers, text or dates"),
        (TEXT[:4], {}, ValueError, r"`by` has shape \(4,\)"),
        (TEXT, {"size": 9}, ValueError, "size is 9, but there are 3 groups"),
        (TEXT, {"groups": [1]}, TypeError, "`groups` must be text"),
        (A, {"groups": ["1"]}, TypeError, "`groups` must be numbers"),
        (DATES, {"groups": ["soon"]}, TypeError, "`groups` must be dates"),
        (TEXT, {"groups": "west"}, ValueError, "`groups` must be a row"),
        (TEXT, {"groups": ["west", "west"]}, ValueError, "`groups` lists a label twice"),
        (A, {"groups": [1, 1.0]}, ValueError, "twice"),
        (A, {"groups": [NAN]}, ValueError, "`groups` lists NaN"),
    ],
)
def test_refusals(by, options, error, message):
    out = np.full(3, 9.0)
    with pytest.raises(error, match=message):
        gl.grouped(gl.sum, A, by=by, out=out, **options)
    assert (out == 9).all()


@full_only
def test_statistics_of_integers_where_one_is_missing():
    a = np.array([5, 7, 8], "u2")
    for values in (a, da.from_array(a, 2)):
        found = gl.grouped(gl.stats, values, by=[1, 3, 3])
        assert_array_equal(found.max, np.array([NAN, 5, NAN, 8]), strict=True)
        assert_array_equal(found.sum, np.uint64([0, 5, 0, 15]), strict=True)
        found = gl.rolling(gl.stats, values, window=2, min_count=2)
        assert_array_equal([found.min, found.sum], [[NAN, 5, 7], [NAN, 12, 15]])
    assert gl.grouped(gl.stats, a, by=[0, 1, 1]).min.dtype == "u2"
    assert gl.grouped(gl.stats, a, by=[1, 3, 3], fill_value=0).min.tolist() == [0, 5, 0, 7]
