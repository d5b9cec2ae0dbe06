"""`genlib stats` and `genlib convert`."""

import contextlib
import dataclasses
import json
import os
import pty
import resource
import signal
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, strategies as st

import genlib as gl
from support.depth import full_only, library, sweep
from support.formats import stored
from support.projects import run, snapshot, write

COMMAND = [sys.executable, "-m", "genlib"]
VALUES = np.sin(np.arange(1000)) * 100 + 20


@pytest.fixture(autouse=True)
def small_chunks(monkeypatch):
    monkeypatch.setattr("genlib.files.reading._CHUNK_BYTES", 400)


def stats(folder, *args):
    status, output = run(folder, "stats", *args, "--json")
    assert status == 0, output
    return json.loads(output, parse_constant=pytest.fail)


def expected(a):
    return pytest.approx({k: x.item() for k, x in dataclasses.asdict(gl.stats(a)).items()}, 1e-6)


def piped(folder, args, data=b"", **options):
    return subprocess.run(
        [*COMMAND, *args.split()], cwd=folder, input=data, capture_output=True, **options
    )


@pytest.mark.parametrize(
    "name",
    sweep(["bool", "int16", "uint64", "int24", "float32", "bfloat16", "ibm32"], "int16", "float32"),
)
def test_stats_of_a_raw_file(tmp_path, name):
    a = stored(VALUES, f">{name}")
    (tmp_path / "données 1").write_bytes(b"head" + a.tobytes())
    options = ["données 1", "--dtype", f">{name.upper()}", "--offset", "4"]
    assert stats(tmp_path, *options) == expected(a)
    for shape in (["20,30"], ["20x30"], ["20", "30"], ["(20, 30)"]):
        assert stats(tmp_path, *options, "--shape", *shape) == expected(a[:600])


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
def test_stats_of_a_npy_file(tmp_path, version):
    a = VALUES.astype(">f4").reshape(20, 50).T
    with (tmp_path / "A.NPY").open("wb") as file:
        np.lib.format.write_array(file, a, version)
    assert stats(tmp_path, "A.NPY") == stats(tmp_path, "A.NPY", "--dtype=>f4") == expected(a)


def test_stats_with_nothing_to_count_and_with_infinities(tmp_path):
    np.save(tmp_path / "odd.npy", [np.nan, np.inf, -1])
    assert stats(tmp_path, "odd.npy") == {
        **{"count": 2, "nan_count": 1, "inf_count": 1, "min": -1, "max": np.inf},
        **{"sum": np.inf, "mean": np.inf, "std": None},
    }
    (tmp_path / "empty").touch()
    output = run(tmp_path, "stats", "empty", "--dtype=i2")[1]
    assert output.split()[1::2] == ["0", "0", "0", "nan", "nan", "0", "nan", "nan"]


@pytest.mark.parametrize(
    ("args", "status", "message"),
    [
        ("stats raw", 2, "its format must be given"),
        ("stats raw --dtype=flaot32", 2, "did you mean 'float32'"),
        ("stats raw --dtype=c8 --offset=2", 2, "does not support complex64"),
        ("stats raw --dtype=f4", 1, "2 elements of 4 bytes and 2 left over"),
        ("stats raw --dtype=u1 --offset=11", 1, "ends after 10 bytes"),
        ("stats raw --dtype=u1 --shape=3,4", 1, "needs 12 bytes of data, but there are 10"),
        ("stats raw --dtype=u1 --shape=-1", 2, "not a list of lengths"),
        ("stats good.npy --dtype=f4", 2, "holds float64, not float32"),
        ("stats good.npy --shape=2", 2, "has the shape (3,)"),
        ("stats short.npy", 1, "short.npy is truncated"),
        ("stats header.npy", 1, "damaged .npy header"),
        ("stats text.npy", 1, "does not start with a .npy header"),
        ("stats objects.npy", 2, "does not support the dtype object"),
        (
            "convert good.npy old --to=i1",
            1,
            "1000.0 at index 2 does not fit in int8; old is unchanged",
        ),
        ("convert short.npy old --to=f4", 1, "but there are 23; old is unchanged"),
        ("convert raw new.npy --from=u1 --to=int24", 2, "cannot hold int24"),
        ("convert two.npy two.npy --to=f4", 1, "has more after its first array"),
        ("convert fortran.npy old --to=f4", 2, "is in Fortran order"),
        ("convert raw new/ --from=u1 --to=u1", 2, "names a folder"),
        ("convert raw no/new --from=u1 --to=u1", 1, "no/new: No such file"),
    ],
)
def test_refusals_leave_everything_whole(tmp_path, args, status, message):
    np.save(tmp_path / "good.npy", [1.0, 2, 1000])
    np.save(tmp_path / "objects.npy", [None])
    np.save(tmp_path / "fortran.npy", np.ones((2, 3), order="F"))
    good = (tmp_path / "good.npy").read_bytes()
    files = {"short.npy": good[:-1], "header.npy": good[:30], "raw": bytes(10), "text.npy": b"1,2"}
    for name, contents in (files | {"old": b"old", "two.npy": good * 2}).items():
        (tmp_path / name).write_bytes(contents)
    before = snapshot(tmp_path)
    result = run(tmp_path, *args.split())
    assert result[0] == status and message in result[1] and snapshot(tmp_path) == before


def test_convert_in_place_through_a_link(tmp_path):
    path = tmp_path / "a"
    path.write_bytes(VALUES.astype(">f8").tobytes())
    path.chmod(0o640)
    (tmp_path / "link").symlink_to("a")
    assert run(tmp_path, "convert", "a", "link", "--from=>f8", "--to=ibm32") == (0, "")
    assert path.read_bytes() == bytes(gl.encode(VALUES, "ibm32"))
    assert path.stat().st_mode & 0o777 == 0o640 and len(os.listdir(tmp_path)) == 2


def test_convert_between_npy_files_and_overflow(tmp_path):
    a = VALUES.reshape(20, 50).T.copy("F")
    a[7, 13] = 999
    np.save(tmp_path / "a.npy", a)
    assert "at index 657 " in run(tmp_path, "convert", "a.npy", "b.npy", "--to=i1")[1]
    run(tmp_path, "convert", "a.npy", "b.npy", "--to=i1", "--overflow=saturate")
    np.testing.assert_array_equal(np.load(tmp_path / "b.npy"), np.rint(a).clip(-128, 127))


@full_only
def test_a_projects_own_format(tmp_path):
    write(tmp_path, '[format.tenths]\ncarrier = "int8"\nvalue = "float64"\ndecode = "raw / 10"')
    run(tmp_path, "generate")
    (tmp_path / "raw").write_bytes(b"\x05\x0a")
    assert json.loads(piped(tmp_path, "stats raw --dtype=tenths --json").stdout)["sum"] == 1.5


@full_only
def test_pipes(tmp_path):
    a = np.arange(3_000_000, dtype=">i4")
    done = piped(
        tmp_path,
        "convert - - --from >i4 --to f8 --offset 4",
        data=a.tobytes(),
    )
    assert done.stdout == a[1:].astype("f8").tobytes() and not done.stderr
    piped(tmp_path, "convert - a.npy --from >i4 --to >i4", data=a.tobytes())
    np.testing.assert_array_equal(np.load(tmp_path / "a.npy"), a)
    whole = (tmp_path / "a.npy").read_bytes()
    assert json.loads(piped(tmp_path, "stats - --json", data=whole).stdout) == expected(a)
    cut = piped(tmp_path, "convert - a.npy --to=f4", data=whole[:-1])
    assert b"truncated" in cut.stderr and (tmp_path / "a.npy").read_bytes() == whole


def test_stdout_by_name_is_never_replaced(tmp_path):
    (tmp_path / "log").write_bytes(b"old ")
    command = [*COMMAND, "convert", "-", "/dev/stdout", "--from=u1", "--to=u1"]
    with (tmp_path / "log").open("ab") as log:
        subprocess.run(command, input=b"new", stdout=log, check=True)
    assert snapshot(tmp_path) == {"log": b"old new"}


def test_a_full_disk_leaves_the_old_file(tmp_path):
    (tmp_path / "old").write_bytes(b"old")
    done = piped(
        tmp_path,
        "convert - old --from u1 --to u1",
        data=bytes(3 << 20),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20, 1 << 20)),
    )
    assert done.returncode == 1 and b"File too large; old is unchanged" in done.stderr
    assert snapshot(tmp_path) == {"old": b"old"}


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGHUP])
def test_an_interruption_leaves_the_old_file(tmp_path, stop):
    (tmp_path / "old").write_bytes(b"old")
    command = [*COMMAND, "convert", "-", "old", "--from=u1", "--to=u1"]
    options = {"stdin": subprocess.PIPE, "stderr": subprocess.PIPE, "cwd": tmp_path}
    # Whatever started the tests may have set the signal to be ignored.
    options["preexec_fn"] = lambda: signal.signal(stop, signal.SIG_DFL)
    with subprocess.Popen(command, **options) as process:
        process.stdin.write(bytes(9 << 20))
        process.send_signal(stop)
        assert process.communicate()[1] == b"Interrupted; old is unchanged\n"
    assert process.returncode == 130 and snapshot(tmp_path) == {"old": b"old"}


def test_an_empty_pipe_never_costs_a_file(tmp_path):
    (tmp_path / "old").write_bytes(b"old")
    done = piped(tmp_path, "convert - old --from u1 --to u1")
    assert done.returncode == 1 and b"held no elements; old is unchanged" in done.stderr
    assert piped(tmp_path, "convert - new --from u1 --to u1").returncode == 0
    assert snapshot(tmp_path) == {"old": b"old", "new": b""}


def test_a_killed_runs_draft_is_removed_but_not_a_living_ones(tmp_path):
    (tmp_path / "a").write_bytes(b"a")
    command = [*COMMAND, "convert", "-", "b", "--from=u1", "--to=u1"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, cwd=tmp_path) as process:
        process.stdin.write(bytes(9 << 20))
        assert run(tmp_path, "convert", "a", "c", "--from=u1", "--to=u1")[0] == 0
        assert len(list(tmp_path.glob(".*.draft"))) == 1
        process.kill()
    assert run(tmp_path, "convert", "a", "c", "--from=u1", "--to=u1")[0] == 0
    assert snapshot(tmp_path) == {"a": b"a", "c": b"a"}


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file away")
def test_a_file_keeps_its_owner(tmp_path):
    (path := tmp_path / "a").write_bytes(b"a")
    os.chown(path, 1234, 4321)
    assert run(tmp_path, "convert", "a", "a", "--from=u1", "--to=u2")[0] == 0
    assert (path.stat().st_uid, path.stat().st_gid, path.stat().st_size) == (1234, 4321, 2)


@pytest.mark.parametrize(
    ("closed", "args", "status", "message"),
    [
        (0, "convert - b --from u1 --to u1", 2, b"Error: standard input is closed\n"),
        (1, "convert a - --from u1 --to u1", 2, b"Error: standard output is closed\n"),
        (1, "stats a --dtype u1", 2, b"Error: standard output is closed\n"),
        (2, "convert a a --from u1 --to u1", 0, b""),
    ],
)
def test_closed_streams(tmp_path, closed, args, status, message):
    (tmp_path / "a").write_bytes(b"a")
    done = piped(tmp_path, args, preexec_fn=lambda: os.close(closed))
    assert (done.returncode, done.stderr, snapshot(tmp_path)) == (status, message, {"a": b"a"})


def npy_file(descr, data, version=b"\1\0"):
    header = f"{{'descr': {descr}, 'fortran_order': False, 'shape': (1,), }}\n".encode()
    return b"\x93NUMPY" + version + len(header).to_bytes(2, "little") + header + data


@full_only
@pytest.mark.parametrize(
    ("contents", "options", "status", "output"),
    [
        (npy_file("'>V2'", b"\x40\x20"), ["--dtype=bfloat16"], 0, "sum        2.5"),
        (npy_file("'<V2'", b"\x20\x40"), ["--dtype=bfloat16"], 0, "sum        2.5"),
        (npy_file("'|V2'", b"\x40\x20"), ["--dtype=>bfloat16"], 0, "sum        2.5"),
        (npy_file("'<V2'", b"\x20\x40"), ["--dtype=>bfloat16"], 2, "holds bfloat16, not >bfloat16"),
        (npy_file("'<f1'", b"\x41"), [], 0, "sum        2.5"),
        (npy_file("()", b""), [], 1, "damaged .npy header"),
        (npy_file("'|u1'", b"a", b"\1\7"), [], 1, "version, (1, 7)"),
    ],
)
def test_unusual_npy_headers(tmp_path, contents, options, status, output):
    (tmp_path / "a.npy").write_bytes(contents)
    result = run(tmp_path, "stats", "a.npy", *options)
    assert result[0] == status and output in result[1]


@given(
    st.lists(st.tuples(st.integers(6, 68), st.sampled_from(b"\0\xff()[]'{},:-9LV<f1 ")), max_size=4)
)
def test_a_damaged_npy_header_never_gives_a_traceback(tmp_path, changes):
    contents = bytearray(npy_file("'<i2'", b"ab"))
    for at, byte in changes:
        contents[at] = byte
    (tmp_path / "a.npy").write_bytes(contents)
    status, output = run(tmp_path, "stats", "a.npy")
    assert output.startswith("Error" if status else "count")


@full_only
def test_a_file_larger_than_memory_with_a_progress_bar(tmp_path):
    size, limit = 2 << 30, 1 << 30
    with (tmp_path / "big").open("wb") as file:
        file.seek(size - 8)
        file.write(np.float64(5).tobytes())
    with library("h5py").File(tmp_path / "big.h5", "w") as file:
        file.create_dataset("x", (size // 8,), "f8", chunks=(1 << 17,), compression=1)[-1] = 5
    raw = "stats big --dtype f8 --quantiles 0.5", "convert big small --from f8 --to u1"
    for args in (*raw, "stats big.h5"):
        terminal, screen = pty.openpty()
        process = subprocess.Popen(
            [*COMMAND, *args.split()],
            cwd=tmp_path,
            stdout=subprocess.PIPE,
            stderr=screen,
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (limit, limit)),
        )
        os.close(screen)
        shown = b""
        with contextlib.suppress(OSError):  # a terminal holds only so much, and then it waits
            while more := os.read(terminal, 1000):
                shown += more
        output = process.communicate()[0]
        assert process.returncode == 0 and b"%" in shown
        assert "convert" in args or b"sum        5.0" in output
    assert gl.argmax(gl.Buffer.mmap(tmp_path / "small", "u1")) == size // 8 - 1
