"""The lines of keys, and the schema."""

import json
import tomllib

import jsonschema
import pytest
from hypothesis import given, strategies as st

from genlib.spec.lines import lines_of
from support.processes import ROOT
from support.projects import SUMSQ, run

VALUES = st.sampled_from(
    [
        "1 # a = [",
        '"a = \\"[x]\\\\"',
        "'\\'",
        '"""\n[t]\nk = 1 \\"""\n""""',
        "'''\n# ]\nk = '\n'''",
        '[\n[1], # ]\n{ k = "}" },\n]',
    ]
)
HEADINGS = st.sampled_from(["", "[t{}]", "[[list]] # {}", ' [ "t.]{}" . u ]', "# [c{}]"])


@given(st.lists(st.tuples(HEADINGS, VALUES, st.sampled_from(["k{}", '"k{}"', "p{0} . k{0}"]))))
def test_every_key_is_found_on_its_line(statements):
    text, want = "", {}
    for n, (heading, value, key) in enumerate(statements):
        text += heading.format(n) + "\n"
        want[f"k{n}"] = text.count("\n") + 1
        text += f"{key.format(n)} = {value}\n"
    document, found = tomllib.loads(text), lines_of(text.rstrip())
    assert {path[-1]: line for path, line in found.items() if path[-1] in want} == want
    for path in found:
        value = document
        for part in path:
            value = value[part]


@given(st.data())
def test_damaged_settings_that_are_still_toml_have_lines(data):
    text = (ROOT / "examples/tinynet/genlib.toml").read_text()
    at = data.draw(st.integers(0, len(text)))
    text = text[:at] + data.draw(st.text("\"'[]{}=#.\n\\ ", max_size=3)) + text[at + 1 :]
    try:
        document = tomllib.loads(text)
    except tomllib.TOMLDecodeError:
        return
    assert {path[0] for path in lines_of(text)} == set(document)


def test_the_schema_is_current_and_fits_every_project(tmp_path):
    text = (ROOT / "genlib.schema.json").read_text()
    assert run(tmp_path, "schema") == (0, text)
    run(tmp_path, "init", ".")
    for path in (
        tmp_path / "genlib.toml",
        ROOT / "examples/tinynet/genlib.toml",
        ROOT / "templates/blocks.toml",
    ):
        jsonschema.validate(tomllib.loads(path.read_text()), json.loads(text))
    for slip in ('finnish = "acc"', "params = { k = 'one' }", "domain = { x = [1] }"):
        with pytest.raises(jsonschema.ValidationError):
            jsonschema.validate(tomllib.loads(SUMSQ + slip), json.loads(text))
