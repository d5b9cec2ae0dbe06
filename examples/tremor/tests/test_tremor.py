import dask.array as da
import numba
import numpy as np
import pandas as pd
import tremor
from numpy.testing import assert_allclose

import genlib as gl

TRACES = np.random.default_rng(0).exponential(size=(6, 4096))


def skewness(x):
    deviations = x - x.mean(-1, keepdims=True)
    return (deviations**3).mean(-1) / x.std(-1) ** 3


def test_in_njit_code():
    @numba.njit
    def describe(traces):
        return [tremor.gate(tremor.skewness(row), threshold=1.9) for row in traces]

    want = skewness(TRACES)
    assert_allclose(describe(TRACES), np.where(want < 1.9, 0, want))


def test_fused():
    loud = gl.fuse(lambda x, level: tremor.skewness(tremor.gate(x - 1, threshold=level), 1))
    assert_allclose(loud(TRACES, 0.5), skewness(np.where(abs(TRACES - 1) < 0.5, 0, TRACES - 1)))


def test_in_pandas():
    table = pd.DataFrame({"station": list("ab") * 2048, "speed": TRACES[0]})
    want = skewness(TRACES[0].reshape(-1, 2).T)
    assert_allclose(gl.grouped(tremor.skewness, table.speed, by=table.station), want)
    assert_allclose(table.groupby("station").speed.agg(tremor.skewness), want)
    assert tremor.gate(table.speed[5:]).index[0] == 5


def test_on_dask():
    chunks, want = da.from_array(TRACES, (4, 1000)), TRACES.copy()
    for n in range(1, want.shape[1]):
        want[:, n] = np.maximum(want[:, n], 0.9 * want[:, n - 1])
    assert_allclose(gl.cumulative(tremor.envelope, chunks, decay=0.9).compute(), want)
    energy = TRACES**2 - np.roll(TRACES, 1, 1) * np.roll(TRACES, -1, 1)
    assert_allclose(tremor.energy(chunks, mode="wrap").compute(), energy)


def test_stored_in_blocks():
    stored = gl.Buffer.copy_of(TRACES.astype("f4"), "gained8")
    assert stored.nbytes == TRACES.size * 20 // 16
    assert_allclose(tremor.skewness(stored, 1), skewness(TRACES), 0.01)
