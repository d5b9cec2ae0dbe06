"""A translated function gives what Python gives when it runs the same text."""

import ctypes
import inspect
import itertools

import pytest

from genlib import abi, lanes
from genlib.compiler import objects
from genlib.runtime.native import loader

NUMBERS = -7, -1, 0, 1, 2, 5, 64


def native(function):
    symbol = function.__name__
    code = objects.emit(abi.kernel(function), None, symbol, "object")
    prototype = ctypes.CFUNCTYPE(ctypes.c_int64, *[ctypes.c_int64] * 4)
    return prototype(loader._link(code, symbol)[symbol])


def arithmetic(a, b, c, d):
    return (a - b) * c + (-d ^ ~a | b & 6) + (c << 3) + (a >> 1) + abs(b) + min(a, b, 1) - max(c, d)


def division(a, b, c, d):
    whole = a // b * 1000 + a % b if b else a // 4 + a % 4
    return whole + int(c / 2 * 3) + c // 3 + d % -3


def truths(a, b, c, d):
    picked = (a and b) + (c or d or 9) + (not a) + (b < c <= d) * 100 + ((a > 0) | (b != d))
    return picked if a >= b and not c == d else -picked  # noqa: SIM201


def ranges(a, b, c, d):
    total = 0
    for n in range(a, b, c or 1):
        total = total * 3 % 1001 + n
        n = 99
    for n in range(d):
        for m in range(n, -1, -2):
            total += m
    return total


def jumps(a, b, c, d):
    found, pair = False, (0, 1)
    while a < 40:
        a += 3
        if a % 5 == b:
            continue
        for step in (c, d, 2):
            if step == 1:
                break
            if step + a == 0:
                return -1
            pair = pair[1], (pair[0] + step) % 97
        found |= pair[0] == 5
        if pair[1] == d:
            break
    return found * 10_000 + pair[0] * 100 + pair[1] + a


@pytest.mark.parametrize("function", [arithmetic, division, truths, ranges, jumps])
def test_against_python(function):
    compiled = native(function)
    for given in itertools.product(NUMBERS, repeat=4):
        assert compiled(*given) == function(*given), given


def by_anything(a, b, c, d):
    return a // b + a % b


def test_no_divisor_traps():
    compiled = native(by_anything)
    assert (compiled(7, 0, 0, 0), compiled(-(2**63), -1, 0, 0)) == (0, -(2**63))


def widens(a, b, c, d):
    for _ in range(b):
        a = a / 2
    return 0


def only_sometimes(a, b, c, d):
    if a:
        e = b
    return e


def on_a_vector(a, b, c, d):
    return 1 if lanes.splat(lanes.int64(a), 4) > 0 else 0


def on_a_word(a, b, c, d):
    order = "little"
    return 1 if order else 0


def with_a_list(a, b, c, d):
    return [a, b][0]


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (widens, "a changes its type"),
        (only_sometimes, "e is not of one type on every path"),
        (on_a_vector, "cannot branch on a vector"),
        (on_a_word, "cannot branch on 'little'"),
        (with_a_list, r"cannot have `\[a, b\]`"),
    ],
)
def test_what_it_cannot_translate_is_refused_at_its_line(function, message):
    with pytest.raises(TypeError, match=message) as caught:
        native(function)
    lines, first = inspect.getsourcelines(function)
    path, line = caught.value.__notes__[0].rsplit(":", 1)
    assert path.endswith("test_translating.py") and first < int(line) < first + len(lines)
