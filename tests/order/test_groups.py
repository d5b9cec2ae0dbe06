"""Order statistics by groups, by every route, against NumPy on each group."""

import dask
import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import genlib as gl
from genlib.executors.dask import shuffling
from genlib.traversals import gathering
from support.depth import full_only, sweep
from support.memory import peak_memory
from support.ordering import clipped

pytestmark = pytest.mark.filterwarnings("error")
rng = np.random.default_rng(0)
LABELS = {
    "scattered": lambda n: rng.integers(-1, 40, n),
    "runs": lambda n: np.arange(n) // 1000 % 40,
    "uneven": lambda n: np.minimum(rng.geometric(0.4, n), 39),
    "one": lambda n: np.full(n, 7),
}


def medians(a, by, keep=True):
    picked = (a[(by == n) & keep] for n in range(40))
    return [np.median(x, axis=0) if len(x) else np.full(a.shape[1:], np.nan) for x in picked]


@pytest.mark.parametrize("room", [1 << 16, 1 << 26])
@pytest.mark.parametrize("dtype", sweep(["u1", ">i2", "f4", "f8"], ">i2"))
@pytest.mark.parametrize("labels", LABELS)
def test_values_are_dealt_out(labels, dtype, room, monkeypatch):
    """With little room there are many rounds, and groups that do not fit at all."""
    monkeypatch.setattr(gathering, "ROOM_BYTES", room)
    a, by = rng.integers(0, 250, 400_003).astype(dtype), LABELS[labels](400_003)
    keep = rng.random(len(a)) < 0.7
    assert_array_equal(gl.grouped(gl.median, a, by=by, size=40), medians(a, by))
    assert_array_equal(gl.grouped(gl.median, a, by=by, size=40, where=keep), medians(a, by, keep))


@pytest.mark.parametrize("room", [1 << 10, 1 << 17, 1 << 26])
@pytest.mark.parametrize(
    "source", [np.asarray, np.asfortranarray, gl.stack, lambda a: -gl.lazy(-a)]
)
@pytest.mark.parametrize("labels", ["scattered", "uneven"])
def test_labels_on_rows(labels, source, room, monkeypatch):
    monkeypatch.setattr(gathering, "ROOM_BYTES", room)
    a, by = rng.random((900, 3, 1 + min(room >> 12, 70)), "f4"), LABELS[labels](900)
    assert_allclose(gl.grouped(gl.median, source(a), by=by, axis=0, size=40), medians(a, by), 1e-6)


@pytest.mark.parametrize("stored", [">u2", "uint12p"])
def test_groups_of_many_wide_rows(stored):
    """Too many for the sorting network, so they are read along the rows and then turned."""
    a, by = rng.integers(0, 4096, (4001, 212), "u2"), rng.integers(0, 3, 4001)
    source, keep = gl.astype(a, stored), rng.random(a.shape) < 0.9
    assert_array_equal(gl.grouped(gl.median, source, by=by, axis=0, size=40), medians(a, by))
    want = np.nanmedian(np.where(keep, a, np.nan), axis=0)
    assert_array_equal(gl.median(source, axis=0, where=keep), want)


def test_labels_on_axes_that_do_not_merge():
    a, by = rng.random((30, 4, 50), "f4"), rng.integers(0, 40, (30, 50))
    want = medians(a.swapaxes(1, 2), by)
    assert_allclose(gl.grouped(gl.median, a, by=by, axis=(0, 2)), want, 1e-6)


def test_clipping_by_groups():
    a, by = rng.integers(0, 20, 3000).astype("f4"), LABELS["scattered"](3000)
    a[::50] = 900
    got = gl.grouped(gl.sigma_clipped_stats, a, by=by)
    want = [clipped(a[by == n].tolist(), 3, 3, 5, False) for n in range(40)]
    assert_allclose([got.mean, got.median, got.std, got.count], np.transpose(want), 1e-6)


def test_nothing_to_group():
    assert_array_equal(
        gl.grouped(gl.median, np.ones((0, 2)), by=[], axis=0, size=1), [[np.nan] * 2]
    )
    assert_array_equal(
        gl.grouped(gl.median, np.ones((2, 2)), by=[-1, -1], axis=0, size=1), [[np.nan] * 2]
    )
    assert gl.grouped(gl.median, [1, 2], by=[-1, -1]).shape == (0,)


@full_only
@pytest.mark.parametrize("groups", [1, 3, 1000])
def test_memory_is_bounded(groups):
    a, by = np.ones(1 << 25, "f4"), np.resize(np.arange(groups, dtype="i2"), 1 << 25)
    assert peak_memory(lambda: gl.grouped(gl.median, a, by=by, size=groups)) < 64 << 20


def test_no_worker_gathers_a_whole_dask_array(monkeypatch):
    a, by, gathered = rng.random(8000), LABELS["scattered"](8000), []
    results = shuffling._results

    def spy(piece, groups, partial, known):
        gathered.append(sum(members[0].size for members in partial[0]))
        return results(piece, groups, partial, known)

    monkeypatch.setattr(shuffling, "_results", spy)
    got = gl.grouped(gl.median, da.from_array(a, 1000), by=da.from_array(by, 700), size=40)
    with dask.config.set(scheduler="sync"):
        assert_allclose(got.compute(), medians(a, by))
    assert max(gathered) < 1200
