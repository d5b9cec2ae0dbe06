"""The same answers from a CPU with no AVX2, F16C or SSE4."""

from support.processes import ROOT, finish, python, start

BITS = """
import hashlib
rng = np.random.default_rng(0)
a = rng.standard_normal((301, 1003)) * 10.0 ** rng.integers(-2, 2, (301, 1003))
for dtype in (">f2", ">f4", ">c16"):
    b = gl.astype(a, dtype)
    for result in (gl.sum(b), gl.sum(b, 0), gl.var(b, 1), gl.prod(b[:9], 0), gl.sum(b[:, :3], 1)):
        print(hashlib.sha256(result.tobytes()).hexdigest()[:12])
"""


def test_same_bits():
    assert python(BITS, NUMBA_CPU_NAME="generic", GENLIB_NUM_THREADS=1) == python(BITS)


def test_codecs_and_guard_pages():
    chosen = "(bit_pattern and float) or (tie and float16) or (stage and ibm32)"
    chosen += (
        " or (test_vectors and (int24 or float16 or float64)) or test_matrices or test_vocabulary"
    )
    files = [
        "tests/runtime/test_codecs.py",
        "tests/lanes/test_guard_pages.py",
        "tests/lanes/test_vocabulary.py",
    ]
    options = ["-q", "-p", "no:cacheprovider", "-k", chosen]
    assert " passed" in finish(
        start("-m", "pytest", *options, *files, cwd=ROOT, NUMBA_CPU_NAME="generic")
    )
