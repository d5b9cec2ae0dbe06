"""`genlib verify` must fail what is wrong, with a small input, and pass what is right."""

import re
import shutil

import pytest

from support.depth import examples, full_only
from support.processes import ROOT, genlib
from support.projects import SUMSQ, build, run, write

ONE_FORMAT = SUMSQ.replace('"float32", "int16"', '"float32"')


def verified_with_a_fault(folder, loops, old, new):
    """By a copy of genlib, which `python -m` finds first."""
    path = shutil.copytree(ROOT / "genlib", folder / "genlib") / f"loops/{loops}.py"
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))
    return genlib(folder, "verify", GENLIB_CACHE_DIR=folder / "cache")


@full_only
@pytest.mark.parametrize(
    ("file", "old", "new", "form"),
    [
        ("scans", "ring + slot + 1", "ring + slot", "rolling"),
        ("scans", "spread(acc, width - 1,", "spread(acc, 0,", "cumulative"),
        ("groups", "range(row, row + run)", "range(row, row + 1)", "grouped"),
        ("tallies", "(after, acc[1] + 1), acc)", "(after, acc[1]), (after, acc[1]))", "masked"),
    ][examples(3, 0) :],
)
def test_verify_finds_a_fault_in_any_form(tmp_path, file, old, new, form):
    write(tmp_path, ONE_FORMAT)
    run(tmp_path, "generate")
    status, output = verified_with_a_fault(tmp_path, file, old, new)
    assert status == 1 and f"FAILED sumsq on float32: {form}, shape" in output


@full_only
def test_verify_finds_a_lane_that_is_lost_only_in_a_run_of_labels(tmp_path):
    """Other elements tie with any that ordinary data loses."""
    peak = ONE_FORMAT.replace("acc + x * x", "maximum(acc, x)").replace("a + b", "maximum(a, b)")
    write(tmp_path, peak.replace('"0"', '"-inf"'))
    run(tmp_path, "generate")
    lossy = "merge_lanes(lanes.where(abi.live(width, width - 1), acc, fold.identity()))"
    status, output = verified_with_a_fault(tmp_path, "groups", "merge_lanes(acc)", lossy)
    assert status == 1 and "FAILED sumsq on float32: grouped, in runs of 64" in output


@full_only
@pytest.mark.parametrize(
    ("declarations", "message"),
    [
        (
            ONE_FORMAT.replace("a + b", "a - b") + "ordered = true",
            "merge(identity, a) finishes as -",
        ),
        (ONE_FORMAT + 'alert = "True"\nerror = "always"', "nothing was compared"),
        (ONE_FORMAT + 'finish = "acc * 1e-9"\nreference = "np.sum(x * x) * 3e-9"', "FAILED sumsq"),
        (ONE_FORMAT + 'finish = "acc + ddof"\nreference = "np.sum(x * x) - ddof"', "ddof = 1"),
        (ONE_FORMAT + 'reference = "np.nansum(x * x)"', "x = [nan]"),
        (
            SUMSQ.replace('"float32", "int16"', '"uint8"').replace("x * x", "(x != 0)")
            + 'block = { size = 99, window = 999, identity = "0", step = "part + (x != 0)", '
            'finish = "part" }',
            "a window of 999",
        ),
        (ONE_FORMAT.replace('"0"', '"1"'), "`identity` is not neutral"),
        (
            '[elementwise.half]\ndtypes = ["int8"]\nbody = "x // 2"\nreference = "np.trunc(x / 2)"',
            "FAILED half on int8",
        ),
        (
            '[format.q7]\ncarrier = "int8"\nvalue = "float32"\n'
            'decode = "raw / 128"\nencode = "x * 127"',
            "FAILED format q7: encoding",
        ),
        ('[template.t]\nsource = "t.j2"\ndtypes = ["int8"]', "raises ZeroDivisionError"),
    ][:: examples(4, 1)],
)
def test_verify_shows_a_small_failing_input(tmp_path, declarations, message):
    write(tmp_path, declarations + "\n", t="1 / 0")
    run(tmp_path, "generate")
    status, output = genlib(tmp_path, "verify")
    assert status == 1 and message in output and "0 passed, 1 failed" in output


def test_verify_reports_a_broken_reference_as_a_settings_error(tmp_path):
    write(tmp_path, ONE_FORMAT + 'reference = "np.summ(x)"\n')
    run(tmp_path, "generate")
    status, output = genlib(tmp_path, "verify")
    assert status == 2 and "[reduction.sumsq]: reference: AttributeError" in output
    assert "did you mean 'sumsq'" in genlib(tmp_path, "verify", "sumsqr")[1]


def elementwise(body, reference, more=""):
    parts = f'body = "{body}"\nreference = "{reference}"'
    return f'[elementwise.f]\ndtypes = ["float32"]\n{parts}\n{more}\n'


def reduction(identity, step, merge, more=""):
    parts = f'identity = "{identity}"\nstep = "{step}"\nmerge = "{merge}"'
    return f'[reduction.f]\ndtypes = ["float32"]\n{parts}\n{more}\n'


SOFTPLUS = "np.logaddexp(0, x.astype('f8'))"
LOGSUMEXP = """
[reduction.f]
dtypes = ["float64"]
identity = { top = "-inf", scaled = "0" }
lift = { top = "x", scaled = "1" }
merge = '''
top = maximum(a.top, b.top)
from_a = a.scaled * where(a.top == top, 1, exp(a.top - top))
scaled = from_a + b.scaled * where(b.top == top, 1, exp(b.top - top))
'''
finish = "acc.top + log(acc.scaled)"
reference = "np.logaddexp.reduce(x.astype('f8'))"
"""
FAULTS = [
    (
        elementwise("where(x > 1000, x, log1p(exp(x)))", SOFTPLUS),
        r"x = \d{2,3}\.\d*\n.* gives inf\n",
    ),
    (
        reduction("0", "maximum(acc, x)", "maximum(a, b)", 'reference = "x.max()"'),
        r"x = \[-\S+\]\n",
    ),
    (reduction("start", "acc + x", "a + b", "params.start = 0.0"), r"neutral\n.*\n +start = 1.25"),
    (reduction("0", "acc + x", "maximum(a, b)"), "`identity` is not neutral"),
    (reduction("0", "acc + x", "where(a * b == 0, a + b, (a + b) / 2)"), "is not associative"),
    (elementwise("log(1 + x)", "np.log1p(x)"), r"x = -?0\.0"),
    (elementwise("x * float16(k)", "x * k", "params.k = 1.0"), "k = "),
    (elementwise("where(abs(x - 3.3) < 0.01, 0, x)", "x", "domain.x = [0, 9]"), r"x = 3\.[23]"),
    (elementwise("x * 1.001", "x", "rtol = 1e-4"), "tolerance is 0.0001; `rtol`"),
    (
        LOGSUMEXP.replace("log(acc.scaled)", "log(acc.scaled) + (count > 9999) * 1e-8"),
        r"shape \(1700003,\)",
    ),
    (
        reduction("0", "acc + x", "a + b", 'reference = "x.sum()"').replace("32", "64")
        + 'finish = "acc * (1 + (count > 9999) * 1e-12)"',
        r"shape \(1700003,\)",
    ),
    (elementwise("x", "x", "domain.x = [1e50, 1e60]"), "the domain of x holds no float32"),
    (
        reduction(
            "0",
            "acc + x",
            "a + b",
            'reference = "x.sum()"\nfinish = "acc + (count > 9999) * 1e4"',
        ),
        r"shape \(1700003,\)",
    ),
]


@pytest.mark.parametrize(("declarations", "pattern"), FAULTS[: examples(3, 99)])
def test_a_fault_is_found(tmp_path, declarations, pattern):
    build(tmp_path, declarations)
    status, output = run(tmp_path, "verify")
    assert status == 1 and re.search(pattern, output), output


@full_only
def test_what_is_right_passes_though_its_reference_is_fragile(tmp_path):
    sound = [
        LOGSUMEXP,
        elementwise("log1p(exp(x))", SOFTPLUS, "domain.x = [-inf, 80]"),
        elementwise("x * 1.001", "x", "rtol = 2e-3\ndomain.x = [-1e30, 1e30]"),
        elementwise(
            "hypot(x, y)",
            "np.sqrt(x * x + y * y)",
            'args = ["x", "y"]\ndomain.y = [0, 1e38]\ndomain.x = [0, 1e38]',
        ),
        elementwise(
            "tanh(x)",
            "(np.exp(x) - np.exp(-x)) / (np.exp(x) + np.exp(-x))",
            "domain.x = [1e-9, 1e30]",
        ),
    ]
    build(tmp_path, "".join(x.replace(".f]", f".f{n}]") for n, x in enumerate(sound)))
    assert run(tmp_path, "verify") == (0, "5 passed, 0 failed\n")


@pytest.mark.parametrize(
    ("check", "source", "message"),
    [
        ("", "", "IMPORTED t on int8: it has no `check`"),
        ("", "", "0 passed, 0 failed, 1 only imported"),
        ("sound", "def sound(): assert True", "1 passed, 0 failed\n"),
        ("sound", "def sound(): return 1 > 2", "FAILED t on int8: sound() returns False"),
        ("sound", "def sound():\n    assert 1 > 2", "raises AssertionError: assert 1 > 2"),
    ],
)
def test_a_templates_check(tmp_path, check, source, message):
    build(
        tmp_path, f'[template.t]\nsource = "t.j2"\ndtypes = ["int8"]\ncheck = "{check}"', t=source
    )
    assert message in run(tmp_path, "verify")[1]
