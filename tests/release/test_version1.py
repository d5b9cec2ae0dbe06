"""What users generated and pickled with format version 1, release fa70816, keeps working.

Nothing in `version1` is ever regenerated or edited.
"""

import json
import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest

import genlib as gl
from support.depth import full_only
from support.processes import genlib, python
from support.projects import run

PINNED = Path(__file__).parent / "version1"
PROGRAM = """
import numba, pickle, pinned
from pinned.peek.octave import peek
from pinned.reduce.float32 import energy_last

a = (np.arange(140).reshape(2, 70) % 3).astype(">f4")
assert pinned.energy(a, 1).tolist() == [115, 116]
assert pinned.energy(gl.lazy(a) + 1, 0)[:2].tolist() == [5, 13]
assert pinned.monotonic_energy(">f4", a) == 231
first, last, default = pinned.energy_methods("f4")
assert (last(a[0]), default(1, 2)) == (115, 3)
assert numba.njit(lambda row: energy_last(row))(np.ones(99, "f4")) == 99
assert pinned.heaviest([1.0, 5, 2], [9, 1, 7]) == (2, 14)
assert pinned.limit(a[0, :3], 1.5).tolist() == [0, 1, 1.5]

octaves = pickle.load(open("stored/own_format.pickle", "rb"))
assert octaves.tobytes() == bytes(gl.encode([0.25, 8], "octave")) == b"\\xfe\\x03"
assert gl.sum(octaves) == 8.25
assert numba.njit(lambda at: peek(at))(octaves.address_of(1)) == 8
functions = pickle.load(open("stored/functions.pickle", "rb"))
assert functions.pop("limit") is pinned.limit
assert all(stored is getattr(gl, name) for name, stored in functions.items())
print("right")
"""
ON_DEVICE = """
import pinned
from genlib.lanes.gpu import cuda
raw = gl.encode(cuda.to_device(np.array([0.25, 8])), "octave")
print(raw.copy_to_host(), gl.decode(raw, "octave").copy_to_host())
class Octaves:
    dtype = "octave"
    __cuda_array_interface__ = raw.__array_interface__ | {"typestr": "|V1"}
from genlib_kernels.cuda.int16 import mean_finish, mean_identity, mean_merge, mean_step
acc = mean_merge(*(mean_step(mean_identity(), np.uint16(bits)) for bits in (2, 7)))
print(gl.std(Octaves()), mean_finish(acc, 2.0).view("f8"))
try:
    pinned.energy(cuda.to_device(np.ones(3, "f4")))
except TypeError as error:
    print(error)
"""


def stored(name):
    return pickle.loads((PINNED / f"stored/{name}.pickle").read_bytes())


@pytest.fixture
def project(tmp_path):
    return shutil.copytree(PINNED, tmp_path / "project")


def test_the_package_runs_unchanged(project):
    assert "format_version=1" in (project / "pinned/_manifest.py").read_text()
    assert python(PROGRAM, project) == "right"


def test_its_format_runs_on_a_device_and_its_reductions_ask_to_regenerate(project):
    coded, spread, refusal = python(ON_DEVICE, project, NUMBA_ENABLE_CUDASIM=1).splitlines()
    assert (coded, spread) == ("[254   3] [0.25 8.  ]", "3.875 4.5")
    assert "pinned is from an older genlib" in refusal and "`genlib generate`" in refusal


@full_only
def test_the_package_can_be_built(project):
    (project / "genlib.toml").unlink()
    cache = {"GENLIB_CACHE_DIR": project / "cache"}
    assert genlib(project, "build", "--package=pinned", "--ops=limit", **cache)[0] == 0
    code = "import pinned, sys; print(pinned.limit(np.float32(7), 2), 'numba' in sys.modules)"
    assert python(code, project, **cache) == "2.0 False"


@full_only
def test_its_settings_regenerate_and_mean_the_same(project):
    assert run(project, "generate")[0] == run(project, "generate", "--check")[0] == 0
    assert python(PROGRAM, project) == "right"


def test_pickles_load():
    buffer, dtype = stored("buffer"), stored("dtype")
    assert np.asarray(buffer).tolist() == [[1, 3], [-2, 4]]
    assert buffer.dtype == dtype == ">int24" and (dtype.name, dtype.itemsize) == ("int24", 3)
    assert stored("stats") == gl.stats(np.array([1, -2, 3, 4], "i4"))
    expression = stored("expression").evaluate()
    assert expression.dtype == np.float32 and expression.tolist() == [[2.5, -1], [7.5, -1]]
    assert stored("stack").evaluate().tolist() == [[[2, -4], [6, 8]], [[4, -2], [8, 10]]]
    assert type(stored("error")) is gl.UnsupportedDTypeError
    assert stored("partial")([[1, 9], [4, 2]]).tolist() == [4, 9]


def test_every_exported_name_stays():
    exports = json.loads((PINNED / "stored/exports.json").read_text())
    code = f"""
import importlib
for module, names in {exports}.items():
    print(*(name for name in names if not hasattr(importlib.import_module(module), name)))
"""
    assert python(code, NUMBA_ENABLE_CUDASIM=1) == ""


def test_it_is_told_to_regenerate_for_windows_and_masks(project):
    for call in ("gl.rolling(pinned.energy, a, window=2)", "pinned.energy(np.ma.array(a, mask=a))"):
        with pytest.raises(AssertionError, match=r"TypeError: pinned is from an older.*regenerate"):
            python(f"import pinned; a = np.ones(3, 'f4'); {call}", project)
