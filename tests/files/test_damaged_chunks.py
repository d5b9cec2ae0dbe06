"""Damage to a chunked or compressed file gives a ValueError that names it, and nothing worse."""

import gzip
import io
import math
import zlib

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st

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
from support.depth import examples, library
from support.real_files import patched

pytestmark = [pytest.mark.xdist_group("stores"), pytest.mark.filterwarnings("ignore")]
CUBE = np.random.default_rng(0).integers(0, 900, (3, 20, 24)).astype("i2")
CHUNK = (2, 16, 16)
WORDS = [b"\xff" * 8, b"\0" * 8, b"\xff\xff\xff\x7f", b"9" * 9, b"\2", b"-", b"\x1b"]


def as_npy(a):
    np.save(stream := io.BytesIO(), a)
    return stream.getvalue()


def gzipped(path, data):
    path.write_bytes(gzip.compress(data))
    return path


def sharded(path, name):
    return zarr_folder(path, CUBE, chunks=CHUNK, shards=(4, 32, 32)) / name


# Each writes at a path, and gives the file to be damaged.
KINDS = {
    "classic": lambda path: netcdf_file(
        path, "NETCDF3_CLASSIC", a=(CUBE[:, :2], {"valid_min": 1}), b=CUBE[:, 0]
    ),
    "hdf5": lambda path: hdf5_file(path, CUBE, chunks=CHUNK, compression=1, shuffle=True),
    "lzf": lambda path: hdf5_file(path, CUBE // 99, chunks=CHUNK, compression="lzf"),
    "shard": lambda path: sharded(path, "c/0/0/0"),
    "zarr": lambda path: sharded(path, "zarr.json"),
    "blosc": lambda path: (
        zarr_folder(path, CUBE, zarr_format=2, compressors=library("numcodecs").Blosc()) / "0.0.0"
    ),
    "tiles": lambda path: tiff_file(path, CUBE, tile=(16, 16), compression="zlib"),
    "strips": lambda path: tiff_file(path, CUBE, compression="lzw", metadata=None),
    "rice": lambda path: tiled_fits(path, CUBE),
    "quantised": lambda path: tiled_fits(path, CUBE / 7, quantize_method=1),
    "table": lambda path: fits_table(path, {"name": "a", "format": "24I", "array": CUBE[0]}),
    "npz": lambda path: npz_file(path, False, a=CUBE[0]),
    "deflated": lambda path: npz_file(path, True, a=CUBE[0]),
    "gzip": lambda path: gzipped(path, as_npy(CUBE)),
}


def read_all(path):
    for key, entry in gl.contents(path).items():
        gl.header(path, key)
        if math.prod(entry.shape) < 1 << 20:
            assert gl.astype(gl.open(path, key, raw=True), "f8").shape == entry.shape


@pytest.mark.parametrize("kind", KINDS)
def test_any_damage(tmp_path, kind):
    damaged = KINDS[kind](path := tmp_path / "bad.npz")
    whole = damaged.read_bytes()
    places = st.sampled_from([n for n, byte in enumerate(whole) if byte not in b"\0 "])
    words = st.sampled_from(WORDS) | st.binary(min_size=1, max_size=2)

    @settings(max_examples=examples(25, 150))
    @given(
        st.lists(st.tuples(places, words), min_size=1, max_size=3), st.integers(0, 6 * len(whole))
    )
    def damage(changes, length):
        damaged.unlink()
        damaged.write_bytes(whole[:length])
        for at, word in changes:
            patched(damaged, at, word)
        try:
            read_all(path)
        except ValueError as error:
            assert path.name in str(error) and str(error).isprintable()

    damage()


@pytest.mark.parametrize("kind", KINDS)
def test_cut_short(tmp_path, kind):
    damaged = KINDS[kind](path := tmp_path / "bad.npz")
    whole = damaged.read_bytes()
    for length in (len(whole.rstrip(b"\0")) - 9, len(whole) // 2, 12):
        damaged.write_bytes(whole[:length])
        with pytest.raises(ValueError, match=r"bad\.npz"):
            read_all(path)


def test_nothing_is_unpacked_past_its_stated_size(tmp_path):
    with pytest.raises(ValueError, match="more than the 3008 bytes that its header promises"):
        gl.open(gzipped(tmp_path / "a.gz", as_npy(CUBE) + bytes(1 << 26)))
    with library("h5py").File(path := tmp_path / "a.h5", "w") as file:
        for name, nbytes in (("long", 1 << 26), ("short", 7)):
            dataset = file.create_dataset(name, (8,), "u1", compression=1)
            dataset.id.write_direct_chunk((0,), zlib.compress(bytes(nbytes)))
    for name in ("long", "short"):
        with pytest.raises(ValueError, match=rf"a\.h5\['{name}'\] has a damaged HDF5 chunk"):
            gl.sum(gl.open(path, name))


def test_a_checksum_is_tested(tmp_path):
    row = np.arange(999, dtype="u2")
    path = patched(hdf5_file(tmp_path / "a.h5", row, fletcher32=True), row[500:].tobytes(), b"\0")
    with pytest.raises(ValueError, match="fails its checksum"):
        gl.sum(gl.open(path))
    for a in (row, np.tile(row, 2000)):
        path = gzipped(tmp_path / "a.gz", as_npy(a))
        with pytest.raises(ValueError, match="damaged gzip stream"):
            gl.open(patched(path, path.stat().st_size - 8, b"oops"))
