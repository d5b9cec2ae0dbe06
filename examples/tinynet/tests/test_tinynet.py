import numpy as np
import tinynet
from numpy.testing import assert_allclose

import genlib as gl


def test_the_loss_of_each_group():
    x = np.array([1, 4, 0, 3], ">i2")
    assert tinynet.huber_loss(x, 0) == 6.5 / 4
    assert gl.grouped(tinynet.huber_loss, x, 0, by=[0, 0, 1, 1], delta=2).tolist() == [3.25, 2]


def test_the_slope_is_the_derivative():
    x = np.linspace(-4, 4, 801, dtype="f4")
    y, slope = tinynet.silu(x)
    assert slope.dtype == "bfloat16"
    assert_allclose(np.asarray(slope), np.gradient(y, 0.01), atol=0.005)


def test_quantised_weights_are_normalised_in_place():
    weights = gl.astype(np.tile([343, -27, 8, 0], (3, 8)), "cubic4")
    assert weights.nbytes == 3 * 18
    normalised = tinynet.rms_norm(weights, 2, eps=0)
    assert_allclose(normalised[2, :4], 4 * np.array([343, -27, 8, 0]) / np.sqrt(118_442), 1e-5)
