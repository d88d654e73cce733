"""Reasoning and streamed arguments through the server, with a scripted model."""

import json

import pytest
from openai import OpenAI
from replies import spell, spell_content, spell_reasoning, template_path
from support.scripted import scripted_model, scripted_server

WRITE = ("write", {"text": "A line.\nAnd one more line, which is longer.", "mode": 644})
FILE = {"properties": {"text": {"type": "string"}, "mode": {"type": "integer"}}}
TOOLS = [{"type": "function", "function": {"name": "write", "parameters": FILE}}]
THOUGHT = "Perhaps STOP is the word to use\nhere, or maybe not."
ANSWER = "Fine,\nSTOP right there."
MARKERS = {
    "qwen_xml": ["<think>", "</think>"],
    "gemma4": ["<|channel>", "<channel|>", "<|tool_call>", "<tool_call|>"],
    "harmony": ["<|end|>", "<|start|>"],  # The others recur, so a script must spell them.
}


@pytest.fixture(scope="module", params=MARKERS)
def server(request, tmp_path_factory):
    form = request.param
    reply = spell_reasoning(form, THOUGHT) + spell_content(form, ANSWER)
    folder = tmp_path_factory.mktemp("model")
    scripted_model(folder, reply, {"Write!": spell(form, WRITE)}, MARKERS[form])
    with scripted_server(folder, template_path(form), "--stream-tool-arguments") as server:
        server.form = form
        yield server


def ask(server, question="Well?", **fields):
    """Returns the plain reply, having checked that OpenAI's SDK joins the stream to the same."""
    messages = [{"role": "user", "content": question}]
    reply = server.chat(messages, **fields)
    message = reply["choices"][0]["message"]
    with OpenAI(base_url=f"http://127.0.0.1:{server.port}/v1", api_key="none") as client:
        request = {"model": "scripted", "messages": messages, "extra_body": fields}
        with client.chat.completions.stream(**request) as stream:
            reply["events"] = [event.type for event in stream]
            joined = stream.current_completion_snapshot.choices[0].message
    assert (joined.content or "") == (message["content"] or "")
    assert getattr(joined, "reasoning", None) == message.get("reasoning")
    assert [call.function.arguments for call in joined.tool_calls or []] == [
        call["function"]["arguments"] for call in message.get("tool_calls", [])
    ]
    return reply


def texts(reply):
    message = reply["choices"][0]["message"]
    return message.get("reasoning"), message["content"]


def reasoning_tokens(reply):
    return reply["usage"]["completion_tokens_details"]["reasoning_tokens"]


def test_a_stop_string_ends_only_the_answer(server):
    assert texts(ask(server, stop="STOP")) == (THOUGHT, "Fine,\n")
    assert texts(ask(server, stop=["\n", "<", "final"])) == (THOUGHT, "Fine,")


def test_stopping_at_the_closing_marker_gives_the_reasoning_alone(server):
    closing = {"qwen_xml": "</think>", "gemma4": "<channel|>", "harmony": "<|end|>"}[server.form]
    assert texts(ask(server, stop=closing)) == (THOUGHT, "")


@pytest.mark.parametrize("budget", [1, 4])
def test_a_budget_closes_the_reasoning(server, budget):
    reply = ask(server, thinking_token_budget=budget)
    reasoning, content = texts(reply)
    assert THOUGHT.startswith(reasoning or "") and reasoning != THOUGHT
    assert (content, reasoning_tokens(reply)) == (ANSWER, budget)


def test_a_budget_that_is_not_reached_changes_nothing(server):
    free = ask(server, logprobs=True)
    assert texts(free) == (THOUGHT, ANSWER)
    assert 4 < reasoning_tokens(free) < free["usage"]["completion_tokens"] - 4
    for budget in [-1, reasoning_tokens(free), 2**32 + 1]:
        bounded = ask(server, logprobs=True, thinking_token_budget=budget)
        assert bounded["choices"] == free["choices"]
    body = {"messages": [{"role": "user", "content": "Well?"}], "thinking_token_budget": -2}
    assert (
        server.post("/v1/chat/completions", body).json()["error"]["param"]
        == "thinking_token_budget"
    )


def test_hidden_reasoning_is_counted_but_not_shown(server):
    shown = ask(server, logprobs=True)
    hidden = ask(server, logprobs=True, include_reasoning=False)
    assert (texts(hidden), hidden["usage"]) == ((None, ANSWER), shown["usage"])
    entries = hidden["choices"][0]["logprobs"]["content"]
    assert len(entries) == shown["usage"]["completion_tokens"] - reasoning_tokens(shown)
    assert "maybe" not in "".join(entry["token"] for entry in entries)


def test_arguments_stream_where_the_server_says_so(server):
    reply = ask(server, "Write!", tools=TOOLS)
    [call] = reply["choices"][0]["message"]["tool_calls"]
    assert (call["function"]["name"], json.loads(call["function"]["arguments"])) == WRITE
    assert reply["events"].count("tool_calls.function.arguments.delta") > 8


def test_a_streamed_call_that_is_cut_off_stays_a_call(server):
    whole = ask(server, "Write!", tools=TOOLS)
    [choice] = ask(
        server, "Write!", tools=TOOLS, max_tokens=whole["usage"]["completion_tokens"] - 9
    )["choices"]
    [cut], [call] = choice["message"]["tool_calls"], whole["choices"][0]["message"]["tool_calls"]
    assert call["function"]["arguments"][:-1].startswith(cut["function"]["arguments"])
    assert (choice["finish_reason"], choice["message"]["content"]) == ("length", None)


@pytest.mark.parametrize(
    ("template", "reply"),
    [
        ("{# [THINK] #}{{ messages[0].content }}", "[THINK]So, STOP.[/THINK]Yes. STOP"),
        ("{{ messages[0].content }}[THINK]", "So, STOP.[/THINK]Yes. STOP"),
    ],
    ids=["opened by the model", "opened by the template"],
)
def test_mistrals_reasoning_in_special_tokens(tmp_path, template, reply):
    scripted_model(tmp_path, reply, markers=["[THINK]", "[/THINK]"])
    with scripted_server(tmp_path, template) as server:
        assert texts(ask(server, stop="STOP")) == ("So, STOP.", "Yes. ")


@pytest.mark.parametrize(
    ("parser", "form"),
    [
        ("hermes", "hermes"),
        ("llama3_json", "llama3_json"),
        ("llama4_json", "llama3_json"),
        ("mistral", "mistral_list"),
        ("qwen3_xml", "qwen_xml"),
        ("qwen3_coder", "qwen_xml"),
        ("mimo", "qwen_xml"),
        ("glm45", "glm45"),
        ("glm47", "glm47"),
        ("gemma4", "gemma4"),
        ("openai", "harmony"),
    ],
)
def test_vllms_name_chooses_a_format_that_the_template_does_not_show(tmp_path, parser, form):
    scripted_model(tmp_path, spell(form, WRITE))
    template = "{{ tools | tojson }}{{ messages | tojson }}"
    with scripted_server(tmp_path, template, "--tool-call-parser", parser) as server:
        [call] = server.chat("Write!", tools=TOOLS)["choices"][0]["message"]["tool_calls"]
    assert (call["function"]["name"], json.loads(call["function"]["arguments"])) == WRITE
