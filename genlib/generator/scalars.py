"""Writes typed expressions as scalar Python for CUDA.

Numba widens narrow integers, and the simulator computes with NumPy's scalars. With every
literal typed and every such result cast back, the two agree.
"""

from __future__ import annotations

import ast
import itertools
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import ClassVar

import numpy as np

from genlib.generator.code import ATOM, BITWISE, Code, number, type_name
from genlib.spec import compounds, expr, types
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
    "pow": {"iu": "gpu.power_integers({0}, {1})"},
    "lshift": {"iu": "gpu.shift_left({0}, {1})"},
    "rshift": {"iu": "gpu.shift_right_{family}({0}, {1})"},
    "invert": {"b": "not {0}"},
    "abs": {"bu": "{0}", "if": "abs({0})"},
    "real": {"c": "{0}.real", "biuf": "{0}"},
    "imag": {"c": "{0}.imag", "biuf": "0"},
    "complex_of": {"f": "complex({0}, {1})"},
    "isnan": {"biu": "False"},
    "_muladd": {"f": "{0} * {1} + {2}"},  # which the compiler fuses
    "_rarely": {"f": "{1} if {0} else {2}"},
    **{f"_c_{name}": {"f": f"gpu.{name}({{0}})"} for name in ("sin", "cos", "tan")},
    **{op: {"biu": "{0}"} for op in ("floor", "ceil")},
    "minimum": {"b": "{0} & {1}", "iu": "min({0}, {1})"},
    "maximum": {"b": "{0} | {1}", "iu": "max({0}, {1})"},
}
_COMPOUND = re.compile(rf"\b_({'|'.join(compounds.DEFINITIONS)})_({'|'.join(types.VALUE_TYPES)})\(")
_FAMILIES = {"i": "signed", "u": "unsigned", "f": "floats"}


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
        """float16 is computed in float32."""
        if node not in self._simplified:
            is_computed = node.op in OPERATIONS and node.op not in ("where", "nan_to_num")
            if is_computed and node.args[0].type == "float16":
                wide = expr.apply(node.op, *(expr.cast(x, "float32") for x in node.args))
                simple = self._simplify(expr.cast(wide, node.type))
            else:
                simple = replace(node, args=tuple(map(self._simplify, node.args)))
            self._simplified[node] = simple
        return self._simplified[node]

    def _spell(self, node: Expr) -> tuple[str, int]:
        if node.op == "literal" and node.type == "float16":
            with np.errstate(over="ignore"):
                return f"uint16({np.float16(node.detail).view(np.uint16):#x})", ATOM
        if node.op == "literal":
            return f"{type_name(node.type)}({number(node.detail)})", ATOM
        if node.op == "table":
            entries = (self._spell(Expr("literal", node.type, (), x))[0] for x in node.detail)
            return f"({', '.join(entries)},)", ATOM
        array = node.args[0] if node.op == "lookup" else node
        if array.op == "name" and array.detail.startswith("block."):
            index = "0" if array is node else self._text(node.args[1])
            return f"_field_{array.detail.removeprefix('block.')}(block, {index})", ATOM
        if node.op in ("name", "let", "call", "lookup"):
            return super()._spell(node)
        if node.op in ("cast", "view", "round_to_odd"):
            spell = {"cast": _cast, "view": _view, "round_to_odd": _round_to_odd}[node.op]
            (x,) = node.args
            if node.op == "view" and {x.type, node.type} == {"float16", "uint16"}:
                return self._text(x, ATOM), ATOM
            is_bare = node.type != "bool" and types.kind(x.type) != "c"
            text = spell(self._text(x, 0 if is_bare else ATOM), x.type, node.type)
            return text, OPERATIONS["ne"].precedence if node.type == "bool" else ATOM
        if compounds.is_compound(node):
            return f"_{node.op}_{node.args[0].type}({', '.join(map(self._text, node.args))})", ATOM
        return self._operation(node)

    def _operation(self, node: Expr) -> tuple[str, int]:
        kind = types.kind(node.args[-1 if node.op in ("where", "_rarely") else 0].type)
        form = next((f for kinds, f in _SPELLINGS.get(node.op, {}).items() if kind in kinds), None)
        if node.op in ("lshift", "rshift") and _is_plain_shift(node):
            form = None
        if node.op == "mul" and kind == "f":
            factors = ", ".join(map(self._text, node.args))
            return f"gpu.times{8 * types.size(node.type)}({factors})", ATOM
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
            if node.op in ("where", "isnan"):  # of the right type in both Numba and NumPy
                return text, ATOM
        return f"{type_name(node.type)}({text})", ATOM

    def _operand(self, node: Expr, position: int, at_least: int) -> str:
        operand = node.args[position]
        if operand.op == "literal" and node.op in BITWISE:
            return f"{type_name(operand.type)}({number(operand.detail, hexadecimal=True)})"
        return self._text(operand, at_least)


class FoldCode(ScalarCode):
    """The body of one of a reduction's parts. See `gpu.ReductionParts` for what they are given."""

    reserved: ClassVar = ScalarCode.reserved | {
        *("a", "b", "params", "result", "values"),
        *("seconds", "size", "thirds", "whole"),
    }

    def __init__(
        self, roots: Iterable[Expr | None], args: Sequence[str] = (), later: Sequence[str] = ()
    ) -> None:
        """A block's `later` variables hold the second element of each argument, then the third."""
        super().__init__(list(roots), 4)
        self._carriers = {*args, *later} if later else set()  # which arrive decoded already
        at, samples = len(args), itertools.product(("seconds", "thirds"), range(len(args)))
        self._given = {"index": f"values[{at}]", "index_step": f"(seconds[{at}] - values[{at}])"}
        self._given |= {name: f"values[{n}]" for n, name in enumerate(args)}
        self._given |= {name: f"{x}[{n}]" for name, (x, n) in zip(later, samples, strict=False)}

    def _spell(self, node: Expr) -> tuple[str, int]:
        if (
            node.op == "call"
            and node.args[0].op == "name"
            and node.args[0].detail in self._carriers
        ):
            return self._spell(node.args[0])
        if node.op == "name" and node.detail in self._given:
            return self._given[node.detail], ATOM
        if node.op == "name" and "." in node.detail:
            owner, field = node.detail.split(".")
            return f"{owner}.{attribute(field)}", ATOM
        if node.op == "param":
            word = f"params[{node.detail[0]}]"
            return f"({word} != 0)" if node.type == "bool" else _view(
                word, "int64", node.type
            ), ATOM
        return super()._spell(node)


def attribute(field: str) -> str:
    """A field's name in a named tuple. Numba would take `index` for the tuple's method."""
    return field + "_" * field.startswith("index")


def compounds_in(code: str) -> dict[str, Expr]:
    """The signature and value of each compound function that `code` calls, however indirectly."""
    found, pending = {}, [code]
    while pending:
        for op, name in _COMPOUND.findall(pending.pop()):
            signature = f"_{op}_{name}({', '.join(compounds.PARAMETERS[: OPERATIONS[op].arity])})"
            if signature not in found:
                found[signature] = value = compounds.expand(op, name)
                pending.append(ScalarCode([value], 0).statement("", value))
    return dict(sorted(found.items()))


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


def from_words(words: Sequence[str], value_type: str) -> str:
    """Source for the value whose bits were stored in one 64-bit word, or in two."""
    if len(words) > 1:
        return from_bits(f"({', '.join(words)})", value_type)
    (word,), bits = words, bits_type(value_type)
    return from_bits(word if bits == "uint64" else f"{bits}({word})", value_type)


def bits_type(carrier: str) -> str:
    return f"uint{8 * types.size(types.NARROW_CARRIERS.get(carrier, carrier))}"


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
