"""An expression that is too large is refused as it is built. One just below a limit runs."""

import numpy as np
import pytest

import genlib as gl

GROWTHS = {
    "shifts": lambda e: e[1:] + e[:-1],
    "reversals": lambda e: e * e[::-1],
    "a chain": lambda e: e + e,
    "a chain of casts": lambda e: (e + 1).astype("bfloat16"),
    "new arrays": lambda e: e + np.ones(1),
    "nested stacks": lambda e: gl.stack([e]),
    "doubling stacks": lambda e: gl.stack([e, e]),
    "a stack read twice": lambda e: gl.stack([e]) + gl.stack([e]),
    "shifted stacks": lambda e: gl.stack([e[1:] + e[:-1]])[0],
    "packed casts": lambda e: (e + 1).astype("bfloat16") + (e + 2).astype("bfloat16"),
    "shifted casts": lambda e: (e[1:] + e[:-1]).astype("bfloat16"),
}


@pytest.mark.parametrize("growth", GROWTHS)
def test_growth_is_refused_before_it_takes_long(growth):
    e = gl.lazy(np.ones(999))
    most = {"a chain": 401, "new arrays": 250, "nested stacks": 64, "a chain of casts": 101}
    with pytest.raises(ValueError, match="may have"):
        for _ in range(most.get(growth, 25)):
            e = GROWTHS[growth](e)


def test_what_is_shared_counts_once():
    assert sum([gl.lazy(np.ones(2, "i2"))] * 399).evaluate().tolist() == [399, 399]


def test_the_deepest_stack_and_casts_run():
    nested = cast = gl.lazy(np.ones(2, "f4"))
    for _ in range(63):
        nested = gl.stack([nested])
    for _ in range(100):
        cast = abs(-(cast + 1)).astype("bfloat16")
    assert gl.sum(nested) == nested.evaluate().sum() == 2
    assert cast[::-1].evaluate().tolist() == [101, 101] and gl.max(cast) == 101


@pytest.mark.parametrize("shape", [(), (3,), (2, 3)])
def test_a_stack_of_many_small_arrays(shape):
    whole = np.random.default_rng(0).integers(-99, 99, (1000, *shape))
    items = [np.array(x, "<>"[n % 2] + "i4") for n, x in enumerate(whole)]
    stack = gl.stack(items)
    items[7][...] = whole[7] = 500  # it is read when it is used
    np.testing.assert_array_equal(gl.sum(stack * 2, 0), whole.sum(0) * 2)
    np.testing.assert_array_equal(gl.astype(stack[::-1], "i8"), whole[::-1])
