"""CUDA with no GPU. The tests in `device` run here in the simulator, and by themselves on one."""

import importlib.util

import pytest

from support.processes import ROOT, finish, python, start

needs_extra = pytest.mark.skipif(
    not importlib.util.find_spec("numba_cuda"), reason="numba-cuda is not installed"
)
USE = """
class Array:
    __cuda_array_interface__ = {"version": 3, "shape": (4,), "typestr": "<f4", "data": (64, False)}
try:
    gl.sum(Array())
except Exception as error:
    print(repr(error))
"""


@needs_extra
@pytest.mark.parametrize("files", ["writing", "not writing"])
def test_in_the_simulator(files):
    options = ["-q", "-p", "no:cacheprovider", "-k", files, "tests/backends/device"]
    assert " passed" in finish(start("-m", "pytest", *options, cwd=ROOT, NUMBA_ENABLE_CUDASIM=1))


def test_host_arrays_load_nothing_of_cuda():
    code = "import sys; gl.sum(gl.lazy(gl.Buffer.copy_of([1.0])) + 1); print(*sys.modules)"
    loaded = python(code).split()
    assert not [name for name in loaded if "genlib" in name and ("cuda" in name or "gpu" in name)]


def test_a_missing_extra_is_named():
    hide = "import sys; sys.modules['numba_cuda'] = None"
    output = python(hide + USE, NUMBA_ENABLE_CUDASIM=0)
    assert output.startswith("ImportError") and "pip install" in output


@needs_extra
def test_a_missing_driver_is_named():
    output = python(USE, NUMBA_ENABLE_CUDASIM=0, CUDA_VISIBLE_DEVICES="")
    assert output.startswith("RuntimeError") and "Install NVIDIA's driver" in output
