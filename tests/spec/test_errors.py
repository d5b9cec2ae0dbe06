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
TEMPLATE = '[template.t]\nsource = "t.j2"\ndtypes = ["int8"]\n'


def function(name, body):
    return f'[function.{name}]\nargs = ["x"]\nbody = "{body}"\n'


MISTAKES = [
    (SUMSQ + 'finnish = "acc"', "[reduction.sumsq]: unknown key 'finnish'; did you mean 'finish'?"),
    (
        SUMSQ.replace("float32", "flaot32"),
        "[reduction.sumsq]: unknown dtype 'flaot32'; did you mean 'float32'?",
    ),
    (SUMSQ.replace('["float32", "int16"]', '"float"'), "dtypes must be a list"),
    (SUMSQ.replace('"0"', "0"), "identity must be a string or a table, not 0"),
    (SUMSQ.replace('identity = "0"', ""), "the key 'identity' is missing"),
    (SUMSQ.replace("x * x", "y"), "[reduction.sumsq] for int16: step: unknown name 'y'"),
    (SUMSQ.replace("a + b", "a + x"), "merge: unknown name 'x'"),
    (SUMSQ.replace("x * x", "sqare(x)"), "unknown function 'sqare'; did you mean 'square'?"),
    (SUMSQ.replace("x * x", "sqr(x)"), "unknown function 'sqr'; expected one of"),
    (SUMSQ.replace("x * x", "sinc(x)"), "unknown function 'sinc'; expected one of"),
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
    *(
        (SUMSQ + f'block = {{ size = 8, finish = "part", {keys} }}', message)
        for keys, message in [
            ('window = 2000, identity = "0", step = "part + x"', "window must be an integer"),
            ('window = 9, identity = "0", step = "maximum(part, x)"', "part must stay as it is"),
            ('window = 9, identity = "0", step = "part + part * x"', "part must stay as it is"),
        ]
    ),
    (PAIR, "several fields needs a `finish`"),
    (
        PAIR.replace('q = "b.q"', 'r = "b.q"'),
        "merge: gives the fields p, r, but the state has the fields p, q",
    ),
    (SUMSQ.replace("sumsq", '"../x"'), "'../x' cannot be a name"),
    (SUMSQ.replace("sumsq", "class"), "'class' cannot be a name"),
    (SUMSQ.replace("sumsq", "reduce"), "needs this name itself"),
    (
        SUMSQ + LERP.replace("lerp", "SumSq"),
        "the name is taken by genlib.toml:4: [reduction.sumsq]",
    ),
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
    (LERP + "params = { a = 1 }", ":7: [elementwise.lerp]: params: 'a' is also the name of an"),
    (LERP + "params = { out = 1 }", ":7: [elementwise.lerp]: params: 'out' already has a meaning"),
    (SUMSQ + "params.k = 1\nparams.window = 3", ":10: [reduction.sumsq]: params: 'window' already"),
    (SUMSQ + 'params = { k = "1" }', ":9: [reduction.sumsq]: params: k must be a 64-bit number"),
    (LERP + "domain = {}", ":7: [elementwise.lerp]: domain: is empty"),
    (LERP + "domain = { a = [1, 0] }", ":7: [elementwise.lerp]: domain: a is empty"),
    (LERP + "domain = { a = [0, nan] }", "a is empty"),
    (LERP + "domain = { a = [] }", "a must be [least, greatest]"),
    (LERP + "domain = { c = [0, 1] }", "unknown argument or parameter 'c'"),
    (LERP + "params.k = 2\ndomain.k = [0, 1]", ":8: [elementwise.lerp]: domain: k leaves out its"),
    (LERP + "rtol = -1", ":7: [elementwise.lerp]: rtol must be from 0"),
    (LERP + 'result = "q6_k"', ":7: [elementwise.lerp]: result: q6_k cannot be written"),
    (LERP.replace("body =", 'body.p = "a"\nbody.q =') + 'result.r = "int8"', ":8: [elementwise.le"),
    (
        LERP.replace("body =", 'body.p = "a"\nbody.q = "c"\nbody.r ='),
        ":7: [elementwise.lerp] for f",
    ),
    (SUMSQ + '[[reduction.sumsq.case]]\nvalues = ["int16"]\nstep = "y"', ":11: [reduction.sumsq.c"),
    (function("f", "f(x)"), ":5: [function.f]: body: a function cannot call itself: f -> f"),
    (function("f", "g(x)") + function("g", "1 + f(x)"), "cannot call itself: f -> g -> f"),
    (
        function("f0", "x")
        + "".join(function(f"f{n + 1}", f"f{n}(x) + f{n}(-x)") for n in range(99)),
        ":38: [function.f11]: body: its calls expand to",
    ),
    (
        function("f0", "x")
        + "".join(function(f"f{n + 1}", f"f{n}(x)") for n in range(999))
        + SUMSQ.replace("x * x", "f999(x)"),
        "the expression is nested more than 100 deep",
    ),
    (function("f", "x + y"), ":5: [function.f]: body: unknown name 'y'"),
    (function("f", "y = x"), "the last line must be an expression"),
    (function("exp", "x"), ":3: [function.exp]: 'exp' already has a meaning"),
    (function("f", "x") + SUMSQ.replace("x * x", "f(x, x)"), ":10: [reduction.sumsq] for int16: s"),
    (
        function("f", "x & 1") + SUMSQ.replace("x * x", "f(x)"),
        "step: in genlib.toml:5: [function.f]",
    ),
    (TEMPLATE + 'check = "run"', ":6: [template.t]: check: t.j2 defines no 'run'"),
    (TEMPLATE + 'gives = "row"', ":6: [template.t]: gives: t.j2 must define _row(x, out, length)"),
    (TEMPLATE + 'gives = "rows"', "did you mean 'row'"),
    (TEMPLATE + 'args = ["x"]', ":6: [template.t]: args: is for a function of rows"),
    ("[reductions.x]", "unknown key 'reductions'; did you mean 'reduction'?"),
    ("[reduction.x", "line 3"),
    ('include = ["absent.toml"]', "No such file"),
]


@pytest.mark.parametrize(("declarations", "message"), MISTAKES, ids=[m for _, m in MISTAKES])
def test_mistake(tmp_path, declarations, message):
    write(tmp_path, declarations + "\n", t="")
    before = snapshot(tmp_path)
    status, output = run(tmp_path, "generate")
    assert status == 2 and message in output and ".toml" in output and output.count("\n") == 1
    assert snapshot(tmp_path) == before


@pytest.mark.parametrize("package", ["../up", "a..b", "a-b", "", "/root", "genlib"])
def test_package_must_be_a_module_name(tmp_path, package):
    write(tmp_path, package=package)
    status, output = run(tmp_path, "generate")
    assert status == 2 and "package" in output
