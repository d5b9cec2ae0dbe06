"""Loads templates strictly, and reports their mistakes as `file:line`."""

from __future__ import annotations

import traceback
from collections.abc import Callable, Mapping
from pathlib import Path, PurePosixPath
from typing import Any

import jinja2

from genlib.generator import code, scalars
from genlib.spec.mistakes import SpecError
from genlib.spec.tables import read_text

BUILT_IN_PREFIX = "genlib/"


class Templates:
    """The built-in templates, as `genlib/NAME`, and a project's own, by their paths."""

    def __init__(self, built_in: Path, own: Path | None) -> None:
        self._paths = {BUILT_IN_PREFIX + name: path for name, path in _find(built_in).items()}
        if own is not None:
            self._paths = _find(own) | self._paths
        self._environment = jinja2.Environment(
            loader=jinja2.FunctionLoader(self._source),
            undefined=jinja2.StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
            keep_trailing_newline=True,
        )
        self._environment.globals |= {
            "Code": code.Code,
            "FoldCode": scalars.FoldCode,
            "ScalarCode": scalars.ScalarCode,
            "invoke": code.invoke,
        }
        self._environment.filters |= {
            "imports": code.imports,
            "cuda_imports": code.cuda_imports,
            "compounds_in": scalars.compounds_in,
            "attribute": scalars.attribute,
            "bits_type": scalars.bits_type,
            "from_bits": scalars.from_bits,
            "from_words": scalars.from_words,
            "to_bits": scalars.to_bits,
            "docstring": code.docstring,
            "literal": code.literal,
            "port": code.port,
            "type_name": code.type_name,
        }

    @property
    def names(self) -> list[str]:
        return list(self._paths)

    def parse_all(self) -> None:
        """A broken template is an error even while nothing uses it."""
        for name in self._paths:
            self.render(name, None)

    def render(self, name: str, context: Mapping[str, Any] | None, subject: str = "") -> str:
        """Render a template, or only parse it if there is no context."""
        try:
            template = self._environment.get_template(name)
            return "" if context is None else template.render(context)
        except SpecError:
            raise
        except Exception as error:  # a template can raise anything that Python can
            during = f" (rendering {subject})" if subject else ""
            raise SpecError(f"{self._place(error, name)}: {_reason(error)}{during}") from None

    def _source(self, name: str) -> tuple[str, str, Callable[[], bool]] | None:
        path = self._paths.get(PurePosixPath(name).as_posix())
        return None if path is None else (read_text(path), str(path), lambda: True)

    def _place(self, error: Exception, name: str) -> str:
        if isinstance(error, jinja2.TemplateSyntaxError):
            return f"{error.filename}:{error.lineno}"
        files = {str(path) for path in self._paths.values()}
        frames = [f for f in traceback.extract_tb(error.__traceback__) if f.filename in files]
        return f"{frames[-1].filename}:{frames[-1].lineno}" if frames else str(self._paths[name])


def _reason(error: Exception) -> str:
    if isinstance(error, jinja2.TemplateNotFound):
        return f"there is no template {error.name!r}"
    if isinstance(error, jinja2.TemplateError):
        return str(error.message)
    return f"{type(error).__name__}: {error}"


def _find(folder: Path) -> dict[str, Path]:
    paths = (path for path in folder.rglob("*") if path.suffix.lower() == ".j2" and path.is_file())
    return dict(sorted((path.relative_to(folder).as_posix(), path) for path in paths))
