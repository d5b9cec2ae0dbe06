"""Pickles name the module that defined a class or function. This keeps the old names alive."""

import functools
import sys
import types

from genlib.runtime.guard import imported

# Each module of a release that is gone, and the one that has most of its names now.
_MODULES = {
    "fusion.recipes": "api.expressions",
    "runtime.buffer": "storage.buffer",
    "runtime.conversions": "api.conversions",
    "runtime.formats": "storage.formats",
    "runtime.reductions": "api.reductions",
    "runtime.summaries": "api.summaries",
    "runtime.threads": "api.settings",
    "runtime.workspace": "storage.workspace",
}


def _forward(module: str, name: str) -> object:
    if name.startswith("__"):  # asked of every module by tools that walk `sys.modules`
        raise AttributeError(name)
    home = imported(f"genlib.{module}")
    return getattr(home if hasattr(home, name) else sys.modules["genlib"], name)


for _old, _new in _MODULES.items():
    _alias = sys.modules[f"genlib.{_old}"] = types.ModuleType(f"genlib.{_old}")
    vars(_alias)["__getattr__"] = functools.partial(_forward, _new)
