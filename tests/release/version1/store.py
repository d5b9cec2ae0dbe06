"""Wrote the files in `stored`, when run in this folder with release fa70816 installed."""

import functools
import importlib
import json
import pickle
import pkgutil
from pathlib import Path

import numpy as np
import pinned

import genlib as gl
import genlib_kernels

samples = gl.Buffer.copy_of([[1, -2], [3, 4]], ">int24")
signed, unsigned = np.array([-1, 5]), np.array([1, 5], "u8")
objects = {
    "buffer": samples.T,
    "own_format": gl.Buffer.copy_of([0.25, 8], "octave"),
    "dtype": samples.dtype,
    "stats": gl.stats(samples),
    "expression": np.where(gl.lazy(signed) < unsigned, gl.lazy(samples) * 2.5, -1).astype("f4"),
    "stack": gl.stack([samples, gl.lazy(samples) + 1]) * 2,
    "error": gl.UnsupportedDTypeError("no such format"),
    "partial": functools.partial(gl.nanmax, axis=0),
    "functions": {name: getattr(gl, name) for name in gl.__all__} | {"limit": pinned.limit},
}
for name, stored in objects.items():
    Path(f"stored/{name}.pickle").write_bytes(pickle.dumps(stored))

exports = {"genlib_kernels": genlib_kernels.__all__}
for name in ("genlib", "genlib.lanes"):
    exports[name] = importlib.import_module(name).__all__
for found in pkgutil.walk_packages(genlib_kernels.__path__, "genlib_kernels."):
    names = vars(importlib.import_module(found.name)).items()
    own = [n for n, x in names if n[0] != "_" and getattr(x, "__module__", "") == found.name]
    exports[found.name] = own
lines = (
    f"{json.dumps(name)}: {json.dumps(own)}"
    for name, own in exports.items()
    if own and "cuda" not in name
)
Path("stored/exports.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")
