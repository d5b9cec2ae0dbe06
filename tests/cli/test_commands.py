import pytest

from support.depth import examples
from support.processes import genlib
from support.projects import SUMSQ, run, snapshot, write

ONE_FORMAT = SUMSQ.replace('"float32", "int16"', '"float32"')


def test_list(tmp_path):
    output = run(tmp_path, "list")[1]
    assert "ibm32           4-byte float64" in output and "argmax          real, bool" in output
    write(tmp_path)
    assert run(tmp_path, "list") == (0, "kernels\n\nReductions\n  sumsq           int16, float32\n")


def test_show(tmp_path):
    output = run(tmp_path, "show", "sum", ">f4")[1]
    assert (
        "_sum_last = row_kernel(" in output
        and "def _sum_merge(" in output
        and "_prod" not in output
    )
    assert "def _decode(" in run(tmp_path, "show", "decode", "IBM32")[1]
    assert "_quantile_row = " in run(tmp_path, "show", "median", "bfloat16")[1]
    assert "sum_last:" in run(tmp_path, "show", "sum", "int8", "--asm")[1]
    for args, message in (
        (("summ", "f4"), "did you mean 'sum'"),
        (("sum", "flaot32"), "'float32'"),
        (("max", "c8"), "not generated for complex64"),
    ):
        status, output = run(tmp_path, "show", *args)
        assert status == 2 and message in output
    write(tmp_path)
    assert genlib(tmp_path, "show", "sumsq", "i2") == (
        1,
        "Error: kernels is out of date; run: genlib generate\n",
    )
    run(tmp_path, "generate")
    assert "return acc + x * x" in genlib(tmp_path, "show", "sumsq", "i2")[1]


def test_show_a_form(tmp_path):
    output = run(tmp_path, "show", "max", "i2", "--form", "rolling")[1]
    assert "def _max_merge(" in output and "def window_row_kernel(" in output
    assert "def running_" not in output
    assert "tallied_row_kernel:" in run(tmp_path, "show", "sum", "i2", "--form=masked", "--asm")[1]
    status, output = run(tmp_path, "show", "decode", "i2", "--form", "rolling")
    assert status == 2 and "only a reduction" in output


@pytest.mark.parametrize(
    ("file", "old", "new", "form"),
    [
        ("_scans.py", "ring + slot + 1", "ring + slot", "rolling"),
        ("_scans.py", "spread(acc, width - 1,", "spread(acc, 0,", "cumulative"),
        ("_groups.py", "range(row, row + run)", "range(row, row + 1)", "grouped"),
        ("_tallies.py", "(after, acc[1] + 1), acc)", "(after, acc[1]), (after, acc[1]))", "masked"),
    ][examples(3, 0) :],
)
def test_verify_finds_a_fault_in_any_form(tmp_path, file, old, new, form):
    write(tmp_path, ONE_FORMAT)
    run(tmp_path, "generate")
    path = tmp_path / "kernels" / file
    path.write_text(path.read_text().replace(old, new))
    status, output = genlib(tmp_path, "verify")
    assert status == 1 and f"FAILED sumsq on float32: {form}, shape" in output


def test_init_never_overwrites(tmp_path):
    (tmp_path / "README.md").write_text("mine")
    status, output = run(tmp_path, "init", ".")
    assert status == 2 and "README.md" in output and snapshot(tmp_path) == {"README.md": b"mine"}


@pytest.mark.parametrize(
    ("folder", "package"),
    [("Mes Données", "mes_donnees"), ("3d", "my_3d"), ("json", "my_json"), ("核", "kernels")],
)
def test_init_finds_a_package_name_for_any_folder(tmp_path, folder, package):
    assert run(tmp_path, "init", folder)[0] == run(tmp_path / folder, "generate")[0] == 0
    assert (tmp_path / folder / package / "__init__.py").exists()


@pytest.mark.parametrize(
    ("declarations", "message"),
    [
        (
            ONE_FORMAT.replace("a + b", "a - b"),
            "FAILED sumsq on float32: little-endian, aligned, shape (2,)",
        ),
        (ONE_FORMAT + 'alert = "True"\nerror = "always"', "nothing was compared"),
        (ONE_FORMAT + 'finish = "acc * 1e-9"\nreference = "np.sum(x * x) * 3e-9"', "FAILED sumsq"),
        (ONE_FORMAT + 'finish = "acc + ddof"\nreference = "np.sum(x * x) - ddof"', "ddof 1"),
        (ONE_FORMAT + 'reference = "np.nansum(x * x)"', "x = [nan]"),
        (ONE_FORMAT.replace('"0"', '"1"'), "the declaration, element by element, gives 4.0625"),
        (
            '[elementwise.half]\ndtypes = ["int8"]\nbody = "x // 2"\nreference = "np.trunc(x / 2)"',
            "FAILED half on int8",
        ),
        (
            '[format.q7]\ncarrier = "int8"\nvalue = "float32"\n'
            'decode = "raw / 128"\nencode = "x * 127"',
            "FAILED format q7: encoding",
        ),
        ('[template.t]\nsource = "t.j2"\ndtypes = ["int8"]', "raises NameError"),
    ][:: examples(4, 1)],
)
def test_verify_shows_a_small_failing_input(tmp_path, declarations, message):
    write(tmp_path, declarations + "\n", t="undefined")
    run(tmp_path, "generate")
    status, output = genlib(tmp_path, "verify")
    assert status == 1 and message in output and "0 passed, 1 failed" in output


def test_verify_reports_a_broken_reference_as_a_settings_error(tmp_path):
    write(tmp_path, ONE_FORMAT + 'reference = "np.summ(x)"\n')
    run(tmp_path, "generate")
    status, output = genlib(tmp_path, "verify")
    assert status == 2 and "[reduction.sumsq]: reference: AttributeError" in output
    assert "did you mean 'sumsq'" in genlib(tmp_path, "verify", "sumsqr")[1]
