"""Writes a new project."""

from __future__ import annotations

import keyword
import os
import re
import sys
import unicodedata
from pathlib import Path

from genlib.generator.environment import BUILT_IN_PREFIX, Templates
from genlib.release import VERSION
from genlib.spec.mistakes import SpecError
from genlib.spec.project import BUILT_IN_TEMPLATES
from genlib.spec.settings_keys import schema_text

_FILES = {
    "README.md": "readme.md.j2",
    "pyproject.toml": "pyproject.toml.j2",
    "genlib.toml": "genlib.toml.j2",
    "templates/softmax.py.j2": "softmax.j2",
    "tests/test_kernels.py": "test.py.j2",
    ".github/workflows/ci.yml": "workflow.yml.j2",
    ".gitignore": "gitignore.j2",
}
# A package with one of these names would hide something that it needs.
_TAKEN = {"genlib", "genlib_kernels", "genlib_templates", "numpy", "numba", "templates", "tests"}


def create_project(folder: Path) -> list[Path]:
    """Write all of the files or none, and never over an existing one."""
    templates = Templates(BUILT_IN_TEMPLATES, None)
    context = {"package": _package_name(folder), "version": VERSION}
    texts = {
        folder / name: templates.render(f"{BUILT_IN_PREFIX}starter/{template}", context)
        for name, template in _FILES.items()
    }
    texts[folder / "genlib.schema.json"] = schema_text()
    if existing := [str(path) for path in texts if os.path.lexists(path)]:
        raise SpecError(f"nothing was written, because these exist: {', '.join(existing)}")
    created = []
    try:
        for path, text in texts.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            with path.open("xb") as file:
                created.append(path)
                file.write(text.encode())
    except BaseException:
        for path in created:
            path.unlink()
        raise
    return created


def _package_name(folder: Path) -> str:
    plain = unicodedata.normalize("NFKD", folder.resolve().name).encode("ascii", "ignore").decode()
    name = re.sub(r"[^a-z0-9]+", "_", plain.lower()).strip("_") or "kernels"
    clashes = name in _TAKEN | sys.stdlib_module_names or keyword.iskeyword(name)
    return f"my_{name}" if clashes or name[0].isdigit() else name
