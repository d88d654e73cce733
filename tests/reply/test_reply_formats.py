"""What is particular to the formats that are not JSON."""

import pytest
from replies import OVER, TAGGED_FORMATS, join, loaded, spell

INTEGER, STRING = {"type": "integer"}, {"type": "string"}


@pytest.mark.parametrize("form", TAGGED_FORMATS)
@pytest.mark.parametrize(
    ("schema", "text", "value"),
    [
        (STRING, "12", "12"),
        (STRING, '"null"', '"null"'),
        (STRING, "\n  two\n\nlines \n", "\n  two\n\nlines \n"),
        (STRING, "", ""),
        (STRING, "a </parameter> or </arg_value> b", "a </parameter> or </arg_value> b"),
        (INTEGER, " 12 ", 12),
        (INTEGER, "twelve", "twelve"),
        (INTEGER, "12 or so", "12 or so"),
        ({"type": "boolean"}, "True", True),
        ({"type": "array"}, "['a', 1]", ["a", 1]),
        ({"type": ["string", "null"]}, "None", None),
        ({"type": ["string", "null"]}, "nothing", "nothing"),
        ({"type": ["string", "null"]}, "12", "12"),
        ({"anyOf": [STRING, {"type": "object"}]}, '{"a": 1}', {"a": 1}),
        ({"anyOf": [STRING, {"type": "object"}]}, '{"a', '{"a'),
        ({"enum": ["1", "2"]}, "1", "1"),
        ({"$ref": "#/$defs/word"}, "true", "true"),
        ({"type": "no such type"}, "1.5", 1.5),
        ({}, "a b", "a b"),
    ],
)
def test_the_schema_gives_a_value_its_type(replies, form, schema, text, value):
    parameters = {"properties": {"a": schema}, "$defs": {"word": STRING}}
    rules = {"tools": [{"function": {"name": "f", "parameters": parameters}}], "streams": True}
    reply = spell(form, ("f", {"a": text, "other": 1}))
    for cuts in [[], range(len(reply))]:
        assert loaded(replies.parse(form, reply, cuts, **rules)[2]) == [
            ("f", {"a": value, "other": 1})
        ]


NEXT = "<|end|><|start|>assistant"


@pytest.mark.parametrize(
    ("text", "reasoning", "content"),
    [
        (
            f"<|channel|>analysis<|message|>a{NEXT}<|channel|>final<|message|> b\n<|return|>",
            "a",
            " b\n",
        ),
        (f"<|channel|>commentary<|message|>a{NEXT}<|channel|>final<|message|>b", "", "a\nb"),
        ("<|channel|>final <|constrain|>json<|message|>{}", "", "{}"),
        ("<|channel|>analysis to=python code<|message|>1 + 1<|call|>", "1 + 1", ""),
        ("<|channel|>final Hello there", "", "Hello there"),
        ("No header at all", "", "No header at all"),
        (f"<|channel|>analysis<|message|>a{NEXT}<|channel|>fin", "a", ""),
    ],
)
def test_harmonys_channels(replies, text, reasoning, content):
    assert replies.parse_at_every_split("harmony", text) == (reasoning, content, [])


def test_harmonys_markers_count_only_as_tokens(replies):
    pieces = ["<|channel|>", "final", "<|message|>", "It ends with <|end", "|>, so.", "<|end|>"]
    groups = replies.ask("harmony", pieces=pieces)
    assert join(sum(groups, [])) == ("", "It ends with <|end|>, so.", [])


def test_harmony_goes_on_within_a_continued_answer(replies):
    assert replies.parse("harmony", " to=be or not", thinking=OVER) == ("", " to=be or not", [])
