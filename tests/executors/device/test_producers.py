"""Streams, and other libraries' arrays."""

import numpy as np
import pytest

import genlib as gl
from support.devices import SIMULATED, Foreign, cuda, fetch, needs_device, needs_hardware


@pytest.mark.skipif(not SIMULATED, reason="it invents streams, which only the simulator allows")
def test_work_is_ordered_against_every_producers_stream(monkeypatch):
    from genlib.executors.cuda import device_driver

    log, launch = [], device_driver.Queue.launch

    def logged(queue, *args):
        log.append(f"launch on {queue._stream}")
        launch(queue, *args)

    monkeypatch.setattr(device_driver, "stream", lambda handle: handle)
    monkeypatch.setattr(
        device_driver, "_follow", lambda *pair: log.append("{} after {}".format(*pair))
    )
    monkeypatch.setattr(device_driver.Queue, "launch", logged)
    dst, a, b = (Foreign(np.ones(4), stream=stream) for stream in (70, 80, None))
    gl.assign(dst, gl.lazy(a) + b + dst)
    assert log == ["70 after 80", "70 after 1", "launch on 70", "80 after 70", "1 after 70"]
    assert fetch(dst).tolist() == [3] * 4


@needs_device
def test_an_expression_asks_for_its_streams_when_it_is_queued(monkeypatch):
    from genlib.executors.cuda import device_driver

    asked, a = [], Foreign(np.ones(4), stream=70)
    monkeypatch.setattr(device_driver, "stream", lambda handle: asked.append(handle) or 0)
    e = gl.lazy(a) + 1
    a.extra["stream"] = 80
    assert gl.sum(e) == 8 and 80 in asked and 70 not in asked


@needs_device
def test_what_the_interface_gets_wrong():
    class Broadcast(Foreign):
        __cuda_ndarray__, stream = True, 0

    rows = Broadcast(np.broadcast_to(np.arange(3.0), (50, 3)), strides=None)
    assert gl.sum(rows) == 150
    with pytest.raises(ValueError, match="share memory"):
        gl.assign(rows, 1)
    assert gl.sum(Foreign(np.array([0x3C, 0x40], "u1"), typestr="<f1")) == 3


@needs_hardware
def test_numba_streams():
    stream, host = cuda.stream(), np.arange(1 << 24, dtype="i4")
    a = cuda.to_device(host, stream=stream)
    for _ in range(20):
        gl.assign(a, gl.lazy(a) + 1)
    b = cuda.device_array(host.shape, "i8", stream=cuda.stream())
    gl.assign(b, a)
    assert gl.sum(b) == host.sum() + 20 * host.size


@needs_hardware
def test_cupy():
    cupy = pytest.importorskip("cupy")
    with cupy.cuda.Stream(non_blocking=True):
        a = cupy.arange(1 << 24, dtype="f8").reshape(1 << 12, -1).T
        result = gl.astype(a, "i4")
        assert isinstance(result, cupy.ndarray) and bool((result == a).all())
        assert bool((gl.max(a, 0) == a.max(0)).all())


@needs_hardware
def test_torch():
    torch = pytest.importorskip("torch")
    with torch.cuda.stream(torch.cuda.Stream()):
        a = torch.randn(4096, 4096, device="cuda", requires_grad=True).T
        assert torch.equal(gl.astype(a, "bfloat16"), a.to(torch.bfloat16))
        assert gl.max(a.bfloat16()) == a.bfloat16().max().item()


@needs_hardware
def test_more_elements_than_32_bits_count():
    size = 2**32 + 5
    if cuda.current_context().get_memory_info().free < 2 * size:
        pytest.skip("the GPU has too little free memory")
    a = cuda.device_array(size, "u1")
    gl.assign(a, np.uint8(1))
    assert gl.sum(a) == size


@needs_hardware
def test_an_address_that_is_not_on_a_device():
    with pytest.raises(ValueError, match="not an address on a device"):
        gl.sum(Foreign(np.ones(4), data=(4096, False)))
