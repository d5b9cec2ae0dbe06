import ast

import pytest
from hypothesis import given, strategies as st

from genlib.generator.code import Code, docstring, literal
from genlib.spec import expr
from genlib.spec.parse import Scope, parse_value

SCOPE = Scope({"x": expr.name("x", "float32"), "i": expr.name("i", "int16")})


@pytest.mark.parametrize(
    ("text", "rendered"),
    [
        ("x / 2 + i", "return x / 2 + float32(i)"),
        ("i / 2", "return float64(i) / 2"),
        ("x - (x - 1) - 2**-2", "return x - (x - 1) - 0.25"),
        ("(-2.0) ** x * -(x ** 2.5)", "return (-2.0) ** x * -x ** 2.5"),
        ("x ** 3", "return square(x) * x"),
        ("i & 255 == i >> 1", "return (i & 0xFF) == (i >> 1)"),
        ("where(i, 0, 1.5)", "return where(bool_(i), float64(0), float64(1.5))"),
        ("x ** 2 + x ** 0.5", "return square(x) + sqrt(x)"),
        ("(x + 1) * (x + 1)", "total = x + 1\nreturn total * total"),
        ("acc = x + 1\nx = acc * x\nx + acc", "acc_2 = x + 1\nx_2 = acc_2 * x\nreturn x_2 + acc_2"),
    ],
)
def test_rendering(text, rendered):
    node = parse_value(text, SCOPE)
    assert Code([node], 0).statement("return ", node) == rendered


NAMES = st.sampled_from(["x", "y", "old", "total"])


@given(st.lists(st.tuples(NAMES, NAMES, st.sampled_from("+-*"), NAMES), max_size=6))
def test_temporaries_never_overwrite_a_value_still_in_use(lines):
    program = [
        "old = y + 1",
        "total = old - 2",
        *(f"{to} = {a} {op} {b}" for to, a, op, b in lines),
    ]
    scope = Scope({name: expr.name(name, "int64") for name in "xy"})
    node = parse_value("\n".join([*program, "x - old + total"]), scope)
    written, rendered = {"x": 3, "y": 10}, {"x": 3, "y": 10}
    exec("\n".join([*program, "answer = x - old + total"]), written)
    exec(Code([node], 0).statement("answer = ", node), rendered)
    assert rendered["answer"] == written["answer"]


@given(st.text() | st.text("\"'\\\n\r\x00 {}N#a"))
def test_any_text_stays_text(text):
    (statement,) = ast.parse(docstring(text)).body
    assert "".join(statement.value.value.split()) == "".join(text.split())
    assert ast.literal_eval(literal(text)) == text
