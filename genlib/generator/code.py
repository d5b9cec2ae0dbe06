"""Writes typed expressions as lines of Python over `lanes`."""

from __future__ import annotations

import ast
import itertools
import math
import textwrap
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import ClassVar

from genlib.spec import types
from genlib.spec.expr import Expr, variables, walk
from genlib.spec.maps import KERNEL_ORDER, Port
from genlib.spec.vocabulary import OPERATIONS, RESERVED

LINE_LENGTH = 100
ATOM = 100
BITWISE = ("and", "or", "xor")
_LANES_NAMES = frozenset(
    {
        *RESERVED,
        *types.VALUE_TYPES,
        *types.NARROW_CARRIERS,
        "bool_",
        "view",
        "round_to_odd",
        "Vector",
    }
) - {"abs", "bool"}
# The templates' own variables, which an author's temporaries must not overwrite.
_RESERVED = _LANES_NAMES | {
    *("abi", "abs", "inf", "lanes", "min", "nan"),
    *("acc", "merged", "misfit", "part"),
}
_LOOPS = {
    "blocks": ("Field", "Layout", "pack_kernel", "unpack_kernel"),
    "finishes": ("fields_kernel", "finish_kernel"),
    "maps": ("map_kernel", "several_kernel"),
    "padding": ("item_cropper", "item_padder"),
    "plain": ("Block", "Fold", "column_kernel", "row_kernel"),
    "ports": ("Constant", "Port"),
    "taking": ("item_taker",),
}
# Variables that hold one lane, the same for every element.
_UNIFORM = {"count", "ddof", "size", "index_step"}


def type_name(name: str) -> str:
    """The spelling of a type in `lanes` and NumPy, which must not hide Python's own `bool`."""
    return "bool_" if name == "bool" else name


class Code:
    """Lines that compute some expressions, each named or repeated part once."""

    reserved: ClassVar[frozenset[str]] = _RESERVED

    def __init__(self, roots: Iterable[Expr | None], indent: int) -> None:
        self._roots = [root for root in roots if root is not None]
        self._indent = indent
        self._uses = Counter(self._roots)
        self._uses.update(arg for node in walk(*self._roots) for arg in node.args)
        self._taken = {*self.reserved, *(name.split(".")[0] for name in variables(*self._roots))}
        self._names: dict[Expr, str] = {}
        self._pending: list[str] = []

    def statement(self, before: str, value: Expr, after: str = "") -> str:
        """The lines for `before value after`, led by any assignments that they need."""
        return self._flush(before, self._text(value), after)

    def state(
        self, before: str, fields: Mapping[str, Expr], kind: str, width: int, after: str = ""
    ) -> str:
        """As `statement`, for a state: a bare vector, or the named tuple `kind`."""
        texts = [self._vector(value, width) for value in fields.values()]
        return self._flush(
            before, texts[0] if "" in fields else f"{kind}({', '.join(texts)})", after
        )

    def several(self, before: str, values: Iterable[Expr]) -> str:
        """As `statement`, for a list."""
        return self._flush(before, f"[{', '.join(map(self._text, values))}]", "")

    def _vector(self, value: Expr, width: int) -> str:
        text = self._text(value)
        return f"lanes.splat({text}, {width})" if variables(value) <= _UNIFORM else text

    def _flush(self, before: str, text: str, after: str) -> str:
        lines = [*self._pending, *self._wrapped(before, text, after)]
        self._pending = []
        return textwrap.indent("\n".join(lines), " " * self._indent).lstrip()

    def _wrapped(self, before: str, text: str, after: str = "") -> list[str]:
        room = LINE_LENGTH - self._indent
        if len(before + text + after) <= room:
            return [before + text + after]
        middle = textwrap.wrap(text, room - 4, break_long_words=False, break_on_hyphens=False)
        if not before.endswith("("):
            before, after = before + "(", ")" + after
        return [before, *(f"    {line}" for line in middle), after]

    def _text(self, node: Expr, at_least: int = 0) -> str:
        if node in self._names:
            return self._names[node]
        text, precedence = self._spell(node)
        repeated = self._uses[node] > 1 and node.args
        if node.op == "let" or repeated:
            self._names[node] = name = self._name(node)
            self._pending += self._wrapped(f"{name} = ", text)
            return name
        return text if precedence >= at_least else f"({text})"

    def _name(self, node: Expr) -> str:
        wanted = node.detail if node.op == "let" else _describe(node)
        inputs = [n for n in walk(node) if n.op == "name" and n.detail == wanted]
        # `x = float64(x)` is safe when x is still the input, and nothing else reads that.
        read_once = len(inputs) == 1 and self._uses[inputs[0]] == 1
        if not read_once or wanted in {*self.reserved, *_UNIFORM, *self._names.values()}:
            stem, numbers = wanted, itertools.count(2)
            while wanted in self._taken:
                wanted = f"{stem}_{next(numbers)}"
        self._taken.add(wanted)
        return str(wanted)

    def _spell(self, node: Expr) -> tuple[str, int]:
        match node.op:
            case "name":
                return node.detail, ATOM
            case "literal":
                return f"{type_name(node.type)}({number(node.detail)})", ATOM
            case "let":
                return self._text(node.args[0]), ATOM
            case "cast":
                return f"{type_name(node.type)}({self._text(node.args[0])})", ATOM
            case "view" | "round_to_odd":
                return f"{node.op}({self._text(node.args[0])}, {node.type})", ATOM
            case "call":
                return f"{node.detail}({', '.join(map(self._text, node.args))})", ATOM
            case "param":
                return f"abi.parameter({node.detail[0]}, {type_name(node.type)})", ATOM
            case "table":
                return f"lanes.table({node.type}, [{', '.join(map(number, node.detail))}])", ATOM
            case "lookup":
                array, index = node.args
                position = number(index.detail) if index.op == "literal" else self._text(index)
                return f"{self._text(array, ATOM)}[{position}]", ATOM
            case "slice":
                ends = ":".join("" if end is None else str(end) for end in node.detail)
                return f"{self._text(node.args[0], ATOM)}[{ends.removesuffix(':')}]", ATOM
            case "across":
                return f"lanes.{node.detail}({self._text(node.args[0])})", ATOM
        rule = OPERATIONS[node.op]
        if not rule.symbol:
            operands = [self._operand(node, n, 0) for n in range(rule.arity)]
            home = "" if node.op in RESERVED else "lanes."  # an author's variable may have the name
            return f"{home}{node.op}({', '.join(operands)})", ATOM
        if rule.arity == 1:
            return rule.symbol + self._operand(node, 0, rule.precedence + 1), rule.precedence
        left, right = (self._operand(node, n, _binding(node, n)) for n in (0, 1))
        return f"{left} {rule.symbol} {right}", rule.precedence

    def _operand(self, node: Expr, position: int, at_least: int) -> str:
        """A number stays bare when a vector beside it supplies the type."""
        rule, operand = OPERATIONS[node.op], node.args[position]
        peers = [arg for n, arg in enumerate(node.args) if n not in rule.fixed]
        if (
            operand.op != "literal"
            or position in rule.fixed
            or all(p.op == "literal" for p in peers)
        ):
            return self._text(operand, at_least)
        text = number(operand.detail, hexadecimal=node.op in BITWISE)
        return f"({text})" if text[0] == "-" and node.op == "pow" else text


def _binding(node: Expr, position: int) -> int:
    """The precedence below which an operand is parenthesised: where needed, or where clearer."""
    own = OPERATIONS[node.op].precedence
    if position == 0 and node.args[0].op == node.op and own > 1 and node.op != "pow":
        return own
    if node.op in (*BITWISE, "lshift", "rshift"):
        return OPERATIONS["neg"].precedence
    if own == 1:
        return OPERATIONS["add"].precedence
    return own + 1 if position == 1 or node.op == "pow" else own


def _describe(node: Expr) -> str:
    words = {"isnan": "missing", "isfinite": "finite", "abs": "magnitude", "add": "total"}
    if node.op in ("cast", "view"):
        return f"as_{node.type}"
    return words.get(node.op, "mask" if node.type == "bool" else "term")


def number(x: float, hexadecimal: bool = False) -> str:
    if isinstance(x, float):
        whole = not 2**-53 < abs(x) < 2**53 and math.frexp(abs(x))[0] == 0.5
        return f"{math.copysign(2, x)}**{math.frexp(x)[1] - 1}" if whole else repr(x)
    if abs(x) > 9 and (hexadecimal or abs(x) >= 2**19):
        return f"{x:#X}".replace("X", "x")
    return repr(x)


def literal(value: object) -> str:
    """A string, number or tuple of them as Python source, in double quotes."""
    if isinstance(value, tuple):
        return f"({', '.join(map(literal, value))})"
    if isinstance(value, float) and not math.isfinite(value):
        return f"{'-' * (value < 0)}abi.{'NAN' if math.isnan(value) else 'INF'}"
    return '"' + "".join(map(_escape, value)) + '"' if isinstance(value, str) else repr(value)


def invoke(function: str, arguments: Iterable[object]) -> str:
    """`function(arguments)`, on as many lines as it needs, broken only between arguments."""
    texts = list(map(str, arguments))
    if len(whole := f"{function}({', '.join(texts)})") < LINE_LENGTH:
        return whole
    lines = ["   "]
    for text in texts:
        if len(lines[-1]) + len(text) + 2 > LINE_LENGTH:
            lines.append("   ")
        lines[-1] += f" {text},"
    return "\n".join([f"{function}(", *filter(str.strip, lines), ")"])


def port(operand: Port) -> str:
    """An operand, as the loops are told of it."""
    if operand.is_constant:
        return f"Constant({type_name(operand.carrier)})"
    order = "" if operand.order == KERNEL_ORDER else f', "{operand.order}"'
    return f"Port({type_name(operand.carrier)}{order})"


def imports(code: str, loops: str = "") -> str:
    """The import lines that `code` needs, sorted as linters expect. `loops` names some."""
    own: dict[str, Iterable[str]] = {"genlib": ("abi", "lanes"), "genlib.lanes": _LANES_NAMES}
    modules = loops.replace("plain", "finishes maps plain ports").split()
    own |= {f"genlib.loops.{name}": _LOOPS[name] for name in sorted(modules)}
    return _import_groups(code, {"": ("np",)}, own, {".._manifest": ("PACKAGE",)})


def cuda_imports(code: str) -> str:
    own = {"genlib.lanes": ("gpu",), "genlib.lanes.gpu": ("cuda",)}
    return _import_groups(code, {"numpy": map(type_name, types.VALUE_TYPES)}, own)


def _import_groups(code: str, *groups: Mapping[str, Iterable[str]]) -> str:
    try:
        names = {node.id for node in ast.walk(ast.parse(code)) if isinstance(node, ast.Name)}
    except SyntaxError:  # a user's, which `checking` then reports at its own line
        return ""

    def lines(module: str, offered: Iterable[str]) -> list[str]:
        used = sorted(names.intersection(offered), key=_import_order)
        short = f"from {module} import {', '.join(used)}" if module else "import numpy as np"
        if len(short) <= LINE_LENGTH:
            return [short] if used else []
        return [f"from {module} import (", *(f"    {name}," for name in used), ")"]

    standard = {"math": ("inf", "nan"), "typing": ("NamedTuple",)}
    blocks = (
        "\n".join(line for each in group.items() for line in lines(*each))
        for group in (standard, *groups)
    )
    return "\n\n".join(filter(None, blocks))


def _import_order(name: str) -> tuple[bool, str, int]:
    stem = name.rstrip("0123456789")
    return name.islower(), stem, int(name[len(stem) :] or 0)


def docstring(text: str, indent: int = 0) -> str:
    """Any text as a docstring that stays text, whatever quotes or escapes it holds."""
    lines = []
    for line in text.strip().splitlines() or [""]:
        pieces = textwrap.wrap(line, LINE_LENGTH - indent - 12, break_on_hyphens=False)
        lines += ["".join(map(_escape, piece)) for piece in pieces] or [""]
    body = lines[0] if len(lines) == 1 else "\n".join([*lines, ""])
    return textwrap.indent(f'"""{body}"""', " " * indent).lstrip()


def _escape(character: str) -> str:
    if character == '"':
        return '\\"'
    return character if character.isprintable() and character != "\\" else ascii(character)[1:-1]
