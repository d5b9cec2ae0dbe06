"""`gl.open` and `gl.contents` give what each field's own library does."""

import doctest
import os
import struct
import sys
import warnings
import wave

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import genlib as gl
from genlib.runtime import guard
from support.depth import library
from support.real_files import (
    fits_file,
    gguf_file,
    nifti_file,
    patched,
    riff,
    safetensors_file,
    segy_file,
    wav_file,
    with_cards,
)

GRID = (np.arange(24).reshape(2, 3, 4) * 11 - 120).astype("i2")
TRACES = GRID.reshape(4, 6).astype("f4")


def check(path, expected, key=None):
    with gl.open(path, key) as opened:
        entry = gl.contents(path)[key]
        assert (entry.shape, entry.dtype) == (opened.shape, opened.dtype)
        values = np.asarray(opened if isinstance(opened, gl.Buffer) else opened.evaluate())
    opened.close()
    assert values.shape == expected.shape
    assert_array_equal(values, expected)
    return values


def test_the_example_and_that_a_star_import_leaves_pythons_open():
    example = doctest.DocTestParser().get_doctest(gl.open.__doc__, {"gl": gl, "np": np}, "", "", 0)
    assert doctest.DocTestRunner().run(example) == (0, 2)
    assert "open" in dir(gl) and "open" not in gl.__all__


@pytest.mark.parametrize("a", [GRID.astype(">i2"), GRID.T, np.float32(3), np.empty((3, 0), "u1")])
def test_npy(tmp_path, a):
    with (tmp_path / "Käse 1").open("wb") as file:
        np.save(file, a)
    assert check(tmp_path / "Käse 1", a).dtype == a.dtype


def test_modes(tmp_path):
    np.save(path := tmp_path / "a.npy", GRID)
    assert gl.open(path).readonly
    gl.open(path, mode="c").fill(1)
    gl.open(str(path), mode="r+")[0].fill(7)
    with pytest.raises(ValueError, match="mode must be"):
        gl.open(path, mode="w+")
    with pytest.raises(ValueError, match="it takes no key"):
        gl.open(path, "w")
    assert_array_equal(np.load(path), [np.full((3, 4), 7), GRID[1]])


@pytest.mark.parametrize(
    ("pixels", "cards"),
    [
        *((GRID.astype(dtype), {}) for dtype in ("u1", "i2", "i4", "i8", "f4", "f8")),
        (GRID, {"BSCALE": 0.1, "BZERO": 7.3}),
        (GRID, {"BSCALE": 0.1, "BZERO": 7.3, "BLANK": -109}),
        (GRID, {"BSCALE": 1.0, "BZERO": 0.0}),
        (GRID.astype("f4"), {"BLANK": -109}),
        (GRID.astype("i1"), {}),
        (GRID.astype("u2"), {}),
        (np.array([0, 5, 2**64 - 1], "u8"), {}),
        (np.array([0, 5, 2**64 - 1], "u8"), {"BLANK": -(2**63)}),
    ],
)
@pytest.mark.filterwarnings("ignore:Invalid 'BLANK'")
def test_fits(tmp_path, pixels, cards):
    fits, path = library("astropy.io.fits"), fits_file(tmp_path / "M 31.FIT", pixels, **cards)
    expected = fits.getdata(path)
    assert check(path, expected, 0).dtype.name == expected.dtype.name
    assert_array_equal(gl.open(path, raw=True), fits.getdata(path, do_not_scale_image_data=True))


@pytest.mark.parametrize(
    "cards",
    [
        ("BZERO   = 1", "BZERO   = 2"),
        ("BSCALE  = 2", "BSCALE  = 2", "bscale  = 3"),
        ("BLANK   = 1", "BLANK   = 12"),
        ("BITPIX  = 8",),
        ("NAXIS   = 2",),
        ("NAXIS1  = 2",),
    ],
)
def test_fits_cards_that_disagree(tmp_path, cards):
    with pytest.raises(ValueError, match=f"a.fits .* {cards[0].split()[0]} is both"):
        gl.open(with_cards(fits_file(tmp_path / "a.fits", GRID), *cards))


def test_fits_cards_that_are_repeated(tmp_path):
    cards = "BZERO   = 5", "BZERO   = 5.0", "OBJECT  = 'a'", "OBJECT  = 'b'"
    check(with_cards(fits_file(tmp_path / "a.fits", GRID), *cards), GRID + 5, 0)


@pytest.mark.parametrize("blank", ["-109.", "-109.0", "-1.09E2", "-1.09D+02"])
@pytest.mark.parametrize("zero", [0, 32768])
def test_a_blank_that_is_written_as_a_float(tmp_path, blank, zero):
    path = with_cards(fits_file(tmp_path / "a.fits", GRID, BZERO=zero), f"BLANK   = {blank}")
    check(path, np.where(GRID == -109, np.nan, GRID + float(zero)), 0)


@pytest.mark.parametrize("blank", ["1.5", "'-109'", "T", "9007199254740993.0"])
def test_a_blank_that_is_no_integer(tmp_path, blank):
    with pytest.raises(ValueError, match=r"BLANK is .* not an exact integer"):
        gl.open(with_cards(fits_file(tmp_path / "a.fits", GRID), f"BLANK   = {blank}"))


@pytest.mark.parametrize(("text", "key"), [("SCI", "SCI"), ("Sky map / a comment", "SKY MAP")])
@pytest.mark.filterwarnings("error")
def test_fits_names_without_quotes(tmp_path, text, key):
    path = fits_file(tmp_path / "a.fits", None, GRID)
    patched(path, b"XTENSION", b"XTENSION= IMAGE".ljust(80))
    check(patched(path, b"EXTNAME", f"EXTNAME = {text}".ljust(80).encode()), GRID, key)


def test_the_keys_of_a_fits_file(tmp_path):
    fits, path = library("astropy.io.fits"), tmp_path / "a.fits"
    heap = fits.Column("lengths", "PJ()", array=[np.arange(900), np.arange(3)])
    units = [fits.PrimaryHDU(), fits.BinTableHDU.from_columns([heap], name="EVENTS")]
    units += [fits.ImageHDU(GRID + n, name="SCI", ver=n) for n in (1, 2)]
    units += [fits.CompImageHDU(GRID[0], name="SMALL"), fits.ImageHDU(GRID[1], name="ERR")]
    fits.HDUList([*units, fits.ImageHDU(GRID[0, 0])]).writeto(path)
    entries = gl.contents(path)
    assert list(entries) == [("SCI", 1), ("SCI", 2), "SMALL", "ERR", 6]
    assert (entries["SMALL"].shape, entries["SMALL"].dtype) == ((3, 4), "i2")
    for key in (("sci", 2), 2, np.int64(3), -2, "err", ("ERR", 1), 6):
        assert_array_equal(gl.open(path, key), fits.getdata(path, key))
    for key, message in [
        (None, r"5 arrays; give one of the keys \('SCI', 1\), \('SCI', 2\), 'SMALL', 'ERR', 6$"),
        ("SCI", r"2 arrays with the key 'SCI'; give one of the keys \('SCI', 1\), \('SCI', 2\)$"),
        (7, "no array with the key 7"),
        ("events", "is a table"),
        ("PRIMARY", "has a header but no data"),
    ]:
        with pytest.raises(ValueError, match=rf"a\.fits.*{message}"):
            gl.open(path, key)
    with pytest.raises(TypeError, match="a key is"):
        gl.open(path, 2.0)


def test_fits_after_random_groups_and_before_other_bytes(tmp_path):
    fits, path = library("astropy.io.fits"), tmp_path / "a.fits"
    groups = fits.GroupData(np.ones((90, 5, 4)), parnames=["u"], pardata=[np.ones(90)], bitpix=-32)
    fits.HDUList([fits.GroupsHDU(groups), fits.ImageHDU(GRID)]).writeto(path)
    whole = path.read_bytes()
    for contents in (whole + bytes(2880), whole[: -2880 + GRID.nbytes]):
        path.write_bytes(contents)
        with warnings.catch_warnings(action="error"):
            assert_array_equal(gl.open(path), GRID)
    path.write_bytes(whole + b"junk")
    with pytest.warns(UserWarning, match="that are no HDU"):
        assert_array_equal(gl.open(path), GRID)


@pytest.mark.parametrize("endian", ["big", "little"])
@pytest.mark.parametrize(
    ("code", "dtype"),
    {
        1: "f4",
        2: "i4",
        3: "i2",
        5: "f4",
        6: "f8",
        8: "i1",
        9: "i8",
        10: "u4",
        11: "u2",
        12: "u8",
    }.items(),
)
def test_segy(tmp_path, code, dtype, endian):
    traces = GRID.reshape(4, 6).astype(dtype)
    path = segy_file(tmp_path / "Line 1.SGY", traces, code, endian, texts=code % 3)
    with library("segyio").open(path, ignore_geometry=True, endian=endian) as survey:
        assert_array_equal(check(path, survey.trace.raw[:]), traces)


def test_segy_with_long_traces(tmp_path):
    traces = np.arange(140_000, dtype="f4").reshape(2, -1)
    check(segy_file(tmp_path / "a.segy", traces), traces)


@pytest.mark.parametrize("encoding", ["ascii", "cp037"])
def test_segy_whose_texts_end_themselves(tmp_path, encoding):
    path = patched(segy_file(tmp_path / "a.sgy", TRACES, texts=2), 3504, b"\xff\xff")
    check(patched(path, 6800, "((SEG: EndText))".encode(encoding)), TRACES)


@pytest.mark.parametrize("mark", "<>")
@pytest.mark.parametrize(("stated", "trailers"), [(0, 1), (4, 1), (4, -1)])
@pytest.mark.parametrize(
    ("minor", "layout", "fields"),  # the count of further trace headers, and the survey's type
    [(0, "I", [1]), (0, "HH", [1, 0]), (0, "HH", [1, 9]), (1, "HH", [1, 9])],
)
def test_segy_revision_2(tmp_path, mark, stated, trailers, minor, layout, fields):
    header = bytearray(3700)
    struct.pack_into(f"{mark}H", header, 3224, 7)
    struct.pack_into(f"{mark}I", header, 3268, 6)
    struct.pack_into(f"{mark}BBHh{layout}", header, 3500, 2, minor, 1, 0, *fields)
    struct.pack_into(f"{mark}QQi", header, 3512, stated, 3700, trailers)
    order = "big" if mark == ">" else "little"
    for trace in GRID.reshape(4, 6).tolist():
        header += b"\xff" * 480 + b"".join(x.to_bytes(3, order, signed=True) for x in trace)
    (tmp_path / "a.sgy").write_bytes(header + bytes(3200))
    check(tmp_path / "a.sgy", TRACES)


def test_old_segy_may_have_anything_in_the_newer_fields(tmp_path):
    path = patched(segy_file(tmp_path / "a.sgy", TRACES), 3260, b"\x07" * 240)
    check(patched(path, 3506, b"\x07" * 94), TRACES)


@pytest.mark.parametrize("dtype", ["u1", "i2", "i4", "i8", "f4", "f8"])
@pytest.mark.parametrize("shape", [(23,), (8, 3), (0, 2)])
def test_wav(tmp_path, dtype, shape):
    samples = np.resize(GRID, shape).astype(dtype)
    assert check(wav_file(tmp_path / "Take 1", samples), samples).dtype == dtype


@pytest.mark.parametrize("container", [b"RIFF", b"RIFX", b"RF64"])
@pytest.mark.parametrize("extensible", [False, True])
@pytest.mark.parametrize(("encoding", "dtype"), [(1, "i2"), (3, "f4")])
def test_other_forms_of_wav(tmp_path, container, extensible, encoding, dtype):
    samples = TRACES.astype((">" if container == b"RIFX" else "<") + dtype)
    contents = riff(samples.tobytes(), samples.itemsize, 6, encoding, container, extensible, b"odd")
    (path := tmp_path / "a.wav").write_bytes(contents)
    assert_array_equal(check(path, library("scipy.io.wavfile").read(path)[1]), samples)


def resized(path, riff_size, data_size):
    patched(path, 4, struct.pack("<I", riff_size))
    return patched(path, b"data", b"data" + struct.pack("<I", data_size))


@pytest.mark.parametrize(
    ("riff_size", "data_size"),
    [
        pytest.param(0xFFFFFFFF, 0xFFFFFFFF, id="ffmpeg"),
        pytest.param(0x80000024, 0x80000000, id="arecord"),
        pytest.param(0x7FFFF020, 0x7FFFEFFC, id="SoX, in whole frames"),
        pytest.param(0xFFFFFFFF, 0xFFFFFFFF - 36, id="less the header"),
        pytest.param(8, 0, id="libsndfile, never closed"),
        (36, 0),
        (0, 0),
        (0xFFFFFFFF, 0),
    ],
)
@pytest.mark.parametrize(
    "ending",
    [b"", b"\1\2\3", b"cue \4\0\0\0\0\0\0\0" + b"LIST\5\0\0\0INFOa\0"],
    ids=["nothing", "part of a frame", "tags"],
)
def test_a_wav_whose_size_was_never_filled_in(tmp_path, riff_size, data_size, ending):
    samples = GRID.reshape(8, 3)
    path = resized(wav_file(tmp_path / "a.wav", samples), riff_size, data_size)
    path.write_bytes(path.read_bytes() + ending)
    check(path, samples)


def test_an_rf64_that_was_written_to_a_pipe(tmp_path):
    (path := tmp_path / "a.wav").write_bytes(riff(GRID.tobytes(), 2, container=b"RF64"))
    check(patched(path, 20, bytes(24)), GRID.ravel())


@pytest.mark.parametrize("stated", [0x7FFFF000, 0xFFFFFFFF])
def test_a_stream_that_outgrew_its_stated_size(tmp_path, stated):
    path = resized(wav_file(tmp_path / "a.wav", GRID.ravel()), stated, stated)
    os.truncate(path, 44 + (5 << 30))
    assert gl.open(path).shape == (5 << 29,)


def test_a_true_size_that_looks_unknown(tmp_path):
    path = resized(wav_file(tmp_path / "a.wav", GRID.ravel()), 0x80000030, 0x80000000)
    os.truncate(path, 44 + 0x80000000)
    with path.open("ab") as file:
        file.write(b"iXML\4\0\0\0<a/>")
    assert gl.open(path).shape == (0x40000000,)
    path.write_bytes(riff(b"", 2) + b"iXML\4\0\0\0<a/>")
    assert gl.open(path).shape == (0,)


def test_a_wav_size_that_counts_the_padding(tmp_path):
    (tmp_path / "a.wav").write_bytes(riff(b"\xfe\xff\xff\0", 3))
    check(tmp_path / "a.wav", np.array([-2]))


@pytest.mark.parametrize(("at", "wrong"), [(28, 0), (28, 16), (32, 0), (32, 2), (32, 12)])
def test_a_wav_with_a_wrong_byte_rate_or_frame_size(tmp_path, at, wrong):
    path = wav_file(tmp_path / "a.wav", GRID.reshape(8, 3))
    check(patched(path, at, struct.pack("<H", wrong)), GRID.reshape(8, 3))


def test_wav_samples_with_a_byte_to_spare(tmp_path):
    path = patched(wav_file(tmp_path / "a.wav", GRID.ravel().astype("i4")), 34, b"\x18")
    check(path, library("scipy.io.wavfile").read(path)[1])


def test_24_bit_samples_are_not_shifted(tmp_path):
    samples = [5, -8388608, -7]
    with wave.open(str(tmp_path / "a.wav"), "wb") as sound:
        sound.setparams((1, 3, 48_000, 0, "NONE", ""))
        sound.writeframes(b"".join(n.to_bytes(3, sys.byteorder, signed=True) for n in samples))
    check(tmp_path / "a.wav", np.array(samples))


@pytest.mark.parametrize(
    ("encoding", "values"), [(6, [-5504, 5504, 8]), (7, [-32124, 32124, 716])], ids=["A", "mu"]
)
def test_g711_wav(tmp_path, encoding, values):
    (tmp_path / "a.wav").write_bytes(riff(b"\x00\x80\xd5", 1, encoding=encoding))
    check(tmp_path / "a.wav", np.array(values))


@pytest.mark.parametrize("kind", ["Nifti1Image", "Nifti2Image", "Nifti1Pair", "Nifti2Pair"])
@pytest.mark.parametrize(("endianness", "slope_inter"), [("<", None), (">", (0.1, -3))])
def test_nifti(tmp_path, kind, endianness, slope_inter):
    path = tmp_path / ("Gehirn ä.NII" if "Image" in kind else "a.hdr")
    nifti_file(path, GRID, kind, slope_inter, endianness)
    expected = np.asarray(library("nibabel").load(path).dataobj)
    assert check(path, expected).dtype.name == ("float64" if slope_inter else "int16")
    assert_array_equal(gl.open(path, raw=True), GRID)


def test_nifti_with_an_extension_and_a_slope_of_zero(tmp_path):
    nibabel, path = library("nibabel"), tmp_path / "a.nii"
    image = nibabel.Nifti1Image(GRID, np.eye(4))
    image.header.extensions.append(nibabel.nifti1.Nifti1Extension("comment", b"words" * 20))
    image.to_filename(path)
    check(patched(path, 112, struct.pack("=2f", 0, 5)), GRID)


@pytest.mark.parametrize(
    ("kind", "at", "code"), [("Nifti1Image", 108, "<f"), ("Nifti2Image", 168, "<q")]
)
@pytest.mark.parametrize("offset", [-16, 0, 348])
def test_voxels_never_start_inside_the_header(tmp_path, kind, at, code, offset):
    check(patched(nifti_file(tmp_path / "a.nii", GRID, kind), at, struct.pack(code, offset)), GRID)


def test_an_extension_is_not_taken_for_voxels(tmp_path):
    nibabel, path = library("nibabel"), tmp_path / "a.nii"
    image = nibabel.Nifti1Image(GRID, np.eye(4))
    image.header.extensions.append(nibabel.nifti1.Nifti1Extension("comment", b"words"))
    image.to_filename(path)
    with pytest.raises(ValueError, match="no room for its extensions"):
        gl.open(patched(path, 108, bytes(4)))


def test_a_nifti_intercept_is_added_to_both_parts(tmp_path):
    path = nifti_file(tmp_path / "a.nii", np.array([1 + 2j, -3j], "c8"))
    check(patched(path, 112, struct.pack("<2f", 2, 10)), np.array([12 + 14j, 10 + 4j]))


def test_cifti(tmp_path):
    cifti2, path = library("nibabel.cifti2"), tmp_path / "a.dscalar.nii"
    axes = (
        cifti2.ScalarAxis(list("abcd")),
        cifti2.BrainModelAxis.from_mask(np.ones(6), "CortexLeft"),
    )
    cifti2.Cifti2Image(TRACES, axes).to_filename(path)
    check(path, TRACES)


def test_safetensors(tmp_path):
    tensors = {
        dtype: GRID.astype(dtype)
        for dtype in ["?", "u1", "i1", "u2", "i2", "u4", "i4", "u8", "i8", "f2", "f4", "f8", "c8"]
    }
    tensors |= {"scalar": np.array(2.5), "empty": np.empty((0, 3)), "F4": GRID[0]}
    path = safetensors_file(tmp_path / "blob", **tensors)
    assert gl.contents(path).keys() == tensors.keys()
    for name, tensor in tensors.items():
        assert check(path, tensor, name).dtype == tensor.dtype


def test_safetensors_of_types_that_numpy_lacks(tmp_path):
    torch, path = library("torch"), tmp_path / "a.safetensors"
    names = ["bfloat16", "float8_e4m3fn", "float8_e5m2", "float8_e4m3fnuz", "float8_e5m2fnuz"]
    tensors = {name: torch.tensor(TRACES).to(getattr(torch, name)) for name in names}
    nibbles = torch.tensor([[0x21, 0xF3]], dtype=torch.uint8).view(torch.float4_e2m1fn_x2)
    library("safetensors.torch").save_file(tensors | {"nibbles": nibbles}, path)
    for name, tensor in tensors.items():
        opened = gl.open(path, name)
        assert opened.dtype == name and bytes(opened) == bytes(tensor.view(torch.uint8).numpy())
    check(path, np.array([[0.5, 1, 1.5, -6]]), "nibbles")


@pytest.mark.parametrize(("endian", "alignment"), [("LITTLE", None), ("BIG", 256)])
def test_gguf(tmp_path, endian, alignment):
    tensors = {dtype: GRID.astype(dtype) for dtype in ("i1", "i2", "i4", "i8", "f2", "f4", "f8")}
    path = gguf_file(tmp_path / "model", endian, alignment, **tensors)
    assert list(gl.contents(path)) == list(tensors)
    for name, tensor in tensors.items():
        assert check(path, tensor, name).dtype.name == tensor.dtype.name


def test_quantised_gguf(tmp_path):
    gguf, rng = library("gguf"), np.random.default_rng(0)
    names = [
        "BF16",
        "Q8_0",
        "Q4_0",
        "Q4_1",
        "Q5_0",
        "Q5_1",
        "Q4_K",
        "Q5_K",
        "Q6_K",
        "MXFP4",
        "Q2_K",
    ]
    tensors = {}
    for name in names:
        count, size = gguf.GGML_QUANT_SIZES[gguf.GGMLQuantizationType[name]]
        tensors[name] = rng.integers(0, 100, (3, 512 // count * size), "u1"), name
    path = gguf_file(tmp_path / "a.gguf", **tensors)
    for name in names[:-1]:
        opened = gl.open(path, name)
        assert (opened.dtype, opened.shape) == (name.replace("BF", "bfloat").lower(), (3, 512))
        assert bytes(opened) == tensors[name][0].tobytes()
    check(path, gguf.dequantize(tensors["Q8_0"][0], gguf.GGMLQuantizationType.Q8_0), "Q8_0")
    assert gl.contents(path)["Q2_K"].dtype is None
    with pytest.raises(ValueError, match=r"a\.gguf\['Q2_K'\] holds .*Q2_K"):
        gl.open(path, "Q2_K")
    with pytest.raises(ValueError, match="big-endian Q8_0"):
        gl.open(gguf_file(tmp_path / "b.gguf", "BIG", w=tensors["Q8_0"]))


@pytest.mark.parametrize(
    ("head", "needed", "reader"),
    [
        (b"SIMPLE  =", "astropy.io.fits", "fits"),
        (b"GGUF", "gguf", "gguf"),
        (bytes(344) + b"n+1\0", "nibabel", "nifti"),
    ],
)
def test_a_missing_library_is_named(tmp_path, monkeypatch, head, needed, reader):
    monkeypatch.setitem(sys.modules, needed, None)
    for loaded in (sys.modules, guard._imported):
        monkeypatch.delitem(loaded, f"genlib.files.readers.{reader}", raising=False)
    (tmp_path / "a").write_bytes(head)
    with pytest.raises(ImportError, match=rf"{needed[:4]}.*pip install .?{needed[:4]}"):
        gl.open(tmp_path / "a")
    np.save(tmp_path / "a.npy", GRID)
    check(tmp_path / "a.npy", GRID)
