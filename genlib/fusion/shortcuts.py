"""Remembers the plan for each use of a small expression, so that repeating it skips `flatten`."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from genlib.fusion.structure import Node
from genlib.runtime.operands import Operand

_MAX_REMEMBERED = 1024

# The plan, and which of the leaves are its operands.
_remembered: dict[Hashable, tuple[Any, list[int]]] = {}


def recall(node: Node, use: Hashable) -> tuple[Any, list[np.ndarray]]:
    """The plan and its arrays, or None and nothing."""
    found = _remembered.get(_key(node, use))
    if found is None:
        return None, []
    return found[0], [*map(node._leaves.__getitem__, found[1])]


def remember(node: Node, use: Hashable, plan: Any, operands: Sequence[Operand]) -> None:
    identities = [*map(id, node._leaves)]
    # Otherwise `flatten` merged leaves that, in another tree with this key, may differ.
    if node._key is not None and len(set(identities)) == len(operands):
        if len(_remembered) >= _MAX_REMEMBERED:
            _remembered.clear()
        _remembered[_key(node, use)] = plan, [identities.index(id(a)) for a, _ in operands]


def _key(node: Node, use: Hashable) -> Hashable:
    """It includes which leaves are one and the same."""
    identities = [*map(id, node._leaves)]
    return use, node._key, *map(identities.index, identities)
