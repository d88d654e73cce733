"""Reading a request draws on one allowance, and stops when its result can be of no use."""

import json
import math
import re

import psutil
import pytest
from support.micro import micro_model, micro_server
from support.raw_http import reset
from support.server import wait_until

COMPLETIONS = "/v1/completions"
CHAT = "/v1/chat/completions"
HELLO = [{"role": "user", "content": "hello"}]


def past_calls(*arguments, **fields):
    calls = [{"function": {"name": "f", "arguments": each}} for each in arguments]
    messages = [*HELLO, {"role": "assistant", "tool_calls": calls}]
    return {"messages": messages, "max_tokens": 1, **fields}


def refusal(response):
    assert response.status_code == 400, response.text[:500]
    return response.json()["error"]["message"]


@pytest.mark.parametrize("path", [CHAT, "/tokenize"])
def test_arguments_have_the_limits_of_a_body(server, path):
    many = '{"a":[' + "{}," * 3_000_000 + "{}]}"
    assert "--max-json-values" in refusal(server.post(path, past_calls(many)))
    deep = '{"a":' + "[" * 200 + "]" * 200 + "}"
    assert "--max-json-depth" in refusal(server.post(path, past_calls(deep)))


def test_arguments_of_a_response_have_them_too(server):
    deep = '{"a":' + "[" * 200 + "]" * 200 + "}"
    call = {"type": "function_call", "call_id": "a", "name": "f", "arguments": deep}
    assert "--max-json-depth" in refusal(server.post("/v1/responses", {"input": [*HELLO, call]}))


def test_all_texts_of_a_request_share_its_values(serve, tool_template):
    part = {"enum": list(range(120))}
    as_text = json.dumps(part)
    with serve("--max-json-values", 200, "--chat-template", tool_template) as server:
        for body in [
            past_calls(as_text, as_text),
            past_calls(as_text, unread=part),
            past_calls(as_text, structured_outputs={"json": as_text}),
            past_calls(structured_outputs={"json": as_text}, unread=part),
        ]:
            assert "--max-json-values" in refusal(server.post(CHAT, body))
        for _ in range(10):  # More than there are threads, so each starts afresh.
            assert server.post(CHAT, past_calls(as_text)).status_code == 200


def test_memory_is_limited_by_the_size_of_the_body(server):
    body = {"prompt": "hello", "max_tokens": 1, "unread": [{}] * 900_000}
    assert "MiB of memory" in refusal(server.post(COMPLETIONS, body))


def test_the_longest_list_of_tokens_is_within_the_allowance(server):
    content = b'{"tokens":[' + b"9," * 1_999_990 + b"9]}"
    assert server.http.post("/detokenize", content=content).status_code == 200


def counted_tokens(server, path, text):
    """What the refusal says, and the truth."""
    body = {"messages": [{"role": "user", "content": text}]} if path == CHAT else {"prompt": text}
    response = server.post(path, body)
    assert response.json()["error"]["code"] == "context_length_exceeded"
    pattern = (
        r"this model's maximum context length is 2048 tokens, but the prompt has (\d+)( or more)?, "
        r"which leaves no room for a reply"
    )
    count, or_more = re.fullmatch(pattern, refusal(response)).groups()
    return int(count), bool(or_more), server.post("/tokenize", body).json()["count"]


@pytest.mark.parametrize("path", [COMPLETIONS, CHAT])
def test_a_modest_excess_is_counted_in_full(server, path):
    count, or_more, truth = counted_tokens(server, path, "~1" * 30_000)
    assert (count, or_more) == (truth, False)


@pytest.mark.parametrize("path", [COMPLETIONS, CHAT])
@pytest.mark.parametrize("piece", ["the rain ", "~", "<|im_end|>"])
def test_tokenizing_stops_once_a_prompt_cannot_fit(server, path, piece):
    count, or_more, truth = counted_tokens(server, path, piece * 200_000)
    assert or_more
    assert 2048 < count < truth / 2


SLOW_TO_READ = {
    "parsing": (COMPLETIONS, {"unread": [1.5e300] * 600_000 + [math.inf]}),
    "tokenizing": ("/tokenize", {"prompt": "~1" * 1_000_000}),
    "rendering": (CHAT, {"messages": HELLO, "chat_template_kwargs": {"rounds": 10_000}}),
    "compiling": (COMPLETIONS, {"prompt": "a", "structured_outputs": {"regex": "[ab]*a[ab]{99}"}}),
}
SLOW_TEMPLATE = "{% for i in range(rounds) %}{% for j in range(rounds) %}{% endfor %}{% endfor %}"


@pytest.mark.parametrize("work", SLOW_TO_READ)
def test_work_stops_when_its_client_leaves(serve, work):
    """Compares the helper threads' processor time, which a busy machine does not stretch."""
    path, body = SLOW_TO_READ[work]
    with serve("--chat-template", SLOW_TEMPLATE) as server:

        def seconds():
            threads = psutil.Process(server.pid).threads()
            return sum(t.user_time + t.system_time for t in threads if t.id != server.pid)

        start = seconds()
        server.post(path, body)
        whole = seconds() - start

        start = seconds()
        connection = server.send(path, body)
        wait_until(lambda: seconds() > start, "the work to begin")
        reset(connection)
        server.wait_for_log("status=499")
        assert seconds() - start < whole / 2


def test_nan_is_no_fault_where_it_is_not_read(tmp_path):
    config = micro_model(tmp_path) / "config.json"
    unread = {"dropout": math.nan, "time_step_limit": [0, math.inf], "losses": {"a": [math.nan]}}
    config.write_text(json.dumps(json.loads(config.read_text()) | unread))
    (tmp_path / "generation_config.json").write_text(json.dumps({"length_penalty": math.nan}))
    with micro_server(tmp_path) as server:
        server.complete("hello", max_tokens=1, metadata={"score": math.nan})


def test_nan_reaches_a_template_as_python_reads_it(server):
    body = past_calls('{"a": NaN}')
    tokens = server.post("/tokenize", body).json()["tokens"]
    assert '{"a": NaN}' in server.post("/detokenize", {"tokens": tokens}).json()["prompt"]
