"""Cases for windows over an image, and convolutions."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

import genlib as gl
from benchmarks.cases import Case, Count, capped, numbers
from benchmarks.peers import INSTALLED
from benchmarks.timing import Work

_MOST_SORTED = 1 << 27  # elements of all the windows together, each of which NumPy has to sort


def _windows(a: np.ndarray, side: int, axis: Any, mode: Any = "symmetric") -> np.ndarray:
    axes = np.atleast_1d(axis).tolist()
    padded = np.pad(a, [(side // 2 * (n in axes),) * 2 for n in range(2)], mode)
    return sliding_window_view(padded, [side] * len(axes), axes)


def _opencv(name: str, a: np.ndarray, *args: Any, **options: Any) -> dict[str, Work]:
    """It takes only native arrays."""
    if not (cv2 := INSTALLED.get("cv2")):
        return {}
    options |= {} if name == "medianBlur" else {"borderType": cv2.BORDER_REFLECT}
    function, native = getattr(cv2, name), a.dtype.newbyteorder("=")
    return {"opencv": lambda: function(a.astype(native, copy=False), *args, **options)}


def median(dtype: str, side: int, count: Count) -> Case:
    a = numbers(capped(count, _MOST_SORTED // side**2), dtype, None)
    peers = {"numpy": lambda: np.median(_windows(a, side, (0, 1), "edge"), (2, 3))}
    peers |= _opencv("medianBlur", a, side) if side <= 5 else {}
    options = {"center": True, "mode": "nearest", "dtype": dtype.lstrip(">")}
    ours = partial(gl.rolling, gl.median, a, window=(side, side), **options)
    return Case(ours, peers, peers["numpy"], 2 * a.nbytes)


def box(op: str, dtype: str, side: int, count: Count) -> Case:
    a = numbers(count, dtype, None)

    def numpy(values: np.ndarray) -> np.ndarray:
        for axis in range(2):
            values = getattr(np, op)(_windows(values, side, axis), -1)
        return values

    shape = ("blur", (side, side)) if op == "mean" else ("dilate", np.ones((side, side), "u1"))
    peers = {"numpy": partial(numpy, a), **_opencv(shape[0], a, shape[1])}
    ours = partial(gl.rolling, getattr(gl, op), a, window=(side, side), center=True, mode="reflect")
    return Case(ours, peers, lambda: numpy(a.astype("f8")), 2 * a.nbytes)


def gaussian(dtype: str, sigma: int, count: Count) -> Case:
    a, taps = (
        numbers(count, dtype, None),
        np.exp(-0.5 * (np.arange(-4 * sigma, 4 * sigma + 1) / sigma) ** 2),
    )
    taps = (taps / taps.sum()).astype("f4")

    def numpy(values: np.ndarray) -> np.ndarray:
        for axis in range(2):
            values = np.einsum("ijk,k->ij", _windows(values, len(taps), axis), taps)
        return values

    peers = {"numpy": partial(numpy, a), **_opencv("sepFilter2D", a, 5, taps, taps)}  # 5 is float32
    ours = partial(gl.gaussian_filter, a, sigma)
    return Case(ours, peers, lambda: numpy(a.astype("f8")), a.nbytes + 4 * a.size)


def convolution(side: int, count: Count) -> Case:
    a, weights = numbers(count, "f4", None), np.random.default_rng(3).random((side, side), "f4")
    flipped = np.flip(weights).copy()

    def numpy(values: np.ndarray) -> np.ndarray:
        return np.einsum("ijkl,kl->ij", _windows(values, side, (0, 1)), flipped)

    peers = {"numpy": partial(numpy, a), **_opencv("filter2D", a, -1, flipped)}
    return Case(
        partial(gl.convolve, a, weights), peers, lambda: numpy(a.astype("f8")), 2 * a.nbytes
    )


CASES: dict[str, Callable[[Count], Case]] = {
    "median filter 3x3 f4": partial(median, "f4", 3),
    "median filter 5x5 >i2": partial(median, ">i2", 5),
    "median filter 7x7 f4": partial(median, "f4", 7),
    "median filter 21x21 u2": partial(median, "u2", 21),
    "mean filter 15x15 f4": partial(box, "mean", "f4", 15),
    "max filter 15x15 u2": partial(box, "max", "u2", 15),
    "gaussian filter 1 f4": partial(gaussian, "f4", 1),
    "gaussian filter 3 >i2": partial(gaussian, ">i2", 3),
    "convolution filter 5x5 f4": partial(convolution, 5),
}
