"""The notations that are not JSON, on seeded schemas, against `jsonschema`."""

import random

import pytest
from grammar.seeded_schemas import TREE, record
from jsonschema import Draft202012Validator
from replies import OVER, loaded, spell
from support.driver import DriverError


@pytest.mark.parametrize("form", ["qwen_xml", "glm47", "gemma4"])
def test_what_the_grammar_allows_is_read_as_valid_arguments(replies, form):
    drawn, valid, allowed = 0, 0, 0
    for seed in range(150):
        schema, draw = record(random.Random(seed), 2)
        schema["$defs"] = {"tree": TREE}
        validator = Draft202012Validator(schema)
        function = {"function": {"name": "f", "parameters": schema, "strict": True}}
        rules = {"tools": [function], "tool_choice": function, "thinking": OVER}
        try:
            texts = [*filter(None, [replies.ask(form, seed=seed, **rules)])]
        except DriverError as refusal:
            assert "no output can satisfy" in str(refusal) or "the name `` cannot" in str(refusal)
            continue
        drawn += len(texts)

        instance = draw()
        valid += validator.is_valid(instance)
        if replies.allows(form, spell(form, ("f", instance)), **rules):
            allowed += 1
            texts.append(spell(form, ("f", instance)))
        for text in texts:
            _, content, calls = replies.parse(form, text, streams=True, **rules)
            [(name, arguments)] = loaded(calls)
            assert (content, name) == ("", "f") and validator.is_valid(arguments), (seed, text)
    assert drawn > 80 and allowed > valid / 2 > 20
