"""`genlib stats` and `genlib convert` on files with headers, and with their further options."""

import gzip
import json
import os

import numpy as np
import pytest
from hypothesis import given, strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from genlib.files import kinds
from genlib.traversals.boxes import boxes
from support.depth import full_only, library
from support.projects import run, snapshot
from support.real_files import (
    fits_file,
    gguf_file,
    nifti_file,
    safetensors_file,
    segy_file,
    wav_file,
)

CUBE = (np.sin(np.arange(1050)) * 100).astype("f4").reshape(3, 5, 70)
WHOLE = np.rint(CUBE).astype("i2")
ROWS = CUBE.reshape(15, 70)


@pytest.fixture(autouse=True)
def small_chunks(monkeypatch):
    monkeypatch.setattr("genlib.files.reading._CHUNK_BYTES", 200)


@pytest.fixture
def pipe():
    """The name of a pipe that holds a few bytes."""
    ends = []

    def filled(data):
        reading, writing = os.pipe()
        os.write(writing, data)
        os.close(writing)
        ends.append(reading)
        return f"/dev/fd/{reading}"

    yield filled
    for end in ends:
        os.close(end)


def stats(folder, *args):
    status, output = run(folder, "stats", *map(str, args), "--json")
    assert status == 0, output
    return json.loads(output, parse_constant=pytest.fail)


def convert(folder, *args):
    assert run(folder, "convert", *map(str, args)) == (0, "")
    return (folder / args[1]).read_bytes()


def check(found, a, axis=None):
    a = np.asarray(a, "f8")
    assert_array_equal(found["count"], (~np.isnan(a)).sum(axis), strict=True)
    for name in ("min", "max", "sum", "mean", "std"):
        assert_allclose(found[name], getattr(np, f"nan{name}")(a, axis), 1e-5, 1e-4)


@given(st.lists(st.integers(0, 7), max_size=4), st.integers(1, 60), st.integers(1, 5))
def test_boxes_cover_an_array_in_order(shape, limit, unit):
    numbers, seen = np.arange(np.prod(shape, dtype=int)).reshape(shape), []
    for origin, extents in boxes(tuple(shape), limit, unit):
        box = numbers[*(slice(at, at + n) for at, n in zip(origin, extents, strict=True)), ...]
        assert (
            box.shape == extents and box.size <= max(limit, unit) and sum(origin[-1:]) % unit == 0
        )
        seen += box.ravel().tolist()
    assert seen == list(range(numbers.size))


@pytest.mark.parametrize(
    ("name", "write", "a"),
    [
        ("a.npy", np.save, CUBE),
        ("a.npy", np.save, CUBE.T),
        ("Käse 1.FITS", fits_file, CUBE),
        ("long.sgy", segy_file, ROWS),
        ("short.sgy", segy_file, CUBE.reshape(-1, 7)),
        ("a.wav", wav_file, CUBE.reshape(-1, 2)),
        ("a.nii", nifti_file, CUBE),
        ("a.hdr", lambda path, a: nifti_file(path, a, "Nifti1Pair"), CUBE),
        ("a.safetensors", lambda path, a: safetensors_file(path, w=a), CUBE),
        ("a.gguf", lambda path, a: gguf_file(path, w=a), CUBE),
    ],
)
def test_each_kind(tmp_path, name, write, a):
    write(tmp_path / name, a)
    check(stats(tmp_path, name), a)
    for axis in (0, -1):
        found = stats(tmp_path, name, "--axis", axis, "--quantiles=0.25,1")
        check(found, a, axis)
        assert_allclose(found["quantiles"]["0.25"], np.quantile(a, 0.25, axis), 1e-5, 1e-5)
    convert(tmp_path, name, "out.npy", "--to=f8")
    assert_array_equal(np.load(tmp_path / "out.npy"), a.astype("f8"), strict=True)


@pytest.mark.parametrize("merged", [0, 1000])
@pytest.mark.parametrize("axes", [(0,), (1,), (0, 2), (-1, 1), (0, 1, 2)])
def test_axes_of_files_and_pipes(tmp_path, pipe, monkeypatch, axes, merged):
    monkeypatch.setattr("genlib.files.surveying._MERGED_RESULTS", merged)
    CUBE.tofile(tmp_path / "raw")
    np.save(tmp_path / "fortran.npy", CUBE.copy("F"))
    axis, layout = "--axis=" + ",".join(map(str, axes)), ["--from=f4", "--shape=3,5,70"]
    for source in (["raw", *layout], [pipe(CUBE.tobytes()), *layout], ["fortran.npy"]):
        check(stats(tmp_path, *source, axis), CUBE, axes)


def test_axes_of_nothing(tmp_path):
    np.save(tmp_path / "a.npy", np.empty((0, 2), "i2"))
    found = stats(tmp_path, "a.npy", "--axis=0")
    assert (found["count"], found["min"]) == ([0, 0], [None, None])
    assert stats(tmp_path, "a.npy", "--axis=1")["mean"] == []
    (tmp_path / "empty").touch()
    found = stats(tmp_path, "empty", "--dtype=f4", "--quantiles=0.5", "--bins=1")
    assert (found["quantiles"], found["histogram"]["counts"]) == ({"0.5": None}, [0])


def test_one_table_of_everything(tmp_path):
    fits_file(tmp_path / "a.fits", None, np.array([1, 3], "f4"), np.array([[2, np.nan]], "f4"))
    safetensors_file(tmp_path / "b.safetensors", **{"x\x1b[2J\ny": np.array([7], "i2")})
    status, output = run(tmp_path, "stats", "a.fits", "b.safetensors")
    assert status == 0 and output.splitlines() == [
        "file           key          dtype     shape  count  nan_count  inf_count  min  max  sum  mean  std",  # noqa: E501
        "a.fits         SCI,1        >float32  2          2          0          0    1    3    4     2    1",  # noqa: E501
        "a.fits         SCI,2        >float32  1x2        1          1          0    2    2    2     2    0",  # noqa: E501
        r"b.safetensors  x\x1b[2J\ny  int16     1          1          0          0    7    7    7     7    0",  # noqa: E501
    ]
    found = stats(tmp_path, "a.fits", "b.safetensors")
    assert [(x["file"], x["key"], x["shape"], x["sum"]) for x in found] == [
        ("a.fits", ["SCI", 1], [2], 4),
        ("a.fits", ["SCI", 2], [1, 2], 2),
        ("b.safetensors", "x\x1b[2J\ny", [1], 7),
    ]
    for key in ("2", "-1", "sci,2", "('SCI', 2)"):
        assert stats(tmp_path, "a.fits", "--key", key)["sum"] == 2
    assert [x["sum"] for x in stats(tmp_path, "a.fits", "--key=2", "--key=1")] == [2, 4]
    lines = run(tmp_path, "stats", "a.fits", "--key=2", "--axis=0")[1].splitlines()
    assert [line.split()[4:6] for line in lines] == [["index", "count"], ["0", "1"], ["1", "0"]]


def test_what_cannot_be_read_does_not_stop_the_rest(tmp_path):
    tensors = {"0": CUBE, "1,2": -CUBE, "z": np.ones(2, "c8")}
    safetensors_file(tmp_path / "a.safetensors", **tensors)
    (tmp_path / "cut\n.wav").write_bytes(b"RIFF\0\0\0\0WAVE")
    status, output = run(tmp_path, "stats", "cut\n.wav", "a.safetensors")
    *table, first, second = output.splitlines()
    assert status == 2 and [line.split()[1] for line in table] == ["key", "0", "1,2"]
    assert first == r"Error: cut\n.wav is truncated: it ends inside a header"
    assert second.startswith("Error: a.safetensors['z']: stats does not support complex64")
    for key in ("0", "1,2"):
        check(stats(tmp_path, "a.safetensors", "--key", key), tensors[key])


def test_a_header_scales_the_values(tmp_path):
    path = fits_file(tmp_path / "a.fits", WHOLE, BSCALE=0.1, BZERO=7.3, BLANK=84)
    expected = library("astropy.io.fits").getdata(path)
    check(stats(tmp_path, "a.fits"), expected)
    assert convert(tmp_path, "a.fits", "raw", "--to=f4") == expected.astype("f4").tobytes()


def test_options_scale_raw_values(tmp_path, pipe):
    WHOLE.tofile(tmp_path / "raw")
    options = ["--dtype=i2", "--scale=0.5", "--zero", "-3", "--missing=84,-100", "--missing=0"]
    expected = np.where(np.isin(WHOLE, [84, -100, 0]), np.nan, WHOLE * 0.5 - 3)
    for source in ("raw", pipe(WHOLE.tobytes())):
        check(stats(tmp_path, source, *options), expected)
    convert(tmp_path, "raw", "a.npy", *options, "--shape", 2, 5, 70, "--to=f8")
    assert_array_equal(np.load(tmp_path / "a.npy"), expected[:2], strict=True)


def test_quantiles_and_a_histogram(tmp_path, pipe):
    a = np.array([0, 0, 0, 0, 1, 1, 6, np.nan, np.inf], "f4")
    np.save(tmp_path / "a.npy", a)
    lines = run(tmp_path, "stats", "a.npy", "--quantiles=0,0.5", "--bins=3")[1].splitlines()
    assert lines[8:] == [
        *("q0         0.0", "q0.5       0.5", ""),
        *("0 .. 2  6  " + "#" * 40, "2 .. 4  0", "4 .. 6  1  " + "#" * 7),
    ]
    assert len(stats(tmp_path, "a.npy", "--histogram")["histogram"]["counts"]) == 20
    counts, edges = np.histogram(CUBE.astype("f8"), 8, (-40, 40))
    found = stats(tmp_path, pipe(CUBE.tobytes()), "--dtype=f4", "--range=-40,40", "--bins=8")
    assert found["histogram"] == {"counts": counts.tolist(), "edges": edges.tolist()}
    for option, message in (("--quantiles=0.5", "not a pipe"), ("--histogram", "needs --range")):
        status, output = run(tmp_path, "stats", pipe(a.tobytes()), "--dtype=f4", option)
        assert status == 2 and message in output


def test_raw_input_that_has_a_header_needs_an_offset(tmp_path, pipe):
    contents = wav_file(tmp_path / "s", WHOLE.ravel()).read_bytes()
    for args in (
        ["stats", "s"],
        ["stats", pipe(contents)],
        ["stats", pipe(contents), "--shape=1"],
        ["convert", "s", "out", "--to=i2"],
    ):
        status, output = run(tmp_path, *args, "--dtype=i2")
        assert status == 2 and "is WAV" in output and "--offset" in output
    assert snapshot(tmp_path) == {"s": contents}
    assert stats(tmp_path, "s", "--dtype=i2", "--offset=0")["count"] == WHOLE.size + 22
    check(stats(tmp_path, "s", "--dtype=i2", "--offset=44"), WHOLE)
    status, output = run(tmp_path, "stats", pipe(contents))
    assert status == 2 and "read only from a file" in output


def starting(mark):
    return lambda path: path.write_bytes(mark + bytes(100))


@pytest.mark.parametrize(
    ("name", "write", "kind"),
    [
        ("a", lambda path: fits_file(path, CUBE), "FITS"),
        ("a", lambda path: safetensors_file(path, w=CUBE), "safetensors"),
        ("a", lambda path: gguf_file(path, w=CUBE), "GGUF"),
        ("a", lambda path: segy_file(path, ROWS), "SEG-Y"),
        ("a.nii", lambda path: nifti_file(path, CUBE), "NIfTI"),
        ("a.npy", lambda path: np.save(path, CUBE), "float32"),
        ("a.npz", lambda path: np.savez(path, CUBE), "is .npz"),
        ("a", lambda path: path.write_bytes(gzip.compress(bytes(99))), "gzip"),
        ("a", lambda path: library("scipy.io").netcdf_file(path, "w").close(), "NetCDF"),
        ("a.mat", lambda path: library("scipy.io").savemat(path, {"a": CUBE}), "MATLAB"),
        ("a", starting(b"\x89HDF\r\n\x1a\n"), "HDF5"),
        ("a", starting(bytes(1024) + b"\x89HDF\r\n\x1a\n"), "HDF5"),
        ("a", starting(b"II*\0"), "TIFF"),
        ("a.sgy", starting(b"MM\0+\0\x08"), "TIFF"),
        ("a", starting(b"\x89PNG\r\n\x1a\n"), "PNG"),
        ("a", starting(b"P5\n# made here\n10 10\n255\n"), "Netpbm"),
        ("a", starting(b"fLaC"), "FLAC"),
        ("a", starting(b"FORM\0\0\n\0AIFF"), "AIFF"),
    ],
)
def test_no_header_is_taken_for_elements(tmp_path, pipe, name, write, kind):
    write(tmp_path / name)
    contents = (tmp_path / name).read_bytes()
    for source in (name, pipe(contents)):
        status, output = run(tmp_path, "stats", source, "--dtype=u1")
        assert status == 2 and kind in output and "--offset" in output
    for source in (name, pipe(contents)):
        assert convert(tmp_path, source, "out", "--from=u1", "--offset=0", "--to=u1") == contents


def test_the_voxels_of_a_pair_are_not_read_without_their_header(tmp_path):
    nifti_file(tmp_path / "a.hdr", WHOLE, "Nifti1Pair", (2, 1))
    for options in ([], ["--dtype=i2"]):
        status, output = run(tmp_path, "stats", "a.img", *options)
        assert status and "a.hdr" in output
    check(stats(tmp_path, "a.img", "--dtype=i2", "--offset=0"), WHOLE)
    (tmp_path / "a.hdr").write_text("ENVI\n")
    check(stats(tmp_path, "a.img", "--dtype=i2"), WHOLE)


@pytest.mark.parametrize("dtype", ["u1", "<i2", ">i2", "f4"])
@pytest.mark.parametrize("limits", [(0, 2), (0, 17), (32, 127), (0, 256)])
def test_ordinary_raw_data_is_taken_for_no_header(dtype, limits):
    for values in np.random.default_rng(0).integers(*limits, (50, kinds.HEAD_BYTES)):
        assert not kinds.known_as(None, "a", values.astype(dtype).tobytes())


@pytest.mark.parametrize("name", ["b.fits", "b.npy"])
def test_raw_output_under_any_name(tmp_path, name):
    np.save(tmp_path / "a.npy", CUBE)
    assert convert(tmp_path, "a.npy", name, "--to=f4", "--raw") == CUBE.tobytes()


@pytest.mark.parametrize(
    ("args", "status", "message"),
    [
        *(
            (f"convert a.npy b.{suffix} --to=f4", 2, "promises a header")
            for suffix in ("FZ", "hdr", "nc", "h5", "zarr", "raw.gz", "gguf", "npz")
        ),
        ("convert two.fits old --to=f4", 2, "give one of the keys 0, 'SCI'; old is unchanged"),
        ("convert two.fits old --to=f4 --key=0 --key=1", 2, "takes one --key"),
        ("convert a.sgy old --to=i1 --scale=2", 1, "at index (0, 1) does not fit"),
        ("convert cut.sgy old --to=f4", 1, "cut.sgy is truncated"),
        ("convert a.npy old --to=f4 --shape=5", 2, "has the shape (3, 5, 70)"),
        ("convert old new --dtype=u1 --to=u1 --shape=2,2", 1, "needs 4 bytes"),
        ("stats two.fits --key=ERR", 2, "no array with the key 'ERR'"),
        ("stats two.fits --key=0 --missing=1", 2, "has its own scale"),
        ("stats a.npy --key=w", 2, "takes no key"),
        ("stats a.npy --axis=3", 2, "a.npy: axis 3 is out of bounds"),
        ("stats a.npy --axis=0,0", 2, "repeated axis"),
        ("stats a.npy --axis=x", 2, "not a list of numbers"),
        ("stats a.npy --quantiles=50", 2, "from 0 to 1"),
        ("stats a.npy --range=2,1", 2, "in order"),
        ("stats a.npy --scale=nan", 2, "not a finite number"),
        ("stats old --dtype=u1 --shape=0,9999999999 --axis=0", 2, "may have 1048576 rows"),
        (f"stats old --dtype=u1 --shape=0,{2**70}", 1, "cannot have the shape"),
        ("stats - -", 2, "only once"),
    ],
)
def test_refusals_leave_everything_whole(tmp_path, args, status, message):
    np.save(tmp_path / "a.npy", CUBE)
    if "two.fits" in args:
        fits_file(tmp_path / "two.fits", WHOLE, CUBE, BSCALE=2)
    if ".sgy old" in args:
        (tmp_path / "cut.sgy").write_bytes(segy_file(tmp_path / "a.sgy", ROWS).read_bytes()[:-1])
    (tmp_path / "old").write_bytes(b"old")
    before = snapshot(tmp_path)
    result = run(tmp_path, *args.split())
    assert result[0] == status and message in result[1] and snapshot(tmp_path) == before


def packed(codes, bits):
    """High bit first, and each row padded to a byte."""
    digits = codes[..., None] >> np.arange(bits)[::-1] & 1
    return np.packbits(digits.reshape(*codes.shape[:-1], -1), axis=-1).tobytes()


@full_only
@pytest.mark.parametrize("shape", [(701,), (60, 7), (3, 333), (2, 3, 50), (0, 3)])
def test_streams_of_bits(tmp_path, pipe, shape):
    codes = np.random.default_rng(0).integers(0, 4096, shape, "u2")
    data = packed(codes, 12) if codes.size else b""
    (tmp_path / "raw").write_bytes(data)
    layout = ["--shape=" + ",".join(map(str, shape))] * (len(shape) > 1)
    for source, name in (("raw", "r.npy"), (pipe(data), "p.npy")):
        convert(tmp_path, source, name, "--from=>uint12p", *layout, "--to=u2")
        assert_array_equal(np.load(tmp_path / name), codes, strict=True)
    for source in ("raw", pipe(data)) if codes.size else ():
        check(stats(tmp_path, source, "--dtype=>uint12p", *layout, "--axis=-1"), codes, -1)
    assert convert(tmp_path, "r.npy", "a", "--to=>uint12p") == data
    assert (
        convert(tmp_path, pipe(codes.tobytes()), "b", "--from=u2", *layout, "--to=>uint12p") == data
    )


def test_scaled_blocks(tmp_path, pipe):
    gguf = library("gguf")
    kind, a = gguf.GGMLQuantizationType.Q8_0, np.resize(CUBE, (3, 224))
    blocks = gguf.quantize(a, kind)
    values = gguf.dequantize(blocks, kind)
    np.save(tmp_path / "a.npy", a)
    assert convert(tmp_path, "a.npy", "raw", "--to=q8_0") == blocks.tobytes()
    assert convert(tmp_path, pipe(a.tobytes()), "b", "--from=f4", "--to=q8_0") == blocks.tobytes()
    gguf_file(tmp_path / "a.gguf", w=(blocks, "Q8_0"))
    for source in (["a.gguf"], ["raw", "--dtype=q8_0"]):
        found = stats(tmp_path, *source, "--quantiles=0.5")
        check(found, values)
        assert found["quantiles"]["0.5"] == pytest.approx(np.median(values))
        assert convert(tmp_path, source[0], "c", *source[1:], "--to=f4") == values.tobytes()
    check(stats(tmp_path, pipe(blocks.tobytes()), "--dtype=q8_0"), values)
    check(stats(tmp_path, "a.gguf", "--axis=0"), values, 0)
    read_only = gguf.quantize(a, gguf.GGMLQuantizationType.Q5_1)
    gguf_file(tmp_path / "b.gguf", w=(read_only, "Q5_1"))
    assert convert(tmp_path, "b.gguf", "d", "--to=q5_1") == read_only.tobytes()


@pytest.mark.parametrize(
    ("nbytes", "options", "status", "message"),
    [
        (350, "--from=q8_0 --to=f4", 1, "10 blocks of 34 bytes and 10 left over"),
        (301, "--from=>uint12p --to=u2", 1, "200 elements and 1 left over"),
        (340, "--from=q8_0 --shape=10,30 --to=f4", 2, "cannot end in 30"),
        (340, "--from=q8_0 --shape=11,32 --to=f4", 1, "needs 374 bytes"),
        (400, "--from=f4 --to=q8_0", 2, "whole blocks of 32 elements, but a row of"),
        (256, "--from=f4 --shape=4,16 --to=q8_0", 2, "has 16"),
        (1000, "--from=f4 --to=q4_k", 2, "q4_k"),
        (400, "--from=u2 --to=>uint12p", 1, "15420 at index 0 does not fit"),
    ],
)
def test_refusals_of_blocks(tmp_path, pipe, nbytes, options, status, message):
    (tmp_path / "raw").write_bytes(data := b"\x3c" * nbytes)
    for source in ("raw", pipe(data)):
        result = run(tmp_path, "convert", source, "new", *options.split())
        assert result[0] == status and message in result[1] and snapshot(tmp_path) == {"raw": data}
