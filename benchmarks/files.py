"""From a compressed file's name to a result, beside the usual reader."""

from __future__ import annotations

import importlib.util
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import genlib as gl
from benchmarks.duels import Duel, duel
from benchmarks.timing import CORES


def files() -> Iterator[Duel]:
    if not all(map(importlib.util.find_spec, ("h5py", "netCDF4", "nibabel", "tifffile", "zarr"))):
        return
    import h5py
    import nibabel
    import tifffile
    import xarray as xr
    from astropy.io import fits

    def with_xarray(path: Path) -> Any:
        with xr.open_dataarray(path, chunks={"time": 16}) as maps:
            return maps.mean("time").values

    def genlib(path: Path) -> Any:
        return gl.nanmean(gl.open(path), 0)

    frames = np.random.default_rng(0).normal(1000, 20, (128, 512, 512)).astype("u2")
    maps = xr.Dataset({"t": (("time", "y", "x"), frames.astype("f4"))})
    packing, chunk = (
        {"dtype": "i2", "scale_factor": np.float32(0.5), "_FillValue": -1},
        (8, 256, 256),
    )
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        maps.to_netcdf(folder / "a.nc", format="NETCDF3_64BIT", encoding={"t": packing})
        maps.to_netcdf(
            folder / "b.nc", encoding={"t": packing | {"zlib": True, "chunksizes": chunk}}
        )
        maps.to_zarr(folder / "c.zarr", encoding={"t": packing | {"chunks": chunk}})
        with h5py.File(folder / "d.h5", "w") as file:
            file.create_dataset("x", data=frames, chunks=chunk, compression="gzip", shuffle=True)
        tifffile.imwrite(folder / "e.tif", frames, compression="zlib")
        fits.CompImageHDU(frames).writeto(folder / "f.fz")
        nibabel.Nifti1Image(frames, np.eye(4)).to_filename(folder / "g.nii.gz")
        for kind, file, reader, read in (
            ("Classic NetCDF", "a.nc", "xarray, on dask", with_xarray),
            ("NetCDF-4, zlib", "b.nc", "xarray, on dask", with_xarray),
            ("Zarr, zstd", "c.zarr", "xarray, on dask", with_xarray),
            ("HDF5, gzip", "d.h5", "h5py", lambda x: h5py.File(x)["x"][:].mean(0)),
            (
                "TIFF, zlib",
                "e.tif",
                "tifffile",
                lambda x: tifffile.imread(x, maxworkers=CORES).mean(0),
            ),
            ("FITS, Rice", "f.fz", "astropy", lambda x: fits.getdata(x).mean(0)),
            ("NIfTI, gzip", "g.nii.gz", "nibabel", lambda x: np.mean(nibabel.load(x).dataobj, 0)),
        ):
            ours, theirs = (partial(each, folder / file) for each in (genlib, read))
            yield duel(f"{kind}: the mean of 64 MiB of frames", ours, reader, theirs, 1e-4)
