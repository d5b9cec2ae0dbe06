"""Inputs for verification, and the ways in which they are laid out in memory."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from genlib.arrays.buffer import Buffer
from genlib.spec import types
from genlib.spec.format_tables import FormatSpec
from genlib.verification.interpreter import cast, evaluate

# Rising, so that the first failure is a small one: tails of every vector width, then blocks.
LENGTHS = (*range(19), 31, 32, 33, 63, 64, 65, 131, 389, 1031)
# Short and long along each axis, which takes different kernels.
SHAPES = ((2, 3), (3, 70), (70, 3), (37, 41))
THREADED_LENGTH = 1_700_003
OUTLIER_LENGTH = 64  # two vectors of the most lanes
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

    def like(self, raw: np.ndarray) -> Sample:
        return Sample(raw, self.dtype)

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


def with_outliers(sample: Sample) -> Sample:
    """Rows of the sample's least number, with the greatest at each place in turn; and vice versa.

    A lane that is merged wrongly hides in ramps and in alternating data, but not here.
    """
    order = np.argsort(sample.values.real, axis=None)
    least, greatest = sample.raw.flat[order[0]], sample.raw.flat[order[-1]]
    is_outlier = np.eye(OUTLIER_LENGTH, dtype=bool)
    return sample.like(np.where(np.vstack([is_outlier, ~is_outlier]), greatest, least))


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


def magnitudes(random: np.random.Generator, dtype: FormatSpec, length: int) -> Sample:
    """For each power of two and each sign, a row of numbers from there up to the next."""
    if dtype.kind in "fc":
        info = np.finfo(dtype.value)
        powers = np.arange(info.minexp - info.nmant, info.maxexp)
    else:
        powers = np.arange(int(types.limits(dtype.value)[1]).bit_length())
    if dtype.encode is None:
        return Sample(random.choice(words(random, dtype).raw, (2 * len(powers), length)), dtype)
    signs = np.array([1, 1 if dtype.kind in "bu" else -1])[:, None]
    fractions = random.uniform(1, 1.99, (len(powers), 2, length)) * signs
    numbers = np.ldexp(fractions, powers[:, None, None]).reshape(-1, length)
    turns = np.exp(1j * random.uniform(0, 1, numbers.shape)) if dtype.kind == "c" else 1
    return Sample.near(numbers * turns, dtype)


def confined(
    random: np.random.Generator, sample: Sample, ends: tuple[float, float]
) -> Sample | None:
    """`sample`, with what is outside a domain replaced; or None, if nothing can be inside it."""
    inside = _is_inside(sample.values, ends)
    if inside.all():
        return sample
    if not len(pool := within(sample.dtype, ends, 16).raw):
        return None
    return sample.like(np.where(inside, sample.raw, random.choice(pool, inside.shape)))


def within(dtype: FormatSpec, ends: tuple[float, float], steps: int) -> Sample:
    """Evenly spaced over a domain, its ends included; or over part of an endless one."""
    low, high = ends
    if math.isinf(low) or math.isinf(high):
        middle = min(max(0, low), high)
        low, high = max(low, middle - 16 - abs(middle)), min(high, middle + 16 + abs(middle))
    numbers = np.arange(steps + 1) / steps
    grid = Sample.near(low * (1 - numbers) + high * numbers, dtype)
    grid = grid if dtype.encode else words(np.random.default_rng(0), dtype)
    return grid.like(grid.raw[_is_inside(grid.values, ends)])


def _is_inside(values: np.ndarray, ends: tuple[float, float]) -> Any:
    parts = [values.real, values.imag] if values.dtype.kind == "c" else [values]
    return np.all([(ends[0] <= x.astype(float)) & (x.astype(float) <= ends[1]) for x in parts], 0)


def parameter_values(
    default: float, dtype: FormatSpec, ends: tuple[float, float] | None
) -> list[Any]:
    """Every magnitude that the format's arithmetic holds, of the default's sign unless told."""
    if isinstance(default, bool):
        numbers: list[Any] = [not default]
    elif isinstance(default, int):
        numbers = [0, *(1 << power for power in range(63))]
    else:
        info = np.finfo(types.aliases(dtype.value)["var_type"])
        powers = range(info.minexp, info.maxexp - 1, max(1, info.maxexp // 128))
        numbers = [math.ldexp(1.25, power) for power in powers]
    if ends is None or isinstance(default, bool):
        numbers = [-x if default < 0 else x for x in numbers]
    else:
        numbers += [*(-x for x in numbers), *(type(default)(x) for x in ends if abs(x) < 2**63)]
    low, high = ends or (-math.inf, math.inf)
    return sorted(
        {x for x in numbers if low <= x <= high}, key=lambda x: abs(math.log2(abs(x) or 1))
    )
