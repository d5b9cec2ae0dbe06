"""Lists what there is to verify in a project, and checks its formats and templates."""

from __future__ import annotations

import contextlib
import functools
import importlib
import sys
import traceback
import warnings
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass

import numpy as np

from genlib.api import conversions, reductions
from genlib.runtime import registry
from genlib.spec.format_tables import FormatSpec
from genlib.spec.mistakes import unknown
from genlib.spec.project import Project
from genlib.spec.stencil_tables import StencilSpec
from genlib.spec.template_tables import UserTemplate
from genlib.verification import samples
from genlib.verification.block_checks import check_blocks
from genlib.verification.comparison import Mismatch, mismatch, slack_of, wrong_places
from genlib.verification.interpreter import evaluate
from genlib.verification.operations import check_operation
from genlib.verification.stencils import StencilSubject
from genlib.verification.subjects import (
    ElementwiseSubject,
    ReductionSubject,
    RowSubject,
)


@dataclass(frozen=True)
class Check:
    name: str
    title: str
    run: Callable[[], None]
    is_thorough: bool = True  # or else it only imports a module


def checks_of(project: Project, names: Collection[str] = ()) -> list[Check]:
    """Every check of an imported project, or those of the operations and formats named."""
    package, known = registry.imported(project.package), project.known_formats
    checks = []

    def add(name: str, title: str, check: Callable[..., None], *args: object) -> None:
        checks.append(Check(name, title, functools.partial(check, *args)))

    for name, dtype in project.formats.items():
        add(name, f"format {name}", check_blocks if dtype.packing else _check_format, dtype)
    for name, reduction in project.reductions.items():
        for each in reduction.finishes:
            add(
                name,
                f"{name} on {each}",
                check_operation,
                ReductionSubject(package, reduction, known[each]),
            )
    for name, operation in project.elementwise.items():
        for each in operation.kernels:
            add(
                name,
                f"{name} on {each}",
                check_operation,
                StencilSubject(package, operation, known[each])
                if isinstance(operation, StencilSpec)
                else ElementwiseSubject(package, operation, known[each]),
            )
    for name, template in project.user_templates.items():
        for dtype in template.dtypes:
            is_thorough = bool(
                template.check or (template.function and template.function.reference)
            )
            run = functools.partial(_check_template, package, template, dtype)
            checks.append(Check(name, f"{name} on {dtype.name}", run, is_thorough))
    offered = {check.name for check in checks}
    for name in set(names) - offered:
        raise unknown("name", name, offered)
    return [check for check in checks if not names or check.name in names]


def run_check(check: Check) -> str | None:
    """What is wrong, if anything."""
    try:
        with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
            check.run()
    except Mismatch as failure:
        return str(failure)
    return None


def _check_template(package: registry.Package, template: UserTemplate, dtype: FormatSpec) -> None:
    name = f"{package.name}.{template.path(dtype.name).removesuffix('.py').replace('/', '.')}"
    with _authors(f"importing {name}"):
        module = importlib.import_module(name)
    if template.function:
        with _authors(f"compiling {name}"):
            rows = package.elementwise[template.name].module(dtype.name)
            rows.kernel("map", template.name, sys.byteorder).address()
    if template.check:
        with _authors(f"{template.check}()"):
            outcome = getattr(module, template.check)()
            is_false = outcome is not None and not outcome
        if is_false:
            raise Mismatch(f"{template.check}() returns {outcome!r}")
    if template.function and template.function.reference:
        check_operation(RowSubject(package, template.function, dtype))


@contextlib.contextmanager
def _authors(doing: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # the author's code can raise anything
        line = traceback.extract_tb(error.__traceback__)[-1].line if not str(error) else error
        raise Mismatch(f"{doing} raises {type(error).__name__}: {line}") from None


def _check_format(dtype: FormatSpec) -> None:
    """Decoding and encoding agree with the declaration, and with each other."""
    sample = samples.words(np.random.default_rng(0), dtype)
    for order, offset in samples.placements(dtype):
        name = order + dtype.name
        for count in (*samples.LENGTHS, len(sample.raw)):
            got = conversions.astype(sample.stored(order, offset)[:count], dtype.value)
            for at in np.flatnonzero(wrong_places(got, sample.values[:count], slack_of(dtype)))[:1]:
                shown = {"raw": sample.raw[at]}
                raise mismatch(
                    f"decoding {name}", shown, got[at], sample.values[at], "the declaration"
                )
        if dtype.encode is not None:
            _check_round_trip(sample, name)
        if dtype.kind != "c":
            values = conversions.astype(sample.stored(order, offset)[:389], dtype.value)
            got = reductions.max(sample.stored(order, offset)[:389])
            if wrong_places(got, values.max()).any():
                raise mismatch(f"max of {name}", {"x": values}, got, values.max(), "NumPy")


def _check_round_trip(sample: samples.Sample, name: str) -> None:
    dtype, x = sample.dtype, sample.values
    if dtype.bounds is not None:
        low, high = (evaluate(bound, {}) for bound in dtype.bounds)
        x = x[(low <= x) & (x <= high)]
    got = conversions.decode(conversions.encode(x, name, overflow="ignore"), name)
    for at in np.flatnonzero(wrong_places(got, x, slack_of(dtype)))[:1]:
        raise mismatch(
            f"encoding {name}, then decoding", {"x": x[at]}, got[at], x[at], "a round trip"
        )
