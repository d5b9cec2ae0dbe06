"""Wrote the files in `stored`, when run in this folder with release a4b45c6 installed."""

import functools
import pickle
from pathlib import Path

import numpy as np
import xarray as xr

import genlib as gl

bits = gl.Buffer.copy_of([[5, 9], [4095, 0]], ">uint12p")
named = xr.DataArray([[1.0, 2], [3, 4]], dims=("t", "x"))
np.save("entry.npy", np.ones(3, ">i2"))
objects = {
    "blocks": [bits, bits.dtype, gl.Buffer.copy_of(np.arange(32.0) * 4 + 3, "q8_0")],
    "results": [gl.stats(bits), gl.sigma_clipped_stats([1, 2, 6]), gl.contents("entry.npy")],
    "expressions": [np.exp(gl.lazy(bits) * 0.0)[1], gl.stack([gl.lazy(named) * 2, named])[0]],
    "partial": functools.partial(gl.rolling, gl.nanmax, window=2),
    "functions": {name: getattr(gl, name) for name in gl.__all__},
}
Path("entry.npy").unlink()
for name, stored in objects.items():
    Path(f"stored/{name}.pickle").write_bytes(pickle.dumps(stored))
