"""A thin wrapper that lets LLVM vector instructions be written as Python expressions."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from llvmlite import ir

from genlib.lanes._elements import BOOL, INT64, Element

I32 = ir.IntType(32)
I64 = ir.IntType(64)


@dataclass(frozen=True)
class Emitter:
    """Where instructions go, and what the CPU they are meant for can do."""

    builder: ir.IRBuilder
    converts_half: bool
    permutes: bool = False  # whether it can shuffle by a vector of lane numbers
    compresses: bool = False  # and by a mask, as AVX-512 can
    is_arm: bool = False


_emitters: list[Emitter] = []  # Numba's compiler lock keeps this to one thread


@contextmanager
def emitting(target: Emitter) -> Iterator[None]:
    _emitters.append(target)
    try:
        yield
    finally:
        _emitters.pop()


def is_emitting() -> bool:
    return bool(_emitters)


def emitter() -> Emitter:
    return _emitters[-1]


def builder() -> ir.IRBuilder:
    return _emitters[-1].builder


@dataclass(frozen=True, eq=False)
class Value:
    """A vector in the function being built.

    Operators are single instructions on integers, float32 and float64. A `scalar` is an
    ordinary Numba number, held as one lane, which takes the type of the vectors it meets.
    """

    llvm: ir.Value
    element: Element
    scalar: bool = False

    @property
    def width(self) -> int:
        return int(self.llvm.type.count // self.element.parts)

    def like(self, number: Value | float) -> Value:
        return number if isinstance(number, Value) else constant(number, self.element, self.width)

    def view(self, element: Element) -> Value:
        """The same bits as another type; the lane count changes if the size does."""
        width = self.width * self.element.size // element.size
        return Value(builder().bitcast(self.llvm, element.vector(width)), element)

    def cast(self, instruction: str, element: Element) -> Value:
        emit = getattr(builder(), instruction)
        return Value(emit(self.llvm, element.vector(self.width)), element)

    def _binary(self, other: Value | float, integer: str, floating: str = "") -> Value:
        emit = getattr(builder(), floating if self.element.kind in "fc" else integer)
        return Value(emit(self.llvm, self.like(other).llvm), self.element)

    def __add__(self, other: Value | float) -> Value:
        return self._binary(other, "add", "fadd")

    def __sub__(self, other: Value | float) -> Value:
        return self._binary(other, "sub", "fsub")

    def __mul__(self, other: Value | float) -> Value:
        return self._binary(other, "mul", "fmul")

    def __truediv__(self, other: Value | float) -> Value:
        return self._binary(other, "sdiv" if self.element.kind == "i" else "udiv", "fdiv")

    def __mod__(self, other: Value | float) -> Value:
        return self._binary(other, "srem" if self.element.kind == "i" else "urem", "frem")

    def __and__(self, other: Value | int) -> Value:
        return self._binary(other, "and_")

    def __or__(self, other: Value | int) -> Value:
        return self._binary(other, "or_")

    def __xor__(self, other: Value | int) -> Value:
        return self._binary(other, "xor")

    def __lshift__(self, other: Value | int) -> Value:
        return self._binary(other, "shl")

    def __rshift__(self, other: Value | int) -> Value:
        return self._binary(other, "ashr" if self.element.kind == "i" else "lshr")

    def __invert__(self) -> Value:
        return self ^ -1

    def __neg__(self) -> Value:
        if self.element.kind in "fc":
            return Value(builder().fneg(self.llvm), self.element)
        return self.like(0) - self

    def __abs__(self) -> Value:
        if self.element.kind == "f":
            return self.call("fabs")
        return (self < 0).select(-self, self)

    def compare(self, relation: str, other: Value | float) -> Value:
        build = builder()
        if self.element.kind == "f":
            emit = build.fcmp_unordered if relation == "!=" else build.fcmp_ordered
        else:
            emit = build.icmp_signed if self.element.kind == "i" else build.icmp_unsigned
        return Value(emit(relation, self.llvm, self.like(other).llvm), BOOL)

    def __lt__(self, other: Value | float) -> Value:
        return self.compare("<", other)

    def __le__(self, other: Value | float) -> Value:
        return self.compare("<=", other)

    def __gt__(self, other: Value | float) -> Value:
        return self.compare(">", other)

    def __ge__(self, other: Value | float) -> Value:
        return self.compare(">=", other)

    def equals(self, other: Value | float) -> Value:
        return self.compare("==", other)

    def differs(self, other: Value | float) -> Value:
        return self.compare("!=", other)

    def is_nan(self) -> Value:
        return self.differs(self)

    def at_least(self, bound: Value | float) -> Value:
        """`bound` where this is smaller or NaN: one instruction on most CPUs."""
        return (self > bound).select(self, bound)

    def at_most(self, bound: Value | float) -> Value:
        """`bound` where this is larger or NaN: one instruction on most CPUs."""
        return (self < bound).select(self, bound)

    def select(self, chosen: Value, otherwise: Value | float) -> Value:
        mask = self
        if chosen.element.kind == "c":
            mask = self.shuffle(lane // 2 for lane in range(2 * self.width))
        picked = builder().select(mask.llvm, chosen.llvm, chosen.like(otherwise).llvm)
        return Value(picked, chosen.element)

    def shuffle(self, lanes: Iterable[int], second: Value | None = None) -> Value:
        """Pick lanes by number; those of `second` follow this vector's."""
        parts = self.element.parts
        picks = [lane * parts + part for lane in lanes for part in range(parts)]
        mask = ir.Constant(ir.VectorType(I32, len(picks)), picks)
        other = (second or self).llvm
        return Value(builder().shuffle_vector(self.llvm, other, mask), self.element)

    def broadcast(self, width: int) -> Value:
        if self.width == width:
            return Value(self.llvm, self.element)
        if self.width != 1:
            raise TypeError(f"cannot mix vectors of {self.width} and {width} lanes")
        if (
            self.element.kind == "b"
        ):  # with AVX-512, LLVM would shift the bit into place lane by lane
            every, none = (ir.Constant(self.element.vector(width), [bit] * width) for bit in (1, 0))
            return Value(
                builder().select(builder().extract_element(self.llvm, I32(0)), every, none),
                self.element,
            )
        return self.shuffle([0] * width)

    def halves(self) -> tuple[Value, Value]:
        """The real and imaginary parts of a complex vector."""
        both = self.view(self.element.part)
        return both.shuffle(range(0, both.width, 2)), both.shuffle(range(1, both.width, 2))

    def call(self, intrinsic: str, *others: Value) -> Value:
        """Apply an LLVM intrinsic whose operands and result all have this type."""
        operands = [self.llvm, *(other.llvm for other in others)]
        name = f"llvm.{intrinsic}.{mangle(self.llvm.type)}"
        return Value(call(name, self.llvm.type, operands), self.element)

    def libm(self, function: str, *others: Value) -> Value:
        """Apply a function of C's math library, one lane at a time."""
        build, result = builder(), self.llvm
        name = function + ("f" if self.element.size == 4 else "")
        for lane in map(I32, range(self.width)):
            operands = [build.extract_element(x.llvm, lane) for x in (self, *others)]
            result = build.insert_element(result, call(name, operands[0].type, operands), lane)
        return Value(result, self.element)


def constant(number: float, element: Element, width: int) -> Value:
    lanes = _machine_lanes(number, element) * width
    return Value(ir.Constant(element.vector(width), lanes), element)


def constants(numbers: Sequence[float], element: Element) -> Value:
    lanes = [lane for x in numbers for lane in _machine_lanes(x, element)]
    return Value(ir.Constant(element.vector(len(numbers)), lanes), element)


def _machine_lanes(number: float, element: Element) -> list[float]:
    if element.kind in "fc":
        return [float(number), 0.0][: element.parts]
    return [int(number) % (2 if element.kind == "b" else 1 << element.bits)]


def sequence(element: Element, width: int, step: int = 1) -> Value:
    return constants(range(0, step * width, step), element)


def scalar(number: ir.Value) -> Value:
    """A plain 64-bit integer as one lane."""
    return Value(builder().bitcast(number, INT64.vector(1)), INT64)


def complex_of(real: Value, imag: Value) -> Value:
    pairs = real.shuffle((n + half for n in range(real.width) for half in (0, real.width)), imag)
    return pairs.view(Element("c", 2 * real.element.size))


def concatenate(vectors: Sequence[Value]) -> Value:
    """Join vectors of one width, end to end."""
    total = len(vectors) * vectors[0].width
    while len(vectors) > 1:
        padded = [*vectors, vectors[-1]]
        pairs = zip(padded[::2], padded[1::2], strict=False)
        vectors = [low.shuffle(range(2 * low.width), high) for low, high in pairs]
    return vectors[0].shuffle(range(total))


def index(number: Value | int) -> ir.Value:
    """An address, offset or count as a plain 64-bit integer."""
    if isinstance(number, int):
        return I64(number)
    if not (number.scalar and number.element.is_integer and number.element.size == 8):
        raise TypeError(f"an address or count must be a 64-bit integer, not {number.element.name}")
    return sole_lane(number)


def sole_lane(x: Value) -> ir.Value:
    """As a plain number, which it often was an instruction ago."""
    is_cast = isinstance(x.llvm, ir.CastInstr) and x.llvm.opname == "bitcast"
    if is_cast and x.llvm.operands[0].type == x.llvm.type.element:
        return x.llvm.operands[0]
    return builder().extract_element(x.llvm, I32(0))


def mangle(vector: ir.VectorType) -> str:
    return f"v{vector.count}{vector.element.intrinsic_name}"


def call(name: str, result: ir.Type, operands: Sequence[ir.Value]) -> ir.Value:
    module = builder().module
    function = module.globals.get(name)
    if function is None:
        function = ir.Function(module, ir.FunctionType(result, [x.type for x in operands]), name)
    return builder().call(function, operands)
