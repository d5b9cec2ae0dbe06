"""Every reduction, form and value type: right, and with the same bits on each kind of CPU."""

import json
import os

import numpy as np
import pytest

from genlib.runtime.native import cpus
from support import every_form
from support.depth import IS_FULL, sweep
from support.processes import ROOT, python

VALUE_TYPES = [np.dtype(code).name for code in "?bBhHiIlLefdFD"]
# Each type takes minutes to compile, so CI names a few. It samples the rest, on the host's CPU.
IN_FULL = os.environ.get("GENLIB_TEST_FORMS_FOR", " ".join(VALUE_TYPES)).split()
SHARES = 4


def digests_on(kind, name, ops):
    code = f"""
import json
from support import every_form
print(json.dumps(every_form.digests({name!r}, {ops!r}, checks_values=False)))
"""
    cpu = {"NUMBA_CPU_NAME": kind, "NUMBA_CPU_FEATURES": cpus.CPUS[kind].features}
    return json.loads(python(code, ROOT / "tests", GENLIB_NUM_THREADS=1, **cpu))


CASES = [
    (name, share)
    for number, name in enumerate(VALUE_TYPES)
    for share in range(SHARES)
    if name in IN_FULL or share == number % SHARES
]


@pytest.mark.parametrize(("name", "share"), sweep(CASES, ("uint16", 0)))
def test_every_form(name, share):
    ops = every_form.operations(name)[share::SHARES] if IS_FULL else ["std"]
    here = every_form.digests(name, ops, checks_values=True)
    kinds = [*cpus.supported()] if IS_FULL and name in IN_FULL else []
    for kind in kinds if IN_FULL == VALUE_TYPES else kinds[share % 2 :: 2]:
        assert digests_on(kind, name, ops) == here, kind
