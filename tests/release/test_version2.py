"""The pickles that users stored with release a4b45c6 still open. Never edit `version2`."""

import pickle
from pathlib import Path

import numpy as np

import genlib as gl


def stored(name):
    return pickle.loads((Path(__file__).parent / f"version2/stored/{name}.pickle").read_bytes())


def test_buffers_of_blocks():
    bits, dtype, weights = stored("blocks")
    assert np.asarray(bits).tolist() == [[5, 9], [4095, 0]] and bits.dtype == dtype == ">uint12p"
    assert np.asarray(weights).tolist() == list(range(3, 128, 4))


def test_results():
    stats, clipped, contents = stored("results")
    assert (stats.max, clipped.median, contents[None].shape) == (4095, 2, (3,))
    assert type(stats) is type(gl.stats(1)) and len(clipped) == 3


def test_expressions_keep_their_dimensions():
    ones, named = stored("expressions")
    assert ones.evaluate().tolist() == [1, 1] and gl.sum(named, 0).tolist() == [8, 12]
    assert named._metadata.dims == ("t", "x")


def test_functions():
    assert stored("partial")([3, 1, 2]).tolist() == [3, 3, 2]
    assert all(function is getattr(gl, name) for name, function in stored("functions").items())
