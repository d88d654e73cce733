"""What the grammars of `required`, a named function and `strict` allow."""

import json

import jsonschema
import pytest
from replies import CRATE, FIND, FORMATS, OPEN, OVER, RING, spell, tools
from support.driver import DriverError

WRONG = ("find", {"rack": {"bay": 70}})
STRANGER = ("fetch", {})
NAMED = {"type": "function", "function": {"name": "find"}}


def test_only_some_requests_need_one(replies):
    assert not replies.ask()["needs_grammar"]
    assert not replies.ask(tools=tools(strict=True), tool_choice="none")["needs_grammar"]
    for rules in [
        {"tools": tools(strict=True)},
        {"tool_choice": "required"},
        {"tool_choice": NAMED},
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
    ],
    ids=["required", "serial", "named", "strict", "with a schema"],
)
def test_replies_allowed_and_forbidden(replies, form, rules, allowed, forbidden):
    for reply in allowed + forbidden:
        text = reply if isinstance(reply, str) else spell(form, *reply)
        assert replies.allows(form, text, **rules) == (reply in allowed), text


def test_a_schema_applies_to_what_follows_the_reasoning(replies):
    def allowed(form="hermes", **rules):
        texts = ["12", "<think>so {</think>\n\n12", "so {</think>12", "<think>so</think>x"]
        rules |= {"schema": {"type": "integer"}, "tools": None}
        return [replies.allows(form, text, **rules) for text in texts]

    assert allowed() == [True, True, False, False]
    assert allowed(thinking=OPEN) == [False, True, True, False]
    assert allowed(thinking=OVER) == allowed("llama3_json") == [True, False, False, False]


@pytest.mark.parametrize("form", FORMATS)
@pytest.mark.parametrize("choice", ["required", "auto"])
def test_random_replies_parse_and_pass_their_schema(replies, form, choice):
    names = set()
    for seed in range(40):
        rules = {"tools": tools(strict=True), "tool_choice": choice, "thinking": seed % 3}
        if (text := replies.ask(form, seed=seed, **rules)) is None:
            continue
        _, content, calls = replies.parse(form, [text], **rules)
        assert choice == "auto" or (calls and not content), text
        for name, arguments in calls:
            jsonschema.validate(
                json.loads(arguments), CRATE if name == "find" else {"type": "object"}
            )
            names.add(name)
    assert names == {"find", "ring"}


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


def test_a_schema_that_cannot_be_enforced_is_named(replies):
    offered = [*tools(), {"function": {"name": "f", "parameters": {"not": {"required": ["a"]}}}}]
    with pytest.raises(DriverError, match=r"^tools\[2\].function.parameters: .*not"):
        replies.allows("hermes", "", tools=offered, tool_choice="required")
