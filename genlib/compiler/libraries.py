"""Compiles kernels to shared libraries, one each, in a process for each core."""

from __future__ import annotations

import compileall
import multiprocessing
import os
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor, as_completed
from concurrent.futures.process import BrokenProcessPool
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from genlib.compiler import entries
from genlib.compiler.misses import compiled, compiler_matches
from genlib.compiler.packages import load_package
from genlib.runtime import pool, registry
from genlib.runtime.native import cache, cpus, keys
from genlib.runtime.native.entry import DRIVER
from genlib.runtime.native.loader import Kernel, Module

# A kernel's two byte orders are lowered together. Larger batches would unbalance the cores.
_BATCH = 8
_MOST_WORKERS = 61  # Python refuses more on Windows

_modules: dict[str, Module] = {DRIVER.name: DRIVER}  # a worker's, by name


class BuildError(Exception):
    """A failure with a message that is complete without a traceback."""


def offered_cpus() -> list[str]:
    """The kinds of this architecture."""
    return list(cpus.CPUS) if cpus.__cpu_features__.get("SSE2") else ["generic"]  # type: ignore[attr-defined]


@dataclass(frozen=True)
class Destination:
    folder: str
    cpu: str
    mode: int

    def has(self, kernel: Kernel) -> bool:
        return cache.read(self.folder, kernel.library_name(self.cpu)) is not None


def open_destination(output: Path | None, cpu: str) -> Destination:
    """The private cache; or a folder for others to read too, as in a container image."""
    if output is None:
        entries.make_folder()
    else:
        for missing in reversed([each for each in (output, *output.parents) if not each.exists()]):
            missing.mkdir(exist_ok=True)
            missing.chmod(0o755)  # whatever the umask
    folder = os.path.abspath(output or cache.folder())
    if not cache.is_safe_folder(folder):
        raise BuildError(f"other users can write to {folder}, so libraries there would not be used")
    return Destination(folder, cpu, 0o600 if output is None else 0o644)


def find_linker() -> list[str]:
    try:
        words = shlex.shlex(os.environ.get("CC", ""), posix=True)
        words.whitespace_split, words.commenters = True, ""
        words.escape = "" if sys.platform == "win32" else "\\"  # there it separates folders
        chosen = list(words)
    except ValueError as error:
        raise BuildError(f"CC is not a command: {error}") from None
    for command in [chosen] if chosen else (["cc"], ["gcc"], ["clang"]):
        if shutil.which(command[0]):
            return command
    missing = f"CC is {chosen[0]!r}, which" if chosen else "cc, gcc or clang"
    raise BuildError(
        f"building needs a C linker, but {missing} was not found; install one, or set CC. "
        "Without a build, kernels compile on first use"
    )


def build(
    kernels: Sequence[Kernel],
    packages: Iterable[registry.Package],
    linker: list[str],
    to: Destination,
) -> Iterator[int]:
    """Yields how many kernels each finished batch held. What is finished stays, come what may."""
    batches = []
    for module in dict.fromkeys(kernel.module for kernel in kernels):
        wanted = [kernel[1:] for kernel in kernels if kernel.module is module]
        batches += [(module.name, wanted[n : n + _BATCH]) for n in range(0, len(wanted), _BATCH)]
    workers = ProcessPoolExecutor(
        min(pool.usable_cores(), _MOST_WORKERS),
        multiprocessing.get_context("spawn"),  # Numba reads the CPU settings as it is imported
        _start_worker,
        (to.cpu, [(package.name, package.folder) for package in packages]),
    )
    try:
        jobs = [workers.submit(_build_batch, *batch, linker, to) for batch in batches]
        yield from (job.result() for job in as_completed(jobs))
    except BrokenProcessPool:
        raise BuildError("a compiler process died, perhaps for lack of memory") from None
    finally:
        workers.shutdown(cancel_futures=True)


def compile_bytecode(packages: Iterable[registry.Package]) -> None:
    """An editable install may have none, and parsing would then be most of its start-up."""
    for folder in ("api", "arrays", "executors", "operations", "runtime", "traversals"):
        compileall.compile_dir(os.path.join(keys.GENLIB, folder), quiet=2)
    for folder in (keys.GENLIB, *(package.folder for package in packages)):
        compileall.compile_dir(folder, maxlevels=0, quiet=2)


def _start_worker(cpu: str, packages: list[tuple[str, str]]) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent decides what Ctrl-C means
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    os.environ |= {"NUMBA_CPU_NAME": cpu, "NUMBA_CPU_FEATURES": cpus.CPUS[cpu].features}
    for package in (registry.built_in(), *(load_package(*each) for each in packages)):
        _modules.update({module.name: module for module in package.modules.values()})


def _exit_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os._exit(1)


def _build_batch(
    module: str, wanted: list[tuple[Any, ...]], linker: list[str], to: Destination
) -> int:
    from genlib.compiler.inlining import lower

    lower.cache_clear()  # the IR of earlier batches would only fill the memory
    for kernel in (Kernel(_modules[module], *each) for each in wanted):
        file = kernel.library_name(to.cpu)
        library = _link(compiled(kernel, "library"), linker)
        if not compiler_matches():
            raise BuildError("genlib's own sources changed during the build; run it again")
        entries.replace(to.folder, file, library, to.mode)
    return len(wanted)


def _link(code: bytes, linker: list[str]) -> bytes:
    with tempfile.TemporaryDirectory(prefix="genlib-") as folder:
        Path(folder, "kernel.o").write_bytes(code)
        files = [os.path.join(folder, name) for name in ("kernel.so", "kernel.o")]
        command = [*linker, "-shared", "-o", *files, "-lm"]
        done = subprocess.run(command, capture_output=True, text=True, errors="replace")
        if done.returncode:
            reason = " ".join(done.stderr.split())[:300] or f"exit status {done.returncode}"
            raise BuildError(f"the linker {linker[0]} failed: {reason}")
        return Path(files[0]).read_bytes()
