"""Names of xarray's dimensions as `axis`. xarray's own methods are the reference."""

import numpy as np
import pytest

import genlib as gl
from support.depth import full_only

xr = pytest.importorskip("xarray")
same = xr.testing.assert_allclose

VALUES = np.random.default_rng(0).random((6, 4, 3))
VALUES[2, 1] = np.nan
COORDS = {
    "t": np.arange(6) * 10,
    "x": ["a", "b", "c"],
    "month": ("t", [0, 0, 1, 1, 2, 2]),
    "area": (("y", "x"), np.arange(12.0).reshape(4, 3)),
    "site": "north",
}
HOST = xr.DataArray(VALUES, COORDS, ("t", "y", "x"), name="rain")


@pytest.fixture(params=["host", "dask"])
def a(request):
    if request.param == "host":
        return HOST
    pytest.importorskip("dask.array")
    return HOST.chunk(t=(1, 5), y=3)


@full_only
@pytest.mark.parametrize("dim", ["t", ("x", "t"), ["y", "x", "t"]])
def test_reductions_keep_the_other_coordinates(a, dim):
    result = gl.nanmean(a, dim)
    assert result.name == "rain" and (result.chunks is None) == (a.chunks is None)
    same(result, HOST.mean(dim))
    same(gl.nanstd(a, dim, ddof=1, keepdims=True), HOST.std(dim, ddof=1, keepdims=True))
    same(gl.nanmedian(a, dim), HOST.median(dim))
    want = HOST.quantile([0.2, 0.9], dim).assign_coords(site=HOST.site)  # which xarray drops
    same(gl.nanquantile(a, [0.2, 0.9], dim), want)


@full_only
def test_several_results(a):
    same(gl.stats(a, "t").count, HOST.count("t"))
    same(gl.minmax(a, "t")[1], HOST.max("t", skipna=False))
    same(gl.sigma_clipped_stats(a, "t", sigma=9).mean, HOST.mean("t"))


def test_other_arguments_line_up_by_name(a):
    where, weights = a.area.T > 0, a.t + 1.0
    same(gl.nansum(a, "y", where=where), HOST.where(HOST.area > 0).sum("y"))
    same(gl.average(a, "t", weights), (HOST * weights).sum("t", skipna=False) / weights.sum())
    with pytest.raises(ValueError, match="indexes of 't' differ"):
        gl.sum(a, "t", where=(a.t > 0)[::-1])
    with pytest.raises(ValueError, match="not among"):
        gl.sum(a, "t", where=xr.DataArray([True], dims="z"))


@full_only
@pytest.mark.parametrize("form", [gl.lazy, lambda x: x.variable])
def test_so_does_anything_else_that_has_names(a, form):
    """On a square, where going by position would pass unnoticed."""
    a, host = a[:3, 0], HOST[:3, 0]
    large, first = host > 0.5, host[:, 0].drop_vars(["x", "area"])
    same(gl.sum(a, "t", where=form(large.T)), host.where(large).sum("t"))
    same(gl.sum(a, "t", where=form(first > 0.5)), host.where(first > 0.5).sum("t"))
    same(gl.average(a, "t", form(first)), host.weighted(first).mean("t"))
    got = gl.grouped(gl.sum, a, by=form(large.T), axis=("t", "x"))
    np.testing.assert_allclose(got, [host.where(~large).sum(), host.where(large).sum()])
    with pytest.raises(ValueError, match="goes by position"):
        gl.sum(a, "t", where=gl.stack([first > 0] * 3))


@full_only
def test_groups_windows_and_running_results(a):
    months = gl.grouped(gl.nanmean, a, by=a.month, axis="t", size=3)
    same(months, HOST.groupby("month").mean())
    assert gl.grouped(gl.sum, a, by=[0, 1, 0, 1], axis="y").dims == ("t", "group", "x")
    same(gl.rolling(gl.nanmean, a, window=3, axis="t"), HOST.rolling(t=3, min_periods=1).mean())
    same(gl.nancumsum(a, "t"), HOST.copy(data=np.nancumsum(VALUES, 0)))
    with pytest.raises(ValueError, match="new dimension 'x'"):
        gl.grouped(gl.sum, a, by=HOST.month.rename("x"), axis="t")


def test_an_index_of_several_levels_is_kept():
    stacked = HOST.stack(cell=("y", "x"))
    xr.testing.assert_identical(gl.nanmax(stacked, "t"), stacked.max("t"))


def test_numbers_still_give_bare_results():
    assert type(gl.nanmean(HOST, 0)) is np.ndarray and type(gl.nanmedian(HOST)) is np.float64


def test_refusals():
    for error, message, call in (
        (TypeError, "needs an xarray DataArray", lambda: gl.sum(VALUES, "t")),
        (TypeError, "needs an xarray DataArray", lambda: gl.median(gl.lazy(VALUES), "t")),
        (TypeError, "`out` needs", lambda: gl.sum(HOST, "t", out=np.empty((4, 3)))),
        (ValueError, "'z' is not one of", lambda: gl.sum(HOST, "z")),
        (ValueError, "0 is not one of", lambda: gl.sum(HOST, ("x", 0))),
        (ValueError, "repeated axis", lambda: gl.sum(HOST, ("x", "x"))),
        (ValueError, "a row of them", lambda: gl.quantile(HOST, [[0.5]], "t")),
    ):
        with pytest.raises(error, match=message):
            call()
