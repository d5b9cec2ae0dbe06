"""Blocks, streams and the small formats, decoded on a device."""

import numpy as np
import pytest

import genlib as gl
from support import block_models as models
from support.depth import sweep
from support.devices import Foreign, cuda, fetch, needs_device
from support.formats import assert_same

pytestmark = [needs_device, pytest.mark.filterwarnings("ignore::RuntimeWarning")]
rng = np.random.default_rng(0)


@pytest.mark.parametrize("name", sweep(models.BLOCKS, "uint12p"))
def test_blocks_decode_as_their_models_do(name):
    count = max(2 * models.unit(name), 37) if models.unit(name) < 256 else 256
    data = rng.bytes(models.nbytes(name, count))
    device = cuda.to_device(np.frombuffer(b"\0" + data, "u1").copy())
    for order in "<>":
        got = fetch(gl.decode(device, order + name, count=count, offset=1))
        assert_same(got.tolist(), models.decode(data, name, order, count).tolist())


@pytest.mark.parametrize("name", sweep(models.WORDS))
def test_words_decode_as_their_models_do(name):
    got = fetch(gl.decode(cuda.to_device(np.arange(256, dtype="u1")), name))
    assert_same(got.tolist(), models.decode_words(name).tolist())


def test_blocks_meet_any_layout_and_the_host():
    numbers = rng.integers(0, 4096, 21, "u2")
    raw = Foreign(np.r_[gl.encode(numbers, "uint12p"), np.zeros(52, "u1")])
    backward = raw.view(80, (21,), (-4,), "f4")  # over the bytes that it is decoded from
    gl.decode(raw, "uint12p", count=21, out=backward)
    assert fetch(backward).tolist() == numbers.tolist()
    host, device = gl.Buffer.empty(21, "uint12p"), Foreign(np.zeros(21, "u2"))
    gl.assign(host, backward, casting="unsafe")
    gl.assign(device, host)
    assert fetch(device).tolist() == numbers.tolist()
    with pytest.raises(TypeError, match="encoding uint12p has no GPU kernel"):
        gl.encode(device, "uint12p")
