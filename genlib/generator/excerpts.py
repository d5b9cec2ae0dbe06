"""Finds the kernels of a rendered module, and the part of it that each one uses."""

from __future__ import annotations

import ast
import hashlib
import re
from collections.abc import Iterable

# A kernel's role follows from the loop that it is made with; a map's, from its module's folder.
_LOOP_ROLES = {
    "row_kernel": "rows",
    "column_kernel": "columns",
    "fields_kernel": "fields",
    "finish_kernel": "finish",
}
_LOOP_ROLES |= dict.fromkeys(("pack_kernel", "unpack_kernel"), "blocks")
_MAP_ROLES = {"codec": "convert", "elementwise": "map", "reduce": "into", "order": "order"}
_PRIVATE_NAME = re.compile(r"(?<![\w.])_\w+")


class Definitions:
    """The top-level functions, classes and assignments of a module."""

    def __init__(self, source: str) -> None:
        lines = source.split("\n")
        self.nodes: dict[str, ast.stmt] = {}
        self._texts: dict[str, str] = {}
        for node in ast.parse(source).body:
            match node:
                case ast.FunctionDef(name) | ast.ClassDef(name) | ast.Assign([ast.Name(name)]):
                    start = node.lineno - 1 - len(getattr(node, "decorator_list", ()))
                    self.nodes[name] = node
                    self._texts[name] = "\n".join(lines[start : node.end_lineno])

    def excerpt(self, names: Iterable[str]) -> str:
        """These definitions and the private ones that they use, in the module's order."""
        wanted, pending = set(), list(names)
        while pending:
            name = pending.pop()
            if name in self._texts and name not in wanted:
                wanted.add(name)
                pending += _PRIVATE_NAME.findall(self._texts[name])
        return "\n\n\n".join(text for name, text in self._texts.items() if name in wanted)

    def digest(self, kernel: str) -> str:
        """Equal for kernels that differ only in what their definitions are called."""
        numbers: dict[str, str] = {}

        def renamed(found: re.Match[str]) -> str:
            is_own = found[0] in self._texts
            return numbers.setdefault(found[0], f"_{len(numbers)}") if is_own else found[0]

        text = _PRIVATE_NAME.sub(renamed, self.excerpt([f"_{kernel}"]))
        text = re.sub(r"(?<=[(,])\s+|,?\s+(?=\))", "", text)  # longer names make a call wrap
        return hashlib.sha256(text.encode()).hexdigest()[:20]


def list_kernels(path: str, source: str) -> list[tuple[str, str, str, str]]:
    """Each kernel's role, owner, name and digest."""
    definitions, listed = Definitions(source), []
    for private, node in definitions.nodes.items():
        name = private[1:]
        match node:
            case ast.Assign(value=ast.Call(ast.Name(loop))) if loop.endswith("_kernel"):
                role = _LOOP_ROLES.get(loop) or _MAP_ROLES[path.partition("/")[0]]
                role = "pair" if role == "into" and name.endswith("_pair") else role
                owner = name if role in ("convert", "order", "blocks") else name.rpartition("_")[0]
            case ast.FunctionDef(decorator_list=[ast.Attribute(attr="kernel")]):
                has_variants = node.args.args[-1].arg in ("channels", "stride")
                role, owner = "channels" if has_variants else path.partition("/")[0], name
            case _:
                continue
        listed.append((role, owner, name, definitions.digest(name)))
    return listed
