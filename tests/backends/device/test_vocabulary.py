import numpy as np
import pytest

from support import vocabulary
from support.devices import cuda, needs_device


@needs_device
@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", vocabulary.TYPES)
def test_vocabulary(name):
    inputs, nodes = vocabulary.triples(name), vocabulary.operations(name)
    bits = np.stack(inputs).view(f"u{inputs[0].itemsize}")
    results = cuda.device_array((len(nodes), bits.shape[1], 2), "u8")
    vocabulary.cuda_kernel(nodes.values(), name)[1, 1](cuda.to_device(bits), results)
    for (op, node), words in zip(nodes.items(), results.copy_to_host(), strict=True):
        vocabulary.check(op, node, inputs, words.view(node.type)[:, 0])
