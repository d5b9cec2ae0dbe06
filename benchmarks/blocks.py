"""Cases for bit-packed and block formats. Sizes count the decoded values."""

from __future__ import annotations

import ctypes
import os
from collections.abc import Callable
from functools import partial

import numpy as np

import genlib as gl
from benchmarks.cases import Case, Count
from benchmarks.peers import INSTALLED
from benchmarks.timing import Work


def _ggml(function: str, source: np.ndarray, target: np.ndarray, size: int) -> dict[str, Work]:
    """One of llama.cpp's own C loops, if GGML_LIBRARY is the path of libggml-base."""
    if "GGML_LIBRARY" not in os.environ:
        return {}
    loop = getattr(ctypes.CDLL(os.environ["GGML_LIBRARY"]), function.replace("_k", "_K"))
    loop.argtypes = ctypes.c_void_p, ctypes.c_void_p, ctypes.c_int64
    addresses = source.ctypes.data, target.ctypes.data

    def run() -> np.ndarray:
        loop(*addresses, size)
        return target

    return {"ggml": run}


def _in_numpy(verb: str, array: np.ndarray, name: str) -> Work:
    gguf = INSTALLED["gguf"]
    kind = gguf.GGMLQuantizationType[name.upper()]
    rows = array.reshape(-1, gguf.GGML_QUANT_SIZES[kind][verb == "dequantize"] * 16)
    return lambda: getattr(gguf, verb)(rows, kind).ravel()


def _blocks(name: str, count: Count) -> np.ndarray:
    """Any bytes from 32 to 63 give normal scales."""
    nbytes = gl.Buffer.empty(count(4), name).nbytes
    return np.resize(np.random.default_rng(0).integers(32, 64, 99_991, "u1"), nbytes)


def dequantise(name: str, count: Count) -> Case:
    raw, out = _blocks(name, count), np.empty(count(4), "f4")
    peers = {"numpy": _in_numpy("dequantize", raw, name)}
    peers |= _ggml(f"dequantize_row_{name}", raw, out, out.size)
    ours = partial(gl.decode, raw, name, out=out)
    return Case(ours, peers, peers["numpy"], raw.nbytes + out.nbytes)


def quantise(name: str, count: Count) -> Case:
    weights, out = np.random.default_rng(0).standard_normal(count(4), "f4"), _blocks(name, count)
    peers = {"numpy": _in_numpy("quantize", weights, name)}
    peers |= _ggml(f"quantize_row_{name}_ref", weights, out, weights.size)
    ours = partial(gl.encode, weights, name, out=out)
    return Case(ours, peers, peers["numpy"], weights.nbytes + out.nbytes)


def largest(name: str, count: Count) -> Case:
    decoding, tensor = dequantise(name, count), gl.Buffer.wrap(_blocks(name, count), name)
    peers: dict[str, Work] = {k: lambda x=x: x().max() for k, x in decoding.peers.items()}
    return Case(partial(gl.max, tensor), peers, lambda: decoding.exact().max(), tensor.nbytes)


def camera(bits: int, count: Count) -> Case:
    pixels = np.random.default_rng(0).integers(0, 1 << bits, count(2), "u2")
    raw, out = gl.encode(pixels, f">uint{bits}p"), np.empty_like(pixels)

    def by_columns() -> np.ndarray:
        groups = raw.reshape(-1, bits // 2).astype("u2")
        for n, (byte, bit) in enumerate(divmod(bits * n, 8) for n in range(4)):
            out[n::4] = (groups[:, byte] << 8 | groups[:, byte + 1]) << bit >> 16 - bits
        return out

    peers: dict[str, Work] = {"numpy": by_columns}
    if codecs := INSTALLED.get("imagecodecs"):
        peers["imagecodecs"] = partial(codecs.packints_decode, raw, "u2", bits, out=out)
    ours = partial(gl.decode, raw, f">uint{bits}p", out=out)
    return Case(ours, peers, lambda: pixels, raw.nbytes + out.nbytes)


def radio(count: Count) -> Case:
    pairs = np.random.default_rng(0).integers(1, 999, 2 * count(8), "i2")
    out = np.empty(count(8), "c8")

    def copied() -> np.ndarray:
        np.copyto(out.view("f4"), pairs)
        return out

    ours = partial(gl.decode, pairs, "cint16", out=out)
    return Case(ours, {"numpy": copied}, lambda: copied().copy(), pairs.nbytes + out.nbytes)


_GGUF: dict[str, Callable[[Count], Case]] = {
    **{f"decode {x}": partial(dequantise, x) for x in ("q8_0", "q4_0", "q4_k", "q6_k", "mxfp4")},
    **{f"encode f4 as {x}": partial(quantise, x) for x in ("q8_0", "q4_0")},
    "max q4_0": partial(largest, "q4_0"),
}
CASES = {
    **(_GGUF if "gguf" in INSTALLED else {}),
    **{f"decode >uint{bits}p": partial(camera, bits) for bits in (10, 12)},
    "decode cint16": radio,
}
