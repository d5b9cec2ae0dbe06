"""Pickles name the module that defined a class or function. This keeps the old names alive."""

import functools
import sys
import types

from genlib.runtime.guard import imported

# Each module of a release that is gone, and the one that has most of its names now.
_MODULES = {
    "fusion.recipes": "api.expressions",
    "runtime.buffer": "arrays.buffer",
    "runtime.conversions": "api.conversions",
    "runtime.formats": "arrays.dtypes",
    "runtime.orders": "runtime.format",
    "runtime.reductions": "api.reductions",
    "runtime.summaries": "api.summaries",
    "runtime.threads": "api.settings",
    "runtime.workspace": "arrays.workspace",
    "storage.buffer": "arrays.buffer",
    "storage.formats": "arrays.dtypes",
    "storage.labels": "arrays.metadata",
    "storage.workspace": "arrays.workspace",
}
_RENAMED = {"Labels": "Metadata"}


def _forward(module: str, name: str) -> object:
    if name.startswith("__"):  # asked of every module by tools that walk `sys.modules`
        raise AttributeError(name)
    home, name = imported(f"genlib.{module}"), _RENAMED.get(name, name)
    return getattr(home if hasattr(home, name) else sys.modules["genlib"], name)


for _old, _new in _MODULES.items():
    _alias = sys.modules[f"genlib.{_old}"] = types.ModuleType(f"genlib.{_old}")
    vars(_alias)["__getattr__"] = functools.partial(_forward, _new)
