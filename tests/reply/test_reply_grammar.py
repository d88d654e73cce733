"""What the grammars of `required`, a named function and `strict` allow."""

import json

import jsonschema
import pytest
from replies import CRATE, FIND, FORMATS, OPEN, OVER, RING, UNDECIDED, spell, spell_content, tools
from support.driver import DriverError

WRONG = ("find", {"rack": {"bay": 70}})
STRANGER = ("fetch", {})
NAMED = {"type": "function", "function": {"name": "find"}}


def only_find(mode):
    return {"type": "allowed_tools", "allowed_tools": {"mode": mode, "tools": [NAMED]}}


def test_only_some_requests_need_one(replies):
    assert not replies.ask()["needs_grammar"]
    assert not replies.ask(tools=tools(strict=True), tool_choice="none")["needs_grammar"]
    for rules in [
        {"tools": tools(strict=True)},
        {"tool_choice": "required"},
        {"tool_choice": NAMED},
        {"tool_choice": only_find("auto")},
    ]:
        assert replies.ask(**rules)["needs_grammar"]


@pytest.mark.parametrize("form", FORMATS)
@pytest.mark.parametrize(
    ("rules", "allowed", "forbidden"),
    [
        ({"tool_choice": "required"}, [[FIND], [RING, FIND]], ["", "Hi", [WRONG], [STRANGER]]),
        ({"tool_choice": "required", "serial": True}, [[RING]], [[RING, FIND]]),
        ({"tool_choice": NAMED}, [[FIND]], [[RING], [FIND, FIND], [WRONG]]),
        (
            {"tools": tools(strict=True)},
            ["", "Hi {x}\n", [FIND, RING], [("ring", {"loud": True})]],
            [[WRONG], [FIND, WRONG], [STRANGER]],
        ),
        ({"schema": {"type": "integer"}}, ["12", [FIND]], ["Hi", [STRANGER]]),
        ({"tool_choice": only_find("auto")}, ["Hi", [FIND], [WRONG]], [[RING]]),
        ({"tool_choice": only_find("required")}, [[FIND, FIND]], ["Hi", [RING], [WRONG]]),
    ],
    ids=[
        "required",
        "serial",
        "named",
        "strict",
        "with a schema",
        "allowed",
        "allowed and required",
    ],
)
def test_replies_allowed_and_forbidden(replies, form, rules, allowed, forbidden):
    for reply in allowed + forbidden:
        if form == "harmony" and isinstance(reply, list) and len(reply) > 1:
            assert not replies.allows(form, spell(form, *reply), **rules)  # A call ends its reply.
            continue
        text = spell_content(form, reply) if isinstance(reply, str) else spell(form, *reply)
        assert replies.allows(form, text, **rules) == (reply in allowed), text


def test_a_schema_applies_to_what_follows_the_reasoning(replies):
    def allowed(form="hermes", **rules):
        texts = ["12", "<think>so {</think>\n\n12", "so {</think>12", "<think>so</think>x"]
        rules |= {"schema": {"type": "integer"}, "tools": None}
        return [replies.allows(form, text, **rules) for text in texts]

    assert allowed() == [True, True, False, False]
    assert allowed(thinking=OPEN) == [False, True, True, False]
    assert allowed(thinking=OVER) == allowed("llama3_json") == [True, False, False, False]


# Values that a reader of bare text could mistake for one another.
MIXED = {
    "properties": {
        "text": {"type": "string", "maxLength": 6},
        "digits": {"type": "string", "pattern": "^[0-9]{1,3}$"},
        "either": {
            "anyOf": [{"enum": ["7", "null", "[", "a"]}, {"type": "integer", "maximum": -1}]
        },
        "Maybe": {"enum": ["None", None, True, "x"]},
        "a list": {"type": "array", "items": {"const": "</parameter>"}, "maxItems": 2},
        "crate": {"$ref": "#/$defs/crate"},
    },
    "required": ["digits", "either"],
    "$defs": {"crate": CRATE},
}
UNION = {
    "oneOf": [
        {
            "properties": {"kind": {"const": 1}, "v": {"enum": ["1", "b"]}},
            "required": ["kind", "v"],
        },
        {"properties": {"kind": {"const": "a"}, "v": {"const": 2}}, "required": ["kind", "v"]},
    ]
}


@pytest.mark.parametrize("form", FORMATS)
@pytest.mark.parametrize("choice", ["required", "auto"])
def test_random_replies_parse_and_pass_their_schema(replies, form, choice):
    schemas = {"find": CRATE, "mixed": MIXED, "union": UNION}
    offered = [
        {"function": {"name": n, "parameters": s, "strict": True}} for n, s in schemas.items()
    ]
    offered.append({"function": {"name": "ring"}})
    names = set()
    for seed in range(60):
        thinking = UNDECIDED if form == "harmony" else seed % 3
        rules = {"tools": offered, "tool_choice": choice, "thinking": thinking}
        if (text := replies.ask(form, seed=seed, **rules)) is None:
            continue
        _, content, calls = replies.parse(form, text, streams=True, **rules)
        assert choice == "auto" or (calls and not content), text
        for name, arguments in calls:
            assert name[-1] != "!", text
            jsonschema.validate(json.loads(arguments), schemas.get(name, {"type": "object"}))
            names.add(name)
    assert len(names) >= (4 if choice == "required" else 2)


@pytest.mark.parametrize(
    "parameters",
    [
        {},
        {"$ref": "#/$defs/crate", "$defs": {"crate": CRATE}},
        {"anyOf": [CRATE, {"type": "string"}]},
    ],
)
def test_arguments_are_an_object_even_if_the_schema_has_no_type(replies, parameters):
    offered = [{"function": {"name": "find", "parameters": parameters}}]
    rules = {"tools": offered, "tool_choice": "required"}
    assert replies.allows("hermes", spell("hermes", FIND), **rules)
    assert not replies.allows("hermes", spell("hermes", ("find", "text")), **rules)


@pytest.mark.parametrize("form", ["hermes", "qwen_xml", "gemma4"])
@pytest.mark.parametrize(
    ("beyond_us", "value"),
    [
        ({"type": "string", "pattern": r"\bok\b"}, "ok"),
        ({"type": "string", "pattern": "a.{30}$"}, "ok"),
        ({"type": "array", "uniqueItems": True}, [1]),
        ({"not": {"type": "null"}}, 1),
        ({"oneOf": [{"type": "integer"}, {"type": "number"}]}, 1),
        ({"$ref": "other.json"}, 1),
        ({"minProperties": 2}, {"a": 1, "b": 2}),
        ({"patternProperties": {r"\bk": {"type": "integer"}}}, {"k": 1}),
    ],
)
def test_what_cannot_be_enforced_is_loosened_unless_strict(replies, form, beyond_us, value):
    schema = {"properties": {"a": beyond_us, "n": {"enum": [1]}}, "required": ["a", "n"]}

    def allows(n, strict):
        offered = [*tools(), {"function": {"name": "f", "parameters": schema, "strict": strict}}]
        text = spell(form, ("f", {"a": value, "n": n}))
        return replies.allows(form, text, tools=offered, tool_choice="required")

    assert allows(1, strict=False)
    assert not allows(2, strict=False)
    if "{30}" not in str(beyond_us):  # Which takes seconds to refuse.
        with pytest.raises(DriverError, match=r"^tools\[2\].function.parameters: "):
            allows(1, strict=True)


def test_a_tool_that_is_not_strict_takes_its_arguments_in_any_order(replies):
    schema = {"properties": {"a": {"type": "string"}, "b": {"type": "array"}}}
    offered = [*tools(strict=True), {"function": {"name": "f", "parameters": schema}}]
    call = ("f", {"c": 1, "b": [], "a": "[section"})
    assert replies.allows("qwen_xml", spell("qwen_xml", call), tools=offered)
    assert not replies.allows("qwen_xml", spell("qwen_xml", ("f", {"b": "[x"})), tools=offered)
