"""Runs the examples in the docstrings and the docs."""

import doctest
import os
import re
import struct
import subprocess
import sys
import wave
from json import dumps
from pathlib import Path

import numpy as np
import pytest

import genlib as gl
from genlib import lanes
from genlib.compiler import selection
from genlib.spec import settings_keys
from genlib.spec.vocabulary import FUNCTIONS
from genlib_kernels._manifest import PACKAGE
from support import projects
from support.chunked_files import netcdf_file
from support.depth import full_only, library
from support.processes import ROOT, python
from support.real_files import fits_file, patched, segy_file


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    """Some examples write files."""
    monkeypatch.chdir(tmp_path)


def run_examples(text, name, **names):
    example = doctest.DocTestParser().get_doctest(
        text.replace("```", ""), {"gl": gl, "np": np, **names}, name, name, 0
    )
    assert doctest.DocTestRunner().run(example).failed == 0
    return len(example.examples)


def shell(code, folder):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    done = subprocess.run(
        ["bash", "-ec", code],
        cwd=folder,
        env=os.environ | {"PATH": path},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, code + done.stdout + done.stderr
    return done.stdout


def page(name):
    return (ROOT / name).read_text(encoding="utf-8")


@full_only
@pytest.mark.parametrize("name", sorted(set(gl.__all__) - {"UnsupportedDTypeError"}))
def test_docstring(name):
    assert run_examples(getattr(gl, name).__doc__, name)


@full_only
@pytest.mark.parametrize(
    "name",
    [
        "docs/api.md",
        "docs/numerics.md",
        "docs/blocks.md",
        "docs/dask.md",
        "docs/expressions.md",
        "docs/files.md",
        "docs/order.md",
        "docs/segments.md",
    ],
)
def test_page(name):
    assert run_examples(page(name), name)


def test_the_readme(tmp_path):
    (settings,) = re.findall(r"```toml\n(.*?)```", page("README.md"), re.DOTALL)
    Path("genlib.toml").write_text(settings)
    Path("readme.txt").write_text(page("README.md").replace("```", ""), encoding="utf-8")
    shell("genlib generate; PYTHONPATH=. python -m doctest readme.txt", tmp_path)


def test_the_gpu_example_in_the_simulator():
    (code,) = re.findall(r"```python\n(.*?)```", page("docs/gpu.md"), re.DOTALL)
    assert python(f"{code}print(x.copy_to_host())", NUMBA_ENABLE_CUDASIM=1) == "[2. 5.]"


@full_only
def test_the_file_commands(tmp_path):
    (code,) = re.findall(r"```sh\n(.*?)```", page("docs/commands.md"), re.DOTALL)
    assert '"count": 2, "nan_count": 0, "inf_count": 0, "min": -2.0' in shell(code, tmp_path)


def test_the_common_set_is_as_documented():
    text = page("docs/startup.md").split("The common set is")[1].split("\n\n")[0]
    plain = {op.removeprefix("nan") for op in selection.COMMON_OPS}
    assert set(re.findall(r"`(\w+)`", text)) == {*plain, "nan", *selection.COMMON_DTYPES}


@full_only
@pytest.mark.filterwarnings("ignore:Mean of empty")
def test_recipes():
    library("tifffile")
    write_a_nights_frames()
    months = np.arange(48, dtype="i4")
    heat = np.tile((100 * (months % 12) + months).astype("i2")[:, None, None], (1, 18, 36))
    packing = {"scale_factor": 0.01, "add_offset": 280.0, "_FillValue": -1, "units": "K"}
    heat[:, 0, 0] = -1
    netcdf_file("heat.nc", "NETCDF4", time=months, t=(heat, packing))
    segy_file(Path("survey.sgy"), np.array([[1, 2, 3, 900, 5, 4, 3]] * 2, "f4"), 1)
    patched(Path("survey.sgy"), 3216, struct.pack(">H", 4000))

    with wave.open("take.wav", "wb") as sound:
        sound.setparams((2, 3, 48_000, 0, "NONE", ""))
        sound.writeframes(
            b"".join(
                n.to_bytes(3, sys.byteorder, signed=True) for n in (5, -8388608, -7, 4194304, 0, 0)
            )
        )

    index = dumps({"w": {"dtype": "BF16", "shape": [2, 2], "data_offsets": [0, 8]}}).encode()
    weights = struct.pack("<4H", 0x3F80, 0x4000, 0xC040, 0x3F00)
    Path("model.safetensors").write_bytes(struct.pack("<Q", len(index)) + index + weights)
    assert run_examples(page("docs/recipes.md"), "recipes") > 20


def write_a_nights_frames():
    rng, shape = np.random.default_rng(0), (200, 300)
    bias, response = rng.normal(500, 30, shape), np.linspace(0.9, 1.1, 300)
    stars = np.where(np.arange(60_000).reshape(shape) % 100, 0, 5000)
    for kind, levels, noise in (
        ("dark", [0] * 9, 5),
        ("flat", [30_000, 20_000, 15_000], 100),
        ("light", [1200 + stars], 20),
    ):
        for number, level in enumerate(levels):
            pixels = bias + level * response + rng.normal(0, noise, shape)
            fits_file(f"{kind}-{number}.fits", np.rint(pixels).astype("u2"), EXPTIME=30)


@full_only
def test_tutorial(tmp_path):
    """Each `toml` block is appended to the settings, and each `sh` and `python` block is run."""
    folder = tmp_path
    blocks = re.findall(r"```(sh|toml|python)\n(.*?)```", page("docs/tutorial.md"), re.DOTALL)
    for language, code in blocks:
        if language == "toml":
            with (folder / "genlib.toml").open("a") as settings:
                settings.write("\n" + code)
            continue
        (shell if language == "sh" else python)(code, folder)
        folder = tmp_path / "demo"
    steps = re.findall(
        r"- run: ((?:genlib|pytest).*)", (folder / ".github/workflows/ci.yml").read_text()
    )
    assert blocks[-1][1].splitlines() == steps


@full_only
def test_the_declared_blocks(tmp_path):
    (declarations,) = re.findall(r"```toml\n(.*?)```", page("docs/blocks.md"), re.DOTALL)
    projects.write(tmp_path, declarations.replace("stepped", "documented"))
    assert projects.run(tmp_path, "generate")[0] == 0
    assert projects.run(tmp_path, "verify") == (0, "2 passed, 0 failed\n")


def test_templates(tmp_path):
    text = page("docs/templates.md")
    declaration, source = re.findall(r"```(?:toml|jinja)\n(.*?)```", text, re.DOTALL)
    kernels = projects.build(tmp_path, declaration, **{"peak_share.py": source})
    assert run_examples(text, "templates", kernels=kernels) > 5
    assert projects.run(tmp_path, "verify") == (0, "1 passed, 0 failed\n")


def test_the_references_are_complete():
    tables = [x for name, x in vars(settings_keys).items() if name.isupper() and name[0] != "_"]
    keys, text = (
        {key for table in tables for key in table},
        page("docs/declarations.md") + page("docs/templates.md"),
    )
    documented = set(re.findall(r"\w+", " ".join(re.findall(r"`([^`\n]+)`", text))))
    public = {name for name in dir(lanes) if name[0] != "_"} - {"gpu"}  # a subpackage
    assert keys | FUNCTIONS | public <= documented
    assert all(re.search(rf"\b{name}\b", page("docs/api.md")) for name in gl.__all__)
    assert all(f"`{name}`" in page("docs/numerics.md") for name in PACKAGE.codecs)
