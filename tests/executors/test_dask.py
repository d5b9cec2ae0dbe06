import dataclasses
import warnings

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st

import genlib as gl
from support import projects
from support.depth import examples, full_only
from support.processes import python
from support.projects import SUMSQ, WEIGHTED_MEAN, build
from support.reference import OPERATIONS

dask = pytest.importorskip("dask")
da = pytest.importorskip("dask.array")

OWN = SUMSQ + WEIGHTED_MEAN + '[elementwise.twice]\ndtypes = ["float32"]\nbody = "x + x"'
UNEVEN = ((3, 0, 1, 7), (0, 5, 30, 2))


def data(shape=(11, 37), dtype=">f4", nans=False):
    """Few distinct values, so that extremes are tied across chunks."""
    a = np.random.default_rng(0).choice([-2, -1, 1, 1, 0.5, 2, 0], shape)
    a.flat[5::41] = np.nan if nans else 1
    return a.astype(dtype)


def assert_agrees(op, lazy, host, *args, **options):
    with warnings.catch_warnings(action="ignore"):
        want, result = op(host, *args, **options), op(lazy, *args, **options)
        assert isinstance(result, da.Array) and (result.shape, result.dtype) == (
            want.shape,
            want.dtype,
        )
        got = result.compute()
    assert (got.shape, got.dtype) == (want.shape, want.dtype)
    np.testing.assert_allclose(got, want, 1e-6, 1e-7)


@pytest.mark.parametrize("op", OPERATIONS)
def test_every_reduction_over_uneven_and_empty_chunks(op):
    for host in [data(nans=True), data(dtype="i2")][: examples(1, 2)]:
        for axis in (None, 0, 1):
            assert_agrees(getattr(gl, op), da.from_array(host, UNEVEN), host, axis)


@settings(max_examples=examples(20, 60))
@given(st.lists(st.lists(st.integers(0, 4), min_size=1, max_size=5), max_size=3), st.data())
def test_any_chunks_and_axes(chunks, draws):
    host = data(tuple(map(sum, chunks)))
    axes = tuple(n for n in range(host.ndim) if draws.draw(st.booleans()))
    op = draws.draw(st.sampled_from([gl.var, gl.argmax, gl.sum]))
    lazy = da.from_array(host, tuple(map(tuple, chunks)))
    if op is gl.argmax and 0 in [host.shape[n] for n in axes]:
        with pytest.raises(ValueError, match="zero-size"):
            op(lazy, axes)
    else:
        assert_agrees(op, lazy, host, axes, keepdims=draws.draw(st.booleans()))


def test_states_are_merged_not_results():
    assert gl.var(da.from_array(2**62 + np.array([0, 2, 0, 2]), 1)).compute() == 1
    assert gl.sum(da.from_array(np.array([1e16, 1, -1e16]), 1)).compute() == 1
    assert gl.sum(da.from_array(np.array([3e38, 3e38, -3e38], "f4"), 2)).compute() == np.float32(
        3e38
    )
    assert gl.nanargmax(da.from_array(np.array([np.nan, np.nan, 1, 1]), 2)).compute() == 2
    big = data((1 << 20,))
    big[900_001] = 9
    assert_agrees(gl.argmax, da.from_array(big, 400_000), big)


def test_options_and_several_results():
    host = data(nans=True)
    lazy = da.from_array(host, UNEVEN)
    assert_agrees(gl.nanstd, lazy, host, 1, ddof=1, dtype="f8")
    assert_agrees(gl.nansum, lazy, host, dtype="f2")
    for axis in (None, 0):
        (got,) = dask.compute(gl.stats(lazy, axis, ddof=1))
        want = gl.stats(host, axis, ddof=1)
        np.testing.assert_allclose(dataclasses.astuple(got), dataclasses.astuple(want), 1e-6)
        np.testing.assert_equal(dask.compute(*gl.minmax(lazy, axis)), gl.minmax(host, axis))
    assert np.isnan(gl.stats(da.zeros(0, dtype="i2")).min.compute())


def test_nothing_is_computed_and_names_are_repeatable():
    def never(chunk):
        raise AssertionError

    lazy = da.ones(8, chunks=2).map_blocks(never, meta=np.empty(0))
    names = [gl.var(lazy, ddof=ddof).name for ddof in (0, 0, 1)]
    assert names[0] == names[1] != names[2]
    assert gl.stats(lazy).mean.dtype == gl.astype(lazy, "f8").dtype == np.float64


def test_alerts_and_unknown_sizes():
    lazy = da.from_array(np.array([np.nan, np.nan, 1, 5]), 2)
    assert gl.mean(lazy[lazy > 0]).compute() == 3
    with pytest.warns(RuntimeWarning, match="Mean of empty slice"):
        gl.nanmean(lazy[:2]).compute()
    for message, call in (
        ("All-NaN", lambda: gl.nanargmin(lazy[:2]).compute()),
        ("zero-size", lambda: gl.max(lazy[lazy > 9]).compute()),
        ("compute_chunk_sizes", lambda: gl.argmax(lazy[lazy > 0])),
    ):
        with pytest.raises(ValueError, match=message):
            call()


def test_refusals():
    lazy = da.ones(4, chunks=2)
    for message, call in (
        ("takes no `out`", lambda: gl.sum(lazy, out=np.empty(()))),
        ("takes no `out`", lambda: gl.minmax(lazy, out=(np.empty(()), np.empty(())))),
        ("takes no `out`", lambda: gl.median(lazy, out=np.empty(()))),
        ("takes no `out`", lambda: gl.cumsum(lazy, out=np.empty(4))),
        ("mask", lambda: gl.astype(da.ma.masked_equal(lazy, 1), "f4")),
        ("mask", lambda: gl.assign(np.empty(4), gl.lazy(da.ma.masked_equal(lazy, 1)))),
        ("does not support", lambda: gl.max(lazy.astype("c8"))),
        ("map_blocks", lambda: gl.Buffer.copy_of(gl.lazy(lazy) + 1)),
        ("not an expression", lambda: gl.decode(gl.lazy(lazy), "u1")),
        ("sum of a list", lambda: gl.sum([[lazy, lazy]])),
        ("cannot hold int24", lambda: gl.astype(lazy, "int24")),
        ("cannot be written", lambda: gl.assign(lazy, 1)),
    ):
        with pytest.raises(TypeError, match=message):
            call()


def test_masked_chunks_are_refused_even_if_the_array_does_not_say_so():
    lazy = da.ones(4, chunks=2).map_blocks(np.ma.masked_equal, 1, meta=np.empty(0))
    maps = gl.decode(lazy, "u1"), gl.encode(lazy, "f4"), gl.byteswap(lazy)
    ranks = gl.median(lazy), gl.median(lazy, ()), gl.histogram(lazy)[0]
    for result in (*maps, *ranks, gl.sum(lazy), gl.rolling(gl.sum, lazy, window=2)):
        with pytest.raises(TypeError, match="mask"):
            result.compute()


@full_only
def test_a_graph_imports_the_project_that_declares_its_chunks_format(tmp_path):
    declared = 'carrier = "uint8"\nvalue = "float32"\ndecode = "view(uint32(raw) << 23, float32)"'
    projects.write(tmp_path, f"[format.float8_e8m0fnu]\n{declared}")
    assert projects.run(tmp_path, "generate")[0] == 0
    # In a process of its own, since the project takes a built-in format's name for good.
    save = """
import pathlib, cloudpickle, dask.array as da, ml_dtypes, kernels
lazy = da.from_array(np.array([1, 2, 4], ml_dtypes.float8_e8m0fnu), 2)
pathlib.Path("sum").write_bytes(cloudpickle.dumps(gl.sum(lazy)))
pathlib.Path("cast").write_bytes(cloudpickle.dumps(gl.astype(lazy, "i2")))
"""
    python(save, tmp_path)
    for name, want in (("sum", "7.0"), ("cast", "[1 2 4]")):
        load = f"import pickle; print(pickle.load(open({name!r}, 'rb')).compute())"
        assert python(load, tmp_path) == want


@full_only
def test_with_query_planning(tmp_path):
    code = f"""
import dask.array as da, {build(tmp_path, OWN).__name__} as own
a = np.arange(24, dtype=">f4").reshape(4, 6)
lazy = da.from_array(a, (3, 4))
assert da.array_expr_enabled()
assert gl.argmax(lazy).compute() == 23 and gl.stats(lazy, 0).mean.compute()[1] == 10
assert gl.astype(lazy, "i2").compute().tolist() == a.tolist()
assert gl.encode(lazy, ">f4").compute().tobytes() == a.tobytes()
assert gl.decode(lazy, ">f4", offset=4).compute().tolist() == list(range(1, 24))
assert own.weighted_mean(lazy[:, :1], da.ones(6, chunks=5, dtype="f4")).compute() == 9
for call in (
    lambda x: gl.sum(gl.stack([x, gl.lazy(x) + a]), 0),
    lambda x: gl.grouped(gl.sum, x, by=[0, 1, 1, 0], axis=0),
    lambda x: gl.rolling(gl.sum, x, window=2),
    lambda x: gl.cumsum(x),
    lambda x: gl.quantile(x, [0.2, 0.5]),
    lambda x: gl.median(x, 0),
    lambda x: gl.histogram(x, 3)[0],
    lambda x: gl.encode(gl.astype(x, "u2")[:, :5], "uint12p"),
):
    assert call(lazy).compute().tolist() == call(a).tolist()
"""
    python(code, tmp_path, DASK_ARRAY__QUERY_PLANNING=True, PYTHONWARNINGS="error::FutureWarning")


def test_casts_and_codecs():
    host = data() * 100
    lazy = da.from_array(host, UNEVEN)
    assert_agrees(gl.astype, lazy, host, ">i1")
    assert_agrees(gl.byteswap, lazy.astype("i2"), host.astype("i2"))
    assert_agrees(gl.encode, lazy, host, ">int24")
    raw = gl.encode(host, ">int24")
    assert_agrees(gl.decode, da.from_array(raw, 100), raw, ">int24", offset=3, count=400, to="f4")
    assert_agrees(gl.decode, lazy[[9, 0]], host[[9, 0]], ">f4")
    assert_agrees(gl.encode, lazy[:0], host[:0], ">f8")
    out = np.empty((2, *host.shape))
    gl.assign(out, lazy)
    np.testing.assert_array_equal(out[1], host)
    host[9, 20] = 1e6
    with pytest.raises(OverflowError, match=r"index \(9, 20\)"):
        gl.astype(da.from_array(host, UNEVEN), "i2", overflow="raise").compute()


def test_average():
    host, weights = data(), np.arange(1, 12)
    lazy = da.from_array(host, UNEVEN)
    for each in (weights, da.from_array(weights, 4)):
        np.testing.assert_allclose(
            gl.average(lazy, 0, each), np.average(host, 0, weights), 0, 1e-15
        )


def test_several_arguments(tmp_path):
    own, lazy = build(tmp_path, OWN), da.arange(6, chunks=4, dtype="f4")
    some = lazy[lazy > 2]
    assert own.weighted_mean(some, 2.0).compute() == 4
    assert own.weighted_mean(2.0, some).compute() == 2
    assert own.weighted_mean(some, own.twice(some)).compute() == np.float32(50 / 12)
    with pytest.raises(ValueError, match="weighted_mean: the shapes"):
        own.weighted_mean(lazy, np.ones(4, "f4"))


def test_tasks_start_no_threads_of_their_own(monkeypatch, threads):
    threads(4)
    monkeypatch.setattr("genlib.runtime.pool._Pool.grow", lambda *args: pytest.fail("threads"))
    lazy = da.ones(1 << 22, chunks=1 << 21, dtype="f4").map_blocks(np.copy)
    assert gl.sum(gl.astype(lazy, "f8")).compute() == 1 << 22


def test_xarray():
    xr = pytest.importorskip("xarray")
    host = xr.DataArray(data((5, 6, 7), nans=True), dims=("time", "y", "x"))
    for array in (host, host.chunk(time=2, x=(3, 4))):
        for dim in ("time", ("y", "x"), None):
            result = array.reduce(gl.nanmean, dim)
            assert (result.chunks is None) == (array.chunks is None)
            xr.testing.assert_allclose(result.compute(), host.astype("f8").mean(dim), atol=1e-7)
