"""Decode and reduce big-endian bytes where they lie."""

import math
import struct

import genlib as gl
import genlib_kernels

wave = [round(30_000 * math.sin(n / 5)) for n in range(1000)]
raw = struct.pack(f">{len(wave)}h", *wave)
samples = gl.Buffer.wrap(raw, ">int16")

print("bytes        ", raw[:12].hex(" ", 2), "...")
print("decoded      ", gl.decode(raw, ">int16", to="float32", count=6), "...")
print("min, max     ", *gl.minmax(samples))
print("sum          ", gl.sum(samples), "(Python says", f"{sum(wave)})")
print("monotonic_sum", genlib_kernels.monotonic_sum(">int16", raw))
print("peak per 250 ", gl.max(samples.reshape(4, 250), axis=1))
