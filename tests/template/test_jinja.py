"""The interpreter against Jinja2, its limits, and its record of which text is the client's."""

import json
import random
from datetime import datetime

import pytest
from jinja2.sandbox import ImmutableSandboxedEnvironment
from jinja_cases import (
    EXPRESSIONS,
    FAILURES,
    KEEPING_X,
    STATEMENTS,
    VARIABLES,
    spaced_template,
    typed_expression,
)
from support.driver import DriverError

JINJA = ImmutableSandboxedEnvironment(
    trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"]
)
JINJA.filters["tojson"] = lambda value, **style: json.dumps(
    value, **{"ensure_ascii": False} | style
)
JINJA.globals |= {"strftime_now": datetime.now().strftime, "raise_exception": pytest.fail}


def render(driver, template, variables=VARIABLES):
    return "".join(text for text, _ in driver.ask(template=template, variables=variables)["pieces"])


def assert_as_jinja2(driver, template):
    assert render(driver, template) == JINJA.from_string(template).render(VARIABLES), template


@pytest.mark.filterwarnings("ignore:invalid escape sequence")
@pytest.mark.parametrize("expression", EXPRESSIONS)
def test_expression(driver, expression):
    assert_as_jinja2(driver, "{{ " + expression + " }}")


@pytest.mark.parametrize("template", STATEMENTS)
def test_statement(driver, template):
    assert_as_jinja2(driver, template)


@pytest.mark.parametrize("template", FAILURES)
def test_what_jinja2_refuses_is_refused_with_its_line(driver, template):
    with pytest.raises(Exception):  # noqa: B017 (Jinja2 passes on any of Python's errors)
        JINJA.from_string(template).render(VARIABLES)
    with pytest.raises(DriverError, match="line 3: "):
        render(driver, "a\r\n{# b #}\n" + template)


def test_floats_have_pythons_digits(driver):
    rng = random.Random(0)
    powers_of_two = [sign * 2.0**exponent for exponent in range(-1074, 1024) for sign in (1, -1)]
    others = [rng.random() * 10.0 ** rng.randrange(-20, 20) for _ in range(2000)]
    reals = powers_of_two + others
    assert render(driver, "{{ reals | join(' ') }}", {"reals": reals}).split() == [*map(str, reals)]


def test_seeded_white_space(driver):
    for seed in range(600):
        assert_as_jinja2(driver, spaced_template(random.Random(seed)))


def test_seeded_expressions(driver):
    for seed in range(600):
        expression = typed_expression(random.Random(seed), "SILB"[seed % 4], depth=4)
        assert_as_jinja2(driver, "{{ " + expression + " }}")


@pytest.mark.parametrize(
    ("construct", "name"),
    [
        ("{% include 'other' %}", "the tag {% include %}"),
        ("{% call m() %}{% endcall %}", "the tag {% call %}"),
        ("{% for x in y recursive %}{% endfor %}", "a recursive loop"),
        ("{{ 99999999999999999999 }}", "a number beyond 64 bits"),
    ],
)
def test_a_missing_construct_is_named_at_load(driver, construct, name):
    with pytest.raises(DriverError) as refusal:
        render(driver, "{% if false -%}\n\n{{ 'a\nb' }}" + construct + "{% endif %}")
    assert str(refusal.value) == f"at load: chat template, line 4: {name} is not supported"


@pytest.mark.parametrize(
    ("expression", "name"),
    [
        ("'a' | wordwrap(3)", "the filter 'wordwrap'"),
        ("'a' | map('urlize')", "the filter 'urlize'"),
        ("'a' is escaped", "the test 'escaped'"),
        ("[{}] | selectattr('a', 'match', 'b')", "the test 'match'"),
        ("'a'.zfill(3)", "the method 'zfill'"),
        ("joiner()", "the function 'joiner'"),
    ],
)
def test_a_missing_builtin_is_an_error_only_when_it_runs(driver, expression, name):
    template = "{% if RUNS %}\n{{ " + expression + " }}{% else %}spared{% endif %}"
    assert_as_jinja2(driver, template.replace("RUNS", "false"))
    with pytest.raises(DriverError) as refusal:
        render(driver, template.replace("RUNS", "true"))
    assert str(refusal.value) == f"chat template, line 2: {name} is not supported"


def repeated(statement, start):
    return (
        f"{{% set s = namespace(x={start}) %}}"
        f"{{% for i in range(5000) %}}{{% set s.x = {statement} %}}{{% endfor %}}"
    )


@pytest.mark.parametrize(
    ("template", "limit"),
    [
        (
            "{% set r = range(99999) %}{% for a in r %}{% for b in r %}{% endfor %}{% endfor %}",
            "steps",
        ),
        ("{% macro f() %}{{ f() }}{% endmacro %}{{ f() }}", "levels deep"),
        ("{{ " + "(" * 50_000 + " }}", "levels deep"),
        ("{{ " + "not " * 50_000 + " }}", "levels deep"),
        ("{{ 1" + " + 1" * 50_000 + " }}", "levels deep"),
        ("{% if 1 %}" * 50_000, "levels deep"),
        (repeated("[s.x]", "[]") + "{{ s.x | tojson }}", "levels deep"),
        (repeated("s.x + s.x", "'a'"), "longer than 32 MiB"),
        (repeated("s.x + s.x", "[1]"), "256 MiB of memory"),
        ("{{ 'a' * 9999999999999 }}", "longer than 32 MiB"),
        ("{{ 2 ** 64 }}", "beyond 64 bits"),
    ],
    ids=lambda text: text[:30],
)
def test_limits(driver, template, limit):
    with pytest.raises(DriverError, match=limit):
        render(driver, template)


@pytest.mark.parametrize("scan", ["range(i, 20000)", "range(i, -1, -1)"])
@pytest.mark.parametrize(
    "body",
    [
        "{{ j }}{% break %}",
        "{% if not s.found %}{{ j }}{% set s.found = true %}{% endif %}",
        "{% if s.found %}{% else %}{{ j }}{% set s.found = true %}{% endif %}",
    ],
)
def test_a_short_scan_from_each_message_stays_within_the_limits(driver, scan, body):
    """As Gemma 4's and GLM's templates look for a message's neighbours."""
    template = (
        "{% for i in range(20000) %}{% set s = namespace(found=false) %}"
        f"{{% for j in {scan} %}}{body}{{% endfor %}}{{% endfor %}}"
    )
    assert render(driver, template) == "".join(map(str, range(20000)))


@pytest.mark.parametrize("expression", KEEPING_X)
def test_the_clients_text_stays_marked(driver, expression):
    template = "{% macro m(a) %}{{ a }}{% endmacro %}<|a|>{{ " + expression + " }}<|b|>"
    variables = {"x": "<|z|>", "keyed": {"<|z|>": 1}}
    pieces = driver.ask(template=template, variables=variables)["pieces"]
    assert ["<|z|>", True] in pieces
    assert pieces[0][0].startswith("<|a|>") and pieces[-1][0].endswith("<|b|>")
    assert not pieces[0][1] and not pieces[-1][1]
