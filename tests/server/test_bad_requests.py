"""A bad request gets a 4xx that names the cause, and costs its neighbour nothing."""

import json
import math
from contextlib import contextmanager

import pytest

COMPLETIONS = "/v1/completions"
CHAT = "/v1/chat/completions"
HELLO = [{"role": "user", "content": "hello"}]
BAD_IDS = [512, -1, 2**31]

# The fields that spoil a good request, and the field that the error must name.
SHARED = [
    *[({"max_tokens": value}, "max_tokens") for value in [4294967040, -256, 1e30, 0, 1.5, "7"]],
    *[({"logit_bias": {str(id): 1}}, "logit_bias") for id in [*BAD_IDS, "x", "1 "]],
    *[({"stop_token_ids": [id]}, "stop_token_ids") for id in [*BAD_IDS, "1"]],
    ({"logit_bias": {"1": 101}}, "logit_bias"),
    ({"logit_bias": [1]}, "logit_bias"),
    ({"temperature": "hot"}, "temperature"),
    ({"temperature": -1}, "temperature"),
    ({"top_p": 1.5}, "top_p"),
    ({"top_k": -2}, "top_k"),
    ({"min_p": 2}, "min_p"),
    ({"presence_penalty": 3}, "presence_penalty"),
    ({"frequency_penalty": -3}, "frequency_penalty"),
    ({"repetition_penalty": 0}, "repetition_penalty"),
    ({"seed": 2**64}, "seed"),
    *[({name: math.nan}, name) for name in ["seed", "temperature", "max_tokens", "stop", "stream"]],
    ({"structured_outputs": {"json": {"minimum": math.nan}}}, "structured_outputs.json"),
    ({"structured_outputs": {"json": {"enum": [math.nan]}}}, "structured_outputs.json"),
    ({"n": 0}, "n"),
    ({"n": 2**31 - 1}, "n"),
    ({"min_tokens": 9, "max_tokens": 8}, "min_tokens"),
    ({"stop": [1]}, "stop"),
    ({"stop": ["x"] * 65}, "stop"),
    ({"stop": "x" * 5000}, "stop"),
    ({"stop": ["x" * 4000] * 5}, "stop"),
    ({"stop_token_ids": [1] * 513}, "stop_token_ids"),
    ({"stream": "yes"}, "stream"),
    ({"stream_options": {"include_usage": 1}}, "stream_options.include_usage"),
    ({"cache_salt": ""}, "cache_salt"),
    ({"cache_salt": "é" * 1025}, "cache_salt"),
    ({"model": 7}, "model"),
    ({"suffix": "x"}, "suffix"),
    ({"use_beam_search": True}, "use_beam_search"),
    ({"repetition_detection": True}, "repetition_detection"),
    *[
        (
            {"repetition_detection": {"max_pattern_size": 4, "min_count": 2, name: value}},
            f"repetition_detection.{name}",
        )
        for name, value in [("max_pattern_size", -1), ("min_pattern_size", 5), ("min_count", 1)]
    ],
    ({"best_of": 2}, "best_of"),
    ({"guided_grammar": "root ::= x"}, "guided_grammar"),
    ({"guided_json": {"type": "cat"}}, "guided_json"),
    ({"guided_regex": "("}, "guided_regex"),
    ({"guided_regex": "a", "guided_choice": ["a"]}, "guided_choice"),
    *[({"prompt_logprobs": value}, "prompt_logprobs") for value in [-1, 129, True]],
    *[({"allowed_token_ids": [id]}, "allowed_token_ids") for id in [*BAD_IDS, "1"]],
    *[({"draft_token_ids": [1, id]}, "draft_token_ids") for id in [*BAD_IDS, "1", 0.5, None]],
    ({"draft_token_ids": "hello"}, "draft_token_ids"),
    *[({"bad_words": value}, "bad_words") for value in ["x", [1], [" "], ["x" * 257]]],
    ({"bad_words": ["x"] * 1025}, "bad_words"),
    ({"truncate_prompt_tokens": -2}, "truncate_prompt_tokens"),
    ({"truncate_prompt_tokens": 2, "truncation_side": "middle"}, "truncation_side"),
    ({"priority": 1.5}, "priority"),
    ({"response_format": {"type": "yaml"}}, "response_format"),
    ({"response_format": {"type": "json_schema"}}, "response_format"),
    ({"structured_outputs": {"json": "[" * 1000}}, "structured_outputs.json"),
    ({"structured_outputs": {"regex": "("}}, "structured_outputs.regex"),
    ({"structured_outputs": {"regex": "a", "choice": ["a"]}}, "structured_outputs.choice"),
    ({"structured_outputs": {"grammar": "root ::= x"}}, "structured_outputs.grammar"),
]
OF_COMPLETIONS = [
    *[({"prompt": value}, "prompt") for value in [None, "", [], [[]], ["a", ""], 7, {}, [1, "a"]]],
    *[({"prompt": [5, id]}, "prompt") for id in [*BAD_IDS, 0.5]],
    ({"prompt": ["a"] * 1025}, "prompt"),
    ({"logprobs": 129}, "logprobs"),
]
OF_CHAT = [
    *[({"messages": value}, "messages") for value in [None, [], "hi", [{"role": "cat"}]]],
    ({"messages": [{"role": "user", "content": [{"type": "image_url"}]}]}, "messages"),
    ({"messages": [{"role": "user", "content": math.nan}]}, "messages"),
    ({"top_logprobs": 2}, "top_logprobs"),
    ({"logprobs": 1}, "logprobs"),
    ({"return_prompt_text": "yes"}, "return_prompt_text"),
    ({"max_completion_tokens": -1}, "max_completion_tokens"),
    ({"tools": [{"type": "function"}]}, "tools"),
    ({"tool_choice": "required"}, "tool_choice"),
    ({"chat_template_kwargs": []}, "chat_template_kwargs"),
]


@contextmanager
def neighbour(server):
    """A stream that is open throughout the block must come out as it does alone."""
    body = {"prompt": "next door", "seed": 1, "max_tokens": 2000, "ignore_eos": True, "logprobs": 0}
    alone = server.stream(COMPLETIONS, body)
    with server.open_stream(COMPLETIONS, body) as events:
        beside = [next(events)]
        yield
        beside += events
    assert [event["choices"] for event in beside] == [event["choices"] for event in alone]


def error_of(response, status=400):
    assert response.status_code == status, response.text
    assert response.headers["Content-Type"] == "application/json"
    error = response.json()["error"]
    assert set(error) == {"message", "type", "param", "code"}
    return error


@pytest.mark.parametrize(
    "path, good, cases",
    [
        (COMPLETIONS, {"prompt": "hello"}, SHARED + OF_COMPLETIONS),
        (CHAT, {"messages": HELLO}, SHARED + OF_CHAT),
    ],
)
def test_a_bad_field_is_named(server, path, good, cases):
    with neighbour(server):
        for fields, name in cases:
            error = error_of(server.post(path, good | fields))
            assert error["param"] == name, (fields, error)
            assert name in error["message"], (fields, error)


def test_a_bad_body_is_explained(server):
    deep_schema = '{"items":' * 20_000 + "{}" + "}" * 20_000
    cases = [
        (b"", "invalid JSON"),
        (b'{"prompt": "a",}', "invalid JSON at line 1"),
        (b'{"prompt": "\xff"}', "invalid JSON"),
        (b"[1]", "must be a JSON object"),
        (b"[" * 100_000, "--max-json-depth"),
        (f'{{"prompt": "a", "structured_outputs": {{"json": {deep_schema}}}}}', "--max-json-depth"),
        (b'{"prompt": [' + b"1," * 2_000_000 + b"1]}", "--max-json-values"),
    ]
    with neighbour(server):
        for content, cause in cases:
            assert cause in error_of(server.http.post(COMPLETIONS, content=content))["message"]


def test_brackets_inside_a_string_are_no_nesting(server):
    assert server.post("/tokenize", {"prompt": '\\"' + "[" * 1000}).status_code == 200


@pytest.mark.parametrize("stream", [False, True])
def test_a_prompt_that_fills_the_context(server, stream):
    for length in 2048, 3000:
        error = error_of(
            server.post(COMPLETIONS, {"prompt": [[5], [5] * length], "stream": stream})
        )
        assert error["code"] == "context_length_exceeded"
        for part in "maximum context length", "2048", str(length):
            assert part in error["message"]


@pytest.mark.parametrize("piece", ["q", "\n", "ha"])
def test_a_long_run_of_one_piece_is_answered(server, piece):
    with neighbour(server):
        error = error_of(server.post(COMPLETIONS, {"prompt": piece * 300_000}))
        assert error["code"] == "context_length_exceeded"


def test_a_constraint_that_cannot_be_enforced_is_named(server):
    schema = {"type": "array", "items": {"type": "integer"}, "uniqueItems": True}
    format = {"type": "json_schema", "json_schema": {"name": "list", "schema": schema}}
    error = error_of(server.post(CHAT, {"messages": HELLO, "response_format": format}))
    assert "uniqueItems" in error["message"]


def test_the_templates_own_refusal_is_passed_on(server):
    error = error_of(server.post(CHAT, {"messages": [{"role": "user", "content": "forbidden"}]}))
    assert "That word is not allowed here" in error["message"]


def test_wrong_models_routes_and_methods(server):
    wrong_model = server.post(COMPLETIONS, {"prompt": "a", "model": "other"})
    assert error_of(wrong_model, 404)["code"] == "model_not_found"
    assert error_of(server.http.get("/v1/models/other"), 404)["code"] == "model_not_found"
    assert "/v1/embeddings" in error_of(server.post("/v1/embeddings", {}), 404)["message"]
    wrong_method = server.http.get(COMPLETIONS)
    assert "POST" in error_of(wrong_method, 405)["message"]
    assert wrong_method.headers["Allow"] == "POST"
    assert error_of(server.post("/tokenize", {}))["param"] == "prompt"
    assert error_of(server.post("/detokenize", {"tokens": [512]}))["param"] == "tokens"


def test_a_body_beyond_the_limit(serve):
    content = json.dumps({"prompt": "a", "padding": "x" * 5000}).encode()
    with serve("--max-body-bytes", 4096) as server:
        for body in content, iter([content]), content * 1000:
            error = error_of(server.http.post(COMPLETIONS, content=body), 413)
            assert "--max-body-bytes" in error["message"]
        server.complete("a")
