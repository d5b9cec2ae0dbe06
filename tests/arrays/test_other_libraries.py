"""What other libraries' arrays carry beside numbers is respected or refused, never dropped."""

import copy
import ctypes
import operator
import pickle
import uuid

import dask.array as da
import numpy as np
import pytest

import genlib as gl
from support.depth import full_only, library

VALUES, MASK = np.array([2.0, 900, 4]), np.array([False, True, False])


def with_holes(kind):
    if kind == "Masked":
        return library("astropy.utils.masked").Masked(VALUES, MASK)
    if kind == "CCDData":
        return library("astropy.nddata").CCDData(VALUES, mask=MASK, unit="adu")
    if kind == "MaskedTensor":
        torch = library("torch")
        return torch.masked.masked_tensor(torch.tensor(VALUES), torch.tensor(~MASK))
    if kind == "pint":
        return library("pint").UnitRegistry().Quantity(np.ma.array(VALUES, mask=MASK), "m")
    if kind == "MaskedColumn":
        return library("astropy.table").MaskedColumn(VALUES, mask=MASK, unit="m")
    if kind == "netCDF4":
        file = library("netCDF4").Dataset(uuid.uuid4().hex, "w", diskless=True)
        file.createDimension("x", 3)
        variable = file.createVariable("v", "i2", ("x",), fill_value=-999)
        variable.scale_factor, variable[:] = 0.5, np.ma.array(VALUES, mask=MASK)
        return variable
    if kind in ENCODINGS:
        return ENCODINGS[kind](library("pyarrow"))
    module, name = kind.split(".")
    make, numbers = getattr(library(module), name), [2, None, 4]
    if module == "pandas":
        numbers = library("pandas").array(numbers, "Int64")
    return make({"x": numbers} if name in ("DataFrame", "table") else numbers)


# In these the null is among the values, so the array itself counts none.
ENCODINGS = {
    "dictionary": lambda pa: pa.DictionaryArray.from_arrays([0, 1, 2], [2, None, 4]),
    "runs": lambda pa: pa.RunEndEncodedArray.from_arrays([1, 2, 3], [2, None, 4]),
    "chunked dictionary": lambda pa: pa.chunked_array([ENCODINGS["dictionary"](pa)]),
    "dictionary in pandas": lambda pa: library("pandas").Series(
        library("pandas").arrays.ArrowExtensionArray(ENCODINGS["dictionary"](pa))
    ),
}
KINDS = ["Masked", "CCDData", "MaskedColumn", "MaskedTensor", "netCDF4", "pint", *ENCODINGS]
KINDS += ["pandas.array", "pandas.Series", "pandas.DataFrame", "pandas.Categorical"]
KINDS += ["polars.Series", "polars.DataFrame", "pyarrow.array", "pyarrow.table"]
pytestmark = pytest.mark.filterwarnings("ignore:The PyTorch API")


@pytest.mark.parametrize("kind", KINDS)
def test_masks_and_nulls_are_left_out(kind):
    a = with_holes(kind)
    assert (gl.mean(a), gl.argmax(a), gl.cumsum(a).tolist()) == (3, 2, [2, 2, 6])
    assert gl.sum([a, a]) == gl.sum(gl.stack([a, a])) == gl.sum(gl.lazy(a) * 2) == 12
    assert (gl.lazy(a) + 1).evaluate().ravel().tolist() == [3, None, 5]
    plain = VALUES.reshape(np.shape(gl.lazy(a)))
    assert gl.average(plain, weights=a) == 20 / 6
    assert gl.sum(plain, where=gl.lazy(a) > -1) == 6


@pytest.mark.parametrize("kind", KINDS)
def test_or_refused_where_there_is_no_room_for_them(kind):
    a = with_holes(kind)
    for call in (
        lambda: gl.astype(a, "f8"),
        lambda: gl.encode([a], "f8"),
        lambda: gl.assign(np.empty(np.shape(gl.lazy(a))), gl.lazy(a) + 1),
        lambda: gl.Buffer.copy_of(a),
        lambda: gl.quantile([1, 2], a),
        lambda: gl.histogram([1, 2], a),
    ):
        with pytest.raises(TypeError, match="would ignore the mask"):
            call()


def test_a_masked_label_is_in_no_group():
    for by in (np.ma.array([1, 200, 0], "u1", mask=MASK), library("pandas").array([1, None, 0])):
        assert gl.grouped(gl.sum, VALUES, by=by).tolist() == [4, 2]


@full_only
@pytest.mark.parametrize("chunks", [None, 2])
def test_an_expression_keeps_its_masks_through_views_and_pickles(chunks):
    rng = np.random.default_rng(0)
    a, b = (np.ma.array(rng.random(x), mask=rng.random(x) < 0.3) for x in ((4, 5), 5))
    given = da.from_array(a, chunks, asarray=False) if chunks else a
    e, want = np.sqrt(gl.lazy(given) * b), np.sqrt(a * b)
    for view in (lambda x: x.T[1:], lambda x: x[2], lambda x: pickle.loads(pickle.dumps(x))):
        (got,) = da.compute(view(e).evaluate())
        assert got.tolist() == view(want).tolist()
    (got,) = da.compute(gl.max(gl.stack([e, np.full((4, 5), -1.0)]), axis=0))
    assert got.tolist() == want.filled(-1).tolist()
    (got,) = da.compute(gl.max(e, axis=0))
    assert got.tolist() == want.max(0).tolist()
    assert da.compute(gl.cumsum(e))[0][-1] == pytest.approx(want.sum())


def test_nested_columns_are_refused():
    polars = library("polars")
    for column in ([{"a": 1, "b": 2}], [[1, 2]]):
        with pytest.raises(TypeError, match="mean takes a column of numbers"):
            gl.mean(polars.Series(column))
    with pytest.raises(TypeError, match="nulls"):
        gl.mean(polars.Series([[1, None]], dtype=polars.Array(polars.Int8, 2)))
    assert gl.sum(polars.Series([[1, 2]], dtype=polars.Array(polars.Int8, 2)), 1) == [3]


def test_indexes_must_agree():
    pandas, xarray = library("pandas"), library("xarray")
    table = pandas.DataFrame({"k": [0, 0, 1], "v": [3.0, 2, 1]})
    v, other = table.v, table.v.sort_values()
    a = xarray.DataArray(np.ones((3, 2)), {"x": [10, 20, 30]}, ("x", "y"))
    for call in (
        lambda: gl.grouped(gl.sum, other, by=table.k),
        lambda: gl.grouped(gl.median, table.sort_values("v"), by=table.k, axis=0),
        lambda: gl.sum(v, where=other > 1),
        lambda: gl.histogram(v, weights=other),
        lambda: gl.sum([v, other]),
        lambda: gl.stack([v, other]),
        lambda: gl.lazy(v)[::-1] - v,
        lambda: gl.fuse(operator.sub)(v, other),
        lambda: gl.average(a, 0, a[::-1, 0]),
        lambda: gl.sum(a, "y", where=gl.lazy(a[::-1]) > 0),
        lambda: gl.lazy(a).T - a[::-1],
    ):
        with pytest.raises(ValueError, match="indexes"):
            call()
    assert gl.sum(gl.lazy(v)[::-1] - other) == gl.sum(gl.lazy(v) - v.values) == 0
    assert gl.grouped(gl.sum, table, by=table.k, axis=0).tolist() == [[0, 5], [1, 1]]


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
        lambda: gl.max(km, initial=m[0]),
        lambda: gl.histogram(km, np.arange(3) * units.m),
        lambda: gl.histogram(km, range=(0 * units.m, m[0])),
        lambda: gl.rolling(gl.median, km, window=2, fill_value=m[0]),
        lambda: gl.scaled(km, missing=m[0]),
    ):
        with pytest.raises(ValueError, match="would mix the units"):
            call()
    for call in (lambda x: np.exp(x), lambda x: x + 1, lambda x: x > 1):
        with pytest.raises(ValueError, match="factor of 1000"):
            call(gl.lazy(km) / m)
    with pytest.raises(ValueError, match="q has the unit"):
        gl.quantile(km, 0.5 * units.percent)
    assert gl.sum(np.log(gl.lazy(m) / m)) == 0
    assert gl.sum(km) == gl.sum(km, initial=0 * units.km) == 2
    assert gl.histogram(km, np.arange(3) * units.km)[0].tolist() == [0, 2]
    assert gl.sum(gl.lazy(m / s) * s + np.sqrt(gl.lazy(m) ** 2) + m) == 6
    assert gl.sum(np.where((gl.lazy(km) > 0) & (gl.lazy(s) > 0), gl.lazy(m), 0) + m) == 4


def test_dimension_names_must_agree():
    a = library("xarray").DataArray([[1, 2], [3, 4]], dims=("y", "x"))
    for call in (
        lambda: gl.sum(a, where=a.T > 0),
        lambda: gl.stack([a, a.T]),
        lambda: gl.sum([a, a.T]),
    ):
        with pytest.raises(ValueError, match=r"dimensions are \('y', 'x'\) and"):
            call()
    assert gl.sum(gl.stack([a, a]) - a.isel(y=0) + a.data.T, (0, 1)).tolist() == [10, 18]


@pytest.mark.parametrize("chunks", [None, 2])
def test_expressions_broadcast_and_are_reduced_by_name(chunks):
    xarray, rng = library("xarray"), np.random.default_rng(0)
    a = xarray.DataArray(rng.random((3, 3)), {"x": [7, 8, 9]}, ("t", "x"))
    b = xarray.DataArray(rng.random((2, 3)), {"z": ["up", "down"]}, ("z", "t"))
    e = gl.lazy(a.chunk(chunks) if chunks else a)
    for got, want in ((e - a.T * 2, -a), (e * b, a * b), (e[:, 1:] + b[0], a[:, 1:] + b[0])):
        xarray.testing.assert_allclose(gl.sum(got, "t"), want.sum("t").reset_coords(drop=True))
    cells = a.stack(cell=("t", "x")).expand_dims(n=2)
    xarray.testing.assert_allclose(gl.sum(gl.lazy(cells) + 0, "n"), cells.sum("n"))


def test_a_chunk_is_never_cast_down_to_what_its_array_declares():
    def declared(values, dtype):
        return da.from_array(np.array(values), 2).map_blocks(np.asarray, dtype=dtype)

    claimed = declared([0.25, 0.5, 1e5], "i2")
    for op in (gl.mean, gl.median, gl.cumsum, lambda x: (gl.lazy(x) + 1).evaluate()):
        with pytest.raises(TypeError, match=r"a chunk is float64, but .* declares int16"):
            op(claimed).compute()
    assert gl.cumsum(declared(np.full(3, 100, "i1"), "f8")).compute().tolist() == [100, 200, 300]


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
