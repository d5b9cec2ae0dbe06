"""The libraries to compare with. Any but NumPy may be missing."""

from __future__ import annotations

import importlib
import importlib.util
import sys
from functools import partial
from typing import Any

import numba
import numpy as np

import genlib as gl
from benchmarks.timing import Work

NAMES = (
    "numpy",
    "torch",
    "numkong",
    "bottleneck",
    "numbagg",
    "numexpr",
    "reducers",
    "fast_histogram",
    "astropy",
    "gguf",
    "imagecodecs",
    "cv2",
)
INSTALLED = {
    name: importlib.import_module(name) for name in NAMES if importlib.util.find_spec(name)
}


def set_threads(count: int) -> None:
    gl.set_num_threads(count)
    numba.set_num_threads(count)
    for library in {"torch", "numexpr"} & INSTALLED.keys():
        INSTALLED[library].set_num_threads(count)
    if opencv := INSTALLED.get("cv2"):
        opencv.setNumThreads(count)
    if rust := INSTALLED.get("reducers"):  # whose pool is fixed, but which small work never uses
        grains = rust.get_default_parallel_grains()
        rust.set_parallel_grains(grains if count > 1 else dict.fromkeys(grains, sys.maxsize))


def _tensor(a: np.ndarray) -> Any:
    torch = INSTALLED.get("torch")
    if torch is None or not a.dtype.isnative or any(s % a.itemsize or s < 0 for s in a.strides):
        return None
    if a.dtype.type.__module__ == "numpy":
        return torch.from_numpy(a)
    return torch.from_numpy(a.view(f"i{a.itemsize}")).view(getattr(torch, a.dtype.name))


def numpy_reducer(op: str, a: np.ndarray, axis: int | None) -> Work:
    if op not in ("minmax", "stats"):
        return partial(getattr(np, op), a, axis)
    parts = ("min", "max") if op == "minmax" else ("min", "max", "mean", "std")
    return lambda: [getattr(a, part)() for part in parts]


def reducers(op: str, a: np.ndarray, axis: int | None) -> dict[str, Work]:
    found = {"numpy": numpy_reducer(op, a, axis)}
    if (tensor := _tensor(a)) is not None and op != "stats":
        options = ({} if axis is None else {"dim": axis}) | (
            {"correction": 0} if op == "var" else {}
        )
        name = {"max": "amax", "minmax": "aminmax"}.get(op, op)
        found["torch"] = partial(getattr(INSTALLED["torch"], name), tensor, **options)
    if "numkong" in INSTALLED and op in ("sum", "max") and axis is None and a.dtype.isnative:
        found["numkong"] = partial(getattr(INSTALLED["numkong"], op), a)
    # These two offer sums and variances only in the forms that skip NaN.
    skipping = "nan" + op.removeprefix("nan")
    for library in {"bottleneck", "numbagg"} & INSTALLED.keys():
        if a.dtype in (np.float32, np.float64) and hasattr(INSTALLED[library], skipping):
            options = {"axis": axis} | ({"ddof": 0} if op == "var" else {})
            found[library] = partial(getattr(INSTALLED[library], skipping), a, **options)
    return found


def copiers(out: np.ndarray, source: np.ndarray) -> dict[str, Work]:
    def numpy() -> np.ndarray:
        np.copyto(out, source, "unsafe")
        return out

    found: dict[str, Work] = {"numpy": numpy}
    target, tensor = _tensor(out), _tensor(source)
    if target is not None and tensor is not None:
        found["torch"] = lambda: (target.copy_(tensor), out)[1]
    return found


def evaluators(text: str, arrays: dict[str, np.ndarray], out: np.ndarray | None) -> dict[str, Work]:
    """With no `out`, the expression is summed."""
    code = compile(text if out is not None else f"({text}).sum()", text, "eval")
    found: dict[str, Work] = {"numpy": partial(eval, code, dict(arrays))}
    tensors = {name: _tensor(a) for name, a in arrays.items()}
    if all(tensor is not None for tensor in tensors.values()):
        found["torch"] = partial(eval, code, tensors)
    if "numexpr" in INSTALLED:
        text = text if out is not None else f"sum({text})"
        found["numexpr"] = partial(
            INSTALLED["numexpr"].evaluate, text, arrays, out=out, casting="unsafe"
        )
    return found
