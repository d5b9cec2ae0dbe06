"""On a cluster of processes, where all that a task holds or gives must be pickled."""

import os
import signal

import numpy as np
import pytest

import genlib as gl
from support.chunks import UNEVEN, assert_computes, da, dask, fields, samples
from support.depth import full_only
from support.projects import SUMSQ, WEIGHTED_MEAN, build

distributed = pytest.importorskip("distributed")
pytestmark = [full_only, pytest.mark.filterwarnings("ignore")]

OWN = SUMSQ + WEIGHTED_MEAN + '[elementwise.twice]\ndtypes = ["float32"]\nbody = "x + x"'
A, CLEAN, WEIGHTS = samples(nans=True), samples(), np.arange(37, dtype="f4")


@pytest.fixture(scope="module")
def own(tmp_path_factory):
    """A project's package, while there is a cluster that can import it."""
    folder = tmp_path_factory.mktemp("cluster")
    options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50}
    with pytest.MonkeyPatch.context() as patch:
        package = build(folder, OWN)
        patch.syspath_prepend(folder)  # which the workers inherit
        with (
            distributed.LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster,
            distributed.Client(cluster),
        ):
            yield package


def test_every_traversal(own):
    def results(a):
        e = gl.scaled(a, 0.5, 3, missing=20)
        calls = (
            gl.nanmean(e, 0),
            gl.nanmean(a, 1, where=CLEAN > 0),
            gl.grouped(own.sumsq, own.twice(gl.lazy(a) + 1), by=np.arange(11) % 3, axis=0),
            gl.rolling(own.weighted_mean, a, WEIGHTS + 1, window=9),
            gl.cumulative(gl.argmax, a),
            gl.nanquantile(a, [0.1, 0.5]),
            gl.median(gl.stack([a, CLEAN, a]), 0),
            gl.sigma_clipped_stats(a, sigma=1, maxiters=1),
            gl.histogram(e, 4),
        )
        return tuple(x for call in calls for x in fields(call))

    assert_computes(results(da.from_array(A, UNEVEN)), results(A), 1e-6)


def test_from_a_file_and_back_to_memory(own, tmp_path):
    values = np.arange(1 << 22, dtype="i4").reshape(-1, 1024)
    with gl.Buffer.mmap(tmp_path / "a", ">int24", shape=values.shape, mode="w+") as buffer:
        gl.assign(buffer, values)
        gl.assign(buffer, da.from_array(buffer, ((1000, 0, 3096), 600))[::-1])
        np.testing.assert_array_equal(buffer, values[::-1])


def test_a_worker_is_lost(own, tmp_path):
    marker = tmp_path / "died"

    def die_once(chunk, block_id=None):
        if block_id == (3, 2) and not marker.exists():
            marker.touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return chunk

    def results(a, clean):
        built_in = [gl.nanvar(a), gl.nanargmax(a, 0), gl.argmin(clean), gl.stats(a, 1).std]
        return [*built_in, own.sumsq(own.twice(clean), 0), own.weighted_mean(clean, WEIGHTS, 1)]

    lazy = da.from_array(A.astype(">f4"), UNEVEN).map_blocks(die_once, meta=A[:0, :0].astype(">f4"))
    got = dask.compute(*results(lazy, da.from_array(CLEAN, UNEVEN)))
    assert marker.exists()
    for answer, right in zip(got, results(A, CLEAN), strict=True):
        np.testing.assert_allclose(answer, right, 1e-6)
