"""Comparisons with one baseline each: call overhead, a workspace, and a user's own kernel."""

from __future__ import annotations

import importlib
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import genlib as gl
from benchmarks.timing import Work, best_times

_SETTINGS = """
package = "benchmark_kernels"

[reduction.sumabs]
dtypes = ["float32"]
identity = "0"
step = "acc + abs(x)"
merge = "a + b"
"""


class Duel(NamedTuple):
    name: str
    seconds: float
    baseline: str
    baseline_seconds: float


def duel(name: str, work: Work, baseline: str, other: Work, tolerance: float = 1e-6) -> Duel:
    np.testing.assert_allclose(np.array(work()), np.array(other()), tolerance, err_msg=name)
    times = best_times({name: work, baseline: other})
    return Duel(name, times[name], baseline, times[baseline])


def duels() -> Iterator[Duel]:
    small = np.ones(100, "f4")
    yield duel("`gl.sum`, 100 elements", partial(gl.sum, small), "`np.sum`", partial(np.sum, small))

    def formula(a: Any, b: Any, c: Any) -> Any:
        return (a - b) * c + 2.5 * a

    name, given = "A fused `(a - b) * c + 2.5 * a`, 100 elements", (small, small * 2, small * 3)
    yield duel(name, partial(gl.fuse(formula), *given), "NumPy", partial(formula, *given))

    frame, workspace = np.ones(1 << 24, ">i2"), gl.Workspace()

    def through(temporary: np.ndarray) -> Any:
        gl.assign(temporary, frame)
        return gl.max(temporary)

    def reusing() -> Any:
        with workspace as ws:
            return through(ws.empty(frame.shape, "f4"))

    reusing()  # the first pass only learns the size
    name = "Fill and read a 64 MiB temporary from a `Workspace`"
    yield duel(name, reusing, "`np.empty`", lambda: through(np.empty(frame.shape, "f4")))

    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "genlib.toml").write_text(_SETTINGS)
        subprocess.run(
            [sys.executable, "-m", "genlib", "generate"],
            cwd=folder,
            check=True,
            capture_output=True,
        )
        sys.path.insert(0, folder)
        sumabs = importlib.import_module("benchmark_kernels").sumabs
        for label, count in (("64 Ki", 1 << 16), ("32 Mi", 1 << 25)):
            a = np.ones(count, ">f4")
            name = f"A user's `acc + abs(x)`, {label} of >f4"
            yield duel(name, partial(sumabs, a), "`gl.sum`", partial(gl.sum, a))
