import numpy as np
import pytest

import genlib as gl
from genlib.runtime import plans
from genlib.runtime.native import entry, protocol
from support.memory import peak_memory


def test_the_cache_is_bounded_in_bytes(monkeypatch):
    monkeypatch.setattr(plans, "MAX_BYTES", 1 << 18)
    frames = [np.ones(70, "f4")] * 120

    def work():
        for count in range(70, 120):
            assert gl.sum(gl.stack(frames[:count])) == 70 * count

    assert peak_memory(work) < 1 << 20


@pytest.mark.parametrize("field", ["ARRAY_DATA", "ARRAY_RANK", "ARRAY_DTYPE", "DTYPE_ITEMSIZE"])
def test_an_unknown_layout_of_numpys_objects_is_refused(monkeypatch, field):
    monkeypatch.setattr(protocol, field, getattr(protocol, field) + 8)
    with pytest.raises(RuntimeError, match=f"how NumPy {np.__version__} lays out"):
        entry._definition.__wrapped__()
