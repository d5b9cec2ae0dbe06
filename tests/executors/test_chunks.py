"""Arrays that lie in stores: every way of cutting them, and what each costs."""

import os
import pickle
import signal
import threading
import warnings

import dask.array as da
import numpy as np
import pytest
import scipy.ndimage as ndi
from hypothesis import given, settings, strategies as st
from hypothesis.extra import numpy as arrays
from numpy.testing import assert_allclose, assert_array_equal

import genlib as gl
from support.depth import examples, library, sweep
from support.stores import Dataset, small_pieces

pytestmark = pytest.mark.xdist_group("stores")
rng = np.random.default_rng(0)
CUBE = rng.normal(size=(23, 14, 30))
LABELS = rng.integers(-1, 4, 23)
CHUNKS = [(4, 5, 8), (1, 14, 30), (23, 2, 3)]


@pytest.fixture(autouse=True)
def pieces():
    with small_pieces():
        yield


def by_group(function, a):
    return np.stack([function(a[n == LABELS], axis=0) for n in range(4)])


def clipped_mean(a):
    while (kept := a[abs(a - np.median(a)) <= 2.5 * a.std()]).size < a.size:
        a = kept
    return a.mean()


def padded_blocks(a):
    return np.pad(a, [(0, 1), (0, 0), (0, 5)], constant_values=np.nan).reshape(8, 3, 14, 5, 7)


CASES = {
    "all": (gl.sum, np.sum),
    "some axes": (
        lambda x: gl.std(x, (0, 2), keepdims=True),
        lambda a: a.std((0, 2), keepdims=True),
    ),
    "an index": (lambda x: gl.argmax(x, 0), lambda a: a.argmax(0)),
    "an index in all": (gl.argmax, np.argmax),
    "in order": (lambda x: gl.last(x, (0, 1)), lambda a: a[-1, -1]),
    "where": (lambda x: gl.sum(x, 1, where=gl.lazy(x) > 0), lambda a: a.sum(1, where=a > 0)),
    "one slice": (lambda x: gl.quantile(x, [0.1, 0.5]), lambda a: np.quantile(a, [0.1, 0.5])),
    "slices": (lambda x: gl.quantile(x, [0.1, 0.5], 0), lambda a: np.quantile(a, [0.1, 0.5], 0)),
    "long slices": (
        lambda x: gl.median(gl.lazy(x)[:, :2], (0, 2)),
        lambda a: np.median(a[:, :2], (0, 2)),
    ),
    "clipping": (lambda x: gl.sigma_clipped_stats(x, sigma=2.5, maxiters=20).mean, clipped_mean),
    "endless clipping": (
        lambda x: gl.sigma_clipped_stats(x, sigma=2.5, maxiters=None).mean,
        clipped_mean,
    ),
    "groups": (lambda x: gl.grouped(gl.sum, x, by=LABELS, axis=0), lambda a: by_group(np.sum, a)),
    "whole groups": (
        lambda x: gl.grouped(gl.median, x, by=Dataset(LABELS, (5,)), axis=0),
        lambda a: by_group(np.median, a),
    ),
    "blocks": (
        lambda x: gl.coarsen(gl.sum, x, window=(3, 7), axis=(0, 2)),
        lambda a: np.nansum(padded_blocks(a), (1, 4)),
    ),
    "windows": (
        lambda x: gl.rolling(gl.sum, x, window=5, axis=0, center=True),
        lambda a: ndi.convolve1d(a, np.ones(5), 0, mode="constant"),
    ),
    **{
        f"patches that {mode}": (
            lambda x, mode=mode: gl.gaussian_filter(x, 0.7, mode=mode),
            lambda a, mode=mode: ndi.gaussian_filter(a, 0.7, mode=mode),
        )
        for mode in ("wrap", "mirror")
    },
    "running": (lambda x: gl.cumsum(x, 0), lambda a: a.cumsum(0)),
    "running through all": (gl.cumsum, np.cumsum),
    "the top of all": (
        lambda x: gl.top_k(x, 5, axis=None).indices,
        lambda a: np.argsort(-a, None)[:5],
    ),
    "histogram": (lambda x: gl.histogram(x, 9)[0], lambda a: np.histogram(a, 9)[0]),
    "bincount": (lambda x: gl.bincount(gl.lazy(x) > 1), lambda a: np.bincount((a > 1).ravel())),
    "a cast": (lambda x: gl.astype(x, ">f4"), lambda a: a.astype(">f4")),
    "a cast that NumPy lacks": (lambda x: np.array(gl.astype(x, "int24")), np.trunc),
    "a cast to bits": (
        lambda x: np.array(gl.astype(abs(gl.lazy(x)), "uint4p")),
        lambda a: np.trunc(abs(a)),
    ),
    "bytes": (lambda x: gl.encode(x, ">f8"), lambda a: a.astype(">f8").ravel().view("u1")),
    "beside memory": (lambda x: gl.sum(gl.lazy(x) * CUBE[0], 2), lambda a: (a * a[0]).sum(2)),
    "a stack": (lambda x: gl.sum(gl.stack([x, CUBE, x]), (0, 1)), lambda a: 3 * a.sum(0)),
    "a list": (lambda x: gl.sum([x, x], 0), lambda a: 2 * a),
    "fused": (gl.fuse(lambda x: x * x), np.square),
    "weights": (
        lambda x: gl.average(x, 0, Dataset(LABELS + 2.0, (5,))),
        lambda a: np.average(a, 0, LABELS + 2),
    ),
    "a Buffer": (lambda x: np.array(gl.Buffer.copy_of(gl.lazy(x) + 1)), lambda a: a + 1),
}


@pytest.mark.parametrize("name", sweep(CASES, "all", "slices", "groups", "windows", "a cast"))
def test_against_numpy(name):
    call, reference = CASES[name]
    for chunks in CHUNKS:
        got, want = call(Dataset(CUBE, chunks)), reference(CUBE)
        assert isinstance(got, np.ndarray | np.generic) and np.shape(got) == np.shape(want)
        assert_allclose(got, want, 1e-12, 1e-12)


@settings(max_examples=examples(20, 250))
@given(st.data())
def test_any_view(data):
    view, want = gl.lazy(Dataset(CUBE, data.draw(st.sampled_from(CHUNKS)))), CUBE
    for step in data.draw(st.lists(st.sampled_from("itrab"), max_size=4)):
        if step == "i":
            index = data.draw(arrays.basic_indices(want.shape, allow_newaxis=True))
            view, want = view[index], want[index]
        elif step == "t":
            order = data.draw(st.permutations(range(want.ndim)))
            view, want = view.transpose(order), want.transpose(order)
        elif step == "r" and want.size:
            first = data.draw(st.sampled_from([n for n in range(1, 61) if want.size % n == 0]))
            shape = data.draw(
                st.sampled_from([(first, -1), (-1, 1, first), (-1,), (*want.shape[:1], -1)])
            )
            view, want = view.reshape(shape), want.reshape(shape)
        elif step == "a" and want.size and want.ndim:
            axis = data.draw(st.integers(0, want.ndim - 1))
            picks = st.integers(-want.shape[axis], want.shape[axis] - 1)
            indices = data.draw(arrays.arrays(int, arrays.array_shapes(max_dims=2), elements=picks))
            view, want = gl.take(view, indices, axis), np.take(want, indices, axis)
        elif step == "b" and want.size < 2000:
            zeros = np.broadcast_to(0.0, (2, *want.shape))
            view, want = view + Dataset(zeros, (1, *(max(n, 1) for n in want.shape))), want + zeros
    assert_array_equal(view.evaluate(), want, strict=True)


def test_an_index_reads_only_the_chunks_that_it_touches():
    for index in (np.s_[5, :, 9:12], np.s_[::9, -1, ::-17], np.s_[[22, 0, 22], 3]):
        stored, touched = Dataset(CUBE, (4, 5, 8)), np.zeros((24, 15, 32), bool)
        touched[:23, :14, :30][index] = True
        assert_array_equal(gl.lazy(stored)[index].evaluate(), CUBE[index])
        assert_array_equal(stored.readings, touched.reshape(6, 4, 3, 5, 4, 8).any((1, 3, 5)))


@pytest.mark.parametrize(
    ("call", "chunks", "most"),
    [
        (lambda x: gl.sum(x - x * 2, 0), (4, 5, 8), 1),
        (lambda x: gl.sum(x[3:, 1:, 5:], 0), (4, 5, 8), 1),
        (lambda x: gl.median(x, 0), (4, 5, 8), 1),
        (lambda x: gl.median(x, 0), (4, 7, 15), 4),  # whose slices do not fit together
        (lambda x: gl.median(x, 0), (1, 14, 30), 1),  # and so go through a temporary file
        (gl.cumsum, (23, 2, 3), 1),
        (gl.median, (4, 5, 8), 4),
    ],
)
def test_how_often_a_chunk_is_read(call, chunks, most):
    call(gl.lazy(stored := Dataset(CUBE, chunks)))
    assert 0 < stored.readings.max() <= most


def test_the_threads_change_no_bit():
    before, found = gl.get_num_threads(), set()
    for threads in (1, 2, 5):
        gl.set_num_threads(threads)
        found.add(gl.std(Dataset(CUBE, (4, 5, 8)), 0).tobytes())
    gl.set_num_threads(before)
    assert len(found) == 1


class Failing(Dataset):
    fail = staticmethod(lambda: 1 / 0)

    def __getitem__(self, box):
        if box[0].stop == 23:
            self.fail()
        return super().__getitem__(box)


def test_out_is_whole_or_untouched():
    for call, want in ((gl.assign, CUBE), (lambda out, x: gl.sum(x, 2, out=out), CUBE.sum(2))):
        for wrap in (lambda a: a, lambda a: Dataset(a, (3,) * a.ndim)):
            out = np.zeros(want.shape)
            with pytest.raises(ZeroDivisionError):
                call(wrap(out), Failing(CUBE, (4, 5, 8)))
            assert not out.any()
            call(wrap(out), Dataset(CUBE, (4, 5, 8)))
            assert_allclose(out, want, 1e-12)


def test_a_finer_out_gets_finer_results():
    singles = (CUBE + 100).astype("f4")
    out = gl.mean(Dataset(singles, (4, 5, 8)), 0, out=np.empty(CUBE.shape[1:]))
    assert_allclose(out, gl.mean(singles, 0, out=np.empty_like(out)), 1e-7)


def test_a_destination_may_be_the_source():
    stored = Dataset(a := CUBE.copy(), (4, 5, 8))
    gl.assign(stored, gl.lazy(stored)[::-1] * 2)
    assert_array_equal(a, CUBE[::-1] * 2)
    gl.assign(stored, CUBE[None, :1, :, :1])
    assert_array_equal(a, np.broadcast_to(CUBE[:1, :, :1], a.shape))
    gl.assign(stored, 7)
    assert (a == 7).all()


def test_a_misfit_is_named_and_nothing_is_written():
    a, small = np.zeros(CUBE.shape, "i2"), np.zeros(CUBE.shape, "u1")
    a[21, 9, 28] = 300
    for call in (
        lambda x: gl.astype(x, "u1", overflow="raise"),
        lambda x: gl.assign(
            Dataset(small, (4, 5, 8)), gl.lazy(x) + 0, casting="unsafe", overflow="raise"
        ),
    ):
        with pytest.raises(OverflowError, match=r"300 at index \(21, 9, 28\)"):
            call(Dataset(a, (4, 5, 8)))
    assert not small.any()


def test_ctrl_c_leaves_no_thread():
    stored, before = Failing(CUBE, (4, 5, 8)), threading.active_count()
    stored.fail = lambda: os.kill(os.getpid(), signal.SIGINT)
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)  # a runner may ignore it
    with pytest.raises(KeyboardInterrupt):
        gl.median(stored, 0)
    signal.signal(signal.SIGINT, handler)
    assert threading.active_count() <= before + gl.get_num_threads()
    assert not [x for x in threading.enumerate() if x.name.startswith("genlib_")]


def test_what_each_piece_is_counts():
    masked = Dataset(np.ma.array(CUBE, mask=CUBE > 1), (4, 5, 8))
    masked.dtype = np.dtype("i2")  # as for a scaled variable
    assert_allclose(gl.sum(masked, 0), CUBE.sum(0, where=CUBE <= 1))
    assert_array_equal((gl.lazy(masked) + 1).evaluate().mask, CUBE > 1)
    with pytest.raises(TypeError, match="would ignore the mask"):
        gl.astype(masked, "f8")
    assert_array_equal(gl.astype(Dataset(np.ma.array(CUBE), (4, 5, 8)), "f8"), CUBE)

    class Changing(Dataset):
        def __getitem__(self, box):
            return self._array[box] if box[0].start else self._array[box].astype("i8")

    with pytest.raises(TypeError, match="has a mask or a type, float64"):
        gl.sum(Changing(CUBE, (4, 5, 8)))


def test_a_pickle_holds_the_values():
    copy = pickle.loads(pickle.dumps(gl.lazy(Dataset(CUBE, (4, 5, 8)))[1:] * 2))
    assert_array_equal(copy.evaluate(), CUBE[1:] * 2)


def test_with_dask():
    stored = Dataset(CUBE, (4, 5, 8))
    assert_allclose(gl.sum(gl.lazy(stored) * da.ones(30, chunks=7), 0).compute(), CUBE.sum(0))
    assert_allclose(gl.vecdot(stored, da.ones(30, chunks=7)).compute(), CUBE.sum(2))
    gl.assign(Dataset(out := np.zeros_like(CUBE), (4, 5, 8)), da.from_array(gl.lazy(stored), 9))
    assert_array_equal(out, CUBE)


def test_other_libraries(tmp_path):
    h5py, zarr, netcdf, xarray, nibabel, fits = map(
        library, ("h5py", "zarr", "netCDF4", "xarray", "nibabel", "astropy.io.fits")
    )
    whole = np.rint(CUBE * 100) / 4
    packing = {"dtype": "i2", "scale_factor": 0.25, "_FillValue": -32768, "chunksizes": (4, 5, 8)}
    with warnings.catch_warnings(action="ignore"):
        xarray.DataArray(whole, dims=[*"tyx"], name="a").to_netcdf(
            tmp_path / "a.nc", encoding={"a": packing}
        )
    image = nibabel.Nifti1Image((whole * 4).astype("i2"), np.eye(4))
    image.header.set_slope_inter(0.25, 0)
    image.to_filename(tmp_path / "a.nii")
    fits.writeto(tmp_path / "a.fits", whole)
    with (
        h5py.File(tmp_path / "a.h5", "w") as file,
        netcdf.Dataset(tmp_path / "a.nc") as variables,
        xarray.open_dataarray(tmp_path / "a.nc") as labelled,
        fits.open(tmp_path / "a.fits") as units,
    ):
        targets = (
            file.create_dataset("a", whole.shape, ">f8"),
            zarr.zeros(whole.shape, chunks=(4, 5, 8)),
        )
        for target in targets:
            gl.assign(target, labelled)
        proxy = nibabel.load(tmp_path / "a.nii").dataobj
        for stored in (*targets, variables["a"], labelled, proxy, units[0].section):
            assert_allclose(gl.sum(stored, 0), whole.sum(0))
        assert gl.sum(labelled, "t").dims == ("y", "x") and not labelled.variable._in_memory
    with netcdf.Dataset(tmp_path / "a.nc", "a") as variables:
        gl.assign(variables["a"], holed := np.where(whole > 9, np.nan, whole))
        with pytest.raises(OverflowError, match=r"packs only -8192\.0 to 8191\.75"):
            gl.assign(variables["a"], 8192.0)
        assert_array_equal(variables["a"][:].filled(np.nan), holed)
