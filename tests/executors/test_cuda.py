"""CUDA with no GPU. The tests in `device` run here in the simulator, and by themselves on one."""

import importlib.util
import re

import pytest

from support.depth import full_only
from support.processes import ROOT, nested_pytest, python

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
def test_a_sample_in_the_simulator():
    chosen = {
        "test_every_format",
        "test_dtype_out_and_expressions",
        "test_every_pair_of_formats",
        "test_several_results",
        "test_a_block_is_redone_where_it_is_not_valid",
        "test_parameters_reach_every_part",
        "test_a_plan_serves_other_arrays_and_constants",
        "test_transposes_through_tiles",
        "test_an_expression_is_one_kernel",
        "test_work_is_ordered_against_every_producers_stream",
        "test_what_the_interface_gets_wrong",
    }
    options = "tests/executors/device", "-k", " or ".join(chosen)
    assert nested_pytest(*options, NUMBA_ENABLE_CUDASIM=1, GENLIB_TEST_ALL="") == (chosen, set())


@full_only
@needs_extra
@pytest.mark.parametrize(
    "path", sorted(ROOT.glob("tests/executors/device/test_*.py")), ids=lambda p: p.stem
)
def test_in_the_simulator(path):
    defined = re.findall(
        r"^(@needs_hardware\n)?(?:@.*\n)*def (test_\w+)", path.read_text(), re.MULTILINE
    )
    passed, skipped = nested_pytest(path, NUMBA_ENABLE_CUDASIM=1)
    assert passed and passed == {name for needs_gpu, name in defined if not needs_gpu}
    assert skipped == {name for needs_gpu, name in defined if needs_gpu}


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
