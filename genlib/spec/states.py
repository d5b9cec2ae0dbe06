"""A reduction for one format: an identity, a step, a merge and a finish over typed state."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from genlib.spec import expr, types
from genlib.spec.expr import Expr
from genlib.spec.parse import Fields

# Lane counts fix the order of arithmetic, so changing these changes results in the last bit.
_LINE_BYTES = 64  # read a cache line per step
_HOT_BYTES = 256  # the inner loop's state fills at most half of AVX's registers
_STATE_BYTES = 512
_JOINS = {"add": "add", "or": "or_"}  # as the vocabulary and `operator` name them


def qualified(owner: str, field: str) -> str:
    return f"{owner}.{field}" if field else owner


def references(owner: str, fields: Fields) -> dict[str, Expr]:
    """The variables through which expressions read a state called `owner`."""
    return {qualified(owner, f): expr.name(qualified(owner, f), x.type) for f, x in fields.items()}


@dataclass(frozen=True)
class Block:
    """A cheaper reduction over up to `size` vectors, whose `finish` is merged into the state."""

    size: int
    identity: Fields
    step: Fields
    finish: Fields
    # Where this is false in any lane, the block is redone with the ordinary step.
    valid: Expr | None
    lanes: int | None
    # The variables that hold each argument's carrier; and those of its second and third elements.
    loaded: tuple[str, ...]
    later: tuple[str, ...]
    window: int = 0  # the most elements of a window that it takes as one block

    @property
    def joins(self) -> list[str | None]:
        """The operator by which each field adds up; "" if it keeps its first number; else None."""
        read = {name: qualified("part", name) for name in self.step}
        kept = {read[name] for name, x in self.step.items() if _keeps(x, read[name])}
        moving = {*read.values()} - kept
        return [
            "" if read[name] in kept else _join_of(x, read[name], moving)
            for name, x in self.step.items()
        ]

    @property
    def lane_bytes(self) -> int:
        """With a count, and with each field in as much room as the widest."""
        sizes = [4, *(types.size(x.type) for x in self.identity.values())]
        return len(sizes) * max(sizes)

    @property
    def samples(self) -> int:
        """How many of its first elements the identity reads."""
        read = expr.variables(*self.identity.values())
        return 3 if read.intersection(self.later) else int(bool(read))

    @property
    def parts(self) -> tuple[Expr, ...]:
        fields = *self.identity.values(), *self.step.values(), *self.finish.values()
        return *fields, *filter(None, [self.valid])

    def uses(self, variable: str) -> bool:
        return variable in expr.variables(*self.parts)


@dataclass(frozen=True)
class State:
    args: tuple[str, ...]
    identity: Fields
    step: Fields
    # If set, `step` is the state of one element alone, to be merged in.
    lifts: bool
    merge: Fields
    block: Block | None
    # Once true in any lane, no further element can change the result.
    settled: Expr | None
    # A cheaper merge, for the lanes where its condition holds.
    quick_merge: Fields | None = None
    quick_valid: Expr | None = None
    # "ordered" if `merge` need not commute; "serial" if there is none, and it only stands in.
    order: str = ""

    @property
    def indexed(self) -> bool:
        in_block = self.block is not None and any(map(self.block.uses, ("index", "index_step")))
        in_step = "index" in expr.variables(*self.step.values())
        return "index" not in self.args and (in_step or in_block)

    @property
    def window(self) -> int:
        """The most elements of a window that is one block, which takes them in any order."""
        is_possible = self.block and any(self.block.joins) and not (self.order or self.indexed)
        return self.block.window if self.block and is_possible else 0

    def lanes(self, itemsize: int) -> int:
        if self.block and self.block.lanes:
            return self.block.lanes
        hot = self.block.identity if self.block else self.identity
        # Half a line is widened with no splitting, and states that take turns read the rest.
        is_widened = itemsize == 4 and _lane_bytes(hot) == 8 and not self.block
        fit = min(
            _LINE_BYTES // (8 if is_widened else itemsize),
            _HOT_BYTES // _lane_bytes(hot),
            _STATE_BYTES // _lane_bytes(self.identity),
        )
        return max(4, min(32, 1 << max(fit, 1).bit_length() - 1))

    def turns(self, itemsize: int) -> int:
        """How many states take turns along a row, so that a step need not wait for the last."""
        fitting = _HOT_BYTES // (self.lanes(itemsize) * _lane_bytes(self.identity))
        return (
            1
            if self.block or self.settled or self.order
            else 4
            if fitting >= 4
            else max(1, min(fitting, 2))
        )

    def pruned(self, readers: Iterable[Expr]) -> State:
        """This state without the fields that `readers` do not depend on."""
        readers = [*readers, *filter(None, [self.settled, self.quick_valid])]
        kept = _needed(("acc", "a", "b"), [self.step, self.merge, self.quick_merge or {}], readers)
        return replace(
            self,
            identity=_only(self.identity, kept),
            step=_only(self.step, kept),
            merge=_only(self.merge, kept),
            quick_merge=self.quick_merge and _only(self.quick_merge, kept),
            block=self.block and _pruned_block(self.block, kept),
        )


@dataclass(frozen=True)
class Finish:
    """One result of a reduction, from `acc`, `count` and `ddof`."""

    label: str  # empty where the reduction has a single result
    state: State
    value: Expr
    alert: Expr | None
    stored: str = ""  # a format that the value is then cast to
    traits: frozenset[str] = frozenset()  # see `registry.Result`
    messages: tuple[str, str] = ("", "")  # the warning and the error, for when `alert` holds


def _bare(x: Expr) -> Expr:
    return _bare(x.args[0]) if x.op == "let" else x


def _keeps(step: Expr, field: str) -> bool:
    step, own = _bare(step), expr.name(field, step.type)
    is_awaited = step.op == "where" and step.args[0] == Expr("isnan", "bool", (own,))
    return (step.args[2] if is_awaited else step) == own


def _join_of(step: Expr, field: str, moving: set[str]) -> str | None:
    step = _bare(step)
    if step.op not in _JOINS or moving & expr.variables(step.args[1]):
        return None
    join, start = _JOINS[step.op], step.args[0]
    is_own = start == expr.name(field, step.type) or _join_of(start, field, moving) == join
    return join if is_own else None


def _pruned_block(block: Block, outer: set[str]) -> Block:
    finish = _only(block.finish, outer)
    kept = _needed(("part",), [block.step], [*finish.values(), *filter(None, [block.valid])])
    return replace(
        block, identity=_only(block.identity, kept), step=_only(block.step, kept), finish=finish
    )


def _needed(owners: Sequence[str], updates: Sequence[Fields], readers: list[Expr]) -> set[str]:
    """The fields that `readers` depend on, through any number of updates; all, if on none."""
    read = expr.variables(*readers)
    kept = {name for name in updates[0] for owner in owners if qualified(owner, name) in read}
    more = [x for fields in updates for x in _only(fields, kept).values() if x not in readers]
    return _needed(owners, updates, readers + more) if more else kept or set(updates[0])


def _only(fields: Fields, kept: set[str]) -> Fields:
    return {field: x for field, x in fields.items() if field in kept}


def _lane_bytes(fields: Fields) -> int:
    return sum(types.size(x.type) for x in fields.values())
