"""Lets any part of a kernel read the call's parameters, though it is never passed them.

A read is emitted as a call that nothing defines. Once everything is inlined into the entry point,
each is replaced by a load from there, through the word that lies before the kernel's operands.
"""

from __future__ import annotations

import re

from genlib.lanes._casts import convert
from genlib.lanes._elements import BOOL, Element
from genlib.lanes._numba import primitive
from genlib.lanes._values import I64, Value, call, scalar

PLACEHOLDER = "genlib_parameter"
_CALL = re.compile(rf"(?:tail )?call i64 @{PLACEHOLDER}\(i64 (\d+)\).*")


@primitive
def parameter(number: int, element: Element) -> Value:
    """One lane of float64, int64 or bool."""
    word = call(PLACEHOLDER, I64, [I64(number)])
    word.callee.attributes.add("readnone")
    word.callee.attributes.add("nounwind")
    return convert(scalar(word), BOOL) if element == BOOL else scalar(word).view(element)


def resolved(text: str) -> str:
    """The IR of a module with one function, whose first argument and block the compiler named."""
    loads = [
        "%slot = add i64 %operands, -8",
        "%slot.pointer = inttoptr i64 %slot to ptr",
        "%parameters = load ptr, ptr %slot.pointer",
    ]
    for number in sorted(set(_CALL.findall(text))):
        loads.append(f"%parameter.at{number} = getelementptr i64, ptr %parameters, i64 {number}")
        loads.append(f"%parameter.{number} = load i64, ptr %parameter.at{number}")
    text = _CALL.sub(r"add i64 %parameter.\1, 0", text)
    return text.replace("\nstart:\n", "\n".join(["\nstart:", *loads, ""]), 1)
