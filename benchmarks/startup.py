"""Whole processes that import a library and take one sum."""

from __future__ import annotations

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator

from benchmarks.duels import Duel
from benchmarks.peers import INSTALLED

_ARRAY = "import numpy as np, sys; a = np.ones(1000, 'f4'); "
_NUMPY = _ARRAY + "assert np.sum(a) == 1000"
_NUMBAGG = _ARRAY + "import numbagg; assert numbagg.nansum(a) == 1000"
_GENLIB = _ARRAY + "import genlib as gl; assert gl.sum(a) == 1000"
_WITHOUT_NUMBA = _GENLIB + "; assert 'numba' not in sys.modules"


def startups() -> Iterator[Duel]:
    with tempfile.TemporaryDirectory() as folder:

        def seconds(cache: str, *args: str) -> float:
            # Every contender gets bytecode, as after `pip install`.
            settings = {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": f"{folder}/bytecode"}
            settings |= dict.fromkeys(("GENLIB_CACHE_DIR", "NUMBA_CACHE_DIR"), f"{folder}/{cache}")
            start = time.perf_counter()
            subprocess.run(
                [sys.executable, *args],
                env=os.environ | settings,
                cwd=folder,
                check=True,
                capture_output=True,
            )
            return time.perf_counter() - start

        def race(name: str, code: str, baseline: str, other: str, caches: list[str]) -> Duel:
            turns = [(seconds(c, "-c", code), seconds(c, "-c", other)) for c in caches]
            # A process is too long to fit in a quiet moment, so its best time is mostly luck.
            ours, theirs = map(statistics.median, zip(*turns, strict=True))
            return Duel(f"A process with one sum, {name}", ours, baseline, theirs)

        seconds("built", "-m", "genlib", "build", "--ops", "sum", "--dtypes", "float32")
        yield race("after `genlib build`", _WITHOUT_NUMBA, "NumPy", _NUMPY, ["built"] * 25)
        seconds("warm", "-c", _GENLIB)
        yield race("warm cache", _WITHOUT_NUMBA, "NumPy", _NUMPY, ["warm"] * 25)
        if "numbagg" in INSTALLED:
            yield race("cold cache", _GENLIB, "numbagg", _NUMBAGG, [f"cold{n}" for n in range(5)])
