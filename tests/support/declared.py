"""Reductions that between them use all that a declaration can ask of a GPU."""

_FIELDS = range(1, 17)


def _table(field):
    return "{ " + ", ".join(f'p{n} = "{field(n)}"' for n in _FIELDS) + " }"


REDUCTIONS = f"""
[reduction.capped]
dtypes = ["float32", "int16"]
params = {{ cap = 4.0, least = 0, halved = false }}
identity = "float64(least)"
step = "maximum(acc, minimum(x, cap))"
merge = "minimum(maximum(a, b), cap)"
finish = "where(halved, acc / 2, acc)"

[reduction.covariance]
dtypes = ["float32", "float64"]
args = ["x", "y"]
identity = {{ x = "0", y = "0", xy = "0" }}
lift = {{ x = "x", y = "y", xy = "x * y" }}
merge = {{ x = "a.x + b.x", y = "a.y + b.y", xy = "a.xy + b.xy" }}
finish = "(acc.xy - acc.x * acc.y / count) / (count - ddof)"
alert = "acc.xy < 0"
error = "opposed"

[reduction.wary]
like = "covariance"
dtypes = ["float32"]
args = ["x", "y"]
alert = "acc.x > 100"
warning = "large"

[reduction.both]
dtypes = ["float32"]
args = ["x", "y"]
of = ["wary", "covariance"]

[reduction.coarse]
dtypes = ["float32"]
identity = "0"
step = "acc + x"
merge = "a + b"
result = "bfloat16"

[reduction.nibble]
dtypes = ["float32"]
like = "coarse"
result = "uint4p"

# Its block and its step differ, to show which has run. Its step decodes.
[reduction.marked]
dtypes = ["bfloat16"]
params = {{ limit = 100.0 }}
identity = "float64(0)"
step = "acc + 1000 + x + 0 * (x * x - sqrt(abs(x)) / 3) + decode(uint16(0))"
merge = "a + b"
block.size = 4
block.identity = {{ start = "x + 10 * second + 100 * third", total = "float64(0)" }}
block.step = {{ start = "part.start", total = "part.total + x" }}
block.finish = "part.start + part.total * size"
block.valid = "part.total < limit"

# Its names are ones that the device functions, or tuples, have too.
[reduction.awkward]
dtypes = ["float32"]
args = ["values", "gpu", "max"]
params = {{ params = 1.0, shift = 0, flip = false }}
identity = {{ index = "int64(-1)", count = "float16(-inf)", seen = "bool(0)" }}
lift = {{ index = "index + shift", count = "values * gpu + max * params", seen = "values < 0" }}
merge = '''
wins = (b.count > a.count) | (b.count == a.count) & (b.index < a.index)
index = where(wins, b.index, a.index)
count = maximum(a.count, b.count)
seen = a.seen | b.seen
'''
finish = {{ at = "acc.index", result = "acc.count", seen = "acc.seen ^ flip" }}
result = "inferred"

# The largest state, too large for a whole block's to fit in shared memory.
[reduction.widest_state]
dtypes = ["complex128"]
identity = {_table(lambda n: 0)}
step = {_table(lambda n: f"acc.p{n} + x + {n}")}
merge = {_table(lambda n: f"a.p{n} + b.p{n}")}
finish = "{" + ".join(f"acc.p{n}" for n in _FIELDS)}"
"""
