"""Schemas as people write them: generators' output, formats, numbers, refusals and limits."""

import base64
import datetime
import ipaddress
import itertools
import json
import math
import random
import re
import urllib.parse
import uuid
from decimal import Decimal
from email.headerregistry import Address
from fractions import Fraction

import pytest
from jsonschema import Draft4Validator, Draft7Validator, Draft202012Validator
from support.driver import DriverError
from usual_schemas import ORDER, ZOD_USER, ZOD_USER_INSTANCE, Order


def outputs_of(grammar, count, limit=300):
    outputs = [grammar.generate(seed, limit) for seed in range(count)]
    ended = [output for output in outputs if output is not None]
    assert len(ended) >= count / 2
    return ended


def test_pydantic(grammar):
    grammar.compile("json_schema", Order.model_json_schema())
    assert grammar.accepts(json.dumps(ORDER))
    assert grammar.accepts(Order.model_validate(ORDER).model_dump_json(indent=4))
    validator = Draft202012Validator(Order.model_json_schema())
    for output in outputs_of(grammar, 20, limit=3000):
        validator.validate(order := json.loads(output))
        # Pydantic's schema for a decimal number says less than its model does.
        if order["payment"]["kind"] == "card":
            Order.model_validate_json(output)


def test_zod(real_grammar, grammar):
    real_grammar.compile("json_schema", ZOD_USER)
    assert real_grammar.accepts(json.dumps(ZOD_USER_INSTANCE))
    grammar.compile("json_schema", ZOD_USER)
    for output in outputs_of(grammar, 12, limit=4000):
        Draft7Validator(ZOD_USER).validate(json.loads(output))


def test_any_object(grammar):
    grammar.compile("json_object")
    assert grammar.accepts(json.dumps(ORDER, indent="\t"))
    assert grammar.accepts('{"a":' + "[" * 200 + "-1.5E+3" + "]" * 200 + "}")
    for text in ["[]", '{"a":01}', '{"a":1,}', '{"a":"\\ud83d"}', '{"a":"\n"}', " {}", "{} "]:
        assert not grammar.accepts(text), text
    assert all(isinstance(json.loads(output), dict) for output in outputs_of(grammar, 50))


def test_white_space_is_bounded(grammar):
    grammar.compile("json_object")
    assert grammar.accepts("{\n" + " " * 40 + "}")
    for space in ["\n" + " " * 41, "  ", "\n\n", "\n \n"]:
        assert not grammar.accepts("{" + space + "}")


def parse_uri(text):
    assert urllib.parse.quote(text, safe="%/:?#[]@!$&'()*+,;=") == text
    return urllib.parse.urlsplit(text).scheme


FORMATS = {
    "date": (
        datetime.date.fromisoformat,
        ["2000-02-29", "0001-12-31"],
        ["1900-02-29", "0000-01-01"],
    ),
    "time": (datetime.time.fromisoformat, ["23:59:59.5-08:00"], ["24:00:00Z", "12:00:00"]),
    "date-time": (
        datetime.datetime.fromisoformat,
        ["2024-04-30T00:00:00Z"],
        ["2024-04-31T00:00:00Z"],
    ),
    "duration": (
        re.compile("P.*[YMWDHS]").fullmatch,
        ["P1Y2M3DT4H5M", "P2W"],
        ["P", "P1DT", "PT1D"],
    ),
    "email": (lambda text: Address(addr_spec=text), ["a.b+c@x-y.org"], ["a..b@x.org", "a@x"]),
    "hostname": (
        lambda text: text.encode("idna"),
        ["a", "x-1.org"],
        ["-a", "a" * 64, "a." * 127 + "a"],
    ),
    "ipv4": (ipaddress.IPv4Address, ["0.10.199.255"], ["1.2.3.256", "01.2.3.4", "1.2.3"]),
    "ipv6": (ipaddress.IPv6Address, ["::", "2001:db8::1", "::ffff:1.2.3.4"], ["1::2::3", "1:2:3"]),
    "base64": (lambda text: [base64.b64decode(text, validate=True)], ["", "YQ=="], ["YQ="]),
    "uuid": (uuid.UUID, [ORDER["id"], ORDER["id"].upper()], [ORDER["id"][1:]]),
    "uri": (parse_uri, ["http://u@[::1]:80/a%20b?q#f", "urn:a:b"], ["/a", "http://a b", "a:%zz"]),
}


@pytest.mark.parametrize("name", FORMATS)
def test_formats(name, grammar):
    parse, good, bad = FORMATS[name]
    grammar.compile("json_schema", {"type": "string", "format": name})
    assert all(grammar.accepts(json.dumps(text)) for text in good)
    assert not any(grammar.accepts(json.dumps(text)) for text in bad)
    for output in outputs_of(grammar, 30):
        assert parse(json.loads(output)), output


@pytest.mark.parametrize("name", ["iri", "cuid", "password", "no such format"])
def test_any_other_format_is_a_plain_string(name, grammar):
    grammar.compile("json_schema", {"type": "string", "format": name})
    assert grammar.accepts('"any text"') and not grammar.accepts("1")


@pytest.mark.parametrize("anchor", [{"$anchor": "bay"}, {"$id": "#bay"}])
def test_a_reference_to_an_anchor(anchor, grammar):
    schema = {"items": {"$ref": "#bay"}, "$defs": {"enum": {"const": 7, **anchor}}}
    grammar.compile("json_schema", schema)
    assert grammar.accepts("[7]") and not grammar.accepts("[8]")


def test_every_ipv6_address_is_accepted(grammar):
    grammar.compile("json_schema", {"type": "string", "format": "ipv6"})
    for groups in itertools.product(["0", "ab"], repeat=8):
        assert grammar.accepts(f'"{ipaddress.IPv6Address(":".join(groups))}"')


def test_numbers_at_their_bounds(grammar):
    rng = random.Random(0)
    keywords = ["minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"]
    for kind, keyword in itertools.product(["number", "integer"], keywords * 15):
        bound = rng.choice([0, 1, 7.5, 100, 109, 0.03, 1.25e-7, 1e23, 2**53]) * rng.choice([1, -1])
        schema = {"type": kind, keyword: bound}
        grammar.compile("json_schema", schema)
        validator = Draft202012Validator(schema)
        values = [int(bound) + step for step in (-1, 0, 1)] if abs(bound) < 2**53 else []
        if kind == "integer":
            values += [int(bound) + step for step in (-1, 0, 1, -10, 10)]
        else:
            values += [math.nextafter(bound, -math.inf), math.nextafter(bound, math.inf)]
            values += [bound * scale + 0.0 for scale in (1, 0.1, 10, -1, 1e-20, 1e20)]
        for value in values:
            assert grammar.accepts(json.dumps(value)) == validator.is_valid(value), (schema, value)
        assert all(validator.is_valid(json.loads(text)) for text in outputs_of(grammar, 4))


@pytest.mark.parametrize(
    ("schema", "text"),
    [
        ({"type": "integer", "const": 1e16}, "1" + "0" * 16),
        ({"type": "integer", "const": -(2.0**62), "maximum": -(2.0**62)}, str(-(2**62))),
        ({"type": "integer", "enum": [1e-5, 1e18, 2**64 - 1]}, "1" + "0" * 18),
        ({"const": 1e-5, "multipleOf": 1e-5}, "0.00001"),
        ({"const": -2.5e-300, "multipleOf": 2.5e-300}, "-0." + "0" * 299 + "25"),
        ({"const": 1e16}, "1e+16"),
        ({"const": 1e-5, "minimum": 0}, "1e-05"),
    ],
    ids=lambda value: str(value)[:60],
)
def test_a_listed_number_is_spelt_as_its_schema_allows(schema, text, grammar):
    assert Draft202012Validator(schema).is_valid(json.loads(text))
    grammar.compile("json_schema", schema)
    assert set(outputs_of(grammar, 5, 1000)) == {text}


def test_an_integer_stays_within_the_double_that_bounds_it(grammar):
    schema = {"type": "integer", "maximum": 1e23}
    grammar.compile("json_schema", schema)
    for value in [int(1e23), int(1e23) + 1, 10**23]:
        assert grammar.accepts(str(value)) == Draft202012Validator(schema).is_valid(value), value


def test_an_exclusive_bound_survives_rounding(grammar):
    grammar.compile("json_schema", {"exclusiveMinimum": 0, "exclusiveMaximum": 1})
    for text in ["0." + "9" * 17, "0." + "0" * 400 + "1", "1e-399"]:
        assert float(text) in (0, 1)
        assert not grammar.accepts(text)


@pytest.mark.parametrize("step", ["0.01", "0.15", "7", "1500"])
def test_multiples_are_exact_in_decimal(step, grammar):
    grammar.compile("json_schema", {"type": "number", "multipleOf": json.loads(step)})
    for thirds in range(-10, 40):
        value = (Decimal(step) * thirds / 3).quantize(Decimal("0.001"))
        assert grammar.accepts(str(value)) == (thirds % 3 == 0), value
    assert all(Fraction(text) % Fraction(step) == 0 for text in outputs_of(grammar, 20, 1000))


@pytest.mark.parametrize(
    ("schema", "instances"),
    [
        ({"oneOf": [{"type": "string"}, {"type": "integer"}]}, ["a", 1, 1.5, None]),
        ({"oneOf": [{"const": 1}, {"enum": [2, "a"]}]}, [1, 2, "a", 3]),
        ({"enum": [1, 2, [3]], "allOf": [{"enum": [2.0, [3.0], 4]}]}, [1, 2, [3], 4]),
        ({"type": "object", "required": ["x"]}, [{"x": 1}, {}, {"x": [], "y": 2}]),
        ({"propertyNames": {"maxLength": 1}}, [{"a": 1, "b": 2}, {"ab": 1}, 5]),
        (
            {
                "properties": {"n1": {"minimum": 5}},
                "patternProperties": {"^n": {"type": "integer"}, "1$": {"maximum": 7}},
                "additionalProperties": {"type": "null"},
            },
            [{key: value} for key in ["n1", "n2", "nn1", "x1", "x"] for value in [4, 6, 8, None]],
        ),
        ({"$defs": {"a/b~c d": {"type": "null"}}, "$ref": "#/$defs/a~1b~0c%20d"}, [None, 1]),
        ({"items": {"$ref": "#"}, "type": "array", "maxItems": 2}, [[[], [[]]], [[]] * 3, [1]]),
        ({"items": {"type": "null"}, "maxItems": 300}, [[None] * 300, [None] * 301]),
        ({"maxLength": 1000}, ["é" * 1000, "é" * 1001]),
        ({"type": "string", "uniqueItems": True, "x-note": 5}, ["a", []]),
        ({"pattern": r"^[A-ZÉ]\W$"}, ["É!", "Éé"]),
    ],
)
def test_keywords(schema, instances, grammar):
    grammar.compile("json_schema", schema)
    validator = Draft202012Validator(schema)
    for instance in instances:
        assert grammar.accepts(json.dumps(instance)) == validator.is_valid(instance), instance
    for output in outputs_of(grammar, 20):
        validator.validate(json.loads(output))


def test_unlisted_properties_come_only_where_the_schema_speaks_of_them(grammar):
    schema = {"properties": {"a": {}}}
    assert not grammar.compile("json_schema", schema).accepts('{"a": 1, "b": 2}')
    grammar.compile("json_schema", schema | {"additionalProperties": True})
    assert grammar.accepts('{"a": 1, "b": 2}')
    assert not grammar.accepts('{"b": 2, "a": 1}')


def test_older_drafts(grammar):
    schema = {"items": [{"minimum": 1, "exclusiveMinimum": True}], "additionalItems": False}
    grammar.compile("json_schema", schema)
    for instance in [[], [1], [1.5], [2, 2]]:
        assert grammar.accepts(json.dumps(instance)) == Draft4Validator(schema).is_valid(instance)


def test_ambiguity_at_every_level_does_not_multiply(grammar):
    def operation(name):
        properties = {"of": {"$ref": "#"}, "is": {"const": name}}
        return {"type": "object", "properties": properties, "required": ["of", "is"]}

    grammar.compile("json_schema", {"anyOf": [{"type": "null"}, *map(operation, "abc")]})
    assert grammar.accepts('{"of":' * 100 + "null" + ',"is":"a"},"is":"c"}' * 50)


def nested(depth, wrap):
    schema = {"type": "null"}
    for _ in range(depth):
        schema = wrap(schema)
    return schema


EXPLOSIVE = {"allOf": [{"anyOf": [{"minLength": i}, {"maxLength": i}]} for i in range(30)]}


@pytest.mark.parametrize(
    ("schema", "message"),
    [
        ({"properties": {"tags": {"uniqueItems": True}}}, "property `tags`: `uniqueItems` cannot"),
        ({"not": {"type": "null"}}, "`not` cannot be enforced"),
        ({"if": {"type": "null"}, "then": False}, "`if` cannot be enforced"),
        ({"contains": {"type": "null"}}, "`contains` cannot be enforced"),
        ({"dependentRequired": {"a": ["b"]}}, "`dependentRequired` cannot be enforced"),
        ({"unevaluatedProperties": False}, "`unevaluatedProperties` cannot be enforced"),
        ({"minProperties": 2}, "`minProperties` cannot be enforced"),
        ({"oneOf": [{"type": "number"}, {"type": "integer"}]}, "`oneOf` cannot be enforced"),
        ({"$ref": "#bay", "const": {"$anchor": "bay"}}, "#bay points at nothing"),
        ({"$ref": "other.json#/a"}, "other.json#/a is not a pointer into this schema"),
        ({"$ref": "#/$defs/missing"}, "#/\\$defs/missing points at nothing"),
        ({"anyOf": [{"$ref": "#"}, {"type": "null"}]}, "leads back to itself"),
        ({"items": {"$id": "inner.json", "items": {"$ref": "#"}}}, "`\\$id`"),
        ({"type": "text"}, "`type` holds text"),
        ({"maxItems": -1}, "`maxItems` must be an integer of 0 or more"),
        ({"required": "a"}, "`required` cannot be a string"),
        ({"items": {"properties": {"a": 5}}}, "a schema cannot be an integer"),
        ({"multipleOf": 0}, "`multipleOf` must be above 0"),
        ({"pattern": "(a)\\1"}, "back-reference"),
        (False, "no output can satisfy the constraint$"),
        ({"type": "integer", "const": 10**23}, "a number too large to write exactly"),
        ({"const": -(2**63) - 1, "multipleOf": 1}, "a number too large to write exactly"),
        ({"const": 1e308}, "a number too large to write exactly"),
        ({"type": "string", "pattern": "^(ab)+$", "minLength": 3, "maxLength": 3}, "no output"),
        ({"type": "object", "properties": {"a": {"$ref": "#"}}, "required": ["a"]}, "no output"),
        (nested(300, lambda inner: {"anyOf": [inner]}), "nested too deeply"),
        ({"minItems": 10**9}, "too large or too complex"),
        ({"pattern": "a.{40}$"}, "too large or too complex"),
        (EXPLOSIVE, "too large or too complex"),
    ],
)
def test_refusals_name_the_cause(schema, message, grammar):
    with pytest.raises(DriverError, match=message):
        grammar.compile("json_schema", schema)


def test_deep_schemas_compile(grammar):
    grammar.compile("json_schema", nested(400, lambda inner: {"type": "array", "items": inner}))
    assert grammar.accepts("[" * 400 + "null" + "]" * 400)
    assert not grammar.accepts("[" * 401 + "]" * 401)
