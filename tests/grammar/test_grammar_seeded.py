"""Seeded schemas against `jsonschema`, and seeded patterns against `re` and `regex`."""

import itertools
import json
import random
import re

import pytest
import regex
from jsonschema import Draft202012Validator
from seeded_schemas import seeded_schema
from support.driver import DriverError

STYLES = [
    {},
    {"separators": (",", ":")},
    {"ensure_ascii": False},
    {"indent": 2, "ensure_ascii": False},
]


def assert_nearly_all_ended(outputs, at_least):
    """Only an output that ends can be validated. Random logits miss a few narrow ways out."""
    ended = len(outputs) - outputs.count(None)
    assert ended >= at_least and ended >= 0.95 * len(outputs), f"{ended} of {len(outputs)} ended"


def check_schema(grammar, seed, rounds):
    """Returns the outputs, None where one did not end, and whether any instance was valid."""
    schema, draw = seeded_schema(seed)
    validator = Draft202012Validator(schema)
    instances = [draw() for _ in range(2 * rounds)]
    where = f"seed {seed}: {schema}"
    try:
        grammar.compile("json_schema", schema)
    except DriverError as refusal:
        assert "no output can satisfy" in str(refusal), where
        assert not any(map(validator.is_valid, instances)), where
        return [], False

    outputs = [grammar.generate(seed * rounds + round) for round in range(rounds)]
    for output in outputs:
        assert output is None or validator.is_valid(json.loads(output)), f"{output} for {where}"
    for instance, style in zip(instances, itertools.cycle(STYLES)):
        text = json.dumps(instance, **style)
        assert grammar.accepts(text) == validator.is_valid(instance), f"{text} for {where}"
    return outputs, any(map(validator.is_valid, instances))


def test_seeded_schemas(grammar):
    checks = [check_schema(grammar, seed, rounds=4) for seed in range(600)]
    assert_nearly_all_ended([output for outputs, _ in checks for output in outputs], at_least=2200)
    assert sum(any_valid for _, any_valid in checks) >= 500


def test_seeded_schemas_on_the_real_vocabulary(real_grammar):
    checks = [check_schema(real_grammar, seed, rounds=1) for seed in range(1000, 1040)]
    assert_nearly_all_ended([output for outputs, _ in checks for output in outputs], at_least=36)


def seeded_pattern(rng, depth=3):
    kind = rng.randrange(7) if depth else 0
    if kind == 0:
        return rng.choice(["a", "b", "é", ".", "[ab]", "[^a]", "^", "$", "", "a?", "b*"])
    first, second = seeded_pattern(rng, depth - 1), seeded_pattern(rng, depth - 1)
    quantifier = rng.choice(["*", "+", "?", "{2}", "{1,2}", "{2,}", "*?"])
    forms = [f"({first}|{second})", f"(?:{first}){quantifier}", f"(?={first}){second}"]
    return [*forms, f"(?!{first}){second}", first + second, first + second][kind - 1]


SHORT_TEXTS = ["".join(text) for n in range(4) for text in itertools.product("abé", repeat=n)]


@pytest.mark.parametrize("within_schema", [False, True])
def test_seeded_patterns(within_schema, grammar):
    outputs = []
    for seed in range(300):
        pattern = seeded_pattern(random.Random(seed))
        oracle = re.compile(pattern.replace("$", r"\Z"))  # Python's $ also takes a final line feed.
        matches = getattr(oracle, "search" if within_schema else "fullmatch")
        spell, read = (json.dumps, json.loads) if within_schema else (str, str)
        part = ("json_schema", {"type": "string", "pattern": pattern})
        try:
            grammar.compile(*(part if within_schema else ("regex", pattern)))
        except DriverError as refusal:
            assert "no output can satisfy" in str(refusal), pattern
            assert not any(map(matches, SHORT_TEXTS)), pattern
            continue
        for text in SHORT_TEXTS:
            assert grammar.accepts(spell(text)) == bool(matches(text)), (pattern, text)
        # A pattern within a schema may match anywhere, so the logits can wander long before it.
        output = grammar.generate(seed, limit=4000 if within_schema else 300)
        assert output is None or matches(read(output)), (pattern, output)
        outputs.append(output)
    assert_nearly_all_ended(outputs, at_least=180)


def utf8_character(excluded):
    """A pattern of bytes for one character, other than these ASCII ones."""
    return (
        rb"(?:[^\x80-\xff%s]|[\xc2-\xdf][\x80-\xbf]"
        rb"|(?:\xe0[\xa0-\xbf]|[\xe1-\xec\xee\xef][\x80-\xbf]|\xed[\x80-\x9f])[\x80-\xbf]"
        rb"|(?:\xf0[\x90-\xbf]|[\xf1-\xf3][\x80-\xbf]|\xf4[\x80-\x8f])[\x80-\xbf]{2})" % excluded
    )


STRING_CHARACTER = (
    rb'(?:%s|\\["\\/bfnrt]|\\u(?i:[0-9a-ce-f][0-9a-f]{3}|d[0-7][0-9a-f]{2})'
    rb"|\\u(?i:d[89ab][0-9a-f]{2})\\u(?i:d[c-f][0-9a-f]{2}))" % utf8_character(rb'\x00-\x1f"\\')
)


@pytest.mark.parametrize(
    ("part", "pattern", "prefixes"),
    [
        (["json_schema", {"type": "string"}], b'"%s*"' % STRING_CHARACTER, ["", '"é', '"\\u']),
        (
            ["json_schema", {"type": "string", "minLength": 2, "maxLength": 6}],
            b'"%s{2,6}"' % STRING_CHARACTER,
            ['"', '"é\\nb', '"abcdef'],
        ),
        (["regex", r"[a-z]+ [^\n]{3}"], rb"[a-z]+ %s{3}" % utf8_character(rb"\n"), ["th", "a é"]),
    ],
    ids=["string", "lengths", "regex"],
)
def test_whole_masks_are_exact(part, pattern, prefixes, real_grammar):
    real_grammar.compile(*part)
    oracle = regex.compile(pattern)
    for prefix in prefixes:
        expected = {
            id
            for id, text in enumerate(real_grammar.texts)
            if text and oracle.fullmatch(prefix.encode() + text, partial=True)
        }
        assert real_grammar.allowed_after(prefix) - {real_grammar.eos} == expected, prefix
