import pytest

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
