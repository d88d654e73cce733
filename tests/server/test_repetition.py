"""`repetition_detection` ends a choice that has begun to loop."""

import re

import pytest
from support.chat_routes import CHAT, MESSAGES, RESPONSES, body_for
from support.server import succeeded

COMPLETIONS, GENERATE = "/v1/completions", "/inference/v1/generate"
TWO_TOKENS = {"allowed_token_ids": [70, 71], "temperature": 100, "seed": 1, "max_tokens": 40}
ONE_TOKEN = {"allowed_token_ids": [70], "max_tokens": 20, "return_token_ids": True}
THRICE = {"max_pattern_size": 4, "min_count": 3}


def body_of(path, **fields):
    prompts = {
        COMPLETIONS: {"prompt": [70] * 9} | fields,
        CHAT: {"messages": [{"role": "user", "content": "hello"}]} | fields,
        GENERATE: {"token_ids": [70] * 9, "sampling_params": fields},
    }
    return prompts[path] | {"return_token_ids": True}


def ending(choice):
    return len(choice["token_ids"]), choice["finish_reason"], choice["stop_reason"]


@pytest.mark.parametrize("path", [COMPLETIONS, CHAT, GENERATE])
@pytest.mark.parametrize("shortest, longest, count", [(0, 1, 6), (2, 3, 3), (5, 1024, 2)])
def test_a_choice_is_cut_at_its_first_loop(server, path, shortest, longest, count):
    loop = re.compile(rf"(.{{{max(shortest, 1)},{longest}}})\1{{{count - 1}}}$")
    detection = {"min_pattern_size": shortest, "max_pattern_size": longest, "min_count": count}
    whole = succeeded(server.post(path, body_of(path, n=8, **TWO_TOKENS)))["choices"]
    body = body_of(path, n=8, repetition_detection=detection, **TWO_TOKENS)
    cut = succeeded(server.post(path, body))["choices"]

    for uncut, choice in zip(whole, cut, strict=True):
        letters = "".join(map(chr, uncut["token_ids"]))
        end = next((end for end in range(40) if loop.search(letters[:end])), None)
        assert choice["token_ids"] == uncut["token_ids"][:end]
        looped = (end, "repetition", "repetition_detected")
        assert ending(choice) == (looped if end else (40, "length", None))
    assert "repetition" in {choice["finish_reason"] for choice in cut}

    chunks = [event["choices"][0] for event in server.stream(path, body)]
    reasons = {chunk["index"]: chunk["finish_reason"] for chunk in chunks}
    assert reasons == {choice["index"]: choice["finish_reason"] for choice in cut}


def test_its_rank_among_the_other_endings(server):
    def end_with(**fields):
        fields = ONE_TOKEN | {"repetition_detection": THRICE} | fields
        return server.complete([70] * 9, **fields)["choices"][0]

    text = end_with()["text"]
    assert len(text) == 3
    assert ending(end_with(min_tokens=7)) == (7, "repetition", "repetition_detected")
    assert ending(end_with(max_tokens=3)) == (3, "length", None)
    assert ending(end_with(stop=text)) == (3, "stop", text)
    assert end_with(stop=text + "?")["text"] == text
    assert ending(end_with(draft_token_ids=[70] * 20)) == (3, "repetition", "repetition_detected")
    for off in [None, {}, {"max_pattern_size": 0, "min_count": 0}]:
        assert ending(end_with(repetition_detection=off)) == (20, "length", None)
    assert re.search(r'finished_reason="repetition"} [1-9]', server.http.get("/metrics").text)


@pytest.mark.parametrize("path", [RESPONSES, MESSAGES])
def test_a_route_without_such_a_reason_refuses_it(server, path):
    response = server.post(path, body_for(path, "hello", 4, repetition_detection=THRICE))
    assert response.status_code == 400
    assert "repetition_detection is not supported; use /v1/chat" in response.text
