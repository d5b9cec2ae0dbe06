"""What a public function asks for."""

from typing import Any, Generic, NamedTuple, TypeVar

from genlib.operations.protocol import Operation
from genlib.traversals.over import Over

Axis = int | tuple[int, ...] | str | tuple[str, ...] | None
Result = TypeVar("Result")


class Job(NamedTuple, Generic[Result]):
    """Its arrays are still as the user gave them. `Result` is what the user will get."""

    operation: Operation
    arguments: dict[str, Any]  # by their names in the signature
    over: Over
    where: Any = True
    out: Any = None
    by: Any = None

    @property
    def operands(self) -> list[Any]:
        return [*self.arguments.values(), self.where, self.by]
