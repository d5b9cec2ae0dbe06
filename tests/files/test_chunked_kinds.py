"""NetCDF, HDF5, Zarr, TIFF, compressed FITS, tables, .npz and gzip, against their own readers."""

import gc
import gzip
import json
import os
import pickle
import sys
import tempfile

import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import genlib as gl
from support.chunked_files import (
    fits_table,
    hdf5_file,
    netcdf_file,
    npz_file,
    tiff_file,
    tiled_fits,
    zarr_folder,
)
from support.depth import full_only, library
from support.processes import python
from support.real_files import fits_file, nifti_file, safetensors_file, segy_file, wav_file
from support.stores import small_pieces

pytestmark = [pytest.mark.xdist_group("stores"), pytest.mark.filterwarnings("ignore")]
rng = np.random.default_rng(0)
CUBE = rng.integers(-900, 900, (5, 37, 41)).astype("i2")
FLOATS = rng.normal(size=CUBE.shape).astype("f4")
CHUNK = (2, 16, 16)
NETCDFS = ["NETCDF3_CLASSIC", "NETCDF3_64BIT_OFFSET", "NETCDF3_64BIT_DATA", "NETCDF4"]


def check(path, want, key=None, is_mapped=None):
    opened = gl.open(path, key)
    assert is_mapped in (None, isinstance(opened, gl.Buffer))
    assert opened.shape == want.shape and opened.dtype.name == want.dtype.name
    entries = gl.contents(path)
    assert (want.shape, opened.dtype) in [(x.shape, x.dtype) for x in entries.values()]
    index = (slice(None, None, -3), *[slice(1, -1)] * (want.ndim - 1))[: want.ndim]
    with small_pieces():
        assert_array_equal(gl.astype(opened, want.dtype), want)
        assert_array_equal(gl.astype(gl.lazy(opened)[index], want.dtype), want[index])


@pytest.mark.parametrize("kind", NETCDFS)
@pytest.mark.parametrize("records", [True, False])
def test_netcdf(tmp_path, kind, records):
    odd, times = CUBE[:, 0, :3].astype("i1"), np.arange(5, dtype="i4")
    path = netcdf_file(tmp_path / "a", kind, records, t=times, odd=odd, a=(CUBE, {"units": "K"}))
    for key, want in (("t", times), ("odd", odd), ("a", CUBE)):
        check(path, want, key, kind != "NETCDF4")
    assert [*gl.header(path).items()] == [("title", "été")] and gl.header(path, "a") == {
        "units": "K"
    }
    assert sorted(gl.contents(path)) == ["a", "odd", "t"]
    with pytest.raises(ValueError, match="has 2 arrays"):
        gl.open(path)
    check(netcdf_file(path, kind, records, odd=odd), odd)  # whose records are not padded
    check(netcdf_file(path, kind, t=times, b=odd, a=(CUBE, {"coordinates": "b"})), CUBE)
    check(netcdf_file(path, kind, a=CUBE[:0], b=odd[:0]), CUBE[:0], "a")


STORED = np.array([-2, -1, 0, 1, 2, 100], "i2")
NAN = np.nan


@full_only
@pytest.mark.parametrize(
    ("stored", "attributes", "want"),
    [
        (
            STORED,
            {"scale_factor": np.float32(0.5), "add_offset": np.float32(1)},
            (STORED / 2 + 1).astype("f4"),
        ),
        (STORED, {"scale_factor": 0.5, "_FillValue": -1}, [-1, NAN, 0, 0.5, 1, 50]),
        (STORED, {"missing_value": STORED[[0, 5]]}, np.float32([NAN, -1, 0, 1, 2, NAN])),
        (STORED, {"valid_range": STORED[[1, 4]], "add_offset": 9.0}, [NAN, 8, 9, 10, 11, NAN]),
        (STORED, {"valid_max": 1.0, "scale_factor": 0.5}, [-1, -0.5, 0, 0.5, 1, NAN]),
        (STORED, {"valid_min": np.int16(1)}, np.float32([NAN, NAN, NAN, 1, 2, 100])),
        (
            STORED,
            {"valid_range": "0, 2", "missing_value": "N/A"},
            np.float32([NAN, NAN, 0, 1, 2, NAN]),
        ),
        (STORED, {"_Unsigned": "true"}, STORED.view("u2")),
        (STORED, {"_Unsigned": "true", "_FillValue": -1}, np.float32([65534, NAN, 0, 1, 2, 100])),
        (np.int32([2**24 + 1, 7]), {"_FillValue": 7}, [2**24 + 1, NAN]),
        (np.float32([9.96921e36, 1]), {}, np.float32([NAN, 1])),
        (np.float32([1e20, 1]), {"missing_value": 1e20}, np.float32([NAN, 1])),
        (np.float32([9.96921e36, 1]), {"_FillValue": NAN}, np.float32([9.96921e36, 1])),
    ],
)
def test_the_cf_attributes(tmp_path, stored, attributes, want):
    for kind in ("NETCDF3_CLASSIC", "NETCDF4"):
        path = netcdf_file(tmp_path / kind, kind, a=(stored, attributes))
        check(path, np.asarray(want))
        assert gl.astype(gl.open(path, raw=True), stored.dtype).tobytes() == stored.tobytes()


def test_a_variable_with_fewer_records_than_its_dimension(tmp_path):
    path = netcdf_file(tmp_path / "a.nc", "NETCDF4", t=np.arange(1), a=CUBE, b=FLOATS[:1])
    with library("netCDF4").Dataset(path, "a") as root:
        root.createVariable("short", "f4", ("t", "a1"))[:2] = 5
    check(path, np.float32([5, 5, NAN, NAN, NAN])[:, None].repeat(37, 1), "short")
    assert gl.open(path, "t").shape == (5,)


def test_an_attribute_that_cannot_be_applied(tmp_path):
    with pytest.raises(ValueError, match="has the scale_factor 'half'"):
        gl.open(hdf5_file(tmp_path / "a.h5", CUBE, {"scale_factor": "half"}))


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"file": {"userblock_size": 512}},
        {"file": {"userblock_size": 512}, "chunks": CHUNK},
        {"chunks": CHUNK},
        {"chunks": CHUNK, "compression": "gzip", "shuffle": True, "fletcher32": True},
        {"chunks": CHUNK, "compression": "lzf", "file": {"libver": "latest"}},
        {"chunks": CHUNK, "scaleoffset": 0},
        *(
            {"chunks": CHUNK, "maxshape": most, "file": {"libver": "latest"}}
            for most in ((None, 37, 41), (9, 37, 41), (5, None, 41), (9, 99, 99), (None, 37, None))
        ),
    ],
    ids=str,
)
def test_hdf5(tmp_path, options):
    for n, a in enumerate((CUBE, CUBE.astype(">i4"))):
        check(
            hdf5_file(tmp_path / f"é{n}", a, name="deep/a", **options),
            a,
            "/deep/a",
            "chunks" not in options,
        )


def test_odd_datasets(tmp_path):
    h5py = library("h5py")
    odd = {"one": np.float32(3), "none": CUBE[:0], "truths": CUBE > 0, "waves": FLOATS * 1j}
    with h5py.File(path := tmp_path / "a.h5", "w") as file:
        file.update(odd, text=["a"], link=h5py.SoftLink("/truths"), again=h5py.SoftLink("nowhere"))
        file.create_dataset("unwritten", (4,), "i2", fillvalue=7)
        file.create_dataset("sparse", (4,), ">i2", fillvalue=7, chunks=(2,))[:2] = 1
        file.create_group("g").attrs["n"] = 3
        file.update(
            {"g/up": h5py.SoftLink("/"), "relative": h5py.SoftLink("link"), "twin": file["g"]}
        )
    for key, want in odd.items():
        check(path, np.asarray(want), key)
    for key in ("link", "g/up/g/up//relative", "twin/up/link"):
        check(path, CUBE > 0, key)
    check(path, np.int16([7, 7, 7, 7]), "unwritten")
    check(path, np.int16([1, 1, 7, 7]), "sparse")
    assert gl.contents(path)["text"].dtype is None and gl.header(path, "g") == {"n": 3}
    for key, message in (("g", "is a group"), ("ONE", "has no array with the key")):
        with pytest.raises(ValueError, match=message):
            gl.open(path, key)


def test_hdf5_opens_no_other_file(tmp_path):
    h5py, other = library("h5py"), hdf5_file(tmp_path / "other.h5", CUBE)
    with h5py.File(path := tmp_path / "a.h5", "w") as file:
        file["link"] = h5py.ExternalLink(other, "a")
        file.create_dataset("storage", (4,), "u1", external=[(other, 0, 4)])
        (layout := h5py.VirtualLayout(CUBE.shape, "i2"))[:] = h5py.VirtualSource(
            other, "a", CUBE.shape
        )
        file.create_virtual_dataset("virtual", layout)
        file.create_dataset("odd", (4,), "u1", compression=32123, allow_unknown_filter=True)
    for key in ("link", "storage", "virtual", "odd"):
        with pytest.raises(
            ValueError, match="filter 32123" if key == "odd" else "lies in other files"
        ):
            gl.open(path, key)


def zarr_options():
    codecs, old = library("zarr.codecs"), library("numcodecs")
    big = [codecs.TransposeCodec(order=(1, 2, 0))], codecs.BytesCodec(endian="big")
    yield from ({}, {"shards": (4, 32, 32)}, {"compressors": None})
    yield {
        "filters": big[0],
        "serializer": big[1],
        "compressors": [codecs.GzipCodec(), codecs.Crc32cCodec()],
    }
    yield {
        "shards": {"shape": (4, 32, 32), "index_location": "start"},
        "compressors": codecs.BloscCodec(),
    }
    yield {"zarr_format": 2, "order": "F", "chunk_key_encoding": {"name": "v2", "separator": "/"}}
    yield {"zarr_format": 2, "filters": [old.Delta("i2", "i4"), old.Shuffle(4)]}
    for codec in (old.Blosc(), old.LZ4(), old.Zlib(), old.BZ2(), old.LZMA()):
        yield {"zarr_format": 2, "compressors": codec}


def test_zarr(tmp_path):
    a = CUBE.copy()
    a[:4, :32, :32] = a[4, :16, :16] = 5  # which are not stored, and are no mask
    for n, options in enumerate(zarr_options()):
        check(zarr_folder(tmp_path / str(n), a, chunks=CHUNK, fill_value=5, **options), a)
    opened = gl.open(tmp_path / "0")
    zarr_folder(tmp_path / "0", a.view("f2"), chunks=CHUNK, overwrite=True)
    with pytest.raises(ValueError, match="has been replaced or changed"):
        gl.sum(opened)
    check(zarr_folder(tmp_path / "one", np.array(2.5)), np.array(2.5))


@pytest.mark.parametrize("version", [2, 3])
def test_zarr_as_xarray_writes_it(tmp_path, version):
    library("zarr")
    a = np.where(CUBE > 800, np.nan, FLOATS)
    data = library("xarray").Dataset(
        {"a": ([*"tyx"], a, {"units": "K"})}, {"t": np.arange(5), "x": [*map(str, range(41))]}
    )
    data.to_zarr(tmp_path / "a", zarr_format=version, encoding={"a": {"_FillValue": -9.0}})
    check(tmp_path / "a", a)
    assert (
        gl.header(tmp_path / "a")["units"] == "K"
        and gl.nanmin(gl.open(tmp_path / "a", raw=True)) == -9
    )


def test_zarr_neither_unpickles_nor_leaves_its_folder(tmp_path):
    path = zarr_folder(tmp_path / "a", CUBE, zarr_format=2, compressors=None)
    (path / "0.0.0").rename(tmp_path / "outside")
    (path / "0.0.0").symlink_to(tmp_path / "outside")
    with pytest.raises(ValueError, match=r"has 0\.0\.0, a link out of its folder"):
        gl.sum(gl.open(path))
    metadata = json.loads((path / ".zarray").read_text())
    for change in (
        {"compressor": {"id": "pickle"}},
        {"filters": [{"id": "astype", "encode_dtype": "O", "decode_dtype": "<i2"}]},
    ):
        (path / ".zarray").write_text(json.dumps(metadata | change))
        with pytest.raises(ValueError, match=r"which genlib does not run|zarr refuses"):
            gl.open(path)


@pytest.mark.parametrize(
    ("a", "options"),
    [
        (CUBE, {"byteorder": ">"}),
        (CUBE, {"bigtiff": True, "compression": "lzw", "rowsperstrip": 10, "predictor": True}),
        (FLOATS, {"tile": (16, 16), "compression": "zstd", "predictor": True, "byteorder": ">"}),
        (CUBE, {"tile": (2, 16, 16), "volumetric": True}),
        (CUBE, {"planarconfig": "separate", "compression": "packbits"}),
        (CUBE, {"planarconfig": "contig", "tile": (16, 16), "compression": "zlib"}),
        (np.stack([CUBE, -CUBE]), {"compression": "zlib", "ome": True}),
        (CUBE > 0, {}),
        (CUBE.astype("u1"), {"compression": "jpeg"}),
    ],
)
def test_tiff(tmp_path, a, options):
    path = tiff_file(tmp_path / "a", a, **options)
    check(path, library("tifffile").imread(path), is_mapped=options == {"byteorder": ">"})


def test_tiff_series_and_nodata(tmp_path):
    path = tiff_file(tmp_path / "a", CUBE, extratags=[(42113, "s", 0, "-3", True)], software="it")
    tiff_file(path, FLOATS[0], append=True)
    check(path, np.where(CUBE == -3, np.nan, CUBE).astype("f4"))
    check(path, FLOATS[0], 1)
    assert gl.header(path)["Software"] == "it"
    for text, want in (("-1.#INF", NAN), ("None", -np.inf)):
        tiff_file(path, np.float32([[-np.inf, 1]]), extratags=[(42113, "s", 0, text, True)])
        check(path, np.float32([[want, 1]]))


@pytest.mark.parametrize(
    ("a", "method", "options"),
    [
        *((CUBE.astype(to), "RICE_1", {}) for to in ("u1", "i2", "u2", "i4")),
        *(
            (CUBE, method, {"tile_shape": CHUNK})
            for method in ("RICE_1", "GZIP_1", "GZIP_2", "NOCOMPRESS")
        ),
        (abs(CUBE[0]), "PLIO_1", {}),
        (CUBE[0], "HCOMPRESS_1", {}),
        (FLOATS, "GZIP_2", {"quantize_level": 0}),
        (np.tile(FLOATS, 4), "RICE_1", {"quantize_method": 1, "tile_shape": (5, 37, 99)}),
        (FLOATS.astype("f8"), "GZIP_1", {"quantize_method": -1}),
        (
            np.where(CUBE > 800, np.nan, FLOATS * (CUBE > 0) * (np.arange(37) > 0)[:, None]),
            "RICE_1",
            {"quantize_method": 2, "dither_seed": 9990},
        ),
    ],
)
def test_compressed_fits(tmp_path, a, method, options):
    path = tiled_fits(tmp_path / "a.fz", a, method, name="SCI", **options)
    check(path, library("astropy.io.fits").getdata(path), "sci", False)
    assert gl.header(path)["naxis1"] == a.shape[-1] and "TFORM1" not in gl.header(path)


def test_the_columns_of_a_table(tmp_path):
    row = CUBE[0, :, 0]
    path = fits_table(
        tmp_path / "a.fits",
        {"name": "flag", "format": "11X", "array": CUBE[0, :, :11] > 0},
        {"name": "name", "format": "3A", "array": ["abc"] * 37},
        {"name": "Energy", "format": "E", "array": FLOATS[0, :, 0]},
        {"name": "cell", "format": "6I", "dim": "(3,2)", "array": CUBE[0, :, :6].reshape(-1, 2, 3)},
        {"name": "count", "format": "I", "bzero": 32768, "array": row.astype("u2")},
        {"name": "volts", "format": "E", "bscale": 0.5, "array": row * 0.5},
        {"name": "wave", "format": "C", "array": row * 1j},
        {"name": "holed", "format": "J", "null": row[3], "array": row},
    )
    table = library("astropy.io.fits").getdata(path)
    for name in ("Energy", "cell", "count", "volts", "wave"):
        check(path, table[name], f"events/{name.lower()}")
    check(path, np.where(row == row[3], np.nan, row), "1/holed")
    with pytest.raises(ValueError, match="holds text"):
        gl.open(path, "EVENTS/name")


@pytest.mark.parametrize("compressed", [False, True])
def test_npz(tmp_path, compressed):
    arrays = {"a": CUBE.astype(">i2"), "é": FLOATS.T, "one": np.array(2), "none": CUBE[:0]}
    path = npz_file(tmp_path / "a.npz", compressed, objects=np.array([None]), **arrays)
    for key, want in arrays.items():
        check(path, want, key)
    with pytest.raises(ValueError, match="holds object"):
        gl.open(path, "objects")


LONG = np.tile(CUBE, (200, 1, 1))  # enough to be unpacked at once


@pytest.mark.parametrize(
    ("name", "write", "a"),
    [
        ("a.npy", np.save, LONG),
        ("a.fits", lambda path, a: fits_file(path, None, a), CUBE),
        ("a.nii", nifti_file, LONG),
        ("a.wav", wav_file, CUBE[0]),
        ("a.sgy", lambda path, a: segy_file(path, a, 3), CUBE[0]),
        ("a.safetensors", lambda path, a: safetensors_file(path, a=a), CUBE),
        ("a.nc", lambda path, a: netcdf_file(path, NETCDFS[0], a=a), CUBE),
        ("a.h5", lambda path, a: hdf5_file(path, a, chunks=CHUNK), CUBE),
        ("a.tif", tiff_file, CUBE),
    ],
)
def test_gzip(tmp_path, monkeypatch, name, write, a):
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    write(tmp_path / name, a)
    data, path = (tmp_path / name).read_bytes(), tmp_path / f"{name}.GZ"
    for parts in ([data], [data[:99], data[99:]], [data[: len(data) // 2], data[len(data) // 2 :]]):
        path.write_bytes(b"".join(gzip.compress(x, 1) for x in parts))
        assert_array_equal(gl.astype(gl.open(path), "i2"), a)
    assert [*gl.header(path)] == [*gl.header(tmp_path / name)]
    assert_array_equal(pickle.loads(pickle.dumps(da.from_array(gl.open(path)))).compute(), a)
    with pytest.raises(ValueError, match="cannot be changed in place"):
        gl.open(path, mode="r+")
    gc.collect()
    assert not [*scratch.iterdir()]


def test_a_worker_gets_only_the_path(tmp_path):
    path = hdf5_file(tmp_path / "a.h5", a := rng.random((40, 100, 100)), chunks=(9, 50, 50))
    sent = pickle.dumps(da.from_array(gl.open(path)[1:] * 2, (9, 50, 100)))
    assert len(sent) < 20_000
    assert_allclose(pickle.loads(sent).compute(), a[1:] * 2)
    opened = gl.open(path)
    path.unlink()
    hdf5_file(path, a[1:], chunks=(9, 50, 50))
    for use in (pickle.loads(sent).compute, opened.evaluate):
        with pytest.raises(ValueError, match=r"a\.h5.* has been replaced or changed"):
            use()


@pytest.mark.skipif(sys.platform != "linux", reason="counts in /proc")
def test_no_file_stays_open(tmp_path):
    paths = hdf5_file(tmp_path / "a", CUBE, chunks=CHUNK), tiled_fits(tmp_path / "b", CUBE)
    paths += tiff_file(tmp_path / "c", CUBE, compression="zlib"), zarr_folder(tmp_path / "d", CUBE)
    gl.open(paths[-1])  # whose library starts an event loop
    gc.collect()
    before, stack = len(os.listdir("/proc/self/fd")), gl.stack(map(gl.open, paths * 3))
    assert_array_equal(gl.astype(stack, "i2"), [CUBE] * 12)
    assert len(os.listdir("/proc/self/fd")) <= before


def test_a_missing_library_is_named_with_its_command(tmp_path):
    code = f"""
import sys
sys.modules["h5py"] = None
try:
    gl.open({str(hdf5_file(tmp_path / "a.h5", CUBE))!r})
except ImportError as error:
    print(error)
"""
    assert python(code).strip().endswith("needs h5py: pip install h5py imagecodecs")
