"""Patterns, choices, and grammars composed of parts."""

import pytest
import regex
from constrained import UNBOUNDED
from support.driver import DriverError


@pytest.mark.parametrize(
    ("pattern", "good", "bad"),
    [
        (r"\p{Lu}\p{L}*\P{L}", ["Éa龘!", "A😀"], ["é!", "AB"]),
        (r"\D\W\S[^\d\s]", ["a!éb"], ["1!éb", "aééb", "a! b", "٣!éb"]),
        (r"\x41\u00e9\U0001F600\t\.[\b]", ["Aé😀\t.\b"], ["Aé😀\tx\b"]),
        (r"[a\-c-e\]^-]+", ["a-d]^"], ["b", ""]),
        (r"\[[^]]*\]", ["[]", "[ab]"], ["[]]"]),
        (r"[]a\[]+[^]-a]", ["]a[b"], ["]^", "bb"]),
        (r"(?P<year>\d{2}){,2}x{y}", ["x{y}", "2024x{y}"], ["202x{y}"]),
        (r"((?!ab).)*", ["", "aaxb"], ["xaby"]),
        (r"\A(a+)+b\Z", ["a" * 500 + "b"], ["a" * 500]),
        (r"[\s\S]{2,1000}", ["\n\0", "é" * 1000], ["a", "a" * 1001]),
    ],
)
def test_pattern_syntax(pattern, good, bad, grammar):
    grammar.compile("regex", pattern)
    for text in good + bad:
        assert grammar.accepts(text) == bool(regex.fullmatch(pattern, text)) == (text in good)


def test_javascript_syntax(grammar):
    assert grammar.compile("regex", r"(?<name>\u{1F600})\ud83d\ude00[^]\/").accepts("😀😀\n/")
    assert grammar.compile("regex", r"[^]*\][a]|[]").accepts("]\n]a")


@pytest.mark.parametrize(
    ("pattern", "message"),
    [
        (r"(?<=a)b", "look-behind"),
        (r"(a)\1", "back-reference"),
        (r"\bword", "word boundary"),
        (r"(?i)a", "a flag"),
        (r"a++", "possessive"),
        (r"\p{Greek}", "general category"),
        (r"[[:alpha:]]", "POSIX class"),
        (r"(a", "unclosed group"),
        (r"a)", "stray parenthesis"),
        (r"[a", "early end"),
        (r"[z-a]", "bad range"),
        (r"*a", "nothing to repeat"),
        (r"a{3,2}", "wrong order"),
        (r"\q", "unknown escape"),
        ("(" * 20_000, "nested too deeply"),
        (r"(a{1000}){1000000}", "too large or too complex"),
    ],
    ids=lambda value: value[:20],
)
def test_pattern_refusals(pattern, message, grammar):
    with pytest.raises(DriverError, match=message):
        grammar.compile("regex", pattern)


def test_choice(real_grammar):
    options = ["yes", "yes, please", "ꙮ𓃠龘", ".*", ""]
    real_grammar.compile("choice", options)
    assert all(map(real_grammar.accepts, options))
    assert not any(map(real_grammar.accepts, ["ye", "yes,", "no"]))
    assert {real_grammar.generate(seed) for seed in range(60)} == set(options)
    assert real_grammar.allowed_after("yes, please") == {real_grammar.eos}
    for wrong in [[], ["a", 1], "a"]:
        with pytest.raises(DriverError, match="list of one or more strings"):
            real_grammar.compile("choice", wrong)


def test_repetition(grammar):
    grammar.compile("repeat", ["alternatives", ["marker", "a"], ["marker", "bc"]], 2, 3)
    verdicts = [grammar.accepts(text) for text in ["a", "abc", "bcaa", "aaaa"]]
    assert verdicts == [False, True, True, False]
    assert grammar.compile("repeat", ["regex", "a?"], 0, UNBOUNDED).accepts("aaa")
    assert grammar.compile("repeat", ["sequence"], 0, UNBOUNDED).accepts("")


def test_schemas_keep_their_own_definitions(grammar):
    def of_type(kind):
        return ["json_schema", {"$defs": {"it": {"type": kind}}, "$ref": "#/$defs/it"}]

    grammar.compile("sequence", of_type("null"), ["marker", " "], of_type("boolean"))
    assert grammar.accepts("null true")
    assert not grammar.accepts("null null")


def calls_after(trigger):
    call = ["sequence", ["text_through", trigger], ["json_schema", {"const": {"a": 1}}]]
    return "sequence", ["repeat", call, 0, UNBOUNDED], ["text_without", trigger]


def test_a_trigger_in_free_text_opens_a_call(grammar):
    grammar.compile(*calls_after("<tool_call>"))
    for _ in range(10):  # Spelt differently each time.
        assert grammar.accepts('No call <tool_cal, "é\n')
        assert grammar.accepts('Look.<<tool_call>{"a":1} and <tool_call>{"a": 1}')
        assert not grammar.accepts("Look.<tool_call>")
        assert not grammar.accepts('<tool_call>{"a":2}')


def test_a_control_token_as_the_trigger(grammar, small_tokenizer):
    trigger = small_tokenizer[0].token_to_id("[TOOL_CALLS]")
    grammar.compile(*calls_after("[TOOL_CALLS]"))
    assert grammar.accepts("Look.", trigger, '{"a":1}')
    assert not grammar.accepts("Look.", trigger, "text")
    assert not grammar.accepts('[TOOL_CALLS]{"a":1}')


def test_control_tokens_are_not_text(grammar, small_tokenizer):
    tokenizer = small_tokenizer[0]
    allowed = grammar.compile("text_without", None).allowed_after()
    assert {grammar.eos, tokenizer.token_to_id("<tool_call>")} <= allowed
    assert tokenizer.token_to_id("[TOOL_CALLS]") not in allowed
    assert max(allowed) < tokenizer.get_vocab_size()


def test_a_schema_after_reasoning(grammar):
    grammar.compile("sequence", ["text_through", "</think>"], ["marker", "\n"], ["json_object"])
    assert grammar.accepts("Let me { see.</think>\n{}")
    assert not grammar.accepts("Let me see.")
    assert not grammar.accepts("</think> more </think>{}")
