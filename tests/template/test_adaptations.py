"""The prompts that adapted histories give, under templates that each have a few quirks."""

import json

import pytest
from conversations import FIND, RING, TEMPLATES, TOOLS, assistant, call, result, user
from rendering import QUIRKS, render
from support.driver import DriverError

HERMES = (TEMPLATES / "hermes.jinja").read_text()


def system(content):
    return {"role": "system", "content": content}


def parts(*texts):
    return [{"type": "text", "text": text} for text in texts]


@pytest.fixture
def under(driver):
    def rendered(name, *messages, **options):
        return render(driver, (QUIRKS / f"{name}.jinja").read_text(), messages, **options)

    return rendered


def test_ignored_tools_are_told_in_hermes_form(under):
    history = [user("Go"), assistant("On it.", tool_calls=[RING, RING])]
    prompt = under("plain", system("Hi."), *history, result(2, "a"), result(2, "b"), tools=TOOLS)
    told, rest = prompt.split("<|im_end|>\n", 1)
    assert told.startswith("<|im_start|>system\nHi.\n\n# Tools")
    listed = told.split("<tools>\n")[1].split("\n</tools>")[0]
    assert [json.loads(line) for line in listed.split("\n")] == TOOLS
    ring = '<tool_call>\n{"name": "ring_bell", "arguments": {}}\n</tool_call>'
    assert rest == (
        f"<|im_start|>user\nGo<|im_end|>\n<|im_start|>assistant\nOn it.\n{ring}\n{ring}<|im_end|>\n"
        "<|im_start|>user\n<tool_response>\na\n</tool_response>\n"
        "<tool_response>\nb\n</tool_response><|im_end|>\n"
    )


def test_turns_are_joined_for_a_template_with_two_roles(under):
    history = [system("a"), system("b"), user("c"), user("d"), assistant("e"), assistant("f")]
    assert under("two_roles", *history, system("g"), user("h")) == (
        "<user>a\n\nb\n\nc\n\nd</turn>\n<assistant>e\n\nf</turn>\n"
        "<user><system>\ng\n</system>\n\nh</turn>\n"
    )


def test_a_later_system_message_keeps_the_prompt_before_it(under):
    first = [system("a"), system("b"), user("c"), system(parts("d"))]
    second = [*first[:3], system("d"), assistant("", reasoning="Hm.", tool_calls=[RING])]
    second += [result(2, "rung"), system("e")]
    prompts = [under("one_system", *chat, add_generation_prompt=True) for chat in (first, second)]
    assert prompts[1].startswith(prompts[0] + "Hm.")
    assert "system\na\n\nb\n" in prompts[0]
    assert "tool\nrung\n\n<system>\ne\n</system>" in prompts[1]


def test_a_system_message_is_folded_only_where_it_is_refused(under):
    assert under("only_parts", user("a"), system("b"), assistant("c"), system("d")) == (
        "<user>a\n<system>b\n<assistant>c\n<user><system>\nd\n</system>\n"
    )


def test_parts_are_joined_only_where_they_would_be_lost(under):
    prompt = under("thinking_parts", system(parts("a", "b")), user("c"))
    assert prompt.startswith("[SYSTEM]a\nb\n")
    assert "\nab\n" in under("one_system", system(parts("a", "b")), user("c"))


def test_each_of_several_calls_is_followed_by_its_own_result(under):
    calls = [call(1, "f", {}), call(2, "g", {})]
    history = [user("Go"), assistant("Both.", tool_calls=calls), result(2, "G"), result(1, "F")]
    assert under("single_call", *history).split("</turn>\n") == [
        "<user>Go",
        "<assistant>Both.",
        '<assistant>{"name": "f", "arguments": {}}',
        "<tool>F",
        '<assistant>{"name": "g", "arguments": {}}',
        "<tool>G",
        "",
    ]


@pytest.mark.parametrize(
    ("name", "shown"),
    [
        ("one_system", 'arguments={"path": "a.t\n'),
        ("string_arguments", 'f({"path": "a.t)'),
        ("single_call", r'"arguments": "{\"path\": \"a.t"'),
    ],
)
def test_arguments_that_are_not_json_are_kept(under, name, shown):
    cut = {"function": {"name": "f", "arguments": '{"path": "a.t'}}
    assert shown in under(name, user("Go"), assistant(None, tool_calls=[cut]))


def test_a_template_may_want_arguments_as_a_string(under):
    prompt = under("string_arguments", user("Go"), assistant("", tool_calls=[FIND]), result(1, "x"))
    assert f"find_crate({FIND['function']['arguments']})\n<result find_crate>x" in prompt


@pytest.mark.parametrize(
    ("name", "shown"),
    [
        ("one_system", "<think>Hm.</think>\nSo."),
        ("channels", "<aside>Hm.\n\nSo.<to"),
        ("thinking_parts", "[THINK]Hm.[/THINK]\nSo."),
    ],
)
def test_reasoning_is_read_from_a_part_and_put_where_the_template_looks(under, name, shown):
    for thinking in ["Hm.", parts("Hm.")]:
        content = [{"type": "thinking", "thinking": thinking}, *parts("So.")]
        content += [{"type": "redacted_thinking", "data": "x"}]
        for fields in [{}, {"reasoning_content": "Hm."}]:
            assert shown in under(name, user("Go"), assistant(content, tool_calls=[RING], **fields))


def taking(**properties):
    function = {"name": "f", "description": "Acts.", "parameters": {"properties": properties}}
    return [{"type": "function", "function": function}]


def test_a_default_that_is_no_string_is_spelled_for_a_template_that_needs_one(under):
    tools = taking(level={"enum": [1, 2], "default": 2}, unit={"enum": ["m"], "default": "m"})
    assert "level () = 2\nunit () = m\n" in under("own_notation", user("Go"), tools=tools)
    assert json.dumps(tools[0]) in under("one_system", user("Go"), tools=tools)


def test_a_parameter_that_the_template_skips_joins_the_description(under):
    rows = {"items": {"properties": {"type": {"enum": ["a"]}, "size": {}}}}
    tools = taking(description={"description": "Why."}, rows=rows)
    assert under("own_notation", user("Go"), tools=tools).startswith(
        '<offer>f: Acts.\n\nIt also has the parameter description: {"description": "Why."}\n\n'
        'It also has the parameter rows.type: {"enum": ["a"]}\nrows ()\n'
    )
    assert json.dumps(tools[0]) in under("one_system", user("Go"), tools=tools)


def test_an_answer_may_quote_the_templates_header_and_stays_the_clients(driver, under):
    history = [user("Go"), assistant("So: <|channel|>final<|message|>")]
    template = (QUIRKS / "own_notation.jinja").read_text()
    pieces = driver.ask(template=template, messages=history)["pieces"]
    assert pieces[-4:-1] == [["So: <|channel|>final", True], [" ", False], ["<|message|>", True]]
    assert history[1]["content"] in under("plain", *history)


def test_a_question_in_a_results_tags_is_not_refused(under):
    assert "Go" in under("own_notation", user(" <tool_response>Go</tool_response>"))


def test_openais_other_shapes_reach_the_prompt(driver):
    def rendered(*messages):
        return render(driver, HERMES, [user("Go"), *messages])

    usual = rendered(assistant(None, tool_calls=[FIND]), result(1, "x"))
    answer = {"role": "function", "name": "find_crate", "content": "x"}
    assert rendered(assistant(None, function_call=FIND["function"]), answer) == usual
    assert rendered(assistant(None, refusal="No.")) == rendered(assistant("No."))
    custom = {"type": "custom", "custom": {"name": "shell", "input": "ls -l"}}
    assert '"shell", "arguments": "ls -l"' in rendered(assistant(None, tool_calls=[custom]))


def test_an_image_is_a_note_in_a_result_and_refused_from_a_user(driver):
    content = [*parts("Here:"), {"type": "image_url", "image_url": {"url": "data:,"}}]
    prompt = render(driver, HERMES, [assistant("", tool_calls=[RING]), result(2, content)])
    assert "Here:\n[An image is left out here, because this model cannot see images.]" in prompt
    with pytest.raises(DriverError, match=r"messages\[0\].content\[1\] has the type image_url"):
        render(driver, HERMES, [user(content)])


@pytest.mark.parametrize(
    ("template", "switch"),
    [(HERMES, "enable_thinking"), ((QUIRKS / "one_system.jinja").read_text(), "thinking")],
    ids=["enable_thinking", "thinking"],
)
def test_an_effort_sets_the_templates_switch_unless_the_client_does(driver, template, switch):
    def rendered(**options):
        return render(driver, template, [user("a")], add_generation_prompt=True, **options)

    on, off = (rendered(variables={switch: state}) for state in (True, False))
    assert on != off
    assert rendered(reasoning_effort="none") == off
    assert rendered(reasoning_effort="minimal") == rendered(reasoning_effort="high") == on
    assert rendered(reasoning_effort="none", variables={switch: True}) == on


@pytest.mark.parametrize(
    ("name", "effort", "given"),
    [
        ("channels", "none", "low"),
        ("channels", "medium", "medium"),
        ("channels", "xhigh", "high"),
        ("channels", "brisk", "brisk"),
        ("thinking_parts", "none", "none"),
        ("thinking_parts", "low", "high"),
        ("thinking_parts", "max", "high"),
    ],
)
def test_an_effort_becomes_the_nearest_that_the_template_knows(under, name, effort, given):
    assert under(name, user("a"), reasoning_effort=effort).split("\n")[0][8:] == given
