"""The types that a lane can hold."""

from __future__ import annotations

from dataclasses import dataclass

from llvmlite import ir


@dataclass(frozen=True)
class Element:
    """A lane's type: a NumPy kind letter and a size in bytes."""

    kind: str
    size: int

    @property
    def name(self) -> str:
        if self.kind == "b":
            return "bool"
        return {"i": "int", "u": "uint", "f": "float", "c": "complex"}[self.kind] + str(self.bits)

    @property
    def bits(self) -> int:
        return 8 * self.size

    @property
    def is_integer(self) -> bool:
        return self.kind in "iu"

    @property
    def parts(self) -> int:
        """Machine lanes per element: complex numbers keep their halves interleaved."""
        return 2 if self.kind == "c" else 1

    @property
    def part(self) -> Element:
        return Element("f", self.size // 2) if self.kind == "c" else self

    @property
    def signed(self) -> Element:
        return Element("i", self.size)

    @property
    def unsigned(self) -> Element:
        return Element("u", self.size)

    def vector(self, width: int) -> ir.VectorType:
        # float16 travels as bits: LLVM lowers `half` to runtime calls that may not exist.
        floats = {FLOAT32: ir.FloatType(), FLOAT64: ir.DoubleType()}
        lane = floats.get(self.part) or ir.IntType(1 if self.kind == "b" else self.bits)
        return ir.VectorType(lane, width * self.parts)


BOOL = Element("b", 1)
UINT8 = Element("u", 1)
UINT16 = Element("u", 2)
INT32 = Element("i", 4)
INT64 = Element("i", 8)
UINT64 = Element("u", 8)
FLOAT16 = Element("f", 2)
FLOAT32 = Element("f", 4)
FLOAT64 = Element("f", 8)
