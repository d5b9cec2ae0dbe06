"""Writes chunked files with each kind's own library."""

import warnings

import numpy as np

from support.depth import library


def hdf5_file(path, a, attributes=(), name="a", file={}, **options):  # noqa: B006
    with library("h5py").File(path, "a", **file) as root:
        root.create_dataset(name, data=a, **options).attrs.update(attributes)
    return path


def netcdf_file(path, kind, records=True, **variables):
    """A variable is its stored values, or those and its attributes."""
    with library("netCDF4").Dataset(path, "w", format=kind) as root:
        root.title = "été"
        for name, given in variables.items():
            a, attributes = given if isinstance(given, tuple) else (given, {})
            dims = ["t", *(f"{name}{n}" for n in range(1, a.ndim))][: a.ndim]
            for dim, extent in zip(dims, a.shape, strict=True):
                if dim not in root.dimensions:
                    root.createDimension(dim, None if records and dim == "t" else extent)
            fill = (attributes := dict(attributes)).pop("_FillValue", None)
            made = root.createVariable(
                name, a.dtype, dims, fill_value=fill, zlib=True, fletcher32=True
            )
            made.set_auto_maskandscale(False)
            made.setncatts(attributes)
            made[...] = a
    return path


def zarr_folder(path, a, **options):
    with warnings.catch_warnings(action="ignore"):
        library("zarr").create_array(path, data=a, **options)
    return path


def tiff_file(path, a, **options):
    library("tifffile").imwrite(path, a, **{"photometric": "minisblack"} | options)
    return path


def tiled_fits(path, a, method="RICE_1", **options):
    library("astropy.io.fits").CompImageHDU(a, compression_type=method, **options).writeto(path)
    return path


def fits_table(path, *columns):
    fits = library("astropy.io.fits")
    fits.BinTableHDU.from_columns([fits.Column(**x) for x in columns], name="EVENTS").writeto(path)
    return path


def npz_file(path, compressed, **arrays):
    (np.savez_compressed if compressed else np.savez)(path, **arrays)
    return path
