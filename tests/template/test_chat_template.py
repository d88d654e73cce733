"""Chats against transformers, and chats that are wrong."""

import itertools
import json
import re

import pytest
from conversations import CONVERSATIONS, SYSTEM, TEMPLATES, TOOLS, assistant, user
from jinja2 import TemplateError
from rendering import every_template, render, transformers_render
from support.driver import DriverError

HERMES = (TEMPLATES / "hermes.jinja").read_text()
DUMP = "{{ messages | tojson }}"


@every_template
def test_unadapted_chats_render_as_in_transformers(driver, path):
    template = path.read_text()
    endings = [{}, {"add_generation_prompt": True}, {"continue_final_message": True}]
    variables = [
        {},
        {"enable_thinking": False},
        {"enable_thinking": True, "builtin_tools": ["python"]},
    ]
    rendered = 0
    for turns, system, tools, ending, chosen in itertools.product(
        CONVERSATIONS.values(), [[], [SYSTEM]], [None, TOOLS], endings, variables
    ):
        chat = {"messages": system + turns, "tools": tools, "variables": chosen, **ending}
        try:
            expected = transformers_render(template, **chat)
        except ValueError:  # Unlike transformers, we continue a message that the template reworded.
            assert "continue_final_message" in ending
        except (TemplateError, TypeError, RecursionError) as refusal:
            was_raised = type(refusal) is TemplateError
            words = f"^{re.escape(str(refusal))}$" if was_raised else "^chat template, line"
            with pytest.raises(DriverError, match=words):
                render(driver, template, unadapted=True, **chat)
        else:
            assert render(driver, template, unadapted=True, **chat) == expected, chat
            rendered += 1
    assert rendered >= 50


@pytest.mark.parametrize("path", sorted(TEMPLATES.rglob("*.jinja")), ids=lambda path: path.stem)
def test_work_grows_in_step_with_the_conversation(driver, path):
    short, long = (
        driver.ask(template=path.read_text(), messages=CONVERSATIONS["two calls"] * times)
        for times in (200, 2000)
    )
    assert long["steps"] < 11 * short["steps"]
    assert long["memory"] < 15 * short["memory"]


def test_messages_take_the_shape_that_templates_expect(driver):
    parts = [{"type": "text", "text": "a"}, {"type": "text", "text": "b"}]
    bare_call = {"function": {"name": "f", "arguments": ""}}
    messages = [
        {"role": "developer", "content": parts, "name": "Ada"},
        assistant(None, refusal=None, tool_calls=[], reasoning="r"),
        {"role": "assistant", "tool_calls": [bare_call]},
    ]
    assert json.loads(render(driver, DUMP, messages)) == [
        {"role": "system", "content": "a\nb", "name": "Ada"},
        assistant("", reasoning="r", reasoning_content="r"),
        assistant(
            "", tool_calls=[{"type": "function", "function": {"name": "f", "arguments": {}}}]
        ),
    ]

    template = (TEMPLATES / "mistral_named.jinja").read_text()
    for ending in [{}, {"continue_final_message": True}]:
        chat = [{"role": "developer", "content": parts}, user(parts[:1]), assistant(parts)]
        expected = transformers_render(template, chat, {}, **ending)
        assert render(driver, template, chat, **ending) == expected


@pytest.mark.parametrize(
    ("chat", "message"),
    [
        ({"messages": []}, "messages must be a list of at least one"),
        ({"messages": "hi"}, "messages must be a list"),
        ({"messages": [user("a"), 5]}, "messages[1] must be an object"),
        ({"messages": [{"role": "im_end"}]}, "messages[0].role must be"),
        ({"messages": [user(5)]}, "messages[0].content must be a string or a list"),
        ({"messages": [user([{"type": "image_url"}])]}, "content[0] has the type image_url"),
        ({"messages": [user([{"type": "text"}])]}, "content[0].text must be a string"),
        ({"messages": [assistant("", reasoning=1)]}, "messages[0].reasoning must be a string"),
        ({"messages": [assistant("", tool_calls={})]}, "messages[0].tool_calls must be a list"),
        ({"messages": [assistant("", tool_calls=[{}])]}, "tool_calls[0].function.name must be"),
        ({"messages": [user("a")], "variables": [1]}, "chat_template_kwargs must be an object"),
        (
            {
                "messages": [user("a")],
                "add_generation_prompt": True,
                "continue_final_message": True,
            },
            "exclude each other",
        ),
    ],
)
def test_a_bad_chat_is_refused_by_its_place(driver, chat, message):
    with pytest.raises(DriverError, match=re.escape(message)):
        render(driver, DUMP, **chat)


def test_a_message_that_is_not_printed_cannot_be_continued(driver):
    with pytest.raises(DriverError, match="does not print the final message"):
        render(driver, "{{ messages[0].role }}", [assistant("a")], continue_final_message=True)


def test_a_filter_that_even_the_simplest_chat_needs_is_named_at_load(driver):
    with pytest.raises(DriverError, match="^at load: .*the filter 'wordwrap'"):
        render(driver, "{{ messages[0].content | wordwrap }}", [user("a")])
    assert render(driver, "{{ tools | wordwrap if tools else 'a' }}", [user("a")]) == "a"


def test_raise_exception_gives_just_its_message(driver):
    with pytest.raises(DriverError, match="^No user, é%s.$"):
        render(driver, "{{ raise_exception('No ' ~ messages[0].role ~ ', é%s.') }}", [user("a")])


@pytest.mark.parametrize(
    ("last", "options", "thinking"),
    [
        (user("a"), {"add_generation_prompt": True}, "undecided"),
        (
            user("a"),
            {"add_generation_prompt": True, "variables": {"enable_thinking": True}},
            "open",
        ),
        (
            user("a"),
            {"add_generation_prompt": True, "variables": {"enable_thinking": False}},
            "over",
        ),
        (assistant("<think>So"), {"continue_final_message": True}, "open"),
        (assistant("It is"), {"continue_final_message": True}, "over"),
        (assistant(""), {"continue_final_message": True}, "undecided"),
    ],
)
def test_where_the_prompt_leaves_the_reasoning(driver, last, options, thinking):
    assert driver.ask(template=HERMES, messages=[last], **options)["thinking"] == thinking


def test_a_users_think_tag_opens_nothing(driver):
    answer = driver.ask(template="{{ messages[0].content }}", messages=[user("<think>")])
    assert answer["thinking"] == "undecided"
