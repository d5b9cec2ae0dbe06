"""Remembers the plan for each use of a small expression, so that repeating it skips `flatten`."""

from __future__ import annotations

import operator
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from genlib.fusion.structure import Node
from genlib.storage.arrays import Operand

_MAX_REMEMBERED = 1024

# The plan, and what picks its operands from the leaves unless they are just those.
_remembered: dict[Hashable, tuple[Any, Any]] = {}
_NOTHING = None, None


def recall(node: Node, use: Hashable) -> tuple[Any, Sequence[np.ndarray]]:
    """The plan, or None, and its arrays."""
    plan, pick = _remembered.get(_key(node, use), _NOTHING)
    return plan, pick(node._leaves) if pick else node._leaves


def remember(node: Node, use: Hashable, plan: Any, operands: Sequence[Operand]) -> None:
    identities = [*map(id, node._leaves)]
    # Otherwise `flatten` merged leaves that, in another tree with this key, may differ.
    if node._key is not None and len(set(identities)) == len(operands):
        if len(_remembered) >= _MAX_REMEMBERED:
            _remembered.clear()
        order = [identities.index(id(a)) for a, _ in operands]
        pick: Any = operator.itemgetter(*order if len(order) > 1 else [slice(1)])
        _remembered[_key(node, use)] = plan, None if order == list(range(len(identities))) else pick


def _key(node: Node, use: Hashable) -> Hashable:
    """It includes which leaves are one and the same."""
    if len({*map(id, node._leaves)}) == len(node._leaves):
        return use, node._key
    identities = [*map(id, node._leaves)]
    return use, node._key, *map(identities.index, identities)
