import itertools

from hypothesis import given, strategies as st

from genlib.runtime.planning.axes import Axis, arrange, broadcast_strides, is_nested
from genlib.runtime.planning.program import Nest
from genlib.runtime.planning.staging import Stream, TileSteps
from genlib.traversals.maps.planner import safe_direction


def addresses(extents, strides, offsets):
    return sorted(
        tuple(
            start + sum(i * s for i, s in zip(index, steps, strict=True))
            for steps, start in zip(strides, offsets, strict=True)
        )
        for index in itertools.product(*map(range, extents))
    )


@given(
    st.lists(
        st.tuples(st.integers(1, 4), *[st.sampled_from([0, 1, -1, 2, 3, -4, 6, 12])] * 2),
        max_size=5,
    )
)
def test_arranging_visits_the_same_pairs_of_elements(columns):
    shape, a, b = (tuple(column[n] for column in columns) for n in range(3))
    axes, offsets = arrange(shape, [a, b], a)
    strides = [[axis.strides[n] for axis in axes] for n in (0, 1)]
    assert addresses([axis.extent for axis in axes], strides, offsets) == addresses(
        shape, [a, b], [0, 0]
    )
    assert all(axis.extent > 1 and axis.strides[0] >= 0 for axis in axes)


def test_contiguous_axes_merge_in_any_order_and_direction():
    strides = (4, -60, 99, 12)
    assert arrange((3, 2, 1, 5), [strides], strides) == ([Axis(30, (4,))], [-60])


def test_reduced_and_kept_axes_never_merge():
    axes, _ = arrange((2, 3, 4), [(12, 4, 1)], (12, 4, 1), reduced={1, 2})
    assert axes == [Axis(2, (12,)), Axis(12, (1,), True)]


def test_broadcast_strides():
    assert broadcast_strides((3, 1), (8, 8), (2, 3, 4)) == (0, 8, 0)
    assert broadcast_strides((1, 1, 3), (24, 24, 8), (3,)) == (8,)


def test_nesting():
    assert is_nested([Axis(2, (12,)), Axis(3, (4,))], 0, 4)
    assert not is_nested([Axis(2, (8,)), Axis(3, (4,))], 0, 4)


def test_safe_direction():
    dense, sparse, backward = Stream((4,), 4), Stream((8,), 4), Stream((-4,), 4)
    assert safe_direction((9,), dense, dense, 4) == -1
    assert safe_direction((9,), sparse, dense, 0) == 1
    assert safe_direction((9,), sparse, Stream((8,), 8), -2) == 0  # a wider item would overtake
    assert safe_direction((9,), sparse, dense, 4) == safe_direction((9,), backward, dense, -32) == 0


def test_channels_are_split_only_if_each_tile_has_them_all():
    for extent, mover in ((8, ("split", 8)), (20, ("transpose", None))):
        nest = Nest([Axis(extent, (4,)), Axis(64, (32,))], 0, 1, rows=8, columns=64)
        assert TileSteps(nest)._mover(nest.place(0, 0, 0), 4, gathers=True) == mover
