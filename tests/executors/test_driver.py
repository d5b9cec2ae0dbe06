"""The cache of GPU code, and what reaches the driver. Only the driver itself is a mock."""

import os
import re
import shutil
import subprocess
from types import SimpleNamespace

import numpy as np
import pytest

from genlib.runtime.native import cache
from support.processes import ROOT, python
from support.projects import SUMSQ, run, write

pytestmark = pytest.mark.ptx

WATCH = """
import ctypes
from numba import cuda

log, loaded, word = [], [], ctypes.c_uint64
effect = lambda parameters: 0

@ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_char_p, ctypes.POINTER(word))
def watch(what, given):
    if what != b"launch":
        (loaded if what == b"load" else log).append(f"{what.decode()} {given[0]}")
        return 0
    log.append(f"{ctypes.string_at(given[0]).decode()} {given[1]}")
    return effect(ctypes.cast(given[2], ctypes.POINTER(ctypes.POINTER(word))))

watcher = ctypes.c_void_p.in_dll(ctypes.CDLL("libcuda.so.1"), "watcher")
watcher.value = ctypes.cast(watch, ctypes.c_void_p).value
compiled, compile_ptx = [], cuda.compile_ptx
cuda.compile_ptx = lambda *args, **options: compiled.append(args) or compile_ptx(*args, **options)
"""
CALLS = f"""{WATCH}
import threading, unittest

expect = unittest.TestCase()

class Foreign:
    def __init__(self, address, stream):
        layout = dict(shape=(3,), typestr="<f8", data=(address, False), stream=stream)
        self.__cuda_array_interface__ = dict(layout, version=3)

# A place is a pointer, an offset, a batch's and a row's extent and stride, a stride and a step.
def effect(parameters):
    seen.append([parameters[n][0] for n in range(21)])
    return 0

for source, target, scale in ((1 << 20, 1 << 40, 2.5), (3 << 20, 5 << 40, -7.0)):
    log[:], seen = [], []
    gl.assign(Foreign(target, 70), gl.lazy(Foreign(source, 80)) * scale)
    place, bits = [0, 1, 0, 1, 0, 8, 8], int(np.float64(scale).view("u8"))
    assert seen == [[source, *place, bits, target, *place, target, 1, 1, 3]], seen
assert log == ["record 80", "wait 70", "flat_kernel 70", "record 70", "wait 80"], log

seen, doubled = [], gl.lazy(Foreign(source, 2)) * 2.0
thread = threading.Thread(target=gl.assign, args=(Foreign(target, 2), doubled))
thread.start(), thread.join()
assert len(seen) == 1, "a new thread has no context yet"

effect = lambda parameters: 701
with expect.assertRaisesRegex(RuntimeError, "cuLaunchKernel failed with CUDA_ERROR_LAUNCH_OUT"):
    gl.assign(Foreign(target, 2), doubled)
with expect.assertRaisesRegex(ValueError, "not an address on a device"):
    gl.assign(Foreign(target, 1), Foreign(4096, 1))

# The target's place follows the source's, and the alerts follow that.
def effect(parameters):
    ctypes.c_double.from_address(parameters[8][0]).value = 6.5
    ctypes.c_uint8.from_address(parameters[16][0]).value |= is_alerted
    return 0

device, back = cuda.device_array(3, "f8"), np.zeros(3)
gl.assign(device, np.array([1.0, 2, 3])), gl.assign(back, device)
assert back.tolist() == [1, 2, 3]
is_alerted = False
assert gl.nanmax(device) == 6.5
log[:], is_alerted = [], True
with expect.assertWarnsRegex(RuntimeWarning, "All-NaN"):
    gl.nanmax(device)
assert log == ["first_kernel 1", "synchronize 1"], log
print(len(compiled), "compiled,", len(loaded), "loaded")
"""


@pytest.fixture(scope="module")
def driver(tmp_path_factory):
    folder = tmp_path_factory.mktemp("driver")
    source = ROOT / "tests/support/mock_driver.c"
    options = "-shared", "-fPIC", "-Wl,-soname,libcuda.so.1"
    subprocess.run(["cc", *options, "-o", folder / "libcuda.so.1", source, "-ldl"], check=True)
    shutil.copy(folder / "libcuda.so.1", folder / "libcuda.so")  # which Numba tries first
    return {"LD_LIBRARY_PATH": folder, "MOCK_SM": 86, "NUMBA_ENABLE_CUDASIM": 0}


def test_calls_reach_the_driver_and_compile_only_what_the_cache_lacks(
    driver, tmp_path, monkeypatch
):
    def calls():
        return python(CALLS, **driver, PYTHONWARNINGS="error::RuntimeWarning")

    monkeypatch.setenv("GENLIB_CACHE_DIR", str(tmp_path))
    assert calls() == "2 compiled, 2 loaded"
    assert calls() == "0 compiled, 2 loaded"
    (damaged,) = (path for path in tmp_path.glob("*.o") if b"flat_kernel" in path.read_bytes())
    size = damaged.stat().st_size
    os.truncate(damaged, size // 2)
    assert calls() == "1 compiled, 2 loaded"
    assert cache.read(tmp_path, damaged.name).startswith(b"\x7fELF")
    assert re.search("Compiled on first use +2 files", run(tmp_path, "cache", "info")[1])
    assert run(tmp_path, "cache", "clear")[0] == 0 and not list(tmp_path.iterdir())


def test_the_key_covers_all_that_the_code_depends_on(tmp_path, monkeypatch):
    from numba.cuda import config

    from genlib.executors.cuda import cubins, kernels
    from genlib.executors.cuda.launches import Launch, Pointer
    from genlib.runtime.native import keys
    from genlib.runtime.native.loader import Module

    def name(body="bits", size=4, axes=(1,), number=5, capability=(9, 0)):
        module = Module("own", "own.py", source=f"def convert(bits): return {body}".encode())
        produce = kernels.make(
            "converted", kernels.make("constant"), kernels.Part.of(module, "convert")
        )
        move = kernels.make("mover", produce, kernels.writer(kernels.Access(4, 4)))
        kernel = kernels.make("flat", move)
        launch = Launch(kernel, (number,), (32,), Pointer(0, size, number, 64), axes, number)
        return cubins.entry_name(launch, capability)

    assert name() == name(number=6, axes=(7,))
    names = [name(), name("-bits"), name(size=8), name(axes=(1, 1)), name(axes=(np.float64(1),))]
    names.append(name(capability=(8, 6)))
    (library := tmp_path / "library").write_bytes(b"another build")
    monkeypatch.setattr(cubins, "_compiler", cubins._compiler.__wrapped__)
    for change in (
        (config, "FORCE_CUDA_CC", (8, 0)),
        (cubins, "version", lambda package: "99"),
        (keys, "toolchain", lambda: "0" * 16),
        ("numba.cuda.cudadrv.libs.get_libdevice", lambda: library),
        ("cuda.pathfinder.load_nvidia_dynamic_lib", lambda name: SimpleNamespace(abs_path=library)),
    ):
        monkeypatch.setattr(*change)
        names.append(name())
    copied = shutil.copytree(f"{keys.GENLIB}/lanes/gpu", tmp_path / "lanes/gpu")
    with (copied / "_bits.py").open("a") as file:
        file.write("# edited\n")
    monkeypatch.setattr(keys, "GENLIB", tmp_path)
    monkeypatch.setattr(cubins, "_AS_IMPORTED", cubins._own_sources())
    names.append(name())
    assert len(set(names)) == len(names)


def test_an_edited_declaration_has_other_keys(tmp_path):
    from genlib.arrays.device_views import DeviceView
    from genlib.compiler.packages import load_package
    from genlib.executors.cuda.device_values import Values
    from genlib.executors.cuda.fold_plans import FoldPlan
    from genlib.runtime.format import named
    from genlib.traversals.folds.requests import Request

    def keys_of(declarations):
        write(tmp_path, declarations, "edited_kernels")
        assert run(tmp_path, "generate")[0] == 0
        folder = shutil.copytree(tmp_path / "edited_kernels", tmp_path / str(len(found)))
        request = Request(load_package("edited_kernels", folder).reductions["sumsq"])
        values = Values.of(DeviceView(0, (8,), (4,), named("float32"), 0))
        return {launch.key for launch in FoldPlan(request, [values], [], False, 1).launches}

    found = []
    for declarations in (SUMSQ, SUMSQ, SUMSQ.replace("x * x", "x * x * x")):
        found.append(keys_of(declarations))
    assert found[0] == found[1] and not found[0] & found[2]
