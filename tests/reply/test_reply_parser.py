"""Reasoning, content and calls come out the same wherever the text is split."""

import json
import random
import re

import pytest
from replies import (
    FIND,
    FORMATS,
    OPEN,
    OVER,
    RING,
    SPECIAL_MARKERS,
    loaded,
    spell,
    spell_reasoning,
    split,
)
from support.driver import DriverError


@pytest.mark.parametrize("streams", [False, True])
@pytest.mark.parametrize("form", FORMATS)
def test_calls(replies, form, streams):
    awkward = ("note", {"n": [0.7, -1e-9, 10**30], "text": 'ꙮ "}] </tool_call> [TOOL_CALLS] \\'})
    for calls in [[RING], [FIND, RING], [awkward, FIND]]:
        text = f"{spell_reasoning(form, 'Hm.')}{spell(form, *calls)}\n"
        reasoning, content, found = replies.parse_at_every_split(form, text, streams=streams)
        assert (reasoning, content, loaded(found)) == ("Hm.", "", calls)


def test_only_the_last_16_kib_of_white_space_wait_for_a_marker(replies):
    text = "So" + " " * 40_000 + spell("hermes", RING)
    for step in [len(text), 16_384, 1001]:
        _, content, found = replies.parse("hermes", text, range(0, len(text), step))
        assert (content, loaded(found)) == ("So" + " " * 32_768, [RING])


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
        (
            "qwen_xml",
            "<tool_call><function=f><parameter=a>b</parameter></function>",
            "",
            '{"a": "b"}',
        ),
        ("glm45", "So\n<tool_call>f</tool_call>", "So", "{}"),
        ("gemma4", '<|tool_call>call:f{<|"|>a:<|"|>: "b"}', "", '{"a:": "b"}'),
        ("harmony", " to=functions.f<|channel|>commentary json<|message|>{}<|call|>", "", "{}"),
        ("harmony", "<|channel|>analysis to=functions.f<|constrain|>json<|message|>{}", "", "{}"),
    ],
)
def test_other_spellings(replies, form, text, content, arguments):
    assert replies.parse_at_every_split(form, text) == ("", content, [("f", arguments)])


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
        ("qwen_xml", '<tool_call>{"name": "f"}</tool_call> <tool_call><function=f>x</function>'),
        ("qwen_xml", "<tool_call>\n<function=f>\n<parameter=a>\nnever closed\n</function>"),
        ("glm45", "Use <tool_call> and then </tool_call>"),
        ("gemma4", "<|tool_call>call:f{a:b}<tool_call|>"),
    ],
)
def test_what_is_no_call_is_content_to_the_byte(replies, form, text):
    assert replies.parse_at_every_split(form, text) == ("", text, [])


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
    assert replies.parse_at_every_split("hermes", text, **rules) == (reasoning, content, [])


@pytest.mark.parametrize("form", FORMATS)
def test_the_request_limits_the_calls(replies, form):
    text = spell(form, RING, FIND)
    assert replies.parse(form, text, serial=True) == ("", "", [("ring", "{}")])
    assert replies.parse(form, text, serial=True, streams=True) == ("", "", [("ring", "{}")])
    as_content = f"{{}}\n{json.dumps(FIND[1])}" if form == "harmony" else text
    assert replies.parse(form, text, tool_choice="none") == ("", as_content, [])
    assert replies.parse(form, text, tools=None) == ("", as_content, [])


@pytest.mark.parametrize("form", FORMATS)
def test_ids_suit_the_template(replies, form):
    call = sum(replies.ask(form, pieces=split(form, spell(form, RING))), [])[0]
    assert re.fullmatch("[a-zA-Z0-9]{9}" if "mistral" in form else r"call_\w{24}", call["id"])


def test_text_is_held_no_longer_than_it_must_be(replies):
    groups = replies.ask(pieces=["<think>a", "</think>b <", "x", "<tool_call>{", "!"])
    texts = ["".join(delta["text"] for delta in group) for group in groups]
    assert texts == ["a", "b", " <x", "", "<tool_call>{!", ""]


def test_arguments_are_what_python_reads_in_them(replies):
    """Sound JSON keeps its bytes. Whatever else passes means what it does to Python."""
    sound = '{"a": [-0, 10.5e+3, 1E2, true, false, null, {}, []], "\\u00e9\\n": {"b": "c"}}'
    words = {"true": True, "false": False, "null": None}
    verdicts = set()
    for seed in range(1500):
        rng = random.Random(seed)
        at = rng.randrange(1, len(sound) - 1)
        text = sound[:at] + rng.choice(["", *'0-+.e,:"\\{}[] \nu']) + sound[at + rng.randrange(2) :]
        calls = replies.parse("mistral_named", "[TOOL_CALLS]f[ARGS]" + text)[2]
        try:
            assert calls == [("f", text[: json.JSONDecoder().raw_decode(text)[1]])], text
            verdicts.add("sound")
        except ValueError:
            verdicts.add("mended" if calls else "refused")
            for _, arguments in calls:
                meant = text.replace("\n", "\\n") if "\n" in text else text[: len(arguments)]
                assert json.loads(arguments) == eval(meant, words), text
    assert verdicts == {"sound", "mended", "refused"}


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ('{"a": "x\n\ty\1"}}', {"a": "x\n\ty\1"}),
        ('{"a": [1, 2,], },}', {"a": [1, 2]}),
        (
            """{'a': 'it\\'s "so"', "b": [True, False, None]}}""",
            {"a": 'it\'s "so"', "b": [True, False, None]},
        ),
        ('{"a": {}}', {"a": {}}),
        ('{"a": {}}}}', {"a": {}}),
    ],
)
@pytest.mark.parametrize("streams", [False, True])
def test_nearly_json_with_one_reading_is_a_call(replies, written, meant, streams):
    text = f'<tool_call>{{"name": "f", "arguments": {written}\n</tool_call>'
    _, content, calls = replies.parse_at_every_split("hermes", text, streams=streams)
    assert (content, loaded(calls)) == ("", [("f", meant)])


@pytest.mark.parametrize(
    "form", [form for form in FORMATS if form not in ["harmony", "llama3_json"]]
)
def test_a_call_in_reasoning_that_never_closes(replies, form):
    opening, closing = spell_reasoning(form, "@").split("@")
    thought = f"So.\n{spell(form, FIND, RING)}"
    reasoning, content, calls = replies.parse_at_every_split(form, opening + thought)
    assert (reasoning, content, loaded(calls)) == ("So.", "", [FIND, RING])
    assert replies.parse_at_every_split(form, f"{opening}{thought}{closing}No.") == (
        thought,
        "No.",
        [],
    )
    assert replies.parse(form, opening + thought, cut_off=True) == (thought, "", [])


@pytest.mark.parametrize("form", FORMATS)
def test_a_required_call_that_is_cut_off_leaves_no_markup(replies, form):
    text = spell(form, FIND, FIND)
    for end in range(len(text)):
        pieces = split(form, text, range(len(text)))[:end]
        rules = {"tool_choice": "required", "cut_off": True}
        assert replies.parse(form, "".join(pieces), streams=True, **rules)[1] == "", pieces
        _, content, calls = replies.parse(form, "".join(pieces), **rules)
        assert content == "" and loaded(calls) == [FIND] * len(calls), pieces


@pytest.mark.parametrize("form", FORMATS)
def test_seeded_replies_at_seeded_splits(replies, form):
    call = spell(form, FIND, ("f", {"a": "é\n", "b": [None]}))
    fragments = [call] * 12 + [spell_reasoning(form, "a")] * 4 + [*" \né;{\0,", *SPECIAL_MARKERS]
    call_count = 0
    for seed in range(300):
        rng = random.Random(seed)
        chosen = rng.choices(fragments, k=rng.randint(1, 7))
        text = "".join(piece[: rng.choice([None, None, rng.randrange(160)])] for piece in chosen)
        cuts = rng.choices(range(len(text) + 1), k=rng.randint(1, 60))
        rules = {
            "thinking": seed % 3,
            "streams": seed % 2 == 0,
            "tool_choice": rng.choice(["auto", "auto", "required", "none"]),
        }
        whole = replies.parse(form, text, **rules)
        assert replies.parse(form, text, cuts, **rules) == whole, seed
        call_count += len(loaded(call for call in whole[2] if call[0][-1] != "!"))
    assert call_count > 20


def test_formats_are_detected_or_chosen(replies):
    for number, form in enumerate(FORMATS):
        found = replies.ask(form)
        assert (found["tools"], found["recognized"]) == (number, True)
        assert found["thinks"] == (form not in ["llama3_json", "mistral_list", "mistral_named"])
    for template in ["{{ messages }}", "<tool_call><function=f>"]:
        assert not replies.ask(template=template)["recognized"]
    chosen = [replies.ask(template="<tool_call>", parser=parser)["tools"] for parser in range(1, 9)]
    assert [FORMATS[number] for number in chosen] == [f for f in FORMATS if f != "mistral_list"]

    kept = [replies.tokenizer.id_to_token(id) for id in replies.ask("mistral_named")["markers"]]
    assert kept == ["</think>", "[TOOL_CALLS]", "[ARGS]"]


@pytest.mark.parametrize(
    "rules",
    [{"template": "[THINK]"}, {"template": "{{ messages }}", "reasoning_parser": "mistral"}],
)
def test_mistrals_reasoning(replies, rules):
    assert replies.parse_at_every_split("hermes", "[THINK]a[/THINK]b", **rules) == ("a", "b", [])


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
        ({"form": "qwen_xml", "tools": [{"function": {"name": "a>"}}]}, "cannot hold < or >"),
        ({"tool_choice": {"type": "allowed_tools"}}, "allowed_tools.tools must be a list"),
        ({"tool_choice": {"type": "allowed_tools", "tools": [{"name": "g"}]}}, "names g, which"),
        ({"tool_choice": "always"}, "tool_choice must be"),
        ({"tool_choice": "required", "tools": []}, "needs tools"),
        ({"tool_choice": {"function": {"name": "g"}}}, "names g, which is not among the tools"),
    ],
)
def test_bad_tools_are_refused_by_name(replies, rules, words):
    with pytest.raises(DriverError, match=re.escape(words)):
        replies.ask(**rules)
