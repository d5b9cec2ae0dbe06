"""A user's own blocks and streams, their mistakes, and names that built-in formats have too."""

import struct

import numpy as np
import pytest
from hypothesis import given, strategies as st

import genlib as gl
from genlib.spec.format_tables import read_format
from genlib.spec.mistakes import SpecError
from genlib.spec.parse import Scope
from genlib.spec.tables import Table
from support import block_models as models, projects
from support.depth import full_only
from support.processes import python

rng = np.random.default_rng(0)
STEPPED = {
    "count": 32,
    "fields": {"scale": "float16", "codes": "uint8[16]"},
    "tables": {"levels": [n / 2 for n in range(16)]},
    "value": "float32",
    "decode": "float32(scale) * levels[codes[i % 16] >> (i // 16 * 4) & 15]",
}
ODD = (
    """
[format.odd_palette]
count = 6
fields = { colours = "int16[3]", shift = "uint4", picks = "uint2[6]" }
tables = { signs = [1, -1] }
value = "int32"
decode = "int32(colours[picks[i] % 3]) * signs[i & 1] << shift"

[format.odd_deltas]
count = 3
fields = { base = "float64", mean = "int7", steps = "uint19[3]" }
value = "float64"
decode = "base + steps[2 - i]"
encode = """
    + '''"""
base = min(x)
mean = sum(x) // 3
steps = (x - base)[::-1]
"""'''
    + """

[format.odd_signed]
carrier = "int21"
"""
)


@full_only
def test_blocks_of_awkward_sizes(tmp_path):
    projects.build(tmp_path, ODD)
    data, want = rng.bytes(8 * 23), []
    for *colours, word in struct.iter_unpack("<3hH", data):
        want += [colours[(word >> 4 + 2 * n & 3) % 3] * (-1) ** n << (word & 15) for n in range(6)]
    assert gl.decode(data, "odd_palette").tolist() == want
    x = rng.integers(0, 60, (7, 9)).astype("f8")
    deltas = gl.Buffer.copy_of(x, ">odd_deltas")
    assert np.asarray(deltas).tolist() == x.tolist()
    assert deltas.tobytes()[:9] == struct.pack(">dB", x[0, :3].min(), int(x[0, :3].sum()) // 3 * 2)
    numbers = rng.integers(-(2**20), 2**20, 77).tolist()
    for order in "<>":
        assert bytes(gl.encode(numbers, order + "odd_signed")) == models.pack(numbers, 21, order)
    assert projects.run(tmp_path, "verify") == (0, "3 passed, 0 failed\n")
    assert "6 int32 in 8 bytes" in projects.run(tmp_path, "list")[1]
    assert "block.colours[" in projects.run(tmp_path, "show", "decode", "odd_palette")[1]


def read(**changes):
    return read_format("own", Table({**STEPPED, **changes}, "", ("format", "own")), Scope())


@pytest.mark.parametrize(
    "changes, message",
    [
        ({"decode": "codes[i]"}, "decode: the index of codes could be 16, but it has 16 items"),
        ({"decode": "codes[i // 2 - 1]"}, "codes could be -1"),
        ({"decode": "levels[codes[0]]"}, "levels could be 255"),
        ({"decode": "levels[(codes[0] & 15) + 1]"}, "levels could be 16"),
        ({"decode": "levels[(codes[0] & 15) - 1]"}, "levels could be 255"),
        ({"decode": "levels[int8(codes[0]) >> 4]"}, "levels could be -8"),
        ({"decode": "levels[int32(scale)]"}, "levels could be -2147483648"),
        ({"decode": "levels[scale]"}, "an index must be an integer"),
        ({"decode": "scale * codes"}, "codes has several items"),
        ({"decode": "scale[0]"}, "takes an index"),
        ({"decode": "i"}, "reads no field"),
        ({"count": 0}, "count: a block has from 1 to 1024"),
        ({"fields": {"a": "uint4"}}, "whole bytes, not 4 bits"),
        ({"fields": {"a": "uint4", "b": "int8"}}, "must start on a byte"),
        ({"fields": {"a": "uint8[999999999]"}}, "whole bytes"),
        ({"fields": {"a": "flaot16"}}, "did you mean 'float16'"),
        ({"fields": {"i": "uint8"}}, "already has a meaning"),
        ({"tables": {"levels": ["a"]}}, "must list from 1 to 256 numbers"),
        ({"encode": "scale = max(x)"}, "codes is missing"),
        ({"encode": "scale = 1\ncodes = x"}, "codes has 16 items, but is given 32"),
        ({"encode": "scale = x[32]\ncodes = 0"}, "x could be 32"),
        ({"encode": "scale = x[:4][argmax(x)]\ncodes = 0"}, "could be 31"),
        ({"encode": "scale = 1\ncodes = x[:16] + x[:3]"}, "cannot combine 3 and 16"),
        ({"carrier": "uint8"}, "unknown key 'carrier'"),
    ],
)
def test_mistakes(changes, message):
    with pytest.raises(SpecError, match=message):
        read(**changes)


OPERATORS = ["+", "-", "*", "//", "%", "&", "|", "^", ">>", "<<"]
INDICES = st.recursive(
    st.sampled_from(["i", "codes[3]", "int8(codes[3])", "1", "3", "8", "15"]),
    lambda inner: (
        st.builds(
            "({} {} {})".format,
            inner,
            st.sampled_from(OPERATORS),
            inner,
        )
        | st.builds("minimum({}, {})".format, inner, inner)
        | st.builds("where({} < 5, {}, {})".format, inner, inner, inner)
    ),
    max_leaves=6,
)


@given(INDICES)
def test_an_accepted_index_is_always_inside(index):
    try:
        read(decode=f"scale * levels[{index}]")
    except SpecError:
        return
    names = {"i": np.arange(32, dtype="i4")[:, None], "codes": {3: np.arange(256, dtype="u1")}}
    with np.errstate(all="ignore"):
        found = eval(index, {**vars(np), **names})
    assert 0 <= np.min(found) <= np.max(found) < 16


@given(st.sampled_from(list(STEPPED)), st.data())
def test_a_damaged_declaration_is_refused_or_read(key, data):
    text = STEPPED["decode"]
    cut = st.builds(
        lambda at, new: text[:at] + new + text[at + 1 :],
        st.integers(0, 60),
        st.text("[]:i0-(", max_size=2),
    )
    junk = st.integers() | st.text("uint148[]", max_size=8) | st.lists(st.integers() | st.floats())
    try:
        assert read(
            **{key: data.draw(cut | junk | st.dictionaries(st.just("codes"), junk))}
        ).packing
    except SpecError as error:
        assert "[format.own]" in str(error)


def test_a_projects_format_takes_a_recent_name_but_not_data_already_in_it(tmp_path):
    projects.write(tmp_path, '[format.mulaw]\ncarrier = "int8"\nvalue = "int16"\ndecode = "raw"')
    assert projects.run(tmp_path, "generate")[0] == 0
    code = f"""
import pickle, sys
sys.path.insert(0, {str(tmp_path)!r})
raw, out = np.array([1], "u1"), np.empty(1, "i2")
old = gl.Buffer.wrap(raw, "mulaw")
stored, before = pickle.dumps(old), gl.decode(raw, "mulaw", out=out)[0]
import kernels
new = gl.Buffer.wrap(raw, "mulaw")
print(before, old[0], pickle.loads(stored)[0], gl.decode(raw, "mulaw", out=out)[0], new[0])
print((old + new).evaluate()[0], old.dtype, new.dtype)
"""
    assert python(code).split() == [*["-31100"] * 3, "1", "1", "-31099", "genlib_mulaw", "mulaw"]
