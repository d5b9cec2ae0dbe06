"""An error names the function that the user called, and the argument that is at fault."""

import numpy as np
import pytest

import genlib as gl

A, TEXT = np.ones((2, 3)), np.array(["a", "b", "c"])
CALLS = {
    "cumsum does not support the dtype <U1": lambda: gl.cumsum(TEXT),
    "nancumsum's axis: axis 2 is out of bounds": lambda: gl.nancumsum(A, 2),
    "cumsum: out has shape": lambda: gl.cumsum(A, out=np.empty(5)),
    "rolling: out has shape": lambda: gl.rolling(gl.median, A, window=2, out=np.empty(5)),
    "cumulative takes one axis": lambda: gl.cumulative(gl.sum, A, axis=(0, 1)),
    "rolling takes no keepdims": lambda: gl.rolling(gl.sum, A, window=2, keepdims=True),
    "rolling of mean got an unexpected keyword argument 'min_periods'": lambda: gl.rolling(
        gl.mean, A, window=2, min_periods=1
    ),
    "cumulative of quantile needs the argument 'q'": lambda: gl.cumulative(gl.quantile, A),
    "cumulative of sum takes a by position": lambda: gl.cumulative(gl.sum, A, 0),
    "cumulative of cumsum is not offered": lambda: gl.cumulative(gl.cumsum, A),
    "grouped: `by` has shape": lambda: gl.grouped(gl.sum, A, by=[0, 1], axis=1),
    "grouped: fill_value must be one number": lambda: gl.grouped(gl.sum, A, by=0, fill_value=A),
    "grouped has too few elements": lambda: gl.grouped(gl.argmax, [1], by=[1]),
    "median: `where` does not support the dtype <U1": lambda: gl.median(A, where=TEXT),
    "average: weights does not support the dtype <U1": lambda: gl.average(A, 1, TEXT),
    "average: weights of shape": lambda: gl.average(A, 1, [1, 2]),
    "bincount: the values must not be negative": lambda: gl.bincount([-1]),
    "histogram: bins must be real numbers": lambda: gl.histogram(A, TEXT),
    "max: initial does not support": lambda: gl.max(A, initial="a"),
    "stack does not support the dtype <U1": lambda: gl.stack([TEXT]),
    "scaled does not support the dtype <U1": lambda: gl.scaled(TEXT),
}


@pytest.mark.parametrize("message", CALLS)
def test_message(message):
    with pytest.raises((TypeError, ValueError)) as caught:
        CALLS[message]()
    assert str(caught.value).startswith(message)
