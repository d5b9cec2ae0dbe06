"""Compiles what would be launched, since the simulator accepts code that the compiler rejects."""

import re
from types import SimpleNamespace

import numpy as np
import pytest

import genlib as gl
from support import declared, vocabulary
from support.block_models import BLOCKS, WORDS
from support.formats import NAMES, itemsize, orders, value_type
from support.projects import build

pytestmark = pytest.mark.ptx
SM_90 = (9, 0)


class Array:
    """A device array that is never read."""

    def __init__(self, shape, dtype, order=None, gap=1, address=1 << 20):
        self.dtype = dtype
        host = gl.Buffer.empty([gap * n for n in shape], dtype)[
            (slice(None, None, gap),) * len(shape)
        ]
        host = host.T if order == "F" else host
        self.__cuda_array_interface__ = {
            "shape": host.shape,
            "strides": host.strides,
            "typestr": f"|V{host.itemsize}",
            "data": (address, False),
        }


def target(shape, dtype):
    return Array(shape, dtype, address=1 << 30)


@pytest.fixture(autouse=True)
def gpu(monkeypatch):
    from numba.cuda import dispatcher

    gpu = SimpleNamespace(compute_capability=SM_90)
    monkeypatch.setattr(dispatcher, "get_current_device", lambda: gpu)


def checked(ptx):
    assert ".target sm_90" in ptx
    assert not re.search(r"\b(atom|red)\.|\bcall\.uni\s.*\s*_ZN|\.extern", ptx)
    return ptx


@pytest.fixture
def launched(monkeypatch):
    """The name and PTX of each kernel that the calls in a test launch."""
    from genlib.executors.cuda import cubins, device_driver

    found = []

    def launch(queue, launch, words):
        found.append((launch.name, checked(cubins.ptx(launch, SM_90))))

    monkeypatch.setattr(device_driver, "check_device", lambda *args: SM_90)
    monkeypatch.setattr(
        device_driver, "device_array", lambda shape, dtype, like: target(shape, dtype)
    )
    monkeypatch.setattr(device_driver, "_call", lambda *args: None)
    monkeypatch.setattr(device_driver.Queue, "launch", launch)
    return found


@pytest.mark.parametrize("name", NAMES)
def test_every_kind_of_kernel(name, launched):
    """Between them, the layouts also use both directions, both orders and every kind of access."""
    swapped, value = orders(name)[-1] + name, value_type(name)
    wide = "c16" if value.kind == "c" else "f8"
    gl.decode(Array([64 * itemsize(name)], "u1"), swapped)
    gl.encode(Array([8, 3], wide, gap=2), swapped, overflow="raise")
    gl.assign(target([2, 3, 4, 5], name), Array([2, 3, 4, 5], name, gap=2, address=4097))
    gl.assign(target([40, 40], swapped), Array([40, 40], value, "F"), overflow="saturate")
    gl.assign(target([64], wide), gl.lazy(Array([64], swapped)) * 2.5)
    kinds = ["flat", "nested", "nested", "transpose", "flat"]
    for op, axis in ((gl.sum, None), (gl.mean, 0), (gl.min, 1), (gl.max, 0)):
        if value.kind != "c" or op in (gl.sum, gl.mean):
            op(Array([8, 64] if axis is not None else [1 << 20], swapped), axis)
            kinds += ["first"] + ["second"] * (axis is None)
    assert [kernel.removesuffix("_kernel") for kernel, _ in launched] == kinds


@pytest.mark.parametrize("name", [*BLOCKS, *WORDS])
def test_decoding_the_other_formats(name, launched):
    gl.decode(Array([4096], "u1"), ">" + name, count=256)
    assert [kernel for kernel, _ in launched] == ["flat_kernel"]


def test_the_flat_path_is_wide_and_transposes_use_shared_memory(launched):
    gl.assign(target([4096], "f4"), Array([4096], ">f4"))
    gl.assign(target([64, 64], "f4"), Array([64, 64], "f4", "F"))
    gl.sum(Array([1 << 20], "i1"))
    (_, flat), (_, tiled), (_, summed), _ = launched
    assert set(re.findall(r"(?:ld|st)\.global(?:\.nc)?\.\D(\d+)", flat)) == {"64"}
    assert "st.shared" in tiled and "bar.sync" in tiled
    assert set(re.findall(r"ld\.global(?:\.nc)?\.\D(\d+)", summed)) == {"64"}


def assemble(launched, kinds):
    from genlib.executors.cuda.cubins import assembled

    assert [kernel.removesuffix("_kernel") for kernel, _ in launched] == kinds
    for kernel, ptx in launched:
        code = assembled(ptx, SM_90)
        assert code.startswith(b"\x7fELF") and f".text.{kernel}\0".encode() in code


def test_a_variance_rounds_every_product(launched):
    gl.var(gl.lazy(Array([1 << 16, 64], "f8")) * 0.3, 0)
    assemble(launched, ["first", "second"])
    for _, ptx in launched:
        assert "mul.rn.f64" in ptx and not re.search(r"fma\.|mul\.f64", ptx)


def test_a_line_of_two_arrays(launched):
    gl.linregress(Array([8, 1], "f8"), Array([8, 64], "f8"), 0)
    assemble(launched, ["first"])


def test_indices_and_several_states(launched):
    gl.nanargmax(Array([8, 64], "f2", "F"), 0)
    gl.stats(Array([8, 64], ">i2"), 0)
    assemble(launched, ["first"] * 2)


def test_a_users_reductions(launched, tmp_path):
    package = build(tmp_path, declared.REDUCTIONS)
    package.awkward(Array([8, 64], "f4"), Array([64], "i1"), 2, axis=0)
    package.marked(Array([8, 64], "bfloat16"), 1)
    package.widest_state(Array([1 << 16, 64], "c16"), 0)
    assemble(launched, ["first"] * 3 + ["second"])
    for _, ptx in launched[2:]:
        assert re.findall(r"\.shared .*\[(\d+)\]", ptx) == [str(32 << 10)]


@pytest.mark.parametrize("name", vocabulary.TYPES)
def test_vocabulary(name):
    from numba import cuda

    kernel = vocabulary.cuda_kernel(vocabulary.operations(name).values(), name)
    arguments = np.empty((3, 1), f"u{np.dtype(name).itemsize}"), np.empty((1, 1, 2), "u8")
    signature = tuple(map(kernel.typeof_pyval, arguments))
    assert checked(cuda.compile_ptx(kernel.py_func, signature, cc=SM_90)[0])
