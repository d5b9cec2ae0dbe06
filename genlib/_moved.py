"""Pickles name the module that defined a class or function. This keeps the old names alive."""

import functools
import importlib
import sys
import types

# Each module of a release that is gone, and the one that now has what pickles want from it.
_MODULES = {
    "fusion.recipes": "api.expressions",
    "runtime.buffer": "storage.buffer",
    "runtime.conversions": "api.conversions",
    "runtime.reductions": "api.reductions",
    "runtime.summaries": "api.summaries",
    "runtime.workspace": "storage.workspace",
}


def _forward(module: str, name: str) -> object:
    if name.startswith("__"):  # asked of every module by tools that walk `sys.modules`
        raise AttributeError(name)
    return getattr(importlib.import_module(f"genlib.{module}"), name)


for _old, _new in _MODULES.items():
    _alias = sys.modules[f"genlib.{_old}"] = types.ModuleType(f"genlib.{_old}")
    vars(_alias)["__getattr__"] = functools.partial(_forward, _new)
