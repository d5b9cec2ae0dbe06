"""Elements that follow each other in a run of bytes, as the codecs read and write them."""

from genlib.runtime.format import Format
from genlib.traversals.over import Elements


class Unpacking(Elements):
    """`count` elements in the argument's bytes, from `offset`; or, for -1, all that there are."""

    description = "bytes"

    def __init__(self, dtype: Format, count: int, offset: int) -> None:
        super().__init__()
        self.format, self.count, self.offset = dtype, count, offset


class Packing(Elements):
    """The argument's elements, in C order, into the result's bytes."""

    description = "bytes"
