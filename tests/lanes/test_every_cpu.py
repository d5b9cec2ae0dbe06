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
# Each type takes minutes to compile for all kinds, so CI names a few. The rest run on the host's.
ON_EVERY_KIND = os.environ.get("GENLIB_TEST_KINDS_FOR", " ".join(VALUE_TYPES)).split()


def digests_on(kind, name, ops):
    code = f"""
import json
from support import every_form
print(json.dumps(every_form.digests({name!r}, {ops!r}, checks_values=False)))
"""
    cpu = {"NUMBA_CPU_NAME": kind, "NUMBA_CPU_FEATURES": cpus.CPUS[kind].features}
    return json.loads(python(code, ROOT / "tests", GENLIB_NUM_THREADS=1, **cpu))


@pytest.mark.parametrize("name", sweep(VALUE_TYPES, "uint16"))
def test_every_form(name):
    ops = sweep(every_form.operations(name), "std")
    here = every_form.digests(name, ops, checks_values=True)
    for kind in cpus.supported() if IS_FULL and name in ON_EVERY_KIND else ():
        assert digests_on(kind, name, ops) == here, kind
