"""Lists what there is to verify in a project, and checks its formats and templates."""

from __future__ import annotations

import functools
import importlib
import warnings
from collections.abc import Callable, Collection
from dataclasses import dataclass

import numpy as np

from genlib.api import conversions, reductions
from genlib.runtime import registry
from genlib.spec.format_tables import FormatSpec
from genlib.spec.mistakes import unknown
from genlib.spec.project import Project
from genlib.verification import samples
from genlib.verification.block_checks import check_blocks
from genlib.verification.comparison import Mismatch, mismatch, slack_of, wrong_places
from genlib.verification.interpreter import evaluate
from genlib.verification.operations import check_elementwise, check_reduction


@dataclass(frozen=True)
class Check:
    name: str
    title: str
    run: Callable[[], None]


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
            add(name, f"{name} on {each}", check_reduction, package, reduction, known[each])
    for name, operation in project.elementwise.items():
        for each in operation.kernels:
            add(name, f"{name} on {each}", check_elementwise, package, operation, known[each])
    for name, template in project.user_templates.items():
        for dtype in template.dtypes:
            module = f"{project.package}.{name}.{dtype.name}"
            add(name, f"{name} on {dtype.name}", _check_import, module)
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


def _check_import(module: str) -> None:
    try:
        importlib.import_module(module)
    except Exception as error:  # the author's code can raise anything
        raise Mismatch(f"importing {module} raises {type(error).__name__}: {error}") from None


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
