"""What a function reads beside its arguments. A trace holds only while all of that is the same."""

from __future__ import annotations

import dis
import functools
from collections.abc import Callable, Iterator
from types import BuiltinFunctionType, CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

_ABSENT = object()
_VALUES = (bool, int, float, complex, str, type(None), range, np.number, np.bool_, np.dtype)
# These give equal results for equal arguments, and treat a placeholder rightly or refuse it.
_PURE = (
    abs,
    all,
    any,
    bool,
    complex,
    enumerate,
    float,
    int,
    len,
    max,
    min,
    pow,
    range,
    sum,
    tuple,
    zip,
)
_PURE_MODULES = ("math", "_operator")
_PURE_TYPES = (np.ufunc, type(np.where))  # which hand an expression to genlib
_IMPURE_OWN = ("genlib.api.settings", "genlib.files")
_READS = ("LOAD_GLOBAL", "LOAD_NAME", "LOAD_DEREF")
_WRITES = ("IMPORT_NAME", "STORE_GLOBAL", "STORE_ATTR", "STORE_SUBSCR")

# A variable, and the attributes that are read from it in turn.
Chain = tuple[str, ...]


class Surroundings:
    """The variables that a function names, and those of the functions that it names, as of now.

    It `is_known` unless one holds what can change unseen, such as an array, a dict or an object.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        self._seen: dict[tuple[int, str], tuple[Callable[[], Any], Any]] = {}
        self._visited: set[int] = set()
        self.is_known = self._is_fixed(function)
        self._readings = list(self._seen.values()) if self.is_known else []
        del self._seen

    def have_changed(self) -> bool:
        for read, value in self._readings:  # noqa: SIM110, as a small call would feel `any`
            if read() is not value:
                return True
        return False

    def _is_fixed(self, value: Any) -> bool:
        if isinstance(value, tuple):
            return type(value) is tuple and all(map(self._is_fixed, value))
        if isinstance(value, FunctionType):
            return self._is_fixed_function(getattr(value, "_fuses", value))
        if isinstance(value, BuiltinFunctionType) and value.__module__ in _PURE_MODULES:
            return True
        is_numpys_type = isinstance(value, type) and issubclass(value, np.generic)
        return is_numpys_type or isinstance(value, _VALUES + _PURE_TYPES) or _is_pure(value)

    def _is_fixed_function(self, function: Any) -> bool:
        if not isinstance(function, FunctionType):
            return False
        module = function.__globals__.get("__name__", "")
        if module.startswith("genlib."):
            return not module.startswith(_IMPURE_OWN)
        if id(function) in self._visited:
            return True
        self._visited.add(id(function))
        chains = _chains(function.__code__)
        defaults = *(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values()
        if chains is None or not self._is_fixed(defaults):
            return False
        return all(self._is_fixed(self._followed(function, chain)) for chain in chains)

    def _followed(self, function: FunctionType, chain: Chain) -> Any:
        """What a chain leads to, through modules."""
        name, *attributes = chain
        cells = dict(zip(function.__code__.co_freevars, function.__closure__ or (), strict=True))
        if name in cells:
            value = self._watched(cells[name], "", functools.partial(_content, cells[name]))
        elif (value := self._entry(function.__globals__, name)) is _ABSENT:
            value = function.__builtins__.get(name, _ABSENT)
        for attribute in attributes:
            if isinstance(value, ModuleType):
                getattr(value, attribute, None)  # which may load it
                names = vars(value)
                value = (
                    names.get(attribute, _ABSENT) if value is np else self._entry(names, attribute)
                )
            elif isinstance(value, FunctionType):
                return _ABSENT  # its attributes can change
        return value

    def _entry(self, names: dict[str, Any], name: str) -> Any:
        return self._watched(names, name, functools.partial(names.get, name, _ABSENT))

    def _watched(self, owner: object, name: str, read: Callable[[], Any]) -> Any:
        return self._seen.setdefault((id(owner), name), (read, read()))[1]


def _is_pure(value: Any) -> bool:
    return any(value is each for each in _PURE)


def _content(cell: Any) -> Any:
    try:
        return cell.cell_contents
    except ValueError:  # it has not been assigned yet
        return _ABSENT


@functools.lru_cache(maxsize=256)
def _chains(code: CodeType) -> frozenset[Chain] | None:
    """What it reads from outside; or None, if it imports or may write anything there."""
    chains: list[Chain] = []
    is_open = False
    for instruction in _instructions(code):
        op, name = instruction.opname, instruction.argval
        is_outer = not op.endswith("DEREF") or name in code.co_freevars
        if op in _WRITES or (op == "STORE_DEREF" and is_outer):
            return None
        if op in _READS and is_outer:
            chains.append((name,))
            is_open = True
        elif is_open and op in ("LOAD_ATTR", "LOAD_METHOD"):
            chains[-1] += (name,)
        elif op != "EXTENDED_ARG":
            is_open = False
    return frozenset(chains)


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    """Those of the functions and comprehensions inside it too."""
    yield from dis.get_instructions(code)
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _instructions(inner)
