"""A user's reductions on a device."""

import ml_dtypes
import numpy as np
import pytest

import genlib as gl
from support import declared
from support.devices import Foreign, fetch, needs_device
from support.projects import build

pytestmark = needs_device
HOST = np.array([[1, 7, -2, 3], [0.5, 2, 1, 257]], "f4")


@pytest.fixture(scope="module")
def package(tmp_path_factory):
    return build(tmp_path_factory.mktemp("project"), declared.REDUCTIONS)


def test_parameters_reach_every_part(package):
    device = Foreign(HOST[:, :3])
    assert fetch(package.capped(device, 1)).tolist() == [4, 2]
    assert fetch(package.capped(device, 1, cap=6.5, least=3)).tolist() == [6.5, 3]
    got = package.capped(Foreign(HOST.astype("i1")), halved=True)  # which int16's kernel serves
    assert (got, got.dtype) == (2, np.float64)
    with pytest.raises(TypeError, match="least must be an integer"):
        package.capped(device, least=0.5)


def test_arguments_broadcast_and_are_promoted(package):
    x, y = Foreign(HOST), np.array([1, 2, 3, 6], ">i4")
    got = fetch(package.covariance(x, Foreign(y), 1, ddof=1))
    assert got.dtype == np.float64
    np.testing.assert_allclose(got, [np.cov(row, y)[0, 1] for row in HOST], 1e-15)
    assert package.covariance(gl.lazy(x) * 2, gl.lazy(x) + 1) == np.float32(
        2 * HOST.var(dtype="f8")
    )
    weak, strong = package.covariance(x, 2.0), package.covariance(np.float64(2), x)
    assert (weak, weak.dtype, strong, strong.dtype) == (0, np.float32, 0, np.float64)
    with pytest.raises(TypeError, match="not on the device"):
        package.covariance(x, y)
    with pytest.raises(ValueError, match="broadcast"):
        package.covariance(x, Foreign(y[:3]))
    with pytest.raises(gl.UnsupportedDTypeError, match="complex64"):
        package.covariance(x, 1j)


def test_an_error_leaves_out_as_it_was(package):
    x, out = Foreign(HOST), Foreign(np.full(2, 9.0))
    with pytest.raises(ValueError, match="opposed"):
        package.covariance(x, -gl.lazy(x), 1, out=out)
    assert fetch(out).tolist() == [9, 9]


def test_each_part_of_several_keeps_its_alert(package):
    x = Foreign(HOST)
    with pytest.warns(RuntimeWarning, match="large"):
        package.both(x, x)
    with pytest.raises(ValueError, match="opposed"):
        package.both(Foreign(HOST[0]), Foreign(-HOST[0]))


def test_an_integer_out_takes_only_what_it_holds():
    x, out = Foreign(HOST.astype("i2")), Foreign(np.full(2, 7, "i1"))
    with pytest.raises(OverflowError):
        gl.sum(x, 1, out=out)
    assert fetch(out).tolist() == [7, 7]
    assert fetch(gl.min(x, 1, out=out)).tolist() == [-2, 0]


def test_a_result_in_a_format_is_rounded_to_it(package):
    want = HOST.sum(1).astype(ml_dtypes.bfloat16).astype("f4")
    assert want.tolist() == [9, 260]
    np.testing.assert_array_equal(fetch(package.coarse(Foreign(HOST), 1)), want, strict=True)
    assert package.coarse(Foreign(HOST[1])) == 260
    for dtype in ("f8", ">bfloat16"):
        out = Foreign(gl.Buffer.zeros(2, dtype))
        assert package.coarse(Foreign(HOST), 1, out=out) is out
        assert fetch(out).tolist() == [9, 260]
    with pytest.raises(TypeError, match="uint4p, has no GPU kernel"):
        package.nibble(Foreign(HOST))


def test_any_names_and_types_of_fields(package):
    signs = np.array([1, -1, -4, 0], "i1")
    got = package.awkward(Foreign(HOST), Foreign(signs), 2, axis=1, params=0.5, shift=10, flip=True)
    at, best, unseen = map(fetch, got)
    assert (at.dtype, best.dtype, unseen.dtype) == (np.int64, np.float16, np.bool_)
    assert (at.tolist(), best.tolist(), unseen.tolist()) == ([12, 10], [9, 1.5], [False, True])


def test_a_state_that_takes_a_smaller_block(package):
    host = np.arange(600) * (1 + 2j)
    assert package.widest_state(Foreign(host)) == 16 * host.sum() + 600 * sum(range(17))


def test_a_block_is_redone_where_it_is_not_valid(package):
    row = np.arange(33.0) % 4
    device = Foreign(gl.astype(row, "bfloat16"))
    assert package.marked(device) == 8 * (210 + 6 * 4) + 1000
    assert package.marked(device, limit=6) == 33 * 1000 + row.sum()
