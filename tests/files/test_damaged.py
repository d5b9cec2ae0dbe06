"""A file that is cut short, compressed or lying gets a quick ValueError that names it."""

import bz2
import gzip
import json
import lzma
import os
import shutil
import struct
import time
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st

import genlib as gl
from genlib.arrays.mapped import mapping_of
from support.depth import examples, library
from support.real_files import (
    fits_file,
    gguf_file,
    nifti_file,
    patched,
    riff,
    safetensors_file,
    segy_file,
)

GRID = np.arange(32, dtype="i2").reshape(2, 16)
# How each kind is written, and the stretches of it that are header.
KINDS = {
    "npy": (lambda path: np.save(path, GRID), [(0, 80)]),
    "fits": (lambda path: fits_file(path, GRID, GRID, BLANK=3), [(0, 640), (5760, 6560)]),
    "sgy": (lambda path: segy_file(path, GRID, 3), [(3220, 3226), (3268, 3300), (3500, 3532)]),
    "wav": (
        lambda path: path.write_bytes(riff(GRID.tobytes(), 2, 2, 1, b"RF64", True)),
        [(0, 112)],
    ),
    "wave": (lambda path: path.write_bytes(riff(GRID.tobytes(), 2, 2)), [(0, 52)]),
    "nii": (lambda path: nifti_file(path, GRID), [(0, 4), (40, 120), (344, 352)]),
    "safetensors": (lambda path: safetensors_file(path, a=GRID, b=GRID), [(0, 160)]),
    "gguf": (lambda path: gguf_file(path, a=GRID, b=GRID), [(0, 380)]),
}
WORDS = [b"\xff" * 8, b"\0" * 4, b"\xff\xff\xff\x7f", b"9" * 19, b"\2", b"-", b"T", b"'", b"\x1b"]
GIGABYTES = 6 << 30


def made(folder, kind):
    KINDS[kind][0](path := folder / f"bad.{kind}")
    return path


def refused(path, message):
    start = time.process_time()
    with pytest.raises(ValueError, match=message) as caught:
        gl.open(path)
    assert path.name in str(caught.value) and str(caught.value).isprintable()
    assert time.process_time() - start < 3


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.filterwarnings("ignore")
def test_any_damage_gives_an_error_or_views_inside_the_file(tmp_path, kind):
    path = made(tmp_path, kind)
    whole = path.read_bytes()
    places = st.one_of(st.integers(start, stop - 1) for start, stop in KINDS[kind][1])
    words = st.sampled_from(WORDS) | st.binary(min_size=1, max_size=2)

    @settings(max_examples=examples(100, 200))
    @given(
        st.lists(st.tuples(places, words), min_size=1, max_size=3), st.integers(0, 4 * len(whole))
    )
    def damage(changes, length):
        path.unlink()
        path.write_bytes(whole[:length])
        for at, word in changes:
            patched(path, at, word)
        try:
            entries = gl.contents(path)
        except ValueError as error:
            assert path.name in str(error) and str(error).isprintable()
            return
        for key in (key for key, entry in entries.items() if entry.dtype is not None):
            opened = gl.open(path, key, raw=True)
            assert opened.shape == entries[key].shape
            if opened.size:
                file = mapping_of(opened._array).file
                low, high = np.lib.array_utils.byte_bounds(opened._array)
                assert file.address < low < high <= file.address + path.stat().st_size

    damage()


@pytest.mark.parametrize("kind", KINDS)
def test_cut_short(tmp_path, kind):
    path = made(tmp_path, kind)
    whole = path.read_bytes()
    end = len(whole.rstrip(b"\0"))
    for length in (end - 1, end - 40, end - 80, 30, 3, 0):
        path.write_bytes(whole[:length])
        refused(path, "truncated|does not start with" + "|damaged .npy header" * (kind == "npy"))


@pytest.mark.parametrize("name", ["a.nii.gz", "a.sgy", "a.safetensors", "a"])
@pytest.mark.parametrize(("tool", "module"), [("bzip2", bz2), ("xz", lzma)])
def test_compressed(tmp_path, name, tool, module):
    (tmp_path / name).write_bytes(module.compress(bytes(5000)))
    refused(tmp_path / name, f"compressed with {tool}")


def test_what_is_no_file_of_arrays(tmp_path):
    refused(
        Path(shutil.make_archive(tmp_path / "a", "zip", made(tmp_path, "wav").parent, "bad.wav")),
        "compressed with zip",
    )
    (tmp_path / "a.gz").write_bytes(gzip.compress(bytes(5000)))
    refused(tmp_path / "a.gz", "compressed with gzip, and inside it, .* is none of")
    (tmp_path / "a.raw").write_bytes(bytes(5000))
    refused(tmp_path / "a.raw", "is none of .* use Buffer.mmap")
    (tmp_path / "a.raw").write_bytes(b"fLaC" + bytes(5000))
    refused(tmp_path / "a.raw", "is FLAC, a kind of file that genlib does not read")
    os.mkfifo(tmp_path / "pipe.wav")
    refused(tmp_path / "pipe.wav", "not a regular file")
    np.save(tmp_path / "words.npy", ["a"])
    refused(tmp_path / "words.npy", "holds <U1")
    refused(fits_file(tmp_path / "a.fits", None), "has no array; 0 has a header but no data")
    nifti_file(tmp_path / "a.hdr", GRID, "Nifti1Pair")
    os.truncate(tmp_path / "a.img", 63)
    refused(tmp_path / "a.hdr", "truncated")
    (tmp_path / "a.img").unlink()
    refused(tmp_path / "a.hdr", "only a header")
    with pytest.raises(FileNotFoundError):
        gl.open(tmp_path / "absent.fits")


@pytest.mark.parametrize("endian", ["big", "little"])
@pytest.mark.parametrize("text", [b"", b"C 1 CLIENT".ljust(3200), bytes(3200)], ids=len)
def test_segy_under_another_suffix(tmp_path, endian, text):
    path = patched(segy_file(tmp_path / "line.dat", GRID, 3, endian), 0, text)
    refused(path, r"SEG-Y is read only under the suffix \.sgy")
    if text != bytes(3200):
        refused(path, "looks like SEG-Y")


def card(keyword, value):
    return f"{keyword:8}=".encode(), f"{keyword:8}= {value:>20}".encode()


def npy_shape(text):
    return b"(2, 16)", text + b"}"


@pytest.mark.parametrize(
    ("kind", "change", "message"),
    [
        ("npy", npy_shape(b"(2, 99999999999)"), "truncated"),
        ("npy", npy_shape(b"(-2, -16)"), r"shape is \(-2, -16\)"),
        ("npy", npy_shape(b"(1, 16)  "), "more after its first array"),
        ("npy", (6, b"\2\0\xff\xff\xff\xff"), "length is out of range"),
        ("fits", card("NAXIS1", 10**18), "truncated: HDU 0"),
        ("fits", card("NAXIS1", -1440), "NAXIS1 is -1440"),
        ("fits", card("NAXIS", 10**12), "NAXIS is 1000000000000"),
        ("fits", card("NAXIS", 3), "NAXIS3 is missing"),
        ("fits", card("BITPIX", 24), "BITPIX is 24"),
        ("fits", card("PCOUNT", -2912), "PCOUNT is -2912"),
        ("fits", card("GCOUNT", 0), "GCOUNT = 1"),
        ("fits", card("SIMPLE", "F"), "does not conform"),
        ("fits", (b"BLANK ", b"BSCALE  = 'two'".ljust(80)), "BSCALE is 'two'"),
        ("sgy", (3220, b"\xff\xff"), "truncated"),
        ("sgy", (3224, b"\0\4"), "sample format 4"),
        ("sgy", (3296, b"\2\1\4\3"), "swapped in pairs"),
        ("sgy", (3504, b"\x7f\xff"), "truncated: its traces start at byte"),
        ("sgy", (3504, b"\xff\xfe"), "first trace at byte -2800"),
        ("sgy", (3500, struct.pack(">B11xQ", 2, 3)), "should have 3 traces"),
        ("sgy", (3500, struct.pack(">B11xQ", 2, 1)), "272 bytes more than its 1 traces"),
        ("sgy", (3500, struct.pack(">B27xi", 2, -1)), "counts neither"),
        ("sgy", (3714, b"\0\x0f"), "traces that differ in length"),
        ("wav", (28, b"\xff" * 8), "truncated"),
        ("wav", (28, b"\x3e"), "not whole frames"),
        ("wav", (b"\xfe\xff", b"\x55\0"), "compressed, with WAV encoding 0x55"),
        ("wav", (b"\xfe\xff", b"\1\0\0\0"), "0 channels"),
        ("wav", (b"\xfe\xff", b"\1\0\4\0"), "4 channels of 16 bits"),
        ("wave", (b"LIST", b"fmt "), "two fmt chunks that differ"),
        ("wav", (b"ds64", b"JUNK"), "no ds64"),
        ("wav", (b"fmt ", b"JUNK"), "no whole fmt chunk"),
        ("nii", (42, b"\xfe\xff\xf0\xff"), r"cannot have the shape \(-2, -16\)"),
        ("nii", (40, b"\7\0" + b"\xff\x7f" * 7), "cannot have the shape"),
        ("nii", (108, struct.pack("<f", 1e30)), "truncated"),
        ("nii", (108, struct.pack("<f", np.nan)), "damaged NIfTI header"),
        ("nii", (70, b"\x80\0"), "NIfTI type RGB"),
        ("safetensors", (0, struct.pack("<Q", 5 << 30)), "claims 5368709120 bytes"),
        ("safetensors", (b"[2,16]", b"[2,99]"), r"'a' is I16 of shape \[2, 99\], but has 64"),
        ("safetensors", (b"[2,16]", b"[2,-1]"), "'a' is described as"),
        ("safetensors", (b"[64,128]", b"[32, 96]"), "overlap"),
        ("safetensors", (b'"b"', b'"a"'), "occurs twice"),
        ("gguf", (8, b"\xff" * 8), "claims 18446744073709551615 tensors"),
        ("gguf", (16, b"\xff" * 8), "claims 18446744073709551615 keys"),
        ("gguf", (b"\6\0\0\0\3", b"\6\0\0\0\xff\xff\xff\xff\xff"), "truncated"),
        ("gguf", (b"\x08\0\0\0\3", b"\x08\0\0\0\xff\xff\xff\xff\xff"), "too many items"),
        ("gguf", (b"\x19\0\0\0\x40", struct.pack("<IQ", 25, 2**64 - 32)), "damaged GGUF header"),
        ("gguf", (b"\x19\0\0\0\x40", struct.pack("<IQ", 25, 2**40)), "truncated"),
    ],
)
def test_a_header_that_lies(tmp_path, kind, change, message):
    refused(patched(made(tmp_path, kind), *change), message)


@pytest.mark.parametrize(
    ("name", "head", "message"),
    [
        ("a.fits", b"SIMPLE  =", "no END in its first 8 MiB"),
        ("a.wav", b"RIFF\0\0\0\0WAVE", "none of its first 10000 chunks"),
        ("a.wav", riff(bytes(4), 2), "more follow them"),
        ("a.sgy", struct.pack(">3224xH278xh", 1, -1), "no EndText"),
        ("a.safetensors", struct.pack("<Q", 5 << 30) + b"{", "may have 100000000"),
        ("a.gguf", b"GGUF" + struct.pack("<I3Q", 3, 0, 1, 5 << 30), "longer than 256 MiB"),
        ("a.gguf", b"GGUF" + struct.pack("<I3QI", 3, 1, 0, 0, 1 << 24), "axes"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_a_header_of_gigabytes(tmp_path, name, head, message):
    if name.endswith(".gguf"):
        library("gguf")
    (path := tmp_path / name).write_bytes(head)
    os.truncate(path, GIGABYTES)
    refused(path, message)


def test_odd_indices_of_safetensors(tmp_path):
    def tensor(shape, dtype="U8", end=0):
        return {"dtype": dtype, "shape": shape, "data_offsets": [0, end]}

    for index, data, message in [
        ("[" * 100_000, b"", "damaged"),
        (json.dumps({"a": tensor([0, 2**62, 2**62])}), b"", "cannot have the shape"),
        (json.dumps({"a": tensor([2, 3], "F4", 3)}), b"abc", "for which there is no format"),
        (json.dumps({"a": tensor([0])}), b"abc", "more than its tensors"),
        (json.dumps({"\x1b[2J\n": tensor([0]), "": tensor([0])}), b"", r"keys '\\x1b\[2J\\n', ''"),
        (json.dumps({n: tensor([0]) for n in range(60)}), b"", "'49' or 10 more"),
    ]:
        path = tmp_path / "a.safetensors"
        path.write_bytes(struct.pack("<Q", len(index)) + index.encode() + data)
        refused(path, message)
