"""Reasoning, content and calls come out the same wherever the text is split."""

import json
import random
import re

import pytest
from replies import FIND, FORMATS, OPEN, OVER, RING, spell
from support.driver import DriverError


def parse_at_every_split(replies, form, text, **rules):
    whole = replies.parse(form, [text], **rules)
    for pieces in [list(text), *([text[:at], text[at:]] for at in range(len(text)))]:
        assert replies.parse(form, pieces, **rules) == whole, pieces
    return whole


@pytest.mark.parametrize("form", FORMATS)
def test_calls(replies, form):
    awkward = ("note", {"text": 'ꙮ "}] </tool_call> [TOOL_CALLS] \\', "n": [0.7, -1e-9, 10**30]})
    for calls in [[FIND], [RING], [FIND, RING], [awkward, FIND]]:
        text = f"<think>\nHm.\n</think>\n\n{spell(form, *calls)}\n"
        reasoning, content, found = parse_at_every_split(replies, form, text)
        assert (reasoning, content) == ("Hm.", "")
        assert [(name, json.loads(arguments)) for name, arguments in found] == calls


@pytest.mark.parametrize(
    ("form", "text", "content", "arguments"),
    [
        (
            "hermes",
            'On it.\n<tool_call>{"name":"f","arguments":{"a": 0.70}}',
            "On it.",
            '{"a": 0.70}',
        ),
        ("hermes", 'A <tool_call> {"arguments": {}, "name": "\\u0066"}</tool_call>B', "A B", "{}"),
        ("hermes", '<tool_call>{"name": "f"}</tool_call>\nDone. ', "Done.", "{}"),
        ("hermes", '<tool_call>{"name": "f", "arguments": "{\\"a\\":1}"}</tool_', "", '{"a":1}'),
        (
            "hermes",
            '<tool_call>{oops <tool_call>{"name": "f"}</tool_call>',
            "<tool_call>{oops",
            "{}",
        ),
        ("llama3_json", ' <|python_tag|>{"name": "f", "parameters": {}}', "", "{}"),
        ("llama3_json", 'So<|python_tag|>{"type": 1, "name": "f", "arguments": {}};', "So", "{}"),
        ("mistral_list", 'So [TOOL_CALLS] [{"name": "f", "arguments": {}, "id": "x"}]', "So", "{}"),
        ("mistral_list", '[TOOL_CALLS]f{"a": [1]}', "", '{"a": [1]}'),
        ("mistral_named", "So[TOOL_CALLS]f[CALL_ID]abc123XYZ[ARGS]{}", "So", "{}"),
    ],
)
def test_other_spellings(replies, form, text, content, arguments):
    assert parse_at_every_split(replies, form, text) == ("", content, [("f", arguments)])


@pytest.mark.parametrize(
    ("form", "text"),
    [
        ("hermes", " a < b, <tool_cal and <think>x</think> \n"),
        ("hermes", "\n<thi"),
        ("hermes", 'Try <tool_call>\n{"name": "f", "arguments": {"a": '),
        ("hermes", '<tool_call>{"name": "f"} and</tool_call>'),
        ("hermes", '<tool_call>{"name": 5}</tool_call><tool_call>{"name": ""}</tool_call>'),
        ("hermes", '<tool_call>{"name": "f\\u0000"}</tool_call>'),
        ("hermes", '<tool_call>{"name": "f", "arguments": [1]}</tool_call>'),
        ("hermes", '<tool_call>{"name": "f", "arguments": "{"}</tool_call>'),
        ("hermes", "<tool_call>\n<function=f>\n</function>\n</tool_call>"),
        ("llama3_json", '\n{"name": "Ada", "age": 36}'),
        ("llama3_json", 'Like {"name": "f", "parameters": {}}'),
        ("llama3_json", "<|python_tag|>print(1)"),
        ("mistral_list", '[TOOL_CALLS][{"name": "f"}, 5][TOOL_CALLS][]'),
        ("mistral_named", "[TOOL_CALLS]two words[ARGS]{} [TOOL_CALLS]f[OTHER]{} [TOOL_CALLS]f"),
    ],
)
def test_what_is_no_call_is_content_to_the_byte(replies, form, text):
    assert parse_at_every_split(replies, form, text) == ("", text, [])


@pytest.mark.parametrize(
    ("text", "rules", "reasoning", "content"),
    [
        ("\n<think>\n a\n\nb </thin\n</think>\n\nc\n", {}, " a\n\nb </thin", "c\n"),
        ("<think>\n\n</think>\n\nc</think>", {}, "", "c</think>"),
        ("<think>cut short </th", {}, "cut short </th", ""),
        ('<think><tool_call>{"name": "f"}</think>', {}, '<tool_call>{"name": "f"}', ""),
        ("\n so\n</think> c", {"thinking": OPEN}, " so", "c"),
        ("<think>a</think>c", {"thinking": OPEN}, "a", "c"),
        ("<think>a</think>c", {"thinking": OVER}, "", "<think>a</think>c"),
    ],
)
def test_reasoning(replies, text, rules, reasoning, content):
    assert parse_at_every_split(replies, "hermes", text, **rules) == (reasoning, content, [])


@pytest.mark.parametrize("form", FORMATS)
def test_the_request_limits_the_calls(replies, form):
    text = spell(form, RING, FIND)
    assert replies.parse(form, [text], serial=True) == ("", "", [("ring", "{}")])
    assert replies.parse(form, [text], tool_choice="none") == ("", text, [])
    assert replies.parse(form, [text], tools=None) == ("", text, [])


@pytest.mark.parametrize("form", FORMATS)
def test_ids_suit_the_template(replies, form):
    [[call], _] = replies.ask(form, pieces=[spell(form, RING)])
    assert re.fullmatch("[a-zA-Z0-9]{9}" if "mistral" in form else r"call_\w{24}", call["id"])


def test_text_is_held_no_longer_than_it_must_be(replies):
    groups = replies.ask(pieces=["<think>a", "</think>b <", "x", "<tool_call>{", "!"])
    texts = ["".join(delta["text"] for delta in group) for group in groups]
    assert texts == ["a", "b", " <x", "", "<tool_call>{!", ""]


def test_arguments_are_a_call_just_when_pythons_json_reads_them(replies):
    sound = '{"a": [-0, 10.5e+3, 1E2, true, false, null, {}, []], "\\u00e9\\n": {"b": "c"}}'
    verdicts = set()
    for seed in range(1500):
        rng = random.Random(seed)
        at = rng.randrange(1, len(sound) - 1)
        text = sound[:at] + rng.choice(["", *'0-+.e,:"\\{}[] \nu']) + sound[at + rng.randrange(2) :]
        try:
            expected = [("f", text[: json.JSONDecoder().raw_decode(text)[1]])]
        except ValueError:
            expected = []
        assert replies.parse("mistral_named", ["[TOOL_CALLS]f[ARGS]" + text])[2] == expected, text
        verdicts.add(len(expected))
    assert verdicts == {0, 1}


@pytest.mark.parametrize("form", FORMATS)
def test_seeded_replies_at_seeded_splits(replies, form):
    call = spell(form, FIND)
    fragments = [
        call,
        call,
        "<think>",
        "</think>",
        " ",
        "\n",
        "é",
        ";",
        "{",
        "\0",
        "<|python_tag|>",
    ]
    for seed in range(300):
        rng = random.Random(seed)
        chosen = rng.choices(fragments, k=rng.randint(1, 7))
        text = "".join(piece[: rng.choice([None, None, rng.randrange(60)])] for piece in chosen)
        cuts = sorted(rng.choices(range(len(text) + 1), k=rng.randint(1, 30)))
        pieces = [text[start:end] for start, end in zip([0, *cuts], [*cuts, None], strict=True)]
        rules = {"thinking": seed % 3, "tool_choice": rng.choice(["auto", "auto", "none"])}
        assert replies.parse(form, pieces, **rules) == replies.parse(form, [text], **rules), seed


def test_formats_are_detected_or_chosen(replies):
    for number, form in enumerate(FORMATS):
        found = replies.ask(form)
        assert (found["tools"], found["recognized"], found["thinks"]) == (number, True, number == 0)
    for template in ["{{ messages }}", "<tool_call><function=f>"]:
        assert not replies.ask(template=template)["recognized"]
    chosen = [replies.ask(template="<tool_call>", parser=parser)["tools"] for parser in (1, 2, 3)]
    assert [FORMATS[number] for number in chosen] == ["hermes", "llama3_json", "mistral_named"]

    kept = [replies.tokenizer.id_to_token(id) for id in replies.ask("mistral_named")["markers"]]
    assert kept == ["</think>", "[TOOL_CALLS]", "[ARGS]"]


@pytest.mark.parametrize(
    ("rules", "words"),
    [
        ({"tools": {}}, "tools must be a list"),
        ({"tools": [{"type": "web_search"}]}, 'tools[0]: only the type "function"'),
        ({"tools": [{"function": {"name": "a b"}}]}, "tools[0]: function.name must be"),
        (
            {"tools": [{"function": {"name": "f", "parameters": []}}]},
            "parameters must be an object",
        ),
        ({"tools": [{"function": {"name": "f", "strict": 1}}]}, "strict must be a boolean"),
        ({"tools": [{"function": {"name": "f"}}] * 1025}, "more than 1024"),
        ({"tool_choice": "always"}, "tool_choice must be"),
        ({"tool_choice": "required", "tools": []}, "needs tools"),
        ({"tool_choice": {"function": {"name": "g"}}}, "names g, which is not among the tools"),
    ],
)
def test_bad_tools_are_refused_by_name(replies, rules, words):
    with pytest.raises(DriverError, match=re.escape(words)):
        replies.ask(**rules)
