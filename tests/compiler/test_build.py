import os
import platform
import shutil
import signal
import time
from pathlib import Path

import pytest

from genlib.compiler import selection
from genlib.runtime import registry
from genlib.runtime.native import cpus
from support.depth import full_only
from support.processes import genlib, python, start
from support.projects import SUMSQ, run, write

pytestmark = pytest.mark.xdist_group("build")  # so that one process builds the shared folder

CHOICE = ("--ops", "sum, any", "--ops=decode", "--dtypes", ">f4")
BITS = """
import hashlib, sys
a = np.sin(np.arange(300 * 1003, dtype="f4")).reshape(300, 1003)
results = [gl.decode(a, ">f4", to="f8")]
for b in (a, a.astype(">f4"), a[::-1, ::-1], a.reshape(-1, 3), a[:, ::2], a.T):
    results += [op(b, axis) for op in (gl.sum, gl.any) for axis in (None, 0, 1)]
print(hashlib.sha256(b"".join(x.tobytes() for x in results)).hexdigest())
print(*{"numba", "llvmlite"} & set(sys.modules))
"""
PROBE = "import sys; print(gl.sum(np.arange(2, dtype='f4') / 4), 'numba' in sys.modules)"


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("built") / "for everyone"
    umask = os.umask(0o077)
    status, output = genlib(folder.parent, "build", *CHOICE, "--output", folder.name)
    os.umask(umask)
    assert status == 0 and " 0 already there" in output
    return folder


@full_only
def test_built_kernels_serve_any_layout_with_the_same_bits_and_no_compiler(built):
    assert python(BITS, GENLIB_CACHE_DIR=built) == python(BITS).split()[0]
    assert {path.stat().st_mode & 0o777 for path in (built, *built.iterdir())} == {0o755, 0o644}


@full_only
def test_only_what_is_missing_or_damaged_is_built(built, tmp_path):
    folder = shutil.copytree(built, tmp_path / "cache")
    assert ": 0 kernels built" in genlib(folder, "build", *CHOICE, GENLIB_CACHE_DIR=folder)[1]
    first, second, *_ = sorted(folder.iterdir())
    first.unlink()
    second.write_bytes(second.read_bytes()[:-1])
    assert ": 2 kernels built" in genlib(folder, "build", *CHOICE, GENLIB_CACHE_DIR=folder)[1]


def test_built_kernels_release_the_gil(built):
    code = """
import sys, threading
sys.setswitchinterval(1e6)
a, seen = np.broadcast_to(np.ones(1 << 14, "f4"), (1 << 15, 1 << 14)), []
gl.sum(a)
worker = threading.Thread(target=lambda: seen.append(gl.sum(a)))
worker.start()
print(seen, "numba" in sys.modules)
"""
    assert python(code, GENLIB_CACHE_DIR=built, GENLIB_NUM_THREADS=1) == "[] False"


@full_only
@pytest.mark.skipif(cpus.supported() == ["generic"], reason="every library suits this CPU")
def test_a_library_for_a_better_cpu_is_not_used(built, tmp_path):
    folder = shutil.copytree(built, tmp_path / "cache")
    older = "from genlib.runtime.native import cpus; cpus.__cpu_features__['SSE42'] = False\n"
    assert python(older + PROBE, GENLIB_CACHE_DIR=folder) == "0.25 True"


@full_only
def test_a_folder_that_others_can_write_is_not_used(built, tmp_path):
    folder = shutil.copytree(built, tmp_path / "cache")
    folder.chmod(0o777)
    assert python(PROBE, GENLIB_CACHE_DIR=folder) == "0.25 True"
    status, output = run(tmp_path, "build", "--output", "cache")
    assert status == 2 and "other users can write" in output


@full_only
@pytest.mark.skipif(platform.machine() != "x86_64", reason="the kinds of CPU are x86's")
def test_a_users_package_for_any_cpu(tmp_path):
    write(tmp_path, SUMSQ.replace('"float32", "int16"', '"complex128"'), package="own")
    run(tmp_path, "generate")
    cache = {"GENLIB_CACHE_DIR": tmp_path / "cache"}
    assert genlib(tmp_path, "build", "--ops=sumsq", "--cpu=GENERIC", **cache)[0] == 0
    (tmp_path / "genlib.toml").unlink()
    again = genlib(tmp_path, "build", "--package=own", "--cpu=generic", **cache)
    assert ": 0 kernels built for generic" in again[1]
    code = "import own, sys; print(own.sumsq([1j, 3]), 'numba' in sys.modules)"
    assert python(code, tmp_path, **cache) == "(8+0j) False"


@full_only
def test_masks_groups_and_windows_can_be_built(tmp_path):
    forms = "--forms=masked,grouped,rolling,cumulative"
    assert (
        genlib(tmp_path, "build", "--ops=mean", "--dtypes=i2", forms, GENLIB_CACHE_DIR=tmp_path)[0]
        == 0
    )
    code = """
import sys
for a in (np.ones((40, 50), ">i2"), np.ones((700_000, 2), "i2")):
    for axis in (0, 1):
        by = np.arange(a.shape[axis]) % 3
        results = [
            gl.mean(a, axis, where=a > 0),
            gl.grouped(gl.mean, a, by=by, axis=axis),
            gl.rolling(gl.mean, a, window=5, center=True, axis=axis),
            gl.cumulative(gl.mean, a, axis=axis),
        ]
        assert all((x == 1).all() for x in results)
print("numba" in sys.modules)
"""
    assert python(code, GENLIB_CACHE_DIR=tmp_path) == "False"


@full_only
def test_order_statistics_can_be_built(tmp_path):
    ops = "--ops=median,histogram"
    assert genlib(tmp_path, "build", ops, "--dtypes=i2", GENLIB_CACHE_DIR=tmp_path)[0] == 0
    code = """
import sys
for a in (np.ones((40, 50), ">i2"), np.ones((300_000, 2), "i2")):
    assert all((gl.median(a, axis) == 1).all() for axis in (None, 0, 1))
    assert gl.histogram(a)[0].sum() == a.size
print("numba" in sys.modules)
"""
    assert python(code, GENLIB_CACHE_DIR=tmp_path) == "False"


@full_only
def test_an_interrupted_build_keeps_whole_libraries_only(tmp_path):
    # Whatever started the tests may have set the signal to be ignored.
    code = "import genlib.cli, signal as s; s.signal(s.SIGINT, s.default_int_handler)\n"
    process = start(
        "-c",
        code + "genlib.cli.main(['build', '--ops=decode'])",
        cwd=tmp_path,
        GENLIB_CACHE_DIR=tmp_path,
    )
    while not any(tmp_path.glob("*.so")):
        assert process.poll() is None
        time.sleep(0.05)
    process.send_signal(signal.SIGINT)
    output = process.communicate()[0]
    assert process.returncode and "Traceback" not in output
    assert {path.suffix for path in tmp_path.iterdir()} == {".so"}


@pytest.mark.parametrize(
    ("args", "env", "message"),
    [
        (["--ops=summ"], {}, "did you mean 'sum'"),
        (["--dtypes=flaot32"], {}, "did you mean 'float32'"),
        (["--ops=max", "--dtypes=c8"], {}, "no kernel is generated for max"),
        (["--forms=roling"], {}, "did you mean 'rolling'"),
        (["--cpu=pentium"], {}, "'generic'"),
        (["--package=nowhere"], {}, "cannot import nowhere"),
        (["--package=json"], {}, "json is not a package that genlib generated"),
        ([], {"PATH": "", "CC": ""}, "needs a C linker, but cc, gcc or clang was not found"),
        ([], {"CC": "no-such-cc"}, "CC is 'no-such-cc'"),
        ([], {"CC": 'cc "'}, "CC is not a command"),
        ([], {"CC": "false"}, "the linker false failed: exit status 1"),
    ],
)
def test_refusals(tmp_path, monkeypatch, args, env, message):
    for name, value in (env | {"GENLIB_CACHE_DIR": str(tmp_path)}).items():
        monkeypatch.setenv(name, value)
    status, output = run(tmp_path, "build", *args)
    assert status == 2 and message in output and not any(tmp_path.iterdir())


@full_only
def test_all_leaves_no_kernel_out():
    package = registry.built_in()
    chosen = {kernel.key for kernel in selection.select([package], [], [], everything=True)}
    for path, module in package.modules.items():
        source = Path(module.path).read_text()
        if not path.startswith("cuda/"):
            assert len(module.kernels) == source.count("_kernel(") + source.count("@abi.kernel")
        for role, owner in module.kernels:
            variants = None, "little", *range(2, 17)
            assert chosen & {module.kernel(role, owner, x).key for x in variants}


def test_equal_kernels_of_different_formats_are_one():
    single, half = (registry.built_in().modules[f"reduce/{x}.py"] for x in ("int32", "int24"))
    assert single.kernel("finish", "sum").key == half.kernel("finish", "sum").key
    assert single.kernel("rows", "sum", "big").key != half.kernel("rows", "sum", "big").key
