"""Checks the values of a user's operation's parameters."""

from __future__ import annotations

import numbers
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np


def checked(name: str, defaults: Mapping[str, float], given: Sequence[Any]) -> list[float]:
    """Each as the Python type of its default."""
    values = []
    for (keyword, default), x in zip(defaults.items(), given, strict=True):
        kind, number = type(default), x.item() if isinstance(x, np.generic) else x
        if not isinstance(number, numbers.Real if kind is float else kind):
            wanted = {float: "a real number", int: "an integer", bool: "True or False"}[kind]
            raise TypeError(f"{name}: {keyword} must be {wanted}, not {x!r}")
        if kind is int and not -(2**63) <= number < 2**63:  # type: ignore[operator]
            raise OverflowError(f"{name}: {keyword} is {x}, which does not fit in int64")
        values.append(kind(number))
    return values
