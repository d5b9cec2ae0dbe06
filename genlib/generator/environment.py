"""Loads templates strictly, and reports their mistakes as `file:line`."""

from __future__ import annotations

import re
import traceback
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path, PurePosixPath
from typing import Any

import jinja2
import jinja2.ext
from jinja2.lexer import Token, TokenStream

from genlib.generator import code, scalars
from genlib.generator.checking import first_mistake
from genlib.spec.mistakes import SpecError
from genlib.spec.tables import read_text

BUILT_IN_PREFIX = "genlib/"
_MARK = "  # from "


class _MarkingLines(jinja2.ext.Extension):
    """Ends each line of a user's text with a comment that says where it was written."""

    def filter_stream(self, stream: TokenStream) -> Iterator[Token]:
        for token in stream:
            if token.type == "data" and not str(stream.name).startswith(BUILT_IN_PREFIX):
                *lines, rest = token.value.split("\n")
                marked = (
                    line if line.endswith("\\") else f"{line}{_MARK}{stream.filename}:{number}"
                    for number, line in enumerate(lines, token.lineno)
                )
                token = token._replace(value="\n".join([*marked, rest]))
            yield token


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

    def place_of_mistake(self, name: str, context: Mapping[str, Any]) -> str:
        """The line that gave the first mistake in the Python that a template renders."""
        marking = self._environment.overlay(extensions=[_MarkingLines], cache_size=0)
        text = marking.get_template(name).render(context)
        mistake = first_mistake(text)
        later = "\n".join(text.split("\n")[mistake.line - 1 :]) if mistake else ""
        found = re.search(rf"{_MARK}((?!.*{_MARK}).*:\d+)$", later, re.MULTILINE)
        return found[1] if found else str(self._paths[name])

    def _source(self, name: str) -> tuple[str, str, Callable[[], bool]] | None:
        path = self._paths.get(PurePosixPath(name).as_posix())
        return None if path is None else (read_text(path), str(path), lambda: True)

    def _place(self, error: Exception, name: str) -> str:
        if isinstance(error, jinja2.TemplateSyntaxError):
            return f"{error.filename}:{error.lineno}"
        is_own = not name.startswith(BUILT_IN_PREFIX)  # and then so is the mistake
        files = {
            str(path)
            for key, path in self._paths.items()
            if not (is_own and key.startswith(BUILT_IN_PREFIX))
        }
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
