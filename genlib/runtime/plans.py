"""The one cache of plans, bounded in bytes."""

from collections.abc import Callable, Hashable
from typing import Any, TypeVar

from genlib.runtime import registry

Kept = TypeVar("Kept")

MAX_BYTES = 32 << 20
_ENTRY_BYTES = 2 << 10
_BYTES_PER_PROGRAM_BYTE = 3  # for a key too, which has a few tuples for each array

_plans: dict[Hashable, Any] = {}
_charged = 0

recall = _plans.get
forget = _plans.clear
registry.on_shadowing.append(lambda old, new: forget())  # some keys name formats


def keep(key: Hashable, plan: Kept, program_bytes: int) -> Kept:
    """A full cache starts afresh, which needs no lock and costs a hit nothing."""
    global _charged
    charge = _ENTRY_BYTES + _BYTES_PER_PROGRAM_BYTE * program_bytes
    if charge <= MAX_BYTES:
        if _charged + charge > MAX_BYTES:
            _plans.clear()
            _charged = 0
        _charged += charge
        _plans[key] = plan
    return plan


def cached(key: Any, plan: Callable[..., Kept], *arguments: Any) -> Kept:
    """What `plan` makes of the arguments, which has `nbytes`."""
    known: Any = recall(key)
    if known is None:
        known = plan(*arguments)
        keep(key, known, known.nbytes)
    return known  # type: ignore[no-any-return]
