"""Keeps Ctrl-C and `fork` out of imports and compiles, which neither could leave half done."""

import _signal  # type: ignore[import-not-found]  # `signal` adds enums, and a millisecond
import _thread
import contextlib
import importlib
import os
import sys
from collections.abc import Iterator
from typing import Any

_lock = _thread.RLock()
_gate = _thread.RLock()  # held by a `fork` while it waits for the lock
_is_first_at_forks = False


def _guard_forks() -> None:
    if hasattr(os, "register_at_fork"):
        for lock in (_lock, _gate):  # hooks before a fork run last to first
            os.register_at_fork(
                before=lock.acquire, after_in_parent=lock.release, after_in_child=lock.release
            )


def _go_first_at_forks() -> None:
    """These modules take locks at a `fork`, and Numba needs them: it must be waited for first."""
    global _is_first_at_forks
    with _lock:
        for name in ("logging", "concurrent.futures.thread"):
            importlib.import_module(name)
        _guard_forks()
        _is_first_at_forks = True
    with _gate:  # a fork that began meanwhile goes ahead
        pass


_guard_forks()


@contextlib.contextmanager
def uninterrupted() -> Iterator[None]:
    """One thread at a time. A `fork` waits for the end, and Ctrl-C takes effect there."""
    # Hooks are best added while no other thread can fork, but a lone one is spared a slow import.
    is_due = "logging" in sys.modules or len(sys._current_frames()) > 1
    if is_due and not _is_first_at_forks and not _lock._is_owned():  # type: ignore[attr-defined]
        _go_first_at_forks()
    pending: list[Any] = []
    with _lock:
        handler = _signal.getsignal(_signal.SIGINT)
        try:
            if callable(handler):
                _signal.signal(_signal.SIGINT, lambda *arguments: pending.append(arguments))
        except ValueError:  # only the main thread may, and only it is interrupted
            handler = None
        try:
            yield
        finally:
            if callable(handler):
                _signal.signal(_signal.SIGINT, handler)
                if pending:
                    handler(*pending[0])


_imported: dict[str, Any] = {}


def imported(name: str) -> Any:
    """A module that genlib loads on first use."""
    if name not in _imported:
        with uninterrupted():
            _imported[name] = importlib.import_module(name)
    return _imported[name]
