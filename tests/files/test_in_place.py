"""`genlib convert` writes over its own source only if nothing is lost."""

import os
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from support.projects import run, snapshot
from support.real_files import (
    fits_file,
    gguf_file,
    nifti_file,
    safetensors_file,
    segy_file,
    wav_file,
)

ROW = np.arange(32, dtype="i2")


def npy_file(path):
    with path.open("wb") as file:
        np.save(file, ROW)


def check_refused(folder, *args):
    before = snapshot(folder)
    status, output = run(folder, "convert", *args, "--to=f4")
    assert status == 2 and "a file of SRC" in output and snapshot(folder) == before


@pytest.mark.parametrize(
    ("name", "write", "options"),
    [
        ("a", lambda path: safetensors_file(path, w=ROW, b=ROW), "--key=w"),
        ("a", lambda path: safetensors_file(path, w=ROW), ""),
        ("a", lambda path: gguf_file(path, w=ROW), ""),
        ("a", lambda path: fits_file(path, ROW), ""),
        ("a", lambda path: wav_file(path, ROW), ""),
        ("a", lambda path: wav_file(path, ROW), "--from=i2 --offset=0"),
        ("a.sgy", lambda path: segy_file(path, ROW[None], 3), "--raw"),
        ("a.nii", lambda path: nifti_file(path, ROW), "--raw"),
        ("a", npy_file, ""),
        ("a.npy", npy_file, "--raw"),
        ("a.npy", npy_file, "--from=i2 --offset=128"),
        ("a", ROW.tofile, "--from=i2 --shape=31"),
        ("a", ROW.tofile, "--from=i2 --offset=2"),
    ],
)
def test_a_loss_is_refused_under_any_name(tmp_path, name, write, options):
    write(tmp_path / name)
    (tmp_path / "soft").symlink_to(name)
    (tmp_path / "hard").hardlink_to(tmp_path / name)
    for dst in (name, f"../{tmp_path.name}/{name}", "soft", "hard"):
        check_refused(tmp_path, name, dst, *options.split())


def test_a_npy_holds_no_other_header(tmp_path):
    fits_file(tmp_path / "a.npy", ROW)
    check_refused(tmp_path, "a.npy", "a.npy")


@pytest.mark.parametrize(("header", "image"), [("p.hdr", "p.img"), ("P.HDR", "P.IMG")])
def test_either_half_of_a_pair(tmp_path, header, image):
    nifti_file(tmp_path / header, ROW, "Nifti1Pair")
    (tmp_path / "soft").symlink_to(image)
    (tmp_path / "hard").hardlink_to(tmp_path / image)
    for dst in (header, image, "soft", "hard"):
        check_refused(tmp_path, header, dst, "--raw")
        for src in (image, "soft"):
            check_refused(tmp_path, src, dst, "--raw", "--from=i2", "--offset=0")
    assert run(tmp_path, "convert", header, "p.npy", "--to=f4") == (0, "")


@pytest.mark.parametrize("options", ["", "--offset=0", "--shape=4,8"])
def test_all_of_a_raw_file(tmp_path, options):
    ROW.tofile(tmp_path / "a")
    assert run(tmp_path, "convert", "a", "a", "--from=i2", "--to=f4", *options.split()) == (0, "")
    assert_array_equal(np.fromfile(tmp_path / "a", "f4"), ROW)


def test_a_npy_that_stays_one(tmp_path):
    npy_file(tmp_path / "a.npy")
    assert run(tmp_path, "convert", "a.npy", "a.npy", "--to=f4") == (0, "")
    assert_array_equal(np.load(tmp_path / "a.npy"), ROW.astype("f4"), strict=True)


@pytest.mark.parametrize(
    ("args", "modes"),
    [
        ("- a --shape=3", {"stdin": "rb"}),
        ("/dev/stdin a --offset=2", {"stdin": "rb"}),
        ("a -", {"stdout": "ab"}),
        ("a /dev/stdout", {"stdout": "r+b"}),
        ("- -", {"stdin": "rb", "stdout": "r+b"}),
    ],
)
def test_redirection(tmp_path, args, modes):
    ROW.tofile(tmp_path / "a")
    command = [sys.executable, "-m", "genlib", "convert", *args.split(), "--from=i2", "--to=f4"]
    with (tmp_path / "a").open(modes.get("stdout", "rb")) as file:
        streams = dict.fromkeys(modes, file)
        done = subprocess.run(command, cwd=tmp_path, stderr=subprocess.PIPE, **streams)
    assert done.returncode == 2 and b"a file of SRC" in done.stderr
    assert snapshot(tmp_path) == {"a": ROW.tobytes()}


def test_a_device_that_stores_nothing_may_be_both(tmp_path):
    assert run(tmp_path, "convert", os.devnull, os.devnull, "--from=u1", "--to=u1") == (0, "")
