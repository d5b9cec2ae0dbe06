"""The table of what runs where, read from the docs so that the two cannot differ."""

import re

from support.processes import ROOT


def offered(operation, traversal):
    """The executors of the row that mentions `operation`, in the column `traversal`.

    What runs on the host runs on chunks too.
    """
    section = (ROOT / "docs/api.md").read_text().partition("## What works with what")[2]
    table = re.search(r"(^\|.*\n)+", section, re.MULTILINE)[0].splitlines()
    header, _, *rows = ([cell.strip() for cell in line.split("|")[1:-1]] for line in table)
    (row,) = (each for each in rows if operation in each[0])
    found = set(
        re.findall(
            "host|dask|CUDA",
            next(x for x, title in zip(row, header, strict=True) if traversal in title),
        )
    )
    return found | {"chunks"} if "host" in found else found
