"""Seeded schemas. Each maker returns a schema and a function that draws likely instances of it,
with properties in the schema's order. The `jsonschema` library says which of them are valid."""

import random

TEXTS = [
    "",
    "a",
    "ab",
    "abc",
    "a b c d e f",
    "é",
    "龘😀",
    'say "hi"',
    "back\\slash/",
    "a\nb\t\x01\x7f",
]
NAMES = ["a", "ab", "abc", "name", "é", 'q"', "a b", "😀", "", "type"]
PATTERNS = {
    r"^[a-c]+$": ["a", "cab", "abcabc", "d"],
    r"^\d{2,3}-\w$": ["12-a", "123-_", "1-a"],
    r"b": ["abc", "b", "é b", "a"],
    r"^(ab)*$": ["", "ab", "ababab", "aba"],
    r"^[^a]\S?$": ["é", '"b', "\\", "ab"],
    r"c$|^é": ["abc", "é\nx", "ca"],
    r"^(?!.*aa)[ab]{0,6}$": ["abab", "baa", "a"],
}
NUMBERS = [0, 1, -1, 2, 5, 9, 10, 11, 99, 100, -10, -37, 255, 1000, 123456, 2**53, -(2**62)]
FRACTIONS = [0.0, 0.5, -0.5, 0.1, 0.25, 2.5, -7.75, 9.99, 10.0, 1e-05, -2.5e-07, 1e16, 3.5e100]


def some(rng, **keywords):
    return {name: value for name, value in keywords.items() if rng.random() < 0.4}


def any_value(rng, depth=2):
    kind = rng.randrange(5 if depth else 3)
    if kind == 3:
        return [any_value(rng, depth - 1) for _ in range(rng.randrange(3))]
    if kind == 4:
        return {name: any_value(rng, depth - 1) for name in rng.sample(NAMES, rng.randrange(3))}
    return rng.choice([TEXTS, NUMBERS + FRACTIONS, [True, False, None]][kind])


def anything(rng, depth):
    return rng.choice([{}, True, {"description": "any"}]), lambda: any_value(rng)


def word(rng, depth):
    kind = rng.choice(["boolean", "null", ["boolean", "null"]])
    return {"type": kind}, lambda: rng.choice([True, False, None])


def string(rng, depth):
    pattern = rng.choice(list(PATTERNS))
    limits = some(rng, minLength=rng.randrange(4), maxLength=rng.randrange(3, 9), pattern=pattern)
    texts = PATTERNS[pattern] if "pattern" in limits else TEXTS
    return {"type": "string", **limits}, lambda: rng.choice(texts)


def number(rng, depth):
    kind = rng.choice(["integer", "number"])
    low, high = sorted(rng.sample(NUMBERS + FRACTIONS, 2))
    bounds = {
        rng.choice(["minimum", "exclusiveMinimum"]): low,
        rng.choice(["maximum", "exclusiveMaximum"]): high,
    }
    schema = {"type": kind, **some(rng, **bounds), **some(rng, **bounds)}
    values = NUMBERS + FRACTIONS * (kind == "number")
    if rng.random() < 0.2:  # The oracle divides floats, which is exact for small dyadic ones.
        schema = {"type": kind, "multipleOf": rng.choice([0.25, 2, 3, 50]), "minimum": -100}
        schema["maximum"], values = 2000, [v for v in values if "e" not in repr(v)]
    return schema, lambda: rng.choice(values)


def listed(rng, depth):
    values = [any_value(rng) for _ in range(rng.randrange(1, 5))]
    schema = {"const": values[0]} if rng.random() < 0.3 else {"enum": values}
    schema |= some(rng, **some(rng, maxLength=2, minimum=0, maxItems=1))
    return schema, lambda: rng.choice(values)


def array(rng, depth):
    prefix = [any_schema(rng, depth - 1) for _ in range(rng.choice([0, 0, 1, 2]))]
    items, draw_item = any_schema(rng, depth - 1)
    schema = {"type": "array", "items": items}
    schema |= some(rng, minItems=rng.randrange(3), maxItems=rng.randrange(2, 5))
    if prefix:
        schema["prefixItems"] = [own for own, _ in prefix]
    draws = [draw for _, draw in prefix] + [draw_item] * 5
    return schema, lambda: [draw() for draw in draws[: rng.randrange(6)]]


def record(rng, depth):
    names = rng.sample(NAMES, rng.randrange(5))
    members = {name: any_schema(rng, depth - 1) for name in names}
    required = [name for name in names if rng.random() < 0.5]
    others, draw_other = rng.choice([(False, None), (False, None), any_schema(rng, depth - 1)])
    schema = {
        "type": "object",
        "properties": {name: own for name, (own, _) in members.items()},
        "required": required,
        "additionalProperties": others,
        **some(rng, **some(rng, minProperties=1, maxProperties=len(required) + rng.randrange(2))),
    }

    def draw():
        chosen = [name for name in names if name in required or rng.random() < 0.5]
        value = {name: members[name][1]() for name in chosen}
        extra = rng.choice(NAMES)
        return value | ({extra: draw_other()} if draw_other and extra not in names else {})

    return schema, draw


def union(rng, depth):
    options = [any_schema(rng, depth - 1) for _ in range(rng.randrange(2, 4))]
    return {"anyOf": [own for own, _ in options]}, lambda: rng.choice(options)[1]()


def intersection(rng, depth):
    make = rng.choice([string, string, number])
    (first, draw), (second, _) = make(rng, depth), make(rng, depth)
    if make is number:
        second = {"type": "number", "minimum": rng.choice(NUMBERS[:8])}
    return {"allOf": [first, second]}, draw


def reference(rng, depth):
    def draw(levels=2):
        children = [draw(levels - 1) for _ in range(rng.randrange(3) if levels else 0)]
        return {"id": rng.randrange(10), "children": children}

    return {"$ref": "#/$defs/tree"}, draw


TREE = {
    "type": "object",
    "properties": {
        "id": {"type": "integer", "minimum": 0},
        "children": {"type": "array", "items": {"$ref": "#/$defs/tree"}},
    },
    "required": ["id", "children"],
    "additionalProperties": False,
}


def any_schema(rng, depth):
    leaves = [anything, word, string, string, number, number, listed, intersection, reference]
    return rng.choice(leaves + [array, record, record, union] * 2 * depth)(rng, depth)


def seeded_schema(seed):
    schema, draw = any_schema(random.Random(seed), 2)
    return ({} if schema is True else schema) | {"$defs": {"tree": TREE}}, draw
