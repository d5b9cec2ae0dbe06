"""Fits the polynomials of `genlib/spec/maths.py`, and rewrites `genlib/spec/coefficients.py`.

Run it from the project's root. Each fit is a weighted minimax one, by Remez's exchange. The
coefficients are rounded one at a time from the constant up, and the rest fitted again, so that
they make up for it.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import mpmath as mp

mp.mp.prec = 256
_GRID = 1200
_BITS = {"float32": 24, "float64": 53}
Function = Callable[[Any], Any]


class Fit(NamedTuple):
    """`weight` turns an error of the polynomial into a relative one of the whole function."""

    function: Function
    weight: Function
    low: Any
    high: Any
    terms: tuple[int, int]  # for float32 and float64; 0 if there is no use for it


def odd(function: Function, reach: Any, terms: tuple[int, int]) -> Fit:
    """`function(x) = x + x * z * P(z)`, where z is x squared."""
    return Fit(
        lambda z: (function(mp.sqrt(z)) / mp.sqrt(z) - 1) / z,
        lambda z: z * mp.sqrt(z) / function(mp.sqrt(z)),
        0,
        mp.mpf(reach) ** 2,
        terms,
    )


def _log_tail(z: Any) -> Any:
    return (2 * mp.atanh(mp.sqrt(z)) / mp.sqrt(z) - 2) / z


def _erfc_argument(u: Any) -> Any:
    return 2 * (1 + u) / (1 - u)


_HALF_LN2, _LOG_REACH = mp.ln2 * 0.5005, 0.17158**2
FITS = {
    "exp": Fit(
        lambda r: (mp.expm1(r) - r) / r**2,
        lambda r: r**2 / abs(mp.expm1(r)),
        -_HALF_LN2,
        _HALF_LN2,
        (5, 11),
    ),
    "log": Fit(_log_tail, lambda z: z / 2, 0, _LOG_REACH, (3, 7)),
    "long_log": Fit(
        lambda z: (_log_tail(z) - mp.mpf(2) / 3) / z, lambda z: z**2 / 2, 0, _LOG_REACH, (0, 7)
    ),
    "sin": odd(mp.sin, mp.pi * 0.5005, (4, 8)),
    "tan": odd(mp.tan, mp.pi * 0.2505, (6, 14)),
    "arcsin": odd(mp.asin, 0.5, (5, 12)),
    "arctan": odd(mp.atan, 1, (8, 20)),
    "erf": Fit(
        lambda z: mp.erf(mp.sqrt(z)) / mp.sqrt(z) - 1,
        lambda z: mp.sqrt(z) / mp.erf(mp.sqrt(z)),
        0,
        1,
        (7, 12),
    ),
    # Of u = (x - 2) / (x + 2), for x from 1 to 6: erfc(x) over exp(-x * x).
    "erfc": Fit(
        lambda u: mp.erfc(_erfc_argument(u)) * mp.exp(_erfc_argument(u) ** 2),
        lambda u: mp.exp(-(_erfc_argument(u) ** 2)),
        -mp.mpf(1) / 3,
        0.5,
        (6, 14),
    ),
}
# Each constant, and the bits in each of its parts, for float32 and float64. All but the last part
# are short, so that their products with a reduction's integer are exact.
SPLITS = {
    "LN2": (mp.ln2, (15, 24), (32, 53)),
    "LOG10_2": (mp.log10(2), (15, 24), (32, 53)),
    "QUARTER": (mp.pi / 2, (12, 12, 12, 24), (27, 26, 29, 53)),
    "HALF_PI": (mp.pi / 2, (24, 24), (53, 53)),
}


def rounded(x: Any, bits: int, mode: str = "n") -> Any:
    return mp.fadd(x, 0, prec=bits, rounding=mode)


def remez(xs: list[Any], ys: list[Any], weights: list[Any], terms: int) -> list[Any]:
    """The coefficients whose largest weighted error on the grid is least."""
    nodes = [(len(xs) - 1) * (2 * n + 1) // (2 * terms + 2) for n in range(terms + 1)]
    for _ in range(30):
        rows = [
            [*(xs[at] ** k for k in range(terms)), (-1) ** n / weights[at]]
            for n, at in enumerate(nodes)
        ]
        *found, level = mp.lu_solve(mp.matrix(rows), mp.matrix([ys[at] for at in nodes]))
        errors = [
            (mp.polyval(found[::-1], x) - y) * w for x, y, w in zip(xs, ys, weights, strict=True)
        ]
        sizes = list(map(abs, errors))
        if max(sizes) < abs(level) * 1.01:
            break
        runs = itertools.groupby(range(len(xs)), [x > 0 for x in errors].__getitem__)
        nodes = [max(run, key=sizes.__getitem__) for _, run in runs]
        while len(nodes) > terms + 1:
            nodes.pop(0 if sizes[nodes[0]] < sizes[nodes[-1]] else -1)
    return found


def fit(problem: Fit, terms: int, bits: int) -> tuple[list[float], Any]:
    """The rounded coefficients, and their largest relative error."""
    middle, half = (
        (problem.high + problem.low) / mp.mpf(2),
        (problem.high - problem.low) / mp.mpf(2),
    )
    xs = [middle - half * mp.cospi((n + mp.mpf(0.5)) / _GRID) for n in range(_GRID)]
    ys, weights = ([each(x) for x in xs] for each in problem[:2])
    coefficients: list[Any] = []
    if problem.low < 0:  # across zero, the higher powers alone could not alternate
        coefficients = [rounded(x, bits) for x in remez(xs, ys, weights, terms)]
    for done in range(len(coefficients), terms):
        rest = [
            (y - mp.polyval(coefficients[::-1] or [0], x)) / x**done
            for x, y in zip(xs, ys, strict=True)
        ]
        scaled = [w * x**done for x, w in zip(xs, weights, strict=True)]
        coefficients.append(rounded(remez(xs, rest, scaled, terms - done)[0], bits))
    pairs = zip(xs, ys, weights, strict=True)
    error = max(abs(mp.polyval(coefficients[::-1], x) - y) * w for x, y, w in pairs)
    return list(map(float, coefficients)), error


def split(x: Any, widths: tuple[int, ...]) -> list[float]:
    """Parts that are all positive, so that an infinite multiple of each still adds up."""
    parts = []
    for n, bits in enumerate(widths, 1):
        parts.append(rounded(x, bits, "n" if n == len(widths) else "d"))
        x -= parts[-1]
    return list(map(float, parts))


def main() -> None:
    lines = ['"""Written by `scripts/fit_maths.py`. Do not edit."""', ""]
    lines += [
        "# From the constant term up, each with its largest relative error.",
        "POLYNOMIALS = {",
    ]
    for column, (name, bits) in enumerate(_BITS.items()):
        lines.append(f'    "{name}": {{')
        for function, problem in FITS.items():
            if terms := problem.terms[column]:
                coefficients, error = fit(problem, terms, bits)
                lines.append(f'        "{function}": (  # 2**{float(mp.log(error, 2)):.1f}')
                lines += [*(f"            {x!r}," for x in coefficients), "        ),"]
        lines.append("    },")
    lines += ["}", "", "# Constants as sums, from the largest part down.", "SPLITS = {"]
    for column, name in enumerate(_BITS):
        lines.append(f'    "{name}": {{')
        for constant, (value, *widths) in SPLITS.items():
            parts = (f"            {x!r}," for x in split(value, widths[column]))
            lines += [f'        "{constant}": (', *parts, "        ),"]
        lines.append("    },")
    Path("genlib/spec/coefficients.py").write_text("\n".join([*lines, "}", ""]), encoding="utf-8")


if __name__ == "__main__":
    main()
