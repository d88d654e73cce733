"""Arguments leave as they are written, and a call that has begun stays a call."""

import pytest
from replies import FORMATS, join, loaded, spell, split

FILE = {"properties": {"text": {"type": "string"}, "lines": {"type": "array"}}}
WRITE = [{"function": {"name": "write", "parameters": FILE}}]


@pytest.mark.parametrize("form", FORMATS)
@pytest.mark.parametrize("arguments", [{"text": "#" * 40}, {"lines": ["#"] * 40}])
def test_each_character_leaves_with_its_token(replies, form, arguments):
    text = spell(form, ("write", arguments))
    pieces = split(form, text, range(len(text)))
    groups = replies.ask(form, pieces=pieces, tools=WRITE, streams=True)
    sent = ["".join(delta["text"] for delta in group) for group in groups]
    assert ["#" in text for text in sent] == [piece == "#" for piece in [*pieces, ""]]
    assert loaded(join(sum(groups, []))[2]) == [("write", arguments)]


@pytest.mark.parametrize(
    ("form", "text", "content", "calls"),
    [
        ("hermes", '<tool_call>{"name": "f", "arguments": {"a": "b', "", [("f!", '{"a": "b')]),
        (
            "hermes",
            '<tool_call>{"name": "f", "arguments": {"a": b}}</tool_call> So.',
            "So.",
            [("f!", '{"a": b}}')],
        ),
        ("hermes", '<tool_call>{"name": "f", "arguments": {}} so', "so", [("f", "{}")]),
        ("hermes", '<tool_call>{"name": "f", "argu', '<tool_call>{"name": "f", "argu', []),
        ("mistral_list", '[TOOL_CALLS][{"name": "f"}, {"a": 1}]', '{"a": 1}]', [("f", "{}")]),
        (
            "mistral_named",
            "[TOOL_CALLS]f[ARGS]{a}[TOOL_CALLS]g{}",
            "",
            [("f!", "{a}"), ("g", "{}")],
        ),
        ("qwen_xml", "<tool_call><function=f><parameter=a>\nb\n</par", "", [("f!", '{"a": "b')]),
        ("glm45", "<tool_call>f<arg_key>a</arg_key>b</tool_call>", "", [("f!", '{"a": b')]),
        ("gemma4", '<|tool_call>call:f{a:<|"|>b', "", [("f!", '{"a":"b')]),
        ("harmony", " to=functions.f<|message|>{a}<|end|>So.", "So.", [("f!", "{a}")]),
    ],
)
def test_a_call_that_breaks_after_it_began(replies, form, text, content, calls):
    assert replies.parse_at_every_split(form, text, streams=True) == ("", content, calls)
