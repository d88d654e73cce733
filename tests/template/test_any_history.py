"""What holds for every history under every template."""

import os.path

from conversations import assistant, user
from histories import Histories, words
from jinja2 import TemplateError
from rendering import every_template, render, transformers_render

SEEDS = range(200)
ASKING = {"add_generation_prompt": True}


def asides_that_are_not_old(messages):
    """A template may take an aside for reasoning, which is old once an answer has followed."""
    answers = [
        i for i, m in enumerate(messages) if m["role"] == "assistant" and "tool_calls" not in m
    ]
    questions = [i for i, m in enumerate(messages) if m["role"] == "user"]
    return words(messages[max(answers + questions, default=0) :], "aside")


@every_template
def test_every_piece_of_text_reaches_the_prompt_as_the_clients(driver, path):
    template = path.read_text()
    for seed in SEEDS:
        source = Histories(seed)
        messages, tools = source.history(), source.tools()
        pieces = driver.ask(
            template=template,
            messages=messages,
            tools=tools,
            named_tokens={"bos_token": "<s>", "eos_token": "</s>"},
            **ASKING,
        )["pieces"]
        from_client = " ".join(text for text, is_clients in pieces if is_clients)
        for word in words([messages, tools], "said") + asides_that_are_not_old(messages):
            assert word in from_client, (seed, messages)
        assert "'text':" not in "".join(text for text, _ in pieces), seed


@every_template
def test_any_final_answer_can_be_continued(driver, path):
    for seed in SEEDS[:40]:
        messages = [*Histories(seed).history(), assistant("It is")]
        prompt = render(driver, path.read_text(), messages, continue_final_message=True)
        assert prompt.endswith("It is"), seed


def is_whole(prompt, chat):
    return all(word in prompt for word in words(chat, "said", "aside", "thought"))


def whole_prompt(template, **chat):
    """What transformers gives, or None if it fails or loses something."""
    try:
        prompt = transformers_render(template, **chat)
    except (TemplateError, TypeError):
        return None
    return prompt if is_whole(prompt, chat) else None


def is_right_by_chance(template, messages):
    """A template that counts turns lets a wrong role by, if it falls in the assistant's place."""
    roles = " ".join(message["role"] for message in messages)
    later_system = [user("a"), assistant("b"), {"role": "system", "content": "said0x"}, user("c")]
    two_answers = [user("a"), assistant("said0x"), assistant("said1x")]
    if " system" in roles and not whole_prompt(template, messages=later_system):
        return True
    if "assistant assistant" in roles and not whole_prompt(template, messages=two_answers):
        return True
    return not roles.replace("system ", "").startswith("user")


@every_template
def test_a_chat_that_the_template_renders_whole_is_left_alone(driver, path):
    template = path.read_text()
    compared = 0
    for seed in SEEDS:
        source = Histories(seed, tidy=True)
        chat = {"messages": source.history(), "tools": source.tools(), **ASKING}
        expected = whole_prompt(template, **chat)
        if expected and not is_right_by_chance(template, chat["messages"]):
            assert render(driver, template, **chat) == expected, (seed, chat)
            compared += 1
    assert compared >= 5 or not whole_prompt(template, messages=[user("said0x")])


def reaches(prompt, later, messages):
    """Whether the later prompt repeats the earlier one, up to the end of its last message."""
    common = os.path.commonprefix([prompt, later])
    return all(
        word in common for word in words(messages, "said", "aside", "thought") if word in prompt
    )


@every_template
def test_an_agents_next_prompt_begins_with_its_last(driver, path):
    template = path.read_text()
    hoisted = render(driver, template, [user("first"), {"role": "system", "content": "second"}])
    keeps_order = hoisted.index("first") < hoisted.index("second")
    for seed in SEEDS[:40]:
        source = Histories(seed)
        tools = source.tools()
        messages, prompt = [], ""
        added = source.instruction() + source.instruction() + source.question() + source.question()
        for _ in range(4):
            if keeps_order and source.random.random() < 0.7:
                added += source.instruction()
            later = render(driver, template, messages + added, tools=tools, **ASKING)
            assert reaches(prompt, later, messages), (seed, prompt, later)
            messages, prompt, added = messages + added, later, source.tool_round()
