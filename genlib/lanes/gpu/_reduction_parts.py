"""Where a package lists the device functions of its reductions."""

from __future__ import annotations

from genlib.lanes.gpu._target import Function


class ReductionParts:
    """By a format's name, and the name that the manifest gives a state or a finish.

    `params` is a tuple of int64 words. `values` has each argument's element, and then its index.
    A saved state takes 64-bit words that lie `pitch` apart: one for a field, or two if it has 16
    bytes.
    """

    def __init__(self) -> None:
        self.states: dict[tuple[str, str], tuple[Function, ...]] = {}
        self.blocks: dict[tuple[str, str], tuple[int, Function, Function, Function]] = {}
        self.finishes: dict[tuple[str, str], tuple[Function, bool]] = {}

    def add_state(
        self,
        name: str,
        identity: Function,  # of `params`
        merge: Function,  # of `a, b, params`
        step: Function,  # of `acc, values, params`
        save: Function,  # of `acc, words, at, pitch`
        restore: Function,  # of `words, at, pitch`
        *formats: str,
    ) -> None:
        self.states |= {(each, name): (identity, merge, step, save, restore) for each in formats}

    def add_block(
        self,
        name: str,
        size: int,
        begin: Function,  # of `values, seconds, thirds, params`
        advance: Function,  # of `part, values, params`
        end: Function,  # of `part, size, values, seconds, params`: a state, and whether it is valid
        *formats: str,
    ) -> None:
        self.blocks |= {(each, name): (size, begin, advance, end) for each in formats}

    def add_finish(
        self,
        name: str,
        finish: Function,  # of `acc, count, ddof, params`: the result's bits, and any alert
        alert_reads_elements: bool,
        *formats: str,
    ) -> None:
        self.finishes |= {(each, name): (finish, alert_reads_elements) for each in formats}
