"""What other libraries' arrays carry beside numbers is respected or refused, never dropped."""

import copy
import ctypes

import numpy as np
import pytest

import genlib as gl
from support.depth import library

VALUES, MASK = np.array([2.0, 900, 4]), np.array([False, True, False])


def with_holes(kind):
    if kind == "Masked":
        return library("astropy.utils.masked").Masked(VALUES, MASK)
    if kind == "CCDData":
        return library("astropy.nddata").CCDData(VALUES, mask=MASK, unit="adu")
    if kind == "MaskedTensor":
        torch = library("torch")
        return torch.masked.masked_tensor(torch.tensor(VALUES), torch.tensor(~MASK))
    module, name = kind.split(".")
    make, numbers = getattr(library(module), name), [2, None, 4]
    if module == "pandas":
        numbers = library("pandas").array(numbers, "Int64")
    return make({"x": numbers} if name in ("DataFrame", "table") else numbers)


KINDS = ["Masked", "CCDData", "MaskedTensor", "pandas.array", "pandas.Series", "pandas.DataFrame"]
KINDS += [
    "pandas.Categorical",
    "polars.Series",
    "polars.DataFrame",
    "pyarrow.array",
    "pyarrow.table",
]
UNREDUCED = {"MaskedTensor", "pandas.DataFrame", "pandas.Categorical", "pyarrow.table"}


@pytest.mark.filterwarnings("ignore:The PyTorch API")
@pytest.mark.parametrize("kind", KINDS)
def test_masks_and_nulls_are_never_read_as_numbers(kind):
    a = with_holes(kind)
    for call in (
        lambda: gl.astype(a, "f8"),
        lambda: gl.lazy(a),
        lambda: gl.mean([a, a]),
        lambda: gl.stack([a]),
        lambda: gl.Buffer.copy_of(a),
    ):
        with pytest.raises(TypeError, match=r"mask|nulls"):
            call()


@pytest.mark.parametrize("kind", sorted({*KINDS} - UNREDUCED))
def test_reductions_leave_them_out(kind):
    a = with_holes(kind)
    assert (gl.mean(a), gl.argmax(a), gl.cumsum(a).tolist()) == (3, 2, [2, 2, 6])


@pytest.mark.filterwarnings("ignore:The PyTorch API")
@pytest.mark.parametrize("kind", sorted(UNREDUCED))
def test_or_refuse_them(kind):
    with pytest.raises(TypeError, match=r"mask|nulls"):
        gl.mean(with_holes(kind))


def test_arrays_that_could_have_holes_but_have_none_are_read():
    pandas, polars = library("pandas"), library("polars")
    masked = library("astropy.utils.masked").Masked(VALUES)
    for a in (masked, pandas.array(VALUES, "Float64"), polars.Series(VALUES)):
        assert gl.astype(a, "i8").tolist() == [2, 900, 4]
    assert gl.nanmean(pandas.Series([1, np.nan, 2])) == 1.5


@pytest.mark.parametrize("module", ["astropy.units", "pint"])
def test_units_must_agree(module):
    units = library(module) if module != "pint" else library("pint").UnitRegistry()
    km, m, s = (np.ones(2) * unit for unit in (units.km, units.m, units.s))
    for call in (
        lambda: gl.lazy(km) + m,
        lambda: np.maximum(abs(gl.lazy(km)) * 2, gl.lazy(m)),
        lambda: gl.lazy(km) * s > gl.lazy(m) * s,
        lambda: gl.lazy(km) ** 3 - gl.lazy(m) ** 3,
        lambda: copy.deepcopy(gl.lazy(km)) + m,
        lambda: gl.stack([km, m]),
        lambda: gl.sum([km, m]),
        lambda: gl.assign(m, km),
        lambda: gl.sum(km, keepdims=True, out=m[:1]),
    ):
        with pytest.raises(ValueError, match="would mix the units"):
            call()
    assert gl.sum(km) == 2
    assert gl.sum(gl.lazy(m / s) * s + np.sqrt(gl.lazy(m) ** 2) + m) == 6
    assert gl.sum(np.where((gl.lazy(km) > 0) & (gl.lazy(s) > 0), gl.lazy(m), 0) + m) == 4


def test_dimension_names_must_agree():
    a = library("xarray").DataArray([[1, 2], [3, 4]], dims=("y", "x"))
    for call in (
        lambda: gl.lazy(a) * 2 - a.T,
        lambda: gl.lazy(a) - a.isel(x=0),
        lambda: gl.stack([a, a.T]),
        lambda: gl.sum([a, a.T]),
    ):
        with pytest.raises(ValueError, match=r"dimensions are \('y', 'x'\) and"):
            call()
    assert gl.sum(gl.stack([a, a]) - a.isel(y=0) + a.data.T, (0, 1)).tolist() == [10, 18]


def test_reading_a_tensor_leaves_it_free_to_be_resized():
    tensor = library("torch").ones(3)
    doubled = gl.lazy(tensor) * 2
    assert (gl.sum(tensor), gl.sum(doubled), gl.astype(tensor, "i2")[0]) == (3, 6, 1)
    tensor.resize_(1 << 20)
    for call in (gl.sum, copy.deepcopy, lambda e: gl.sum(gl.stack([e]))):
        with pytest.raises(ValueError, match="memory has moved"):
            call(doubled)
    view = gl.Buffer.wrap(tensor)
    with pytest.raises(RuntimeError, match="not resizable"):
        tensor.resize_(2 * view.size)


def test_tensors_whose_memory_does_not_hold_their_values():
    torch = library("torch")
    freed = torch.ones(9)
    freed.untyped_storage().resize_(0)
    for tensor in (freed, torch.ones(2).to_sparse(), torch.ones(2, device="meta")):
        with pytest.raises((TypeError, ValueError)):
            gl.sum(tensor)


@pytest.mark.parametrize(
    "write",
    [
        lambda t: gl.assign(t, 5.0),
        lambda t: gl.sum(np.ones((2, 3)), 0, out=t),
        lambda t: gl.encode([1, 2, 3], "f4", out=t),
    ],
)
def test_autograd_learns_of_writes(write):
    torch = library("torch")
    x, w = torch.ones(3, requires_grad=True), torch.ones(3)
    for saved in (x, w):
        total = (x * x * w).sum()
        write(saved)
        with pytest.raises(RuntimeError, match="modified by an inplace operation"):
            total.backward()
    with pytest.raises(ValueError, match="autograd"):
        write((x * 2)[:])
    with torch.inference_mode():
        write(torch.ones(3))


def test_a_buffer_cannot_write_behind_autograds_back():
    torch = library("torch")
    x = torch.ones(3, requires_grad=True)
    with pytest.raises(ValueError, match="read-only"):
        gl.Buffer.wrap(x)[0] = 5
    gl.Buffer.wrap(x.detach())[1] = 5
    assert x.tolist() == [1, 5, 1]


def test_a_destination_has_no_two_elements_at_one_address():
    memory = np.zeros(8, "u1")
    for shape, strides in (((4,), (0,)), ((2, 2), (1, 1)), ((4, 2), (1, 2))):
        shared = gl.Buffer.wrap(memory, "u1", shape=shape, strides=strides)
        for write in (gl.Buffer.fill, gl.assign, lambda b, x: gl.assign(np.asarray(b), x)):
            with pytest.raises(ValueError, match="share memory"):
                write(shared, 1)
    gl.assign(gl.Buffer.wrap(memory, "u1", shape=(3, 2), strides=(2, 3)), 1)
    assert memory.tolist() == [1, 0, 1, 1, 1, 1, 0, 1]
    with pytest.raises(ValueError, match="share memory"):
        gl.assign(library("torch").zeros(1).expand(4), np.arange(4.0))


def test_a_destination_whose_array_method_copies():
    memory = np.zeros(3)

    class Copier:
        __dlpack__, __dlpack_device__ = memory.__dlpack__, memory.__dlpack_device__

        def __array__(self, dtype=None, copy=None):
            return memory.copy()

    class Legacy(Copier):
        def __dlpack__(self, stream=None):
            return memory.__dlpack__()

    gl.assign(Copier(), 7)
    assert memory.tolist() == [7] * 3 and gl.sum(Legacy()) == 21
    with pytest.raises(ValueError, match="read-only"):
        gl.assign(Legacy(), 1)


def test_ctypes_characters_and_structures_are_bytes():
    class Pair(ctypes.Structure):
        _fields_ = (("a", ctypes.c_int16), ("b", ctypes.c_int16))

    text = ctypes.create_string_buffer(2)
    gl.encode([7], ">i2", out=text)
    assert text.raw == b"\0\7" and gl.sum(text) == gl.Buffer.wrap(text, ">i2")[0] == 7
    assert gl.decode(Pair(3, 4), "i2").tolist() == [3, 4]


@pytest.mark.parametrize("name", ["float8_e4m3fn", "float8_e5m2"])
def test_float8_is_exported_under_a_dlpack_version_that_has_it(name):
    capsule = gl.Buffer.zeros(2, name).__dlpack__(max_version=(1, 0))
    pointer_of = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
        ("PyCapsule_GetPointer", ctypes.pythonapi)
    )
    version = (ctypes.c_uint32 * 2).from_address(pointer_of(capsule, b"dltensor_versioned"))
    assert tuple(version) >= (1, 1)
