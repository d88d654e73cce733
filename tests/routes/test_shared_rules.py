"""Keys, origins, limits, metrics, cancellation and draining hold on the translated routes."""

import json
import re
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest
from anthropic.types import ErrorResponse
from openai.types.responses import ResponseErrorEvent, ResponseFailedEvent
from support.chat_routes import (
    CHAT,
    COUNT_TOKENS,
    MESSAGES,
    RESPONSES,
    body_for,
    named_events,
    take_turn,
)
from support.raw_http import bearer, receive_until, reset
from support.server import wait_until

PAGE_ORIGIN = "https://page.example"
translated = pytest.mark.parametrize("path", [RESPONSES, MESSAGES])
with_counting = pytest.mark.parametrize("path", [RESPONSES, MESSAGES, COUNT_TOKENS])


def endless(path):
    return body_for(path, "Hi", 1 << 17, ignore_eos=True, stream=True)


def error_of(response, path):
    if path != RESPONSES:
        ErrorResponse.model_validate_json(response.content, strict=True)
    return response.status_code, response.json()["error"]["type"]


@pytest.fixture(scope="module")
def guarded(serve):
    flags = ["--api-key", "secret", "--allowed-origins", PAGE_ORIGIN, "--max-json-depth", 8]
    with serve(*flags) as server:
        yield server


@pytest.fixture
def roomy(serve):
    sizes = ["--max-model-len", 1 << 17, "--kv-cache-tokens", 1 << 18]
    with serve(*sizes, "--shutdown-timeout", 0) as server:
        yield server


@with_counting
def test_a_key_is_needed(guarded, path):
    body = body_for(path, "Hi", 1)
    for key in [None, "wrong"]:
        assert error_of(guarded.post(path, body, key), path) == (401, "authentication_error")
    assert guarded.post(path, body, "secret").status_code == 200


@pytest.mark.parametrize(
    ("path", "headers", "status"),
    [
        (MESSAGES, {"x-api-key": "secret"}, 200),
        (COUNT_TOKENS, {"x-api-key": "secret"}, 200),
        (f"{MESSAGES}?beta=true", {"x-api-key": "secret"} | bearer("another service's"), 200),
        (MESSAGES, {"x-api-key": "another service's"} | bearer("secret"), 200),
        (MESSAGES, {"x-api-key": "wrong"}, 401),
        (CHAT, {"x-api-key": "secret"}, 401),
    ],
)
def test_anthropics_header_holds_the_key_on_its_routes(guarded, path, headers, status):
    response = guarded.http.post(path, json=body_for(path, "Hi", 1), headers=headers)
    assert response.status_code == status


@with_counting
def test_origins(guarded, path):
    asked = {"Origin": PAGE_ORIGIN, "Access-Control-Request-Headers": "x-api-key"}
    preflight = guarded.http.options(path, headers=asked)
    assert preflight.headers["Access-Control-Allow-Origin"] == PAGE_ORIGIN
    assert preflight.headers["Access-Control-Allow-Headers"] == "x-api-key"
    headers = bearer("secret") | {"Origin": "https://other.example"}
    refusal = guarded.http.post(path, json=body_for(path, "Hi", 1), headers=headers)
    assert error_of(refusal, path) == (403, "permission_error")


@with_counting
def test_limits_on_the_body(guarded, path):
    response = guarded.post(
        path, body_for(path, "Hi", 1, deep=json.loads("[" * 9 + "]" * 9)), "secret"
    )
    assert error_of(response, path) == (400, "invalid_request_error")
    assert "--max-json-depth" in response.text


@translated
def test_tokens_are_counted(server, path):
    before = server.metrics()
    turn = take_turn(server, path, body_for(path, "Hi", 3))

    def gained():
        after = server.metrics()
        return [after[name] - before.get(name, 0) for name in names]

    names = ["prompt_tokens_total", "generation_tokens_total", "request_success_total"]
    wait_until(lambda: gained() == [turn.prompt_tokens, 3, 1], "the counters", timeout=20)


def test_hanging_up_cancels_and_a_shutdown_ends_streams_with_errors(roomy):
    for path in [RESPONSES, MESSAGES]:
        connection = roomy.send(path, endless(path))
        receive_until(connection, b"_delta" if path == MESSAGES else b".delta")
        reset(connection)
        roomy.wait_until_idle()
    assert re.search(r'finished_reason="abort"} 2\b', roomy.http.get("/metrics").text)

    with ThreadPoolExecutor(2) as pool:
        streams = [
            pool.submit(named_events, roomy, path, endless(path)) for path in [RESPONSES, MESSAGES]
        ]
        wait_until(lambda: roomy.metrics()["num_requests_running"] == 2, "both streams")
        roomy.process.send_signal(signal.SIGTERM)
        (*_, error, failed), (*_, last) = (stream.result() for stream in streams)
    assert "shut down" in ResponseErrorEvent.model_validate(error).message
    assert ResponseFailedEvent.model_validate(failed).response.error.code == "server_error"
    assert ErrorResponse.model_validate(last).error.type == "overloaded_error"
