"""Every slip in the settings is one line that names the file, the table and the cause."""

import pytest

from support.projects import SUMSQ, run, snapshot, write

LERP = '[elementwise.lerp]\ndtypes = ["float"]\nargs = ["a", "b"]\nbody = "a + b"\n'
Q15 = '[format.q15]\ncarrier = "int16"\nvalue = "float32"\ndecode = "raw / 32768"\n'
PAIR = (
    SUMSQ.replace('"0"', '{ p = "0", q = "0" }')
    .replace('"acc + x * x"', '{ p = "x", q = "acc.q" }')
    .replace('"a + b"', '{ p = "a.p", q = "b.q" }')
)

MISTAKES = [
    (SUMSQ + 'finnish = "acc"', "[reduction.sumsq]: unknown key 'finnish'; did you mean 'finish'?"),
    (
        SUMSQ.replace("float32", "flaot32"),
        "[reduction.sumsq]: unknown dtype 'flaot32'; did you mean 'float32'?",
    ),
    (SUMSQ.replace('["float32", "int16"]', '"float"'), "dtypes must be a list"),
    (SUMSQ.replace('"0"', "0"), "identity must be a string or a table, not 0"),
    (SUMSQ.replace('merge = "a + b"', ""), "the key 'merge' is missing"),
    (SUMSQ.replace("x * x", "y"), "[reduction.sumsq] for int16: step: unknown name 'y'"),
    (SUMSQ.replace("a + b", "a + x"), "merge: unknown name 'x'"),
    (SUMSQ.replace("x * x", "sqr(x)"), "unknown function 'sqr'; did you mean 'sqrt'?"),
    (SUMSQ.replace("x * x", "np.abs(x)"), "bare names"),
    (SUMSQ.replace("x * x", "minimum(x)"), "minimum takes 2 argument(s), not 1"),
    (SUMSQ.replace("x * x", "(x & 1)"), "for float32: step: & is not defined for float64"),
    (SUMSQ.replace("x * x", "(x if x else 0)"), "write where("),
    (SUMSQ.replace("x * x", "x *"), "is not valid Python"),
    (SUMSQ.replace("x * x", "'x'"), "is not allowed"),
    (SUMSQ.replace("x * x", "9**9**9"), "too large"),
    (SUMSQ.replace("x * x", "1 / 0"), "division by zero"),
    (SUMSQ.replace("x * x", "x" + " + x" * 5000), "nested more than 100"),
    (SUMSQ.replace('"0"', '"inf"'), "for int16: identity: inf does not fit in int64"),
    (SUMSQ + 'result = "f32"', "result: unknown type 'f32'"),
    (SUMSQ + 'like = "sumsq"', "leads back here"),
    (SUMSQ + 'reference = "np.sum("', "reference: is not a Python expression"),
    (SUMSQ + "block = { size = 0 }", "size must be an integer"),
    (PAIR, "several fields needs a `finish`"),
    (
        PAIR.replace('q = "b.q"', 'r = "b.q"'),
        "merge: gives the fields p, r, but the state has the fields p, q",
    ),
    (SUMSQ.replace("sumsq", '"../x"'), "'../x' cannot be a name"),
    (SUMSQ.replace("sumsq", "class"), "'class' cannot be a name"),
    (SUMSQ.replace("sumsq", "reduce"), "needs this name itself"),
    (SUMSQ + LERP.replace("lerp", "SumSq"), "the name is taken by genlib.toml: [reduction.sumsq]"),
    (LERP.replace('"b"]', '"out"]'), "args: 'out' already has a meaning"),
    (LERP.replace('"b"]', '"a"]'), "'a' is listed twice"),
    (SUMSQ + 'combine = "a + b"\n' + LERP.replace("lerp", "sumsq_methods"), "`combine` generates"),
    (LERP.replace("a + b", "1"), "uses none of its arguments"),
    (Q15.replace("q15", "float32"), "NumPy already has a type"),
    (Q15.replace("q15", "ibm32"), "ibm32 is a built-in format"),
    (Q15.replace("q15", "real"), "name of a group"),
    (Q15.replace("int16", "int33"), "[format.q15]: unknown carrier 'int33'"),
    (Q15.replace("raw /", "x /"), "decode: unknown name 'x'"),
    (Q15 + "dlpack = 256", "dlpack must be from 0 to 255"),
    (Q15 + "min = 1\nmax = 0", "min, 1, is above max, 0"),
    (
        '[template.t]\nsource = "../t.j2"\ndtypes = ["int8"]',
        "[template.t]: unknown template '../t.j2'",
    ),
    ("[reductions.x]", "unknown key 'reductions'; did you mean 'reduction'?"),
    ("[reduction.x", "line 3"),
    ('include = ["absent.toml"]', "No such file"),
]


@pytest.mark.parametrize(("declarations", "message"), MISTAKES, ids=[m for _, m in MISTAKES])
def test_mistake(tmp_path, declarations, message):
    write(tmp_path, declarations + "\n")
    before = snapshot(tmp_path)
    status, output = run(tmp_path, "generate")
    assert status == 2 and message in output and ".toml" in output and output.count("\n") == 1
    assert snapshot(tmp_path) == before


@pytest.mark.parametrize("package", ["../up", "a..b", "a-b", "", "/root", "genlib"])
def test_package_must_be_a_module_name(tmp_path, package):
    write(tmp_path, package=package)
    status, output = run(tmp_path, "generate")
    assert status == 2 and "package" in output
