"""`[template.*]` tables: modules that are the author's own, and functions of whole rows."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from genlib.spec import settings_keys, types
from genlib.spec.format_tables import FormatSpec, select
from genlib.spec.mistakes import SpecError, located, unknown
from genlib.spec.operation_tables import OperationSpec, read_operation
from genlib.spec.parse import Scope
from genlib.spec.tables import Table


@dataclass(frozen=True)
class RowSpec(OperationSpec):
    gives: str  # a "row" as long as its input, or one "value"
    results: dict[str, str]  # the type that it writes, by the type that it reads


@dataclass(frozen=True)
class UserTemplate:
    name: str
    table: Table
    source: str
    dtypes: tuple[FormatSpec, ...]
    check: str
    function: RowSpec | None

    def path(self, dtype: str) -> str:
        """A function has the template's name, so its modules lie elsewhere."""
        return f"_rows/{self.name}_{dtype}.py" if self.function else f"{self.name}/{dtype}.py"


def read_template(name: str, table: Table, formats: Mapping[str, FormatSpec]) -> UserTemplate:
    is_function = "gives" in table.values
    for key in (
        ()
        if is_function
        else table.values.keys() & settings_keys.ROW_TEMPLATE - settings_keys.TEMPLATE.keys()
    ):
        raise SpecError(f"{table.at(key)}: is for a function of rows, which needs `gives` too")
    table.allow(settings_keys.ROW_TEMPLATE)
    if not (source := table.require("source", str)).lower().endswith(".j2"):
        raise SpecError(f"{table.at('source')}: a template's name ends in .j2, unlike {source!r}")
    dtypes, check = select(table, formats, as_listed=True), table.get("check", str, default="")
    if not is_function:
        for dtype in (each for each in dtypes if each.packing):
            raise SpecError(
                f"{table.at('dtypes')}: {dtype.name} has no carrier to load; list {dtype.value}"
            )
        return UserTemplate(name, table, source, dtypes, check, None)
    values = {dtype.value for dtype in dtypes}
    dtypes = tuple(dtype for dtype in formats.values() if dtype.name in values)
    return UserTemplate(name, table, source, dtypes, check, _function(name, table, dtypes))


def _function(name: str, table: Table, dtypes: tuple[FormatSpec, ...]) -> RowSpec:
    gives, result = table.require("gives", str), table.get("result", str, default="value")
    with located(table.at("gives")):
        if gives not in ("row", "value"):
            raise unknown("kind of result", gives, ("row", "value"))
    with located(table.at("result")):
        results = {x.name: Scope(aliases=types.aliases(x.name)).type_named(result) for x in dtypes}
    return RowSpec(**read_operation(name, table), gives=gives, results=results)
