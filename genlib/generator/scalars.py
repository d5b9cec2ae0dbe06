"""Writes typed expressions as scalar Python for CUDA.

Numba widens narrow integers, and the simulator computes with NumPy's scalars. With every
literal typed and every such result cast back, the two agree.
"""

from __future__ import annotations

import ast
from collections.abc import Mapping
from typing import ClassVar

import numpy as np

from genlib.generator.code import ATOM, BITWISE, Code, number, type_name
from genlib.spec import expr, types
from genlib.spec.expr import Expr
from genlib.spec.vocabulary import COMPARISONS, OPERATIONS

# What is not one of Python's operators: by operation, the first entry that has the operands'
# kind. The result is cast to the operation's type.
_SPELLINGS: dict[str, dict[str, str]] = {
    "add": {"b": "{0} | {1}"},
    "mul": {"b": "{0} & {1}", "c": "gpu.multiply({0}, {1})"},
    "truediv": {"c": "gpu.divide({0}, {1})"},
    "floordiv": {"iuf": "gpu.divmod_{family}({0}, {1})[0]"},
    "mod": {"iuf": "gpu.divmod_{family}({0}, {1})[1]"},
    "pow": {"f": "gpu.power({0}, {1})", "iu": "gpu.power_integers({0}, {1})"},
    "lshift": {"iu": "gpu.shift_left({0}, {1})"},
    "rshift": {"iu": "gpu.shift_right_{family}({0}, {1})"},
    "invert": {"b": "not {0}"},
    "abs": {"bu": "{0}", "if": "abs({0})", "c": "gpu.hypot({0}.real, {0}.imag)"},
    "real": {"c": "{0}.real", "biuf": "{0}"},
    "imag": {"c": "{0}.imag", "biuf": "0"},
    "complex_of": {"f": "complex({0}, {1})"},
    "sign": {"u": "{0} != 0", "if": "gpu.sign({0})"},
    "isnan": {"biu": "False"},
    "isinf": {"biu": "False", "f": "abs({0}) == inf"},
    "isfinite": {"biu": "True"},
    "difference": {"iu": "gpu.difference({0}, {1})"},
    "ldexp": {"c": "gpu.ldexp_complex({0}, {1})"},
    **{op: {"biu": "{0}"} for op in ("floor", "ceil")},
    **{op: {"b": "{0} & {1}", "iu": "min({0}, {1})"} for op in ("minimum", "fmin")},
    **{op: {"b": "{0} | {1}", "iu": "max({0}, {1})"} for op in ("maximum", "fmax")},
}
_FAMILIES = {"i": "signed", "u": "unsigned", "f": "floats"}
# These give their own type, or bool, in both Numba and NumPy.
_EXACT = ("where", "clip", "isnan", "isinf", "isfinite", "sum_error", "exponent", "ldexp")


class ScalarCode(Code):
    reserved: ClassVar = Code.reserved | {"bits", "complex", "gpu", "max"}

    def __init__(self, roots: list[Expr | None], indent: int) -> None:
        self._simplified: dict[Expr, Expr] = {}
        super().__init__([root and self._simplify(root) for root in roots], indent)

    def statement(self, before: str, value: Expr, after: str = "") -> str:
        return super().statement(before, self._simplify(value), after)

    def state(
        self, before: str, fields: Mapping[str, Expr], kind: str, width: int = 1, after: str = ""
    ) -> str:
        simple = {name: self._simplify(value) for name, value in fields.items()}
        return super().state(before, simple, kind, width, after)

    def _vector(self, value: Expr, width: int) -> str:
        return self._text(value)

    def _simplify(self, node: Expr) -> Expr:
        if node not in self._simplified:
            args = tuple(map(self._simplify, node.args))
            self._simplified[node] = _in_simpler_terms(Expr(node.op, node.type, args, node.detail))
        return self._simplified[node]

    def _spell(self, node: Expr) -> tuple[str, int]:
        if node.op == "literal" and node.type == "float16":
            with np.errstate(over="ignore"):
                return f"uint16({np.float16(node.detail).view(np.uint16):#x})", ATOM
        if node.op == "literal":
            return f"{type_name(node.type)}({number(node.detail)})", ATOM
        if node.op in ("name", "let", "call"):
            return super()._spell(node)
        if node.op in ("cast", "view", "round_to_odd"):
            spell = {"cast": _cast, "view": _view, "round_to_odd": _round_to_odd}[node.op]
            (x,) = node.args
            if node.op == "view" and {x.type, node.type} == {"float16", "uint16"}:
                return self._text(x, ATOM), ATOM
            is_bare = node.type != "bool" and types.kind(x.type) != "c"
            text = spell(self._text(x, 0 if is_bare else ATOM), x.type, node.type)
            return text, OPERATIONS["ne"].precedence if node.type == "bool" else ATOM
        return self._operation(node)

    def _operation(self, node: Expr) -> tuple[str, int]:
        kind = types.kind(node.args[-1 if node.op == "where" else 0].type)
        form = next((f for kinds, f in _SPELLINGS.get(node.op, {}).items() if kind in kinds), None)
        if node.op in ("lshift", "rshift") and _is_plain_shift(node):
            form = None
        if form is not None:
            is_call = form.startswith(("gpu.", "abs(", "min(", "max(")) and "}." not in form
            operands = [self._text(x, 0 if is_call else ATOM) for x in node.args]
            text, precedence = form.format(*operands, family=_FAMILIES.get(kind)), 0
        elif OPERATIONS[node.op].symbol:
            text, precedence = super()._spell(node)
            if node.op in COMPARISONS or kind in "bfc" or types.size(node.type) == 8:
                return text, precedence
        else:
            text = f"gpu.{node.op}({', '.join(map(self._text, node.args))})"
            if node.op in _EXACT:
                return text, ATOM
        return f"{type_name(node.type)}({text})", ATOM

    def _operand(self, node: Expr, position: int, at_least: int) -> str:
        operand = node.args[position]
        if operand.op == "literal" and node.op in BITWISE:
            return f"{type_name(operand.type)}({number(operand.detail, hexadecimal=True)})"
        return self._text(operand, at_least)


def from_bits(variable: str, carrier: str) -> str:
    """Source for what a carrier holds, given its bits: an unsigned integer, or a pair of them."""
    if carrier == "bool":
        return f"{variable} != 0"
    if carrier in types.NARROW_CARRIERS:
        return f"int32(int32({variable} << 8) >> 8)" if carrier == "int24" else variable
    return _view(variable, bits_type(carrier), carrier)


def to_bits(variable: str, carrier: str) -> str:
    if carrier == "bool":
        return f"uint8({variable})"
    return _view(variable, types.NARROW_CARRIERS.get(carrier, carrier), bits_type(carrier))


def bits_type(carrier: str) -> str:
    return f"uint{8 * types.size(types.NARROW_CARRIERS.get(carrier, carrier))}"


def _in_simpler_terms(node: Expr) -> Expr:
    """Rewrites what other operations can express. float16 is computed in float32."""
    op, args = node.op, node.args
    if op not in OPERATIONS or op == "where":
        return node
    x, kind = args[0], types.kind(args[0].type)
    if x.type == "float16":
        wide = [expr.cast(arg, "float32") for arg in args]
        return expr.cast(_in_simpler_terms(expr.apply(op, *wide)), node.type)
    if op == "abs2" and kind == "c":
        return expr.apply("add", *(_square(expr.apply(half, x)) for half in ("real", "imag")))
    if op in ("square", "abs2"):
        return _square(x)
    if op == "reciprocal" and kind in "iu":
        return expr.apply("where", expr.apply("eq", expr.apply("abs", x), 1), x, 0)
    if op == "reciprocal":
        return expr.apply("truediv", 1, x)
    if op == "difference" and not (kind in "iu" and types.size(x.type) == 8):
        return expr.apply("sub", *(expr.cast(arg, node.type) for arg in args))
    if op == "exponent" and kind == "c":
        real, imag = (expr.apply("abs", expr.apply(half, x)) for half in ("real", "imag"))
        return expr.apply(op, expr.apply("where", expr.apply("gt", real, imag), real, imag))
    if op == "mantissa":
        power = _in_simpler_terms(expr.apply("exponent", x))
        return expr.apply("ldexp", x, expr.apply("neg", power))
    return node


def _square(x: Expr) -> Expr:
    return expr.apply("mul", x, x)


def _is_plain_shift(node: Expr) -> bool:
    count = node.args[1]
    return count.op == "literal" and 0 <= count.detail < 8 * types.size(node.type)


def _cast(text: str, source: str, target: str) -> str:
    if source == "float16":
        text, source = f"gpu.widen_half({text})", "float32"
    if target == "bool":
        return f"{text} != 0"
    if types.kind(source) == "c" and types.kind(target) != "c":
        text, source = f"{text}.real", types.part(source)
    if source == target:
        return text
    if target == "float16":
        # An integer that float32 has to round is far beyond float16's range anyway.
        return f"gpu.narrow_to_half({text if types.kind(source) == 'f' else f'float32({text})'})"
    if types.kind(source) == "f" and types.kind(target) in "iu":
        return f"gpu.truncate_{target}({text})"
    if types.kind(target) == "c" and types.kind(source) != "c":
        text = _cast(text, source, types.part(target))
    return f"{target}({text})"


def _view(text: str, source: str, target: str) -> str:
    source, target = (name.replace("float16", "uint16") for name in (source, target))
    if source == target:
        return text
    if types.kind(source) == "c":
        return _view(f"gpu.bits_of_{source}({text})", bits_type(source), target)
    if types.kind(target) == "c":
        return f"gpu.{target}_of_bits({_view(text, source, bits_type(target))})"
    if "f" not in (types.kind(source), types.kind(target)):
        return f"{target}({text})"
    # Numba wants to see a cast there, even of a value that has the type already.
    if not (
        text.startswith(f"{source}(") and isinstance(ast.parse(text, mode="eval").body, ast.Call)
    ):
        text = f"{source}({text})"
    return f"{text}.view({target})"


def _round_to_odd(text: str, source: str, target: str) -> str:
    if source in ("int64", "uint64"):
        text = f"gpu.odd_float64_{_FAMILIES[types.kind(source)]}({text})"
    else:
        text = _cast(text, source, "float64")
    return text if target == "float64" else f"gpu.odd_float32({text})"
