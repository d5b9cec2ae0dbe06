"""The settings, templates and pickles that users stored with release fa70816 still open.

Nothing in `version1` is ever regenerated or edited.
"""

import json
import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest

import genlib as gl
from support.processes import python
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
assert pinned.heaviest(np.arange(99.0)[::-1] > 9, 1.0) == (0, 1)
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


def stored(name):
    return pickle.loads((PINNED / f"stored/{name}.pickle").read_bytes())


@pytest.fixture
def project(tmp_path):
    return shutil.copytree(PINNED, tmp_path / "project")


def test_its_settings_regenerate_and_mean_the_same(project):
    # Which of equal products `heaviest` took depended on the layout. This is the changelog's step.
    assert "[reduction.heaviest]: `merge` does not commute" in run(project, "generate")[1]
    settings, heading = project / "genlib.toml", "[reduction.heaviest]\n"
    settings.write_text(settings.read_text().replace(heading, f"{heading}ordered = true\n"))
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
    assert python(code) == ""
