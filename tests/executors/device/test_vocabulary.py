import numpy as np
import pytest

from support import vocabulary
from support.depth import sweep
from support.devices import cuda, needs_device


@needs_device
@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", sweep(vocabulary.TYPES, "int8", "uint64", "float32", "complex64"))
def test_vocabulary(name):
    inputs, nodes = vocabulary.triples(name), vocabulary.operations(name)
    bits = np.stack(inputs).view(f"u{inputs[0].itemsize}")
    results = cuda.device_array((len(nodes), bits.shape[1], 2), "u8")
    vocabulary.cuda_kernel(nodes.values(), name)[1, 1](cuda.to_device(bits), results)
    for (op, node), words in zip(nodes.items(), results.copy_to_host(), strict=True):
        vocabulary.check(op, inputs, words.view(node.type)[:, 0])
