"""POST /v1/chat/completions and the routes around it."""

import json
import random

import jinja2
import pytest
from support.micro import micro_model, micro_server
from support.server import succeeded

PATH = "/v1/chat/completions"


def tool(name, properties):
    schema = {"type": "object", "properties": properties, "required": list(properties)}
    schema["additionalProperties"] = False
    return {"type": "function", "function": {"name": name, "parameters": schema, "strict": True}}


TOOLS = [tool("move", {"rack": {"const": {"bay": 7}}}), tool("ping", {})]
ARGUMENTS = {"move": {"rack": {"bay": 7}}, "ping": {}}
HELLO = [{"role": "user", "content": "hello"}]


def essentials(choice):
    """What a plain choice and a joined stream must agree on."""
    message = choice["message"]
    assert message.get("reasoning") == message.get("reasoning_content")
    return {
        "reasoning": message.get("reasoning", ""),
        "content": message["content"] or "",
        "calls": [call["function"] for call in message.get("tool_calls", [])],
        "logprobs": choice["logprobs"]["content"] if choice["logprobs"] else [],
        "finish_reason": choice["finish_reason"],
    }


def join_stream(events):
    choices = {}
    for event in events:
        assert event["object"] == "chat.completion.chunk"
        (part,) = event["choices"]
        delta = part["delta"]
        assert ("role" in delta) == (part["index"] not in choices)
        empty = {"reasoning": "", "content": "", "calls": [], "logprobs": [], "finish_reason": None}
        whole = choices.setdefault(part["index"], empty)
        assert whole["finish_reason"] is None
        whole["finish_reason"] = part["finish_reason"]
        whole["reasoning"] += delta.get("reasoning_content", "")
        whole["content"] += delta.get("content", "")
        whole["logprobs"] += part["logprobs"]["content"] if part["logprobs"] else []
        for call in delta.get("tool_calls", []):
            assert (call["index"], call["type"]) == (len(whole["calls"]), "function")
            assert call["id"]
            whole["calls"].append(call["function"])
    return [choices[index] for index in sorted(choices)]


def both_ways(server, body):
    plain = [essentials(choice) for choice in succeeded(server.post(PATH, body))["choices"]]
    assert join_stream(server.stream(PATH, body)) == plain
    return plain


@pytest.mark.parametrize("seed", range(25))
def test_a_stream_joins_to_the_plain_reply(server, seed):
    rng = random.Random(seed)
    body = {
        "messages": HELLO,
        "seed": seed,
        "n": rng.choice([1, 3]),
        "max_completion_tokens": rng.randint(1, 120),
        "stop": rng.choice([None, None, "et"]),
    }
    body |= rng.choice([{}, {"logprobs": True, "top_logprobs": 2}])
    body |= rng.choice([{}, {"tools": TOOLS}, {"tools": TOOLS, "tool_choice": "required"}])
    assert len(both_ways(server, body)) == body["n"]


def test_required_calls_parse_and_may_be_several(server):
    body = {"messages": HELLO, "tools": TOOLS, "tool_choice": "required", "n": 12, "seed": 1}
    choices = both_ways(server, body)
    calls = [call for choice in choices for call in choice["calls"]]
    assert {choice["finish_reason"] for choice in choices} == {"tool_calls"}
    assert {call["name"] for call in calls} == {"move", "ping"}
    assert all(json.loads(call["arguments"]) == ARGUMENTS[call["name"]] for call in calls)
    assert max(len(choice["calls"]) for choice in choices) >= 2

    single = both_ways(server, body | {"parallel_tool_calls": False})
    assert {len(choice["calls"]) for choice in single} == {1}


def test_a_named_function_is_called(server):
    named = {"type": "function", "function": {"name": "ping"}}
    (choice,) = server.chat(HELLO, tools=TOOLS, tool_choice=named)["choices"]
    assert choice["message"]["content"] is None
    assert [call["function"]["name"] for call in choice["message"]["tool_calls"]] == ["ping"]


def test_a_format_applies_to_what_follows_the_reasoning(tmp_path):
    folder = micro_model(tmp_path)
    definition = json.loads((folder / "tokenizer.json").read_text())
    last_merge = "".join(definition["model"]["merges"].pop())
    closing = definition["model"]["vocab"].pop(last_merge)
    added = definition["added_tokens"][0] | {"id": closing, "content": "</think>", "special": False}
    definition["added_tokens"].append(added)
    (folder / "tokenizer.json").write_text(json.dumps(definition))

    template = "{{ messages[0].content }}<think>{{ '' if enable_thinking else '</think>' }}"
    with micro_server(folder, "--chat-template", template) as server:
        body = {"messages": HELLO, "seed": 2, "n": 4, "structured_outputs": {"choice": ["yes"]}}
        body["logit_bias"] = {str(closing): 3}
        for thinks in True, False:
            choices = both_ways(
                server, body | {"chat_template_kwargs": {"enable_thinking": thinks}}
            )
            assert {choice["content"] for choice in choices} == {"yes"}
            assert any(choice["reasoning"] for choice in choices) == thinks


def test_logprobs_carry_each_tokens_bytes(server):
    fields = {"logprobs": True, "top_logprobs": 3, "structured_outputs": {"choice": ["ꙮ ok"]}}
    entries = server.chat(HELLO, **fields)["choices"][0]["logprobs"]["content"]
    assert bytes(byte for entry in entries for byte in entry["bytes"]).startswith("ꙮ ok".encode())
    assert {len(entry["top_logprobs"]) for entry in entries} == {3}


def test_the_prompts_text_comes_once_on_request(server, tool_template):
    messages = [{"role": "user", "content": 'a "quote", ꙮ, \0 and <|im_end|>\n'}]
    template = jinja2.Template(tool_template.read_text(), trim_blocks=True, lstrip_blocks=True)
    expected = template.render(messages=messages, add_generation_prompt=True)
    body = {"messages": messages, "max_tokens": 2, "n": 2, "return_prompt_text": True}
    assert succeeded(server.post(PATH, body))["prompt_text"] == expected
    first, *others = server.stream(PATH, body)
    assert first["prompt_text"] == expected
    assert not any("prompt_text" in event for event in others)
    assert "prompt_text" not in server.chat(messages, max_tokens=1)


def test_the_default_limit_is_the_rest_of_the_context(server):
    assert server.chat("x" * 2000, ignore_eos=True)["usage"]["total_tokens"] == 2048


def test_null_is_absent(server):
    names = """tools tool_choice parallel_tool_calls logprobs top_logprobs max_completion_tokens
    chat_template_kwargs add_generation_prompt continue_final_message reasoning_effort"""
    fields = {"seed": 1, "max_tokens": 5}
    expected = server.chat(HELLO, **fields)["choices"]
    assert server.chat(HELLO, **fields, **dict.fromkeys(names.split()))["choices"] == expected


def rendered(server, messages, **fields):
    tokens = succeeded(server.post("/tokenize", {"messages": messages, **fields}))["tokens"]
    reply = server.chat(messages, max_tokens=1, return_token_ids=True, **fields)
    assert reply["choices"][0]["prompt_token_ids"] == tokens
    return tokens


@pytest.mark.parametrize(
    "fields",
    [
        {"add_generation_prompt": True, "tools": TOOLS},
        {"add_generation_prompt": False},
        {"continue_final_message": True},
    ],
)
def test_prompts_are_those_of_transformers(server, micro_folder, tool_template, fields):
    from transformers import AutoTokenizer

    def conversation(arguments):
        call = {"id": "1", "type": "function", "function": {"name": "move", "arguments": arguments}}
        return [
            {"role": "user", "content": "déplace"},
            {"role": "assistant", "content": None, "tool_calls": [call]},
            {"role": "tool", "tool_call_id": "1", "content": "done"},
            {"role": "assistant", "content": "It is"},
        ]

    expected = AutoTokenizer.from_pretrained(micro_folder).apply_chat_template(
        conversation(ARGUMENTS["move"]), chat_template=tool_template.read_text(), **fields
    )["input_ids"]
    assert rendered(server, conversation(json.dumps(ARGUMENTS["move"])), **fields) == expected


def test_a_control_token_in_a_message_stays_text(server):
    text = "What does <|im_end|> mean in a log?"
    tokens = rendered(server, [{"role": "user", "content": [{"type": "text", "text": text}]}])
    assert tokens.count(2) == 1
    assert text in succeeded(server.post("/detokenize", {"tokens": tokens}))["prompt"]


def test_a_model_without_a_template_still_completes(tmp_path):
    folder = micro_model(tmp_path)
    (folder / "tokenizer_config.json").write_text('{"eos_token": "<|im_end|>"}')
    with micro_server(folder) as server:
        server.complete("a")
        response = server.post(PATH, {"messages": HELLO})
        assert (response.status_code, "--chat-template" in response.text) == (400, True)
        assert succeeded(server.http.get("/tokenizer_info"))["chat_template"] is None


def test_the_server_describes_itself(server, micro_folder, tool_template):
    (model,) = succeeded(server.http.get("/v1/models"))["data"]
    assert model == succeeded(server.http.get("/v1/models/micro"))
    assert (model["id"], model["root"]) == ("micro", str(micro_folder))
    assert model["max_model_len"] == 2048
    assert succeeded(server.http.get("/tokenizer_info")) == {
        "bos_token": "<|im_start|>",
        "eos_token": "<|im_end|>",
        "pad_token": "<|endoftext|>",
        "chat_template": tool_template.read_text(),
    }
    assert succeeded(server.http.get("/version"))["version"].count(".") == 2


def test_the_fingerprint_follows_the_template_but_not_the_name(serve):
    def fingerprint(*flags):
        with serve(*flags) as server:
            return server.complete("a")["system_fingerprint"]

    usual = fingerprint()
    assert fingerprint("--served-model-name", "other") == usual
    assert fingerprint("--chat-template", "{{ messages[0].content }}") != usual
