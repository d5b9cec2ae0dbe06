"""Awkward dask arrays, and a check of what a call on one gives."""

import dataclasses

import numpy as np
import pytest

dask = pytest.importorskip("dask")
da = pytest.importorskip("dask.array")

UNEVEN = ((3, 0, 1, 7), (0, 5, 30, 2))


def samples(shape=(11, 37), dtype="f4", nans=False):
    """Few distinct values, so that extremes and ranks are tied across chunks."""
    a = np.random.default_rng(0).choice([-8, -1, 1, 1, 3, 20, 0], shape).astype(float)
    a.flat[5::41] = np.nan if nans else 1
    return a.astype(dtype)


def scattered(array, seed=0):
    """In up to four uneven chunks along each axis, some of them empty."""
    rng = np.random.default_rng(seed)
    cuts = ([0, *sorted(rng.integers(0, n + 1, rng.integers(4))), n] for n in array.shape)
    return da.from_array(array, tuple(tuple(np.diff(x).tolist()) for x in cuts))


def unreadable(shape, dtype="f4"):
    def never(chunk):
        raise AssertionError("a chunk was computed")

    like = np.empty((0,) * len(shape), dtype)
    return da.ones(shape, chunks=2, dtype=dtype).map_blocks(never, meta=like)


def fields(result):
    if dataclasses.is_dataclass(result):
        return list(vars(result).values())
    return list(result) if isinstance(result, tuple) else [result]


def assert_computes(lazy, want, rtol=0, atol=0):
    """The arrays claim, and then have, the shapes, types, masks and values of `want`."""
    lazy, want = fields(lazy), fields(want)
    assert all(isinstance(x, da.Array) for x in lazy)
    for claimed, got, right in zip(lazy, dask.compute(*lazy), want, strict=True):
        assert claimed.shape == got.shape == right.shape
        assert right is np.ma.masked or claimed.dtype == got.dtype == right.dtype
        np.testing.assert_array_equal(np.ma.getmaskarray(got), np.ma.getmaskarray(right))
        np.testing.assert_allclose(np.ma.filled(got, 0), np.ma.filled(right, 0), rtol, atol)
