"""What is measured. A case is built from a function that gives its element count by item size."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import ml_dtypes
import numpy as np

import genlib as gl
from benchmarks import peers
from benchmarks.timing import MEMORY_BYTES, Work

Count = Callable[[int], int]


@dataclass(frozen=True)
class Case:
    genlib: Work
    peers: dict[str, Work]
    exact: Work  # put off, since at ten times the size it would take minutes
    traffic: int  # bytes read and written


def capped(count: Count, most: int) -> Count:
    """For a case whose peers are slow. Past the usual size, the cap grows with the count."""
    return lambda size: min(count(size), most * max(1, count(size) * size // MEMORY_BYTES))


def numbers(count: Count, dtype: Any, columns: int | None = 0) -> np.ndarray:
    """A vector; or a matrix with this many columns, square for None."""
    size = count(np.dtype(dtype).itemsize)
    a = np.resize(np.random.default_rng(0).uniform(1, 100, 99_991).astype(dtype), size).astype(
        dtype
    )
    if columns == 0:
        return a
    columns = columns or math.isqrt(size)
    return a[: size - size % columns].reshape(-1, columns)


def reduction_of(op: str, a: np.ndarray, axis: int | None = None) -> Case:
    def summary() -> list[Any]:
        s = gl.stats(a)
        return [s.min, s.max, s.mean, s.std]

    wide = a.astype(
        np.clongdouble if a.dtype.kind == "c" else np.longdouble if a.itemsize == 8 else "f8"
    )
    ours = summary if op == "stats" else partial(getattr(gl, op), a, axis)
    return Case(ours, peers.reducers(op, a, axis), peers.numpy_reducer(op, wide, axis), a.nbytes)


def reduction(op: str, dtype: Any, columns: int | None, axis: int | None, count: Count) -> Case:
    return reduction_of(op, numbers(count, dtype, columns), axis)


def record_field(count: Count) -> Case:
    values = numbers(count, ">f8")
    records = np.zeros(len(values), "u1, >f8")
    records["f1"] = values
    return reduction_of("sum", records["f1"])


def copy_of(source: np.ndarray, out: np.ndarray, run: Work) -> Case:
    return Case(
        lambda: (run(), out)[1],
        peers.copiers(out, source),
        lambda: np.broadcast_to(source, out.shape).astype(out.dtype),
        source.nbytes + out.nbytes,
    )


def decode(dtype: Any, to: str, count: Count) -> Case:
    source = numbers(count, dtype)
    out = np.empty(source.shape, to)
    return copy_of(source, out, partial(gl.decode, source.view("u1"), dtype, out=out))


def encode(dtype: Any, count: Count) -> Case:
    source = numbers(count, "f4")
    out = np.empty(source.shape, dtype)
    return copy_of(source, out, partial(gl.encode, source, dtype, out=out.view("u1")))


def transpose(dtype: str, to: str, columns: int | None, count: Count) -> Case:
    source = numbers(count, dtype, columns).T
    out = np.empty(source.shape, to)
    return copy_of(source, out, partial(gl.assign, out, source))


def broadcast(count: Count) -> Case:
    source, out = np.arange(3, dtype="f4"), numbers(count, "f4", 3)
    return copy_of(source, out, partial(gl.assign, out, source))


def int24(count: Count) -> Case:
    exact = numbers(count, "i4") * -80_000
    raw, out = np.append(gl.encode(exact, ">int24"), np.uint8(0)), np.empty_like(exact)
    words = np.ndarray(exact.shape, ">i4", raw, strides=(3,))
    ours = partial(gl.decode, raw[:-1], ">int24", out=out)
    return Case(
        ours,
        {"numpy": partial(np.right_shift, words, 8, out=out)},
        lambda: exact,
        raw.nbytes + out.nbytes,
    )


def ibm32(count: Count) -> Case:
    raw = gl.encode(numbers(count, "f4"), ">ibm32")
    words, out = raw.view(">i4"), np.empty(len(raw) // 4, "f4")

    def numpy() -> np.ndarray:
        magnitude = np.ldexp((words & 0xFFFFFF).astype("f4"), (words >> 22 & 0x1FC) - 280)
        return np.copysign(magnitude, words, dtype="f4")

    return Case(
        partial(gl.decode, raw, ">ibm32", out=out),
        {"numpy": numpy},
        numpy,
        2 * raw.nbytes,
    )


def expression(text: str, dtypes: str, summed: bool, count: Count) -> Case:
    """The time includes building the expression."""
    values = numbers(count, "f4")
    arrays = {
        name: np.roll(values, ord(name)).astype(d)
        for name, d in zip("abc", dtypes.split(), strict=False)
    }
    code, out = compile(text, text, "eval"), None if summed else np.empty_like(values)

    def ours() -> Any:
        e = eval(code, {name: gl.lazy(a) for name, a in arrays.items()})
        return gl.sum(e) if out is None else (gl.assign(out, e), out)[1]

    def exact() -> Any:
        values = eval(code, {name: a.astype("f8") for name, a in arrays.items()})
        return values.sum() if summed else values

    traffic = sum(a.nbytes for a in arrays.values()) + (0 if summed else values.nbytes)
    return Case(ours, peers.evaluators(text, arrays, out), exact, traffic)


def scaled_mean(count: Count) -> Case:
    a = numbers(count, ">i2")

    def expanded() -> np.ndarray:
        return np.where(a == 7, np.float32("nan"), a * np.float32(0.5) + 100)

    libraries = {"numpy", "bottleneck"} & peers.INSTALLED.keys()
    others = {
        name: lambda name=name: peers.INSTALLED[name].nanmean(expanded()) for name in libraries
    }
    return Case(
        lambda: gl.nanmean(gl.scaled(a, 0.5, 100, missing=7)),
        others,
        lambda: a[a != 7].mean() / 2 + 100,
        a.nbytes,
    )


_SHAPES = {"square": None, "n x 3": 3}
GROUPS: dict[str, dict[str, Callable[[Count], Case]]] = {
    "flat": {
        **{
            f"sum {d}": partial(reduction, "sum", d, 0, None)
            for d in ("i1", "i2", "i4", "i8", "f2", "f4", "f8", "c8", ">i2", ">f4", ">f8")
        },
        **{
            f"max {d}": partial(reduction, "max", d, 0, None)
            for d in ("i2", "f2", "f4", "f8", ">i2", ">f4")
        },
        **{
            f"decode {d} to {to}": partial(decode, d, to)
            for d, to in ((">i2", "i2"), (">f8", "f8"), (">i2", "f4"), ("f2", "f4"), (">f2", "f4"))
        },
        **{f"encode f4 as {d}": partial(encode, d) for d in (">f4", ">f2")},
    },
    "layout": {
        **{
            f"{op} f4 {shape}, axis {axis}": partial(reduction, op, "f4", columns, axis)
            for op in ("sum", "max")
            for shape, columns in _SHAPES.items()
            for axis in (0, 1)
        },
        "mean >f4 square, axis 0": partial(reduction, "mean", ">f4", None, 0),
        "var f4 square, axis 0": partial(reduction, "var", "f4", None, 0),
        **{
            f"{op} f4": partial(reduction, op, "f4", 0, None)
            for op in ("var", "nanmean", "argmax", "minmax")
        },
        "var f8": partial(reduction, "var", "f8", 0, None),
        "stats >i2": partial(reduction, "stats", ">i2", 0, None),
        "sum >f8 record field": record_field,
        **{f"transpose {d}": partial(transpose, d, d, None) for d in ("u1", "f4", "f8")},
        "transpose >i2 to f4": partial(transpose, ">i2", "f4", None),
        "u1 pixels to f4 planes": partial(transpose, "u1", "f4", 3),
        "broadcast 3 to n x 3": broadcast,
    },
    "packed": {
        "sum bfloat16": partial(reduction, "sum", ml_dtypes.bfloat16, 0, None),
        "sum float8_e4m3fn": partial(reduction, "sum", ml_dtypes.float8_e4m3fn, 0, None),
        "encode f4 as bfloat16": partial(encode, ml_dtypes.bfloat16),
        "decode float8_e4m3fn": partial(decode, ml_dtypes.float8_e4m3fn, "f4"),
        "decode >int24": int24,
        "decode >ibm32 to f4": ibm32,
    },
    "fused": {
        "a*b + c": partial(expression, "a*b + c", "f4 f4 f4", False),
        "(a - b) / c, mixed": partial(expression, "(a - b) / c", ">i2 >f4 f4", False),
        "cubic polynomial": partial(expression, "((a*0.25 + 0.75)*a + 1.5)*a + 2", "f4", False),
        "sum((a - b)**2)": partial(expression, "(a - b)**2", "f4 f4", True),
        "nanmean of scaled >i2": scaled_mean,
    },
}
