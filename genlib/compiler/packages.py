"""Imports a generated package from its folder, to build or to check it."""

from __future__ import annotations

import importlib.util
import os
import sys

from genlib.runtime import registry


def load_package(name: str, folder: str) -> registry.Package:
    """Whether or not it is installed."""
    if name not in registry.packages or registry.packages[name].folder != os.path.abspath(folder):
        spec = importlib.util.spec_from_file_location(name, os.path.join(folder, "__init__.py"))
        assert spec is not None and spec.loader is not None
        sys.modules.pop(f"{name}._manifest", None)
        sys.modules[name] = module = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
    return registry.packages[name]
