"""The same answers from a CPU with no AVX2, F16C or SSE4."""

import pytest

from genlib.runtime.native import cpus
from support.depth import full_only, sweep
from support.processes import nested_pytest, python

BITS = """
import hashlib
rng = np.random.default_rng(0)
a = rng.standard_normal((301, 1003)) * 10.0 ** rng.integers(-2, 2, (301, 1003))
for dtype in {}:
    b = gl.astype(a, dtype)
    for result in (gl.sum(b), gl.sum(b, 0), gl.var(b, 1), gl.prod(b[:9], 0), gl.sum(b[:, :3], 1)):
        print(hashlib.sha256(result.tobytes()).hexdigest()[:12])
""".format(sweep([">f2", ">f4", ">f8", ">c8", ">c16", ">bfloat16"], ">f2"))


@full_only
def test_selection_with_avx2_alone():
    code = """
a = np.random.default_rng(0).permutation(400_001)
print(*(gl.median(a[a < n].astype(dtype)) for n in (999, 400_001) for dtype in ("f4", "f8")))
"""
    if "x86-64-v3" not in cpus.usable():
        pytest.skip("needs AVX2")
    assert (
        python(code, NUMBA_CPU_NAME="x86-64-v3", NUMBA_CPU_FEATURES="+avx,+avx2")
        == "499.0 499.0 200000.0 200000.0"
    )


@full_only
def test_same_bits():
    assert python(BITS, NUMBA_CPU_NAME="generic", GENLIB_NUM_THREADS=1) == python(BITS)


@full_only
@pytest.mark.parametrize(
    ("path", "tests"),
    [
        (
            "tests/api/test_codecs.py",
            {
                "test_every_bit_pattern": "float",
                "test_every_tie_rounds_to_even_and_only_once": "float16",
                "test_every_load_and_store_stage": "float16 or ibm32 or uint64",
            },
        ),
        (
            "tests/lanes/test_guard_pages.py",
            {"test_vectors": "int24 or float", "test_matrices": "test"},
        ),
        (
            "tests/blocks/test_block_formats.py",
            {"test_random_bytes_at_every_tail_length_between_guard_pages": "mxfp4 or uint14p"},
        ),
        ("tests/lanes/test_vocabulary.py", {"test_compiled": "test"}),
        ("tests/lanes/test_maths.py", {"test_accuracy": "test"}),
        ("tests/order/test_quantiles.py", {"test_hostile_orders": "f4 or f8"}),
    ],
)
def test_other_files_pass_there_too(path, tests):
    chosen = " or ".join(f"({name} and ({cases}))" for name, cases in tests.items())
    assert nested_pytest(path, "-k", chosen, NUMBA_CPU_NAME="generic") == (set(tests), set())
