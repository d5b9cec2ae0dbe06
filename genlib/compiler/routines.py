"""Functions of 64-bit integers, emitted by running Python.

Every first result waits for the driver to compile, and Numba would take a second over it. Here an
operator emits its instruction, and a `for` or `with` block runs once, between the branches that
surround it.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from typing import Any

from llvmlite import ir

from genlib.lanes._values import I32, I64, Emitter, builder, call as call_by_name, emitting


def _arithmetic(instruction: str) -> Callable[[Any, Any], Word]:
    return lambda a, b: Word(getattr(builder(), instruction)(_raw(a), _raw(b)))


def _comparison(relation: str) -> Any:
    return lambda a, b: Word(builder().zext(builder().icmp_signed(relation, _raw(a), _raw(b)), I64))


class Word:
    """An integer in the function being built. Division truncates; a comparison gives 0 or 1."""

    def __init__(self, llvm: ir.Value) -> None:
        self.llvm = llvm

    __add__ = __radd__ = _arithmetic("add")
    __mul__ = __rmul__ = _arithmetic("mul")
    __sub__, __floordiv__, __mod__ = map(_arithmetic, ("sub", "sdiv", "srem"))
    __and__, __or__, __rshift__ = map(_arithmetic, ("and_", "or_", "ashr"))
    __eq__, __ne__, __lt__, __le__ = map(_comparison, ("==", "!=", "<", "<="))
    __gt__, __ge__ = map(_comparison, (">", ">="))

    def __bool__(self) -> bool:
        raise TypeError("a routine cannot branch on a word; use `when` or `choose`")


class Variable:
    """A word that a loop or a branch changes."""

    def __init__(self, first: Word | int) -> None:
        with builder().goto_entry_block():
            self._slot = builder().alloca(I64)
        self.value = first

    @property
    def value(self) -> Word:
        return Word(builder().load(self._slot))

    @value.setter
    def value(self, word: Word | int) -> None:
        builder().store(_raw(word), self._slot)


class Routine:
    """A function of its own, so that it can `return_if`. Calling it emits a call."""

    def __init__(self, body: Callable[..., Any]) -> None:
        self._body, self.__name__ = body, body.__name__

    def define(self, module: ir.Module, name: str) -> ir.Function:
        prototype = ir.FunctionType(I64, [I64] * self._body.__code__.co_argcount)
        function = ir.Function(module, prototype, name)
        function.attributes.add("nounwind")
        entry, start = function.append_basic_block(), function.append_basic_block()
        ir.IRBuilder(entry).branch(start)
        with emitting(Emitter(ir.IRBuilder(start), converts_half=False)):
            return_always(self._body(*map(Word, function.args)))
        return function

    def __call__(self, *words: Word | int) -> Word:
        module = builder().module
        function = module.globals.get(self.__name__) or self.define(module, self.__name__)
        return Word(builder().call(function, [*map(_raw, words)]))


def _raw(word: Word | int) -> ir.Value:
    return word.llvm if isinstance(word, Word) else I64(word)


def _truth(word: Word) -> ir.Value:
    return builder().icmp_signed("!=", word.llvm, I64(0))


def choose(condition: Word, chosen: Word | int, otherwise: Word | int) -> Word:
    """Both are computed first."""
    return Word(builder().select(_truth(condition), _raw(chosen), _raw(otherwise)))


def least(a: Word, b: Word | int) -> Word:
    return choose(a < b, a, b)


def greatest(a: Word, b: Word | int) -> Word:
    return choose(a > b, a, b)


def when(condition: Word) -> AbstractContextManager[Any]:
    return builder().if_then(_truth(condition))


def return_always(result: Word | int) -> None:
    builder().ret(_raw(result))


def return_if(condition: Word, result: Word | int) -> None:
    with when(condition):
        return_always(result)


def as_long_as(condition: Callable[[], Word]) -> Iterator[None]:
    build = builder()
    test, body, after = (build.append_basic_block() for _ in range(3))
    build.branch(test)
    build.position_at_end(test)
    build.cbranch(_truth(condition()), body, after)
    build.position_at_end(body)
    yield
    build.branch(test)
    build.position_at_end(after)


def counting(start: Word | int, stop: Word, step: int = 1) -> Iterator[Word]:
    """Upward, as `range` does."""
    counter = Variable(start)
    for _ in as_long_as(lambda: counter.value < stop):
        yield counter.value
        counter.value += step


def _pointer(address: Word, to: ir.Type = I64) -> ir.Value:
    return builder().inttoptr(address.llvm, to.as_pointer())


def peek(address: Word) -> Word:
    return Word(builder().load(_pointer(address), align=1))


def peek_c_int(address: Word) -> Word:
    return Word(builder().sext(builder().load(_pointer(address, I32)), I64))


def poke(address: Word, word: Word | int) -> None:
    builder().store(_raw(word), _pointer(address), align=1)


def read_record(record: Any, address: Word) -> Any:
    """The named tuple of class `record` whose fields are the words at `address`."""
    return record._make(peek(address + 8 * n) for n in range(len(record._fields)))


def fetch_add(address: Word, amount: Word) -> Word:
    """Add atomically and return the old value. It is a full barrier, for streamed stores too."""
    return Word(builder().atomic_rmw("add", _pointer(address), amount.llvm, "seq_cst"))


def call(address: Word, *words: Word | int) -> Word:
    """Call a C function that takes at most these words, and returns at most one."""
    function = _pointer(address, ir.FunctionType(I64, [I64] * len(words)))
    return Word(builder().call(function, [*map(_raw, words)]))


def read_clock(address: Word) -> None:
    """Write the seconds and nanoseconds as two words, by C's `timespec_get`."""
    call_by_name("timespec_get", I32, [address.llvm, I32(1)])
