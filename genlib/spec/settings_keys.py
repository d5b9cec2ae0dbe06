"""Every key of the settings, as JSON Schema. The readers allow these keys and no others."""

from __future__ import annotations

import json
from typing import Any

from genlib.spec import types

Schema = dict[str, Any]

_NAME: Schema = {"type": "string", "pattern": "^[A-Za-z][A-Za-z0-9_]*$"}
_TEXT: Schema = {"type": "string"}
_NUMBER: Schema = {"type": "number"}
_FLAG: Schema = {"type": "boolean"}


def _list(items: Schema) -> Schema:
    return {"type": "array", "items": items, "minItems": 1}


def _named(values: Schema) -> Schema:
    return {"type": "object", "propertyNames": _NAME, "additionalProperties": values}


def _table(keys: dict[str, Schema], *required: str) -> Schema:
    table = {"type": "object", "properties": keys, "additionalProperties": False}
    return {**table, "required": list(required)} if required else table


def _keys(**keys: tuple[Schema, str]) -> dict[str, Schema]:
    return {name: {"description": doc, **schema} for name, (schema, doc) in keys.items()}


_FIELDS: Schema = {"anyOf": [_TEXT, _named(_TEXT)]}
_VALUE_TYPE: Schema = {"enum": list(types.VALUE_TYPES)}
_DOC = _keys(doc=(_TEXT, "What it is, for its docstring and for `genlib list`."))
_DTYPES = _keys(
    dtypes=(_list(_TEXT), "Formats, and groups: integer, float, real, complex, number and all.")
)
OPERATION = {**_DOC, **_DTYPES} | _keys(
    args=(_list(_NAME), "The inputs, which broadcast."),
    params=(_named({"type": ["number", "boolean"]}), "Keyword-only numbers, and their defaults."),
    reference=(_TEXT, "Python that `genlib verify` compares the kernel with."),
    domain=(
        _named({**_list(_NUMBER), "minItems": 2, "maxItems": 2}),
        "The least and greatest value that `genlib verify` gives an argument or parameter.",
    ),
    rtol=({**_NUMBER, "minimum": 0}, "The relative error that `genlib verify` tolerates."),
)
ELEMENTWISE = OPERATION | _keys(
    body=(_FIELDS, "The result, or a table of several."),
    result=(_FIELDS, "The result's type or format, or a table with that of each."),
)
STENCIL = ELEMENTWISE | _keys(
    body=(_FIELDS, "The result, or a table of several. `x[-1, 0]` is a neighbour of `x`."),
    accumulator=(_TEXT, "The type that the arguments are read as."),
)
BLOCK = _keys(
    size=({"type": "integer"}, "The most elements that it takes in each lane."),
    identity=(_FIELDS, "Its state at the start."),
    step=(_FIELDS, "`part` after one more element."),
    finish=(_FIELDS, "The state to merge."),
    valid=(_TEXT, "Where this fails, the block is redone with the ordinary step."),
    window=({"type": "integer"}, "The most elements of a window that it takes as one block."),
    lanes=({"enum": [4, 8, 16, 32]}, "The vector width."),
)
# What `like` inherits and a case may replace.
PARTS = _keys(
    identity=(_FIELDS, "The state of no elements."),
    step=(_FIELDS, "`acc` after one more element."),
    lift=(_FIELDS, "In place of `step`: the state of one element alone."),
    merge=(_FIELDS, "The states `a` and `b` as one. Without it, `step` takes elements in turn."),
    ordered=(_FLAG, "Whether `a` must be the earlier part, so that `merge` need not commute."),
    quick_merge=(_FIELDS, "A cheaper merge, which also assigns `valid`."),
    finish=(_FIELDS, "The result, or a table of several, from `acc`, `count` and `ddof`."),
    accumulator=(_TEXT, "The type that the arguments are widened to."),
    result=(_TEXT, "The result's type or format, or `inferred`."),
    settled=(_TEXT, "A condition on `acc` under which no later element matters."),
    alert=(_TEXT, "A condition at the finish, under which the call warns or raises."),
    block=({"anyOf": [_table(BLOCK), {"const": False}]}, "A cheaper inner reduction."),
)
_LIKE = _keys(like=(_NAME, "Another reduction, whose parts are the defaults."))
CASE = {**PARTS, **_LIKE, **_DTYPES} | _keys(
    values=(_list(_VALUE_TYPE), "In place of `dtypes`: the formats with these value types.")
)
_ANY_REDUCTION = OPERATION | _keys(
    combine=(_TEXT, "Two results, `a` and `b`, as one. It adds the typed functions."),
    needs_values=(_FLAG, "Whether empty input raises ValueError."),
    warning=(_TEXT, "What an alert warns of."),
    error=(_TEXT, "What an alert raises ValueError with."),
)
REDUCTION = {**_ANY_REDUCTION, **PARTS, **_LIKE} | _keys(
    case=(_list(_table(CASE)), "Parts that replace these for some formats.")
)
COMPOSITION = _ANY_REDUCTION | _keys(
    of=(_list(_NAME), "In place of any parts: reductions to compute in one pass.")
)
_ANY_FORMAT = _DOC | _keys(
    value=(_VALUE_TYPE, "The NumPy type that holds each value."),
    decode=(_TEXT, "The value of `raw`, or of a block's element `i`."),
    encode=(_FIELDS, "The carrier for `x`, or each field of a block."),
    min=(_NUMBER, "The least value."),
    max=(_NUMBER, "The greatest value."),
    overflows=(_TEXT, "The condition on `x` under which it does not fit."),
    tables=(_named(_list(_NUMBER)), "Lists of numbers that the expressions can index."),
)
FORMAT = _ANY_FORMAT | _keys(
    carrier=(_TEXT, "What is stored: a value type, or an integer of up to 31 bits."),
    dlpack=({"type": "integer"}, "Its DLDataTypeCode."),
)
BLOCK_FORMAT = _ANY_FORMAT | _keys(
    count=({"type": "integer"}, "The elements in a block."),
    fields=(_named(_TEXT), "A block's contents in order, such as `uint8[16]`."),
)
FUNCTION = _DOC | _keys(args=(_list(_NAME), "Its arguments."), body=(_TEXT, "Its value."))
TEMPLATE = _DTYPES | _keys(
    source=(_TEXT, "The .j2 file, in the folder of templates."),
    check=(_TEXT, "A function of the rendered module, which `genlib verify` calls."),
)
ROW_TEMPLATE = {**OPERATION, **TEMPLATE} | _keys(
    gives=({"enum": ["row", "value"]}, "Makes it a threaded function of whole rows."),
    result=(_TEXT, "The type of what it writes."),
)
FAMILIES = _keys(
    format=(_named(_table(FORMAT | BLOCK_FORMAT)), "How numbers are stored."),
    function=(_named(_table(FUNCTION, "args", "body")), "Helpers for the project's expressions."),
    reduction=(_named(_table(REDUCTION | COMPOSITION, "dtypes")), "Reductions."),
    elementwise=(_named(_table(ELEMENTWISE, "dtypes", "body")), "Elementwise operations."),
    stencil=(_named(_table(STENCIL, "dtypes", "body")), "Functions of each element's neighbours."),
    template=(_named(_table(ROW_TEMPLATE, "source", "dtypes")), "Your own Jinja templates."),
)
SETTINGS = FAMILIES | _keys(
    package=(_TEXT, "The generated package's name."),
    output=(_TEXT, "Its folder."),
    templates=(_TEXT, "A folder of your own templates."),
    include=(_list(_TEXT), "More TOML files of declarations."),
)


def schema_text() -> str:
    about = {"$schema": "http://json-schema.org/draft-07/schema#", "title": "genlib.toml"}
    return json.dumps(about | _table(SETTINGS), indent=2) + "\n"
