"""64-bit ARM gives the same bits as this CPU, whose answers the other tests check.

Compiling is slow under an emulator, so each case is a kernel or two, chosen for what the two
architectures do differently.
"""

import subprocess

import pytest

from support.processes import ROOT, python

pytestmark = pytest.mark.arm

EMULATED = ROOT / ".venv/arm/python/bin/python-arm"

SCRIPT = """
import hashlib
import numpy as np, genlib as gl
rng = np.random.default_rng(0)
noise = np.frombuffer(rng.bytes(17 * 18 * 3 * 64), np.uint8)
halves = np.arange(65536, dtype=">u2")
a = np.ldexp(rng.integers(-2**52, 2**52, (31, 1003)) / 2**52, rng.integers(-20, 20, (31, 1003)))
for result in {}:
    result = np.array(result)
    if result.dtype.kind == "f":
        result[np.isnan(result)] = np.nan  # the sign of a NaN that arithmetic made is the CPU's
    print(result.dtype, hashlib.sha256(result.tobytes()).hexdigest()[:12])
"""

CASES = {
    "sums": "gl.sum(a.astype('>f4')), gl.sum(noise.view('i1')), gl.var(a, 1)",
    "extremes": "gl.nanmax(halves.view('>f2')), gl.argmin(a.astype('f4'), 0)",
    "codecs": "gl.decode(halves, '>bfloat16'), gl.decode(noise, '>int24'), gl.astype(a, 'f2')",
    "saturation": "gl.astype(a, 'int16', overflow='saturate'), gl.astype(a * 1e300, 'f4')",
    "blocks": "gl.decode(noise, 'mxfp4'), gl.decode(noise, 'q4_0'), gl.decode(noise, 'uint12p')",
    "selection": "gl.median(a.astype('f4')), gl.median(a, 1)",
    "maths": "np.exp(gl.lazy(a)).evaluate(), np.sin(gl.lazy(a.astype('f4'))).evaluate()",
}


@pytest.mark.parametrize("case", CASES)
def test_same_bits(case):
    script = SCRIPT.format(CASES[case])
    done = subprocess.run([EMULATED, "-c", script], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert done.stdout.strip() == python(script)
