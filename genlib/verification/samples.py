"""Inputs for verification, and the ways in which they are laid out in memory."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from genlib.spec import types
from genlib.spec.format_tables import FormatSpec
from genlib.storage.buffer import Buffer
from genlib.verification.interpreter import cast, evaluate

# Rising, so that the first failure is a small one: tails of every vector width, then blocks.
LENGTHS = (*range(19), 31, 32, 33, 63, 64, 65, 131, 389, 1031)
# Short and long along each axis, which takes different kernels.
SHAPES = ((2, 3), (3, 70), (70, 3), (37, 41))
THREADED_LENGTH = 1_700_003
SPECIAL_LENGTHS = (1, 2, 3, 9, 70)


class Sample:
    """Numbers in a format: their carrier words, and what those mean."""

    def __init__(self, raw: np.ndarray, dtype: FormatSpec) -> None:
        self.raw, self.dtype = raw, dtype
        self.values = evaluate(dtype.decode, {"raw": raw, "x": raw})

    @classmethod
    def near(cls, numbers: np.ndarray, dtype: FormatSpec) -> Sample:
        """The format's nearest to `numbers`. One that cannot encode takes them as its words."""
        if dtype.encode is None:
            return cls(cast(numbers, dtype.raw), dtype)
        x = cast(numbers, dtype.value)
        if dtype.bounds is not None:
            inside = np.clip(x, *(evaluate(bound, {}) for bound in dtype.bounds))
            x = np.where(np.isfinite(x), inside, x)
        return cls(narrowed(evaluate(dtype.encode, {"x": x}), dtype), dtype)

    def stored(self, order: str, offset: int = 0) -> Buffer:
        data = bytes(offset) + to_bytes(self.raw, self.dtype, order)
        return Buffer.wrap(data, order + self.dtype.name, shape=self.raw.shape, offset=offset)


def narrowed(raw: np.ndarray, dtype: FormatSpec) -> np.ndarray:
    """Words as they read back from a carrier that is narrower than their type."""
    spare = 8 * (raw.itemsize - dtype.itemsize)
    return np.asarray(raw << spare >> spare) if spare else raw


def to_bytes(raw: np.ndarray, dtype: FormatSpec, order: Any) -> bytes:
    words = np.frombuffer(raw.astype(raw.dtype.newbyteorder(order)).tobytes(), np.uint8)
    kept = slice(dtype.itemsize) if order == "<" else slice(-dtype.itemsize, None)
    return words.reshape(-1, raw.itemsize)[:, kept].tobytes()


def placements(dtype: FormatSpec) -> Iterator[tuple[str, int]]:
    """Byte orders, and offsets from an aligned address."""
    for order in "<>" if dtype.itemsize > 1 else "<":
        yield from ((order, 0), (order, 1))


def ordinary(random: np.random.Generator, shape: Any, dtype: FormatSpec, signed: bool) -> Sample:
    """Small multiples of a power of two, whose sums are exact in any order."""
    numbers: np.ndarray = random.integers(-16 if signed and dtype.kind != "u" else 1, 17, shape)
    if dtype.kind == "b":
        numbers = numbers % 2
    elif dtype.kind in "fc" and dtype.encode is not None:
        numbers = numbers / 8 + (random.integers(-8, 9, shape) / 8j if dtype.kind == "c" else 0)
    return Sample.near(numbers, dtype)


def specials(dtype: FormatSpec, with_limits: bool) -> list[float]:
    if dtype.kind in "fc":
        return [np.nan, np.inf, -np.inf, 0.0, -0.0]
    return [0, *types.limits(dtype.value)] if with_limits else [0]


def with_special(
    random: np.random.Generator, sample: Sample, special: float, share: float
) -> Sample:
    """`sample` with at least one element, and about that share of them, replaced."""
    chosen = random.random(sample.raw.shape) < share
    chosen.flat[random.integers(chosen.size)] = True
    word = Sample.near(np.array([special]), sample.dtype).raw[0]
    return Sample(np.where(chosen, word, sample.raw), sample.dtype)


def words(random: np.random.Generator, dtype: FormatSpec) -> Sample:
    """Every word of a small carrier, or many of a large one."""
    if dtype.itemsize <= 2 and dtype.raw != "bool":
        return Sample(
            np.arange(256**dtype.itemsize, dtype=f"u{dtype.itemsize}").view(dtype.raw), dtype
        )
    bits = random.integers(
        0, 2 if dtype.raw == "bool" else 256, types.size(dtype.raw) << 16, np.uint8
    )
    return Sample(narrowed(bits.view(dtype.raw), dtype), dtype)
