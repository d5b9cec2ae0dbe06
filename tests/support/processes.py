"""Runs Python, or the genlib command, in a fresh process."""

import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]


def start(*args, cwd=None, **env):
    return subprocess.Popen(
        [sys.executable, *map(str, args)],
        cwd=cwd,
        env=os.environ | {name: str(value) for name, value in env.items()},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )


def finish(process):
    output = process.communicate(timeout=900)[0]
    assert process.returncode == 0, output
    return output.strip()


def python(code, cwd=None, **env):
    """What `code` prints, with NumPy and genlib imported."""
    return finish(start("-c", f"import numpy as np, genlib as gl\n{code}", cwd=cwd, **env))


def genlib(cwd, *args, **env):
    """The command's exit status and output."""
    process = start("-m", "genlib", *args, cwd=cwd, **env)
    output = process.communicate(timeout=900)[0]
    assert "Traceback" not in output, output
    return process.returncode, output
