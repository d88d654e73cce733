"""Calls and reasoning through the server, in the formats that are JSON. The weights are random, so
grammars and biases decide what the model says."""

import json

import pytest
from replies import FIND, JSON_FORMATS, RING, add_markers, spell, template_path, tools
from support.models import dummy_model
from support.server import Server

QUESTION = [{"role": "user", "content": "Where is the crate?"}]


@pytest.fixture(scope="module", params=JSON_FORMATS)
def server(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    dummy_model(folder, vocab_size=544, max_position_embeddings=2048)
    tokenizer = add_markers(folder)
    flags = ["--load-format", "dummy", "--chat-template", template_path(request.param)]
    with Server(folder, *flags) as server:
        server.form, server.tokenizer = request.param, tokenizer
        yield server


def bias(server, biases):
    return {server.tokenizer.token_to_id(token): value for token, value in biases.items()}


def chat(server, messages=QUESTION, **fields):
    """Returns the plain reply's choice, having checked that the stream joins to the same."""
    body = {"messages": messages, "seed": 1, "max_tokens": 300, "tools": tools(True)} | fields
    [choice] = server.chat(**body)["choices"]
    chunks = [event["choices"][0] for event in server.stream("/v1/chat/completions", body)]
    assert chunks[-1]["finish_reason"] == choice["finish_reason"]
    for field in ["content", "reasoning", "reasoning_content"]:
        joined = "".join(chunk["delta"].get(field) or "" for chunk in chunks)
        assert joined == (choice["message"].get(field) or "")
    streamed = [call for chunk in chunks for call in chunk["delta"].get("tool_calls", [])]
    assert [(call["index"], call["function"]) for call in streamed] == [
        (index, call["function"]) for index, call in enumerate(calls_of(choice))
    ]
    return choice


def calls_of(choice):
    return choice["message"].get("tool_calls") or []


def scripted(server, text, **fields):
    """The bias makes the model begin with the script's "S", and not with a call of its own."""
    script = {"structured_outputs": {"choice": [text]}, "logit_bias": bias(server, {"S": 100})}
    return chat(server, **script, **fields)


def test_a_named_call_makes_the_round_trip(server):
    options = {"chat_template_kwargs": {"enable_thinking": False}}
    choice = chat(server, tool_choice={"type": "function", "function": {"name": "find"}}, **options)
    [call] = calls_of(choice)
    assert call["function"]["name"] == "find"
    assert json.loads(call["function"]["arguments"])["rack"]["bay"] in range(10)
    assert (choice["finish_reason"], choice["message"]["content"]) == ("tool_calls", None)

    result = {"role": "tool", "tool_call_id": call["id"], "content": "bay seven"}
    history = {"messages": [*QUESTION, choice["message"], result], "tools": tools()}
    prompt = server.tokenizer.decode(server.post("/tokenize", history).json()["tokens"])
    assert json.dumps(json.loads(call["function"]["arguments"])) in prompt
    assert "bay seven" in prompt


def test_required_calls_may_be_parallel(server):
    options = {"tool_choice": "required", "chat_template_kwargs": {"enable_thinking": False}}
    seed = next(seed for seed in range(40) if len(calls_of(chat(server, seed=seed, **options))) > 1)
    assert len(calls_of(chat(server, seed=seed, parallel_tool_calls=False, **options))) == 1


def test_calls_follow_content(server):
    marker = "<|python_tag|>" if server.form == "llama3_json" else ""
    choice = scripted(server, f"Sure. {marker}{spell(server.form, FIND, RING)}")
    found = [call["function"] for call in calls_of(choice)]
    assert [(call["name"], json.loads(call["arguments"])) for call in found] == [FIND, RING]
    assert (choice["finish_reason"], choice["message"]["content"]) == ("tool_calls", "Sure.")


def test_a_broken_call_is_content(server):
    text = "So <|python_tag|>" + spell(server.form, FIND).replace("7", "seven")
    choice = scripted(server, text)
    assert (choice["finish_reason"], choice["message"]["content"]) == ("stop", text)
    assert calls_of(choice) == []


def test_reasoning(server):
    if server.form == "hermes":  # Its template opens the block, and a special token closes it.
        fields = {
            "chat_template_kwargs": {"enable_thinking": True},
            "structured_outputs": {"choice": ["Yes."]},
            "logit_bias": bias(server, {"</think>": 4}),
        }
    else:
        fields = {"structured_outputs": {"choice": ["<think>\nHm.\n</think>\n\nYes."]}}
    message = chat(server, tools=None, **fields)["message"]
    assert message["content"] == "Yes."
    assert message["reasoning"] == message["reasoning_content"] != ""
    assert "think>" not in message["reasoning"]


def test_a_required_call_that_is_cut_off_leaves_nothing(server):
    options = {"chat_template_kwargs": {"enable_thinking": False}}
    choice = chat(server, tool_choice="required", max_tokens=4, **options)
    assert (choice["finish_reason"], choice["message"]["content"]) == ("length", "")
    assert calls_of(choice) == []


def test_a_json_schema_without_a_schema_is_any_object(server):
    fields = {
        "response_format": {"type": "json_schema", "json_schema": {"name": "anything"}},
        "chat_template_kwargs": {"enable_thinking": False},
        "logit_bias": bias(server, {"}": 100}),
    }
    assert chat(server, tools=None, **fields)["message"]["content"] == "{}"
