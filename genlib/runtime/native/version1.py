"""A manifest of format version 1 lists no kernels. Their names and folders tell their roles."""

import re

_ROLES = {"last": "rows", "first": "columns"}  # any other suffix is the role itself


def listing_of(module: str, source: str) -> str:
    lines = []
    for name in re.findall(r"^@abi\.kernel\s+def _(\w+)\(", source, re.MULTILINE):
        owner, _, suffix = name.rpartition("_")
        if module.split(".")[-2] == "codec":
            lines.append(f"convert {name} {name}")
        else:
            lines.append(f"{_ROLES.get(suffix, suffix)} {owner} {name}")
    return "\n".join(lines)
