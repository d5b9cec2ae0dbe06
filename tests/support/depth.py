"""`make test` takes a sample of each sweep. `make test-all` takes all of it."""

import importlib
import os

import pytest

IS_FULL = bool(os.environ.get("GENLIB_TEST_ALL"))

full_only = pytest.mark.skipif(not IS_FULL, reason="make test-all runs this")


def sweep(everything, *sample):
    return list(everything) if IS_FULL else [each for each in everything if each in sample]


def library(name):
    """`make test-all` installs it, so there it may not be missing."""
    return importlib.import_module(name) if IS_FULL else pytest.importorskip(name)


def examples(quick, full):
    return full if IS_FULL else quick
