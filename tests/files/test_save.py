"""What `gl.save` and `genlib convert` write, each field's own reader reads."""

import gzip
import io
import json
import os

import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import genlib as gl
from genlib.files.writers import wav
from genlib.files.writers.parts import Order
from support.chunked_files import hdf5_file, netcdf_file, tiff_file, tiled_fits, zarr_folder
from support.depth import full_only, library, sweep
from support.projects import run, snapshot
from support.real_files import fits_file, gguf_file, nifti_file, riff, safetensors_file, segy_file
from support.stores import Dataset, small_pieces

pytestmark = pytest.mark.xdist_group("stores")
GRID = np.random.default_rng(0).integers(0, 100, (70, 9)).astype("i2")
INTEGERS = ["u1", "i1", "u2", "i2", "u4", "i4", "u8", "i8"]


def read_segy(path):
    with library("segyio").open(path, ignore_geometry=True) as survey:
        return survey.trace.raw[:]


# How each kind is read, and the types that it holds.
KINDS = {
    "npy": (np.load, ["?", ">i2", "f2", "c8"]),
    "fits": (lambda path: library("astropy.io.fits").getdata(path), [*INTEGERS, "f4", "f8"]),
    "nii": (
        lambda path: np.asarray(library("nibabel").load(path).dataobj),
        [*INTEGERS, "f4", "c8"],
    ),
    "wav": (lambda path: library("scipy.io.wavfile").read(path)[1], ["u1", "i2", "i4", "f4", "f8"]),
    "sgy": (read_segy, ["i1", "i2", "u4", "f4", "f8"]),
    "tif": (lambda path: library("tifffile").imread(path), [*INTEGERS, "f2", "f8", "c8"]),
    "safetensors": (
        lambda path: library("safetensors.numpy").load_file(path)["a"],
        ["?", "u2", "f2", "f8"],
    ),
}


@pytest.fixture(autouse=True)
def pieces():
    with small_pieces(256, 1024):
        yield


def saved(folder, kind, a, suffix="", **options):
    if kind == "sgy":
        options["like"] = segy_file(folder / "like.sgy", GRID, 3)
    options |= {"header": {"rate": 8000}} if kind == "wav" else {}
    gl.save(
        path := folder / f"é.{kind}{suffix}", {"a": a} if kind == "safetensors" else a, **options
    )
    return path


@pytest.mark.parametrize("kind", KINDS)
def test_each_type(tmp_path, kind):
    read, dtypes = KINDS[kind]
    for dtype in map(np.dtype, sweep(dtypes, dtypes[0], dtypes[-1])):
        a = GRID.astype(dtype)
        a[0, :2] = (np.iinfo(dtype).min, np.iinfo(dtype).max) if dtype.kind in "iu" else 0
        path = saved(tmp_path, kind, a)
        for found in (read(path), gl.astype(opened := gl.open(path), opened.dtype)):
            assert found.dtype.name == dtype.name
            assert_array_equal(found, a)


@pytest.mark.parametrize("kind", KINDS)
def test_any_source(tmp_path, kind):
    for a in (
        np.asfortranarray(GRID),
        gl.lazy(GRID) + 0.4,
        gl.stack(GRID),
        Dataset(GRID, (70, 1)),
        gl.lazy(Dataset(GRID, (8, 4))) - 0.4,
        da.from_array(GRID, 8),
        gl.Buffer.copy_of(GRID, "int24"),
        GRID.tolist(),
    ):
        plain = saved(tmp_path, kind, a, dtype="i2")
        assert_array_equal(KINDS[kind][0](plain), GRID)
    assert (
        gzip.decompress(saved(tmp_path, kind, a, ".GZ", dtype="i2").read_bytes())
        == plain.read_bytes()
    )


@pytest.mark.parametrize("kind", KINDS)
def test_a_failure_leaves_the_old_file(tmp_path, kind):
    path, large = saved(tmp_path, kind, GRID), GRID.astype("i4")
    large[60, 7], before = 70_000, snapshot(tmp_path)
    with pytest.raises(OverflowError, match=r"70000 at index \(60, 7\)"):
        saved(tmp_path, kind, large, dtype="i2")
    with pytest.raises(TypeError, match="would ignore the mask"):
        saved(tmp_path, kind, np.ma.masked_less(GRID, 9))
    assert snapshot(tmp_path) == before
    saved(tmp_path, kind, gl.open(path)[::-1] * 1000, dtype="i2", overflow="saturate")
    assert_array_equal(KINDS[kind][0](path), np.minimum(GRID[::-1] * 1000.0, 32767))


def test_a_type_that_the_kind_lacks_is_widened(tmp_path):
    for kind, dtype, wider in (
        ("fits", "?", "u1"),
        ("nii", "f2", "f4"),
        ("wav", "u2", "i4"),
        ("npy", "int24", "i4"),
    ):
        assert (
            gl.open(saved(tmp_path, kind, gl.astype(GRID, dtype))).dtype.name
            == np.dtype(wider).name
        )
        with pytest.raises(ValueError, match="cannot hold bfloat16"):
            saved(tmp_path, kind, GRID, dtype="bfloat16")


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("a.png", {}, "must end in one of"),
        ("a.sgy", {}, "needs `like`"),
        ("a.wav", {}, "needs a sample rate"),
        ("a.wav", {"header": {"rate": 0.5}}, "9 channels at 0.5 Hz"),
        ("a.wav", {"header": {"rate": "8000"}}, "needs a sample rate"),
        ("a.wav", {"header": {"Rate": 1}}, "has no field 'Rate'"),
        ("a.npy", {"header": {"a": 1}}, "has no field 'a'"),
        ("a.tif", {"like": "like.fits"}, "is TIFF, but `like` is FITS"),
        ("a.tif", {"header": {"Nonsense": 1}}, "has no tag called"),
        ("a.tif", {"header": {"ImageDescription": "ImageJ=1\nimages=9"}}, "would be misread"),
        ("a.fits", {"header": {"A": "one\nEND"}}, "cannot have the card 'A'"),
        ("a.fits", {"header": {"A\n": 1}}, "cannot have the keyword"),
        ("a.nii", {"header": {"descrip": "long" * 30}}, "cannot hold"),
        ("a.nii", {"header": {"affine": np.eye(3)}}, "4 by 4"),
    ],
)
def test_refusals(tmp_path, monkeypatch, name, options, message):
    monkeypatch.chdir(tmp_path)
    library("tifffile")
    fits_file("like.fits", GRID)
    with pytest.raises(ValueError, match=message):
        gl.save(name, GRID, **options)
    assert [*snapshot(tmp_path)] == ["like.fits"]


def test_fits_cards(tmp_path):
    fits = library("astropy.io.fits")
    image = fits.CompImageHDU(
        GRID.astype("u2"), fits.Header([("GAIN", 2.5, "e/ADU"), ("HISTORY", "old")])
    )
    fits.HDUList([fits.PrimaryHDU(header=fits.Header({"OBJECT": "M13"})), image]).writeto(
        like := tmp_path / "a.fz", checksum=True
    )
    text = "it's / long" + "x" * 80
    cards = {
        "note": text,
        "HISTORY": "new",
        "BSCALE": 9,
        "END": 1,
        "ESO DET ID": 3,
        "OBJECT": "M31",
    }
    gl.save(path := tmp_path / "b.fits", gl.open(like)[1:] / 2, like=like, header=cards)
    with fits.open(path, checksum=True) as (found,):
        found.verify("exception")
        assert_array_equal(found.data, GRID[1:] / 2)
        assert found.header.comments["GAIN"] == "e/ADU" and found.header["NOTE"] == text
    own = gl.header(path)
    assert (own["object"], own["HISTORY"], own["ESO DET ID"]) == ("M31", ("old", "new"), 3)
    with pytest.raises(TypeError):
        own["GAIN"] = 1
    gl.save(path, GRID, header=own)
    assert gl.header(path) == {**own, "BITPIX": 16, "NAXIS2": 70}


@pytest.mark.parametrize(("kind", "order"), [("Nifti1Image", ">"), ("Nifti2Image", "<")])
def test_nifti_fields(tmp_path, kind, order):
    nibabel, affine = library("nibabel"), np.diag([2.0, 3, 4, 1])[[1, 0, 2, 3]]
    image = nibabel.load(nifti_file(tmp_path / "a.nii", GRID, kind, (2, 1), order))
    image.header.extensions.append(nibabel.nifti1.Nifti1Extension("comment", b"kept"))
    image.header["descrip"] = "old"
    image.to_filename(like := tmp_path / "b.nii.gz")
    gl.save(
        path := tmp_path / "c.nii",
        GRID[..., None],
        like=like,
        header={"affine": affine, "aux_file": "é"},
    )
    found = nibabel.load(path)
    assert type(found).__name__ == kind and found.header.extensions[0].get_content() == b"kept"
    assert found.header.get_zooms() == (2, 3, 4) and gl.header(path)["descrip"] == "old"
    assert_array_equal(found.get_fdata()[..., 0], GRID)
    assert_array_equal(found.affine, affine)
    gl.save(path, long := np.arange(40_000, dtype="i4"), header=gl.header(path))
    assert_array_equal(nibabel.load(path).dataobj, long)
    assert_array_equal(gl.header(path)["affine"], affine)
    gl.save(path, GRID, header={"pixdim": [1, 2, 3, 1, 1, 1, 1, 1]})
    assert nibabel.load(path).header.get_zooms() == (2, 3)


def test_wav_chunks(tmp_path):
    (like := tmp_path / "a.wav").write_bytes(
        riff(GRID.tobytes(), 2, 9, extensible=True, before=b"INFOodd")
    )
    gl.save(like, gl.open(like)[:5] / 4, dtype="f4", like=like)
    rate, samples = library("scipy.io.wavfile").read(like)
    assert rate == 8000 and b"INFOodd" in like.read_bytes()
    assert_array_equal(samples, GRID[:5] / 4)


def test_a_wav_past_4_gib_is_rf64(tmp_path):
    silence = gl.lazy(np.broadcast_to(np.int16(0), (1 << 31, 2)))
    head, *_ = wav.parts(Order("a.wav", {None: silence}, None, None, {"rate": 8000}))
    (path := tmp_path / "a.wav").write_bytes(head)
    os.truncate(path, len(head) + (1 << 33))
    assert (
        library("scipy.io.wavfile").read(path, mmap=True)[1].shape
        == gl.open(path).shape
        == silence.shape
    )


@pytest.mark.parametrize("endian", ["big", "little"])
def test_segy_headers(tmp_path, endian):
    segyio, like = library("segyio"), segy_file(tmp_path / "a.sgy", GRID, 3, endian, texts=1)
    gl.save(
        path := tmp_path / "b.segy",
        gl.open(like)[:, ::2],
        dtype="ibm32",
        like=like,
        header={"interval": 500, "text": "C 1 new\nC 2"},
    )
    with segyio.open(path, endian=endian, ignore_geometry=True) as survey:
        assert_array_equal(survey.trace.raw[:], GRID[:, ::2])
        assert survey.header[69][segyio.su.tracl] == -1 and survey.header[69][segyio.su.ns] == 5
        assert segyio.dt(survey) == gl.header(path)["interval"] == 500
        assert survey.text[0].startswith(b"C 1 new".ljust(80) + b"C 2")
    with pytest.raises(ValueError, match="a row for each of the 70 traces"):
        gl.save(path, GRID[1:], like=like)


def test_tiff_tags(tmp_path):
    tags = [(33550, "d", 3, (30.0, 30.0, 0.0), True), (42113, "s", 0, "7", True)]
    bands = np.stack([GRID, GRID + 1])
    options = {
        "planarconfig": "separate",
        "resolution": (3, 4),
        "description": "survey",
        "metadata": None,
    }
    like = tiff_file(
        tmp_path / "a.tif", bands, byteorder=">", compression="zlib", extratags=tags, **options
    )
    gl.save(
        path := tmp_path / "b.tif", gl.open(like), like=like, header={"Artist": "é", 65000: [1, 2]}
    )
    with library("tifffile").TiffFile(path) as file:
        (page,) = file.pages
        assert_array_equal(file.asarray(), np.where(bands == 7, np.nan, bands))
        assert (page.description, page.resolution, page.tags[33550].value) == (
            "survey",
            (3, 4),
            (30, 30, 0),
        )
    assert gl.header(path)["Artist"] == "é" and "GDAL_NODATA" not in gl.header(path)
    gl.save(path, GRID, header=gl.header(path))
    assert gl.header(path)["65000"] == (1, 2)
    assert_array_equal(gl.open(path), GRID)


@pytest.mark.parametrize(
    ("shape", "options"),
    [
        ((6, 7), {"photometric": "miniswhite", "extratags": [(42113, "s", 0, "7", True)]}),
        (
            (6, 7),
            {"photometric": "palette", "colormap": np.arange(768, dtype="u2").reshape(3, 256)},
        ),
        ((6, 7, 4), {"photometric": "rgb", "extrasamples": ["unspecified"]}),
        ((2, 3, 2, 6, 7), {"imagej": True, "metadata": {"axes": "TZCYX", "spacing": 3.5}}),
    ],
)
def test_a_tiff_keeps_its_meaning(tmp_path, caplog, shape, options):
    like = tiff_file(tmp_path / "a.tif", a := np.resize(GRID, shape).astype("u1"), **options)
    gl.save(path := tmp_path / "b.tif", gl.open(like, raw=True), like=like)
    assert not caplog.records
    old, new = (
        {k: str(x) for k, x in gl.header(each).items() if "Strip" not in k} for each in (like, path)
    )
    assert new == old
    assert_array_equal(library("tifffile").imread(path), a)


def test_an_update_loses_no_other_array(tmp_path):
    paths = (
        fits_file(tmp_path / "a.fits", GRID, GRID),
        safetensors_file(tmp_path / "a.safetensors", a=GRID, b=GRID),
    )
    before = snapshot(tmp_path)
    for path, a in zip(paths, (GRID, {"a": GRID}), strict=True):
        with pytest.raises(ValueError, match="would be lost"):
            gl.save(path, a, like=path)
    assert snapshot(tmp_path) == before


def test_every_tensor_is_converted_in_place(tmp_path):
    counts = np.array([70_001], "i8")
    path = safetensors_file(tmp_path / "a.safetensors", **{'"w"': GRID / 4, "counts": counts})
    assert run(tmp_path, "convert", path.name, path.name, "--to=f2", "--key=counts")[0] == 2
    assert run(tmp_path, "convert", path.name, path.name, "--to=f2") == (0, "")
    found = library("safetensors.numpy").load_file(path)
    assert_array_equal(found['"w"'], (GRID / 4).astype("f2"), strict=True)
    assert found["counts"] == counts and gl.header(path) == {"made": "here"}
    gguf_file(tmp_path / "a.gguf", a=GRID, b=GRID)
    assert run(tmp_path, "convert", "a.gguf", path.name) == (0, "")
    assert [*gl.contents(path)] == ["a", "b"]
    assert gl.header(tmp_path / "a.gguf")["general.architecture"] == "llama"


@full_only
def test_convert_between_kinds(tmp_path):
    netcdf_file(tmp_path / "a.nc", "NETCDF4", a=(GRID * 4 + 3, {"scale_factor": 0.25}))
    tiled_fits(tmp_path / "a.fz", GRID + 1, name="KEPT")
    zarr_folder(tmp_path / "a.zarr", GRID + 1, chunks=(8, 4))
    np.save(tmp_path / "a.npy", GRID + 0.6)
    for source in ("a.nc", "a.npy", "a.zarr", "a.fz"):
        for kind in ("npy", "fits", "nii", "tif", "wav"):
            assert run(
                tmp_path, "convert", source, f"b.{kind}", "--to=i2", *["--rate=9"] * (kind == "wav")
            ) == (0, "")
            assert_array_equal(KINDS[kind][0](tmp_path / f"b.{kind}"), GRID + 1)
        assert run(tmp_path, "convert", source, "raw", "--to=i2") == (0, "")
        assert (tmp_path / "raw").read_bytes() == (GRID + 1).tobytes()
    assert gl.header(tmp_path / "b.fits")["EXTNAME"] == "KEPT"
    assert run(tmp_path, "convert", "b.fits", "b.fits", "--to=f4") == (0, "")
    fits_file(tmp_path / "two.fits", GRID, GRID)
    assert "its other arrays" in run(tmp_path, "convert", "two.fits", "two.fits", "--key=0")[1]


@full_only
def test_stats_of_chunks(tmp_path):
    hdf5_file(tmp_path / "a.h5", GRID, chunks=(8, 4), compression=1)
    zarr_folder(tmp_path / "a.zarr", GRID, chunks=(8, 4))
    np.save(stream := io.BytesIO(), GRID)
    (tmp_path / "a.npy.gz").write_bytes(gzip.compress(stream.getvalue()))
    status, text = run(
        tmp_path,
        "stats",
        "a.h5",
        "a.zarr",
        "a.npy.gz",
        "--axis=0",
        "--quantiles=0.5",
        "--bins=3",
        "--json",
    )
    assert status == 0 and len(json.loads(text)) == 3
    for each in json.loads(text):
        assert_allclose(each["std"], GRID.std(0))
        assert each["quantiles"]["0.5"] == np.median(GRID, 0).tolist()
        assert each["histogram"]["counts"] == np.histogram(GRID, 3)[0].tolist()
