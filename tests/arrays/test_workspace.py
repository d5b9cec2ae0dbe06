import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import genlib as gl


def test_a_warm_loop_allocates_nothing():
    workspace, addresses = gl.Workspace(), set()
    for turn in range(12):
        if turn == 4:
            tracemalloc.start()
            addresses.clear()
        with workspace as ws:
            x, y = ws.empty(1 << 20, "u1"), ws.zeros((999, 3), "f8")
            assert not y.any() and not np.shares_memory(x, y)
            y[:] = 1
            addresses |= {x.ctypes.data, y.ctypes.data}
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1 << 17 and len(addresses) == 4
    assert all(address % 64 == 0 for address in addresses)


def test_arrays_that_outlive_their_scopes_keep_their_contents():
    workspace, kept = gl.Workspace(1 << 12), []
    for turn in range(6):
        with workspace as ws:
            a = ws.empty(100, ">int24")
            a.fill(turn)
            kept.append(a[50:])
    del workspace, ws, a
    assert [gl.minmax(a) for a in kept] == [(n, n) for n in range(6)]


def test_nested_scopes_release_only_their_own():
    with gl.Workspace(1 << 12) as ws:
        outer, inner = ws.zeros(10, "i4"), set()
        for _ in range(5):
            with ws:
                ws.empty(10, "i4").fill(7)
                inner.add(ws.empty((), "i4").ctypes.data)
        assert len(inner) == 1 and not outer.any() and ws.empty(0, "f4").shape == (0,)


def test_threads_may_share_one():
    workspace = gl.Workspace(1 << 16)

    def work(number):
        with workspace as ws:
            a = ws.empty(9000, "i4")
            gl.assign(a, number)
            return gl.sum(a) // 9000

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(work, range(200))) == list(range(200))


def test_misuse():
    workspace = gl.Workspace()
    with pytest.raises(RuntimeError, match="with"):
        workspace.empty(1, "f4")
    with pytest.raises(ValueError):
        gl.Workspace(-1)
    with workspace as ws:
        with pytest.raises(ValueError):
            ws.empty((-1, -1), "f4")
        with pytest.raises((MemoryError, ValueError)):
            ws.empty(2**60, "f8")
    with workspace as ws:
        assert ws.zeros(2, "f4").tolist() == [0, 0]
