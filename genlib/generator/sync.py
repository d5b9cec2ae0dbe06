"""Compares rendered files with the output folder, and brings the folder up to date."""

from __future__ import annotations

import contextlib
import difflib
import enum
import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from genlib.generator.stamp import MARK, read_stamp
from genlib.runtime.replacing import drafted, sweep
from genlib.spec.mistakes import SpecError


class Status(enum.StrEnum):
    MISSING = "missing"
    OUTDATED = "outdated"
    EDITED = "edited"
    ORPHANED = "orphaned"


@dataclass(frozen=True)
class Change:
    path: Path
    status: Status
    old: str | None
    new: str | None

    def diff(self, label: str) -> str:
        old, new = ((text or "").splitlines(keepends=True) for text in (self.old, self.new))
        return "".join(difflib.unified_diff(old, new, label, label))


def compare(files: Mapping[str, str], output: Path, package: str) -> list[Change]:
    """What stands between the output folder and `files`."""
    changes = []
    for name, new in files.items():
        path = output / name
        _check_destination(path, output)
        old = _read(path) if path.exists() else None
        if old is None:
            changes.append(Change(path, Status.MISSING, old, new))
        elif old != new:
            found = read_stamp(old)
            status = Status.OUTDATED if found and found.intact else Status.EDITED
            changes.append(Change(path, status, old, new))
    expected = {output / name for name in files}
    for path in _walk(output):
        if path not in expected and path.suffix == ".py" and _is_marked(path):
            old = _read(path)
            found = read_stamp(old)
            if found and found.package == package:
                changes.append(
                    Change(path, Status.ORPHANED if found.intact else Status.EDITED, old, None)
                )
    return changes


def apply(changes: list[Change], output: Path) -> None:
    """Write every draft before replacing any file, so that a full disk changes nothing.

    An edited file that is no longer generated is somebody's work, and stays.
    """
    for folder in {path.parent for path in _walk(output)}:
        sweep(folder)
    with contextlib.ExitStack() as drafts:  # which replace their files last to first
        for change in reversed(changes):
            if change.new is not None:
                change.path.parent.mkdir(parents=True, exist_ok=True)
                drafts.callback(_forget_bytecode, change.path)
                _write(drafts.enter_context(drafted(change.path)), change)
    for change in changes:
        if change.status is Status.ORPHANED:
            change.path.unlink()
            _forget_bytecode(change.path)
            with contextlib.suppress(OSError):  # the folder still holds something
                change.path.parent.rmdir()


def _write(draft: BinaryIO, change: Change) -> None:
    try:
        with draft:
            draft.write((change.new or "").encode())
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(change.path)) from None


def _forget_bytecode(path: Path) -> None:
    """Python would trust stale bytecode for a file of the same size and second."""
    cache = path.parent / "__pycache__"
    with contextlib.suppress(OSError):
        for compiled in cache.glob(f"{path.stem}.*.pyc"):
            compiled.unlink()
        cache.rmdir()


def _check_destination(path: Path, output: Path) -> None:
    if not path.parent.resolve().is_relative_to(output.resolve()):
        raise SpecError(f"{path.parent} is a link that leads out of the output folder")
    if path.is_dir():
        raise SpecError(f"{path} is a folder, but a generated file belongs there")


def _walk(output: Path) -> Iterator[Path]:
    for folder, subfolders, names in os.walk(output):
        subfolders[:] = sorted(n for n in subfolders if n != "__pycache__" and n[0] != ".")
        paths = (Path(folder, name) for name in sorted(names))
        yield from (path for path in paths if path.is_file() and not path.is_symlink())


def _is_marked(path: Path) -> bool:
    with path.open("rb") as file:
        return MARK.encode() in file.read(len(MARK) + 3)


def _read(path: Path) -> str:
    return path.read_text(encoding="utf-8-sig", errors="replace")
