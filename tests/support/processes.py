"""Runs Python, or the genlib command, in a fresh process."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path
from xml.etree import ElementTree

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


def nested_pytest(*args, **env):
    """The names of the test functions that passed in every case, and of those that skipped."""
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder, "report.xml")
        options = ["-q", "-p", "no:cacheprovider", f"--junitxml={report}"]
        finish(start("-m", "pytest", *options, *args, cwd=ROOT, **env))
        cases = list(ElementTree.parse(report).iter("testcase"))
    names = {case: case.get("name").partition("[")[0] for case in cases}
    skipped = {names[case] for case in cases if case.find("skipped") is not None}
    return set(names.values()) - skipped, skipped
