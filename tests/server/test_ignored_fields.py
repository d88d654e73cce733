"""A field that a release let pass, and that cannot be honoured, is served and named in a header."""

import json

import pytest
from support.chat_routes import CHAT, MESSAGES, RESPONSES, body_for

COMPLETIONS = "/v1/completions"
HEADER = "X-Ignored-Fields"
BODIES = {COMPLETIONS: {"prompt": "hello", "max_tokens": 4}, CHAT: body_for(CHAT, "hello", 4)}
IGNORED = {
    "logprob_token_ids": [1],
    "repetition_detection": {"max_pattern_size": 1025, "min_count": 2},
    "vllm_xargs": {"session_id": "a", "private": "words"},
    "watermarking": True,
}
HARMLESS = {
    "logprob_token_ids": [],
    "repetition_detection": {"max_pattern_size": 1024, "min_count": 9},
    "vllm_xargs": {"session_id": "a"},
    "watermarking": False,
}


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("path", BODIES)
def test_only_the_header_differs(server, path, stream):
    def ask(fields):
        body = BODIES[path] | {"seed": 1, "allowed_token_ids": [70], "stream": stream} | fields
        response = server.post(path, body)
        assert response.status_code == 200, response.text
        texts = response.text.removesuffix("data: [DONE]\n\n").split("data: ")
        objects = [json.loads(text) | {"id": None, "created": None} for text in texts if text]
        return response.headers.get(HEADER), objects

    header, expected = ask({})
    assert header is None and expected
    assert ask(HARMLESS) == (None, expected)
    assert ask(IGNORED) == (", ".join(IGNORED), expected)
    for name, value in IGNORED.items():
        assert ask({name: value}) == (name, expected)
    assert ask({"vllm_xargs": "no object"}) == ("vllm_xargs", expected)


def test_the_log_warns_once_of_each_name_and_pages_may_read_the_header(serve):
    origin = "https://friend.example"
    with serve("--allowed-origins", origin) as server:
        for fields in {"watermarking": True}, IGNORED, IGNORED:
            headers = {"Origin": origin, "X-Request-Id": "mine"}
            body = BODIES[COMPLETIONS] | fields
            response = server.http.post(COMPLETIONS, json=body, headers=headers)
            assert HEADER in response.headers["Access-Control-Expose-Headers"].split(", ")
        server.wait_for_log('(?s)(id="mine".*){3}')
        assert {name: server.log.count(name) for name in IGNORED} == dict.fromkeys(IGNORED, 1)
        assert "private" not in server.log and "words" not in server.log


@pytest.mark.parametrize("name", IGNORED)
def test_newer_routes_refuse_them(server, name):
    fields = {name: IGNORED[name]}
    bodies = {path: body_for(path, "hello", 4, **fields) for path in [RESPONSES, MESSAGES]}
    bodies["/inference/v1/generate"] = {"token_ids": [5], "sampling_params": fields}
    for path, body in bodies.items():
        response = server.post(path, body)
        assert response.status_code == 400 and name in response.text
